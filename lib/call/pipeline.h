/* Runs a communicator's fused calls, which take turns, on a device without a kernel. */
#pragma once

#include "call/plans.h"
#include "ports/platform.h"
#include "select/panels.h"

#include <semaphore.h>

typedef struct tt_pipeline {
    tt_panel_costs costs;
    tt_workspace slots[TT_PANEL_SLOTS], stage; /* they go with the heap or the device */

    const struct tt_fused *fused; /* that is running */
    tt_call call;                 /* its collective in progress */
    bool shaking_hands;
    size_t moved;         /* panels */
    _Atomic size_t steps; /* that the device has finished */
    bool threaded;        /* the steps are taken by `thread` */
    tt_thread thread;
    sem_t allowance; /* of steps */
} tt_pipeline;

struct tt_operation;

/* One pass, once it is the operation's turn. After TT_FAULTED the communicator has failed, and the
 * matrix library has let go of the buffers. */
tt_progress tt_pipeline_advance(struct tt_operation *operation);
