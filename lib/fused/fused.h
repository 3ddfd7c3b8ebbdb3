/* A matmul and a collective as one operation. It is a row of panels, each of which the device makes
 * ready, the call's one plan moves, and the device then takes up. */
#pragma once

#include "comm/comm.h"

typedef struct tt_fused_arguments {
    tt_shape shape;
    const void *a, *b, *bias;
    void *c;
    unsigned flags;
} tt_fused_arguments;

/* A communicator's memory for its fused calls, which take turns. */
typedef struct tt_fused_space {
    tt_workspace slots[TT_PANEL_SLOTS], stage;
} tt_fused_space;

typedef struct tt_fused {
    tt_fused_arguments given;
    tutti_comm *comm;
    tt_fused_space *space;
    bool runs_ahead; /* as its runner does */
    tt_panels panels;
    size_t chunk_limit;
    size_t nslots; /* 0 if the panels lie in c itself */
} tt_fused;

/* Checks the arguments. Unless the call is empty, it loads the matrix library and cuts the panels.
 */
tutti_status tt_fused_check(tt_fused *fused, tt_error *error);

static inline bool tt_fused_is_empty(const tt_fused *fused)
{
    return fused->given.shape.m == 0 || fused->given.shape.n == 0;
}
