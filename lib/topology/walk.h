/* Follows a cheapest way back from its end, one region at a time, and chooses among equal ones. */
#pragma once

#include "topology/regions.h"

/* Where ways begin in a region. */
typedef struct tt_start {
    uint32_t vertex;
    uint32_t edge;            /* by which they come in; TT_NO_EDGE where the walk is to end */
    uint64_t cost;            /* up to the vertex */
    const tt_cheapest *found; /* the search from it */
} tt_start;

typedef struct tt_walk {
    const tt_topology *topology;
    uint32_t *ties;              /* room for all edges of a vertex */
    uint64_t turn;               /* which of equal edges to take */
    bool hashed;                 /* each vertex mixes itself into the turn */
    uint32_t vertex;             /* where the walk is */
    uint64_t cost;               /* of the way up to there */
    uint32_t nedges;             /* taken so far; of too long a way, the first ones are not kept */
    uint32_t edges[TT_MAX_HOPS]; /* the last first */
} tt_walk;

/* Goes back along an edge that enters the walk's vertex. */
static inline void tt_walk_take(tt_walk *walk, uint32_t edge)
{
    if (walk->nedges < TT_MAX_HOPS)
        walk->edges[walk->nedges] = edge;
    walk->nedges++;
    walk->vertex = walk->topology->edges.items[edge].from;
}

/* Goes back until it ends or has left the region. */
void tt_walk_region(tt_walk *walk, const tt_regions *regions, const tt_start *starts, size_t count);
