/* A topology as NCCL sees it. */
#pragma once

#include "estimate/figures.h"
#include "topology/topology.h"

typedef struct tt_nccl_machine {
    int nranks, nnodes, node_size;
    bool device_links; /* such as NVLink, which LL128 needs */
    bool in_switch;    /* in every node one switch that reduces joins all devices */
    tt_figures figures;
} tt_nccl_machine;

tutti_status tt_nccl_survey(tt_nccl_machine *machine, const tt_topology *topology, tt_error *error);

/* NCCL drives parallel links as one, and so the NICs that serve one device. One of each such set
 * gets the rate of all, which draws the routes to it. */
void tt_nccl_bond(tt_topology *topology);

/* Adds each node's reducing switch as a rank. The machine has `in_switch`. */
tutti_status tt_nccl_enlist_switches(tt_topology *topology, tt_error *error);
