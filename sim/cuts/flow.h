/* The maximum flow from some ranks to all others, by Dinic's algorithm. */
#pragma once

#include "sim/cuts/network.h"

typedef struct tt_max_flow {
    const tt_flow_network *network;
    double *spare;                            /* for each edge */
    uint32_t *level, *untried, *path, *queue; /* for each vertex */
    size_t steps;                             /* edges looked at, in all calls */
} tt_max_flow;

/* False if memory ran out. Free it either way. */
bool tt_max_flow_init(tt_max_flow *flow, const tt_flow_network *network);
void tt_max_flow_free(tt_max_flow *flow);

/* `inside` marks the senders' devices, and `usable` is NULL or marks edges. It stops once it has
 * found `enough`. Links are symmetric, so this is also the flow in. */
double tt_max_flow_find(tt_max_flow *flow, const bool *inside, const bool *usable, double enough);
