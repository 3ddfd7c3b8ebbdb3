/* What the replay of a training step means to a planner. */
#pragma once

#include "sim/model/memory.h"
#include "sim/model/step.h"
#include "sim/replay.h"

/* The outcome's compute, `bubble` and `exposed` add up to the step. */
typedef struct tt_prediction {
    double bubble, exposed, exposed_by[TT_PARALLELISMS];
    double compute_by[TT_OPERATOR_KINDS]; /* of the busiest stage, at full speed */
    double parameters, tokens_per_second, mfu;
    tt_memory_use memory;
} tt_prediction;

tt_prediction tt_predict(const tt_training *training, const tt_outcome *outcome);
