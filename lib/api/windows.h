/* What a tutti_window stands for. The handle is a number that is never used again, and not an
 * address, so the use of one that was destroyed is always found out. */
#pragma once

#include "comm/comm.h"

typedef struct tt_window_ends {
    uintptr_t handle;
    tutti_comm *comm;
    uint32_t number;
    tt_dlist node; /* in its communicator */
    struct {
        uint64_t bytes;
        bool used; /* by this rank */
    } ends[];      /* by rank */
} tt_window_ends;

/* For the communicator's user. */
tutti_status tt_window_look_up(const tutti_window *window, const tutti_comm *comm, const char *call,
                               tt_window_ends **found, tt_error *error);
/* Before the communicator closes. */
void tt_windows_forget(tutti_comm *comm);
