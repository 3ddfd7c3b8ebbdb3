/* The part of a topology that can carry a job's data, with the rates that are left. */
#pragma once

#include "topology/topology.h"

typedef struct tt_flow_network {
    tt_topology topology; /* with the job's ranks, and its nodes' numbers unchanged */
    double *rates;        /* for each edge */
    bool *has_rank;       /* for each vertex */
    bool *occupied;       /* for each node: it has a rank */
    bool borrowed;        /* the topology is all of the caller's */
} tt_flow_network;

/* Leaves out the nodes that have no rank and lead nowhere. Free it also after a failure. */
tutti_status tt_flow_network_init(tt_flow_network *network, const tt_topology *topology,
                                  const double *health, tt_error *error);
void tt_flow_network_free(tt_flow_network *network);
