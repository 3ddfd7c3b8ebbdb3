/* A topology divided into regions, and the cheapest ways that stay in one. Searches are made when
 * first asked for, and kept. */
#pragma once

#include "topology/topology.h"

#define TT_UNREACHED UINT64_MAX
/* For leaving a device. More than the links of any route can cost together. */
#define TT_DEVICE_COST (UINT64_C(1) << 46)
/* As for a link of 1 MB/s. Ranks of one node share memory, even where their NICs are faster. */
#define TT_EXIT_COST (UINT64_C(1) << 30)

/* How a search came to a vertex. Costs are integers, so that equal ways tie exactly. */
typedef struct tt_cheapest {
    uint64_t cost;
    uint32_t entry; /* the last edge, if all cheapest ways have the same; else TT_NO_EDGE */
} tt_cheapest;

typedef struct tt_position {
    uint32_t region, slot; /* slots number the vertices of a region */
    uint32_t first_arc;    /* they end where those of the next vertex begin */
} tt_position;

/* An edge that stays in its region, and the vertex and slot that it leads to. */
typedef struct tt_arc {
    uint32_t edge, to, slot;
} tt_arc;

typedef struct tt_regions {
    size_t nvertices;
    tt_position *positions; /* for each vertex */
    uint32_t *sizes;        /* for each region */
    uint64_t *costs;        /* for each edge */
    tt_arc *arcs;
    tt_cheapest **searches; /* for each vertex */
    size_t kept_bytes;      /* of the searches */
    struct tt_candidate *heap;
} tt_regions;

/* With `by_node`, region 0 is the fabric and region n + 1 is node n. Without, region 0 is all, and
 * a slot is a vertex. False if memory ran out. */
bool tt_regions_init(tt_regions *regions, const tt_topology *topology, bool by_node);
void tt_regions_free(tt_regions *regions);

/* The ways from a vertex to each slot of its region, or NULL if memory ran out. */
const tt_cheapest *tt_regions_search(tt_regions *regions, uint32_t origin);
/* Frees all that tt_regions_search has returned. */
void tt_regions_forget(tt_regions *regions);
