/* A step's time by formula, which is good enough to choose the splits worth simulating. */
#pragma once

#include "sim/model/blocks.h"
#include "sim/scenario.h"

/* Bytes a second for each device, inside its node and out of it. */
typedef struct tt_cluster_rates {
    int per_node;
    double near, far;
} tt_cluster_rates;

tt_cluster_rates tt_cluster_rates_of(const tt_scenario *scenario);

double tt_estimate_step(const tt_training *training, const tt_model_block *blocks,
                        tt_cluster_rates rates);
