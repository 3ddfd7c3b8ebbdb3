/* The way from one rank to another: through as few other devices as possible, then within the node
 * if possible, then with the least sum of 1 / rate. Equal ways are taken in turn by channels, by
 * senders and by receivers. With TT_ECMP, a hash chooses among those between two switches. */
#pragma once

#include "topology/topology.h"

typedef struct tt_route {
    uint32_t edges[TT_MAX_HOPS];
    uint32_t nedges;
    double latency; /* their sum */
    double rate;    /* their least */
} tt_route;

/* Working memory, which never changes an answer. It keeps its searches, up to about 200 MB, so
 * one router should serve many routes, in any order. Start with {topology}, and free it before the
 * links change. */
typedef struct tt_router {
    const tt_topology *topology;
    struct tt_router_memory *memory;
} tt_router;

void tt_router_free(tt_router *router);

/* Fails unless links lead from rank 0 to every other. `stray` is the farthest, or one apart. */
tutti_status tt_route_check(tt_router *router, int *stray, tt_error *error);

/* The same, for the devices of a job. */
tutti_status tt_route_check_job(const tt_topology *topology, uint32_t *devices, size_t count,
                                tt_error *error);

/* Sets `usable[e]` for the edges that lie on a cheapest way from this rank, and clears it for the
 * others. The routes to the rank use the opposite edges. */
tutti_status tt_route_edges(tt_router *router, int from, bool *usable, tt_error *error);

tutti_status tt_route_find(tt_router *router, int from, int to, int channel, tt_route *route,
                           tt_error *error);
