/* What a tutti_window stands for. */
#pragma once

#include "api/handles.h"

typedef struct tt_window_ends {
    tt_handle handle;
    uint32_t number;
    struct {
        uint64_t bytes;
        bool used; /* by this rank */
    } ends[];      /* by rank */
} tt_window_ends;

/* For the communicator's user. */
tutti_status tt_window_look_up(const tutti_window *window, const tutti_comm *comm, const char *call,
                               tt_window_ends **found, tt_error *error);
