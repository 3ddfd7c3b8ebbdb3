/* What the program names by a pointer is looked up, and never trusted. All but streams are numbers
 * that are never used again, so the use of one that was destroyed is always found out. A forked
 * child starts with none. */
#pragma once

#include "comm/comm.h"

typedef enum tt_handle_kind {
    TT_STREAM_HANDLE,
    TT_WINDOW_HANDLE,
    TT_EXPERTS_HANDLE,
    TT_ROUTING_HANDLE
} tt_handle_kind;

/* Starts a block from malloc. */
typedef struct tt_handle {
    uintptr_t number;
    tt_handle_kind kind;
    tutti_comm *comm; /* NULL for a stream */
    tt_dlist node;    /* in that */
} tt_handle;

typedef struct tt_experts_handle {
    tt_handle handle;
    struct tt_experts *experts;
} tt_experts_handle;

/* Gives it a number, unless it has one. False if memory ran out, which frees it. */
bool tt_handle_issue(tt_handle *handle);
/* NULL if there is none. Only the user of `*owner` may touch what it finds. */
tt_handle *tt_handle_find(const void *number, tt_handle_kind kind, tutti_comm **owner);
/* The same, with an error that starts with `call`. */
tutti_status tt_handle_look_up(const void *number, tt_handle_kind kind, const char *call,
                               tt_handle **found, tutti_comm **owner, tt_error *error);
/* Frees it. */
void tt_handle_end(tt_handle *handle);
/* Before the communicator closes. */
void tt_handles_end(tutti_comm *comm);
