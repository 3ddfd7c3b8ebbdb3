/* One training step as a workload, in the order of a Megatron-style trainer. */
#pragma once

#include "sim/model/blocks.h"
#include "sim/workload/workload.h"

typedef enum tt_parallelism {
    TT_BY_TENSOR,
    TT_BY_CONTEXT,
    TT_BY_EXPERT,
    TT_BY_DATA,
    TT_BY_PIPELINE,
    TT_PARALLELISMS
} tt_parallelism;

extern const char *const tt_parallelism_names[TT_PARALLELISMS];

/* Free the workload after a failure too. */
tutti_status tt_workload_of_training(tt_workload *workload, const tt_training *training,
                                     tt_error *error);

/* What a group of that workload serves. */
tt_parallelism tt_parallelism_of_group(int group);
