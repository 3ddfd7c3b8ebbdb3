/* Finds the orders in which rings pass through a node, so that together they spread over its links
 * and its ways out. */
#pragma once

#include "estimate/figures.h"
#include "topology/route.h"

/* The ways between the ranks of one node, by their places in it, and out of it. */
typedef struct tt_node_routes {
    const tt_topology *topology;
    int size;
    tt_route *inside; /* [from * size + to] */
    tt_route *out;    /* [from * TT_MAX_CHANNELS + channel]; NULL if there is no other node */
} tt_node_routes;

/* Fills `tours` as tt_node_layout describes it, and the figures of the rings. `loads` has a zero
 * for each edge. False if memory ran out. */
bool tt_plan_tours(const tt_node_routes *routes, int *loads, int *tours, tt_figures *figures);
