/* What files and plug-ins share once they are loaded. */
#pragma once

#include "toolkit/script/script.h"

typedef struct tt_loaded {
    tt_algorithm algorithm;
    /* Gives the proved script that a request is to be replayed from. */
    tutti_status (*find)(struct tt_loaded *self, const tt_request *request,
                         const tt_script **script, tt_error *error);
    uint64_t key; /* a hash of its path and bytes */
    struct tt_loaded *next;
} tt_loaded;

/* Opens the plug-in at `path`, which holds `bytes`, and gives it a name and `find`. */
tutti_status tt_plugin_open(const char *path, const void *bytes, size_t size, tt_loaded **loaded,
                            tt_collective *collective, tt_error *error);
