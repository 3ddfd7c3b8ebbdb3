/* The links between nodes and the fabric, and what it costs each device to use them. */
#pragma once

#include "topology/regions.h"

/* A way between a device and a switch of the fabric, of which only one edge leaves the node. */
typedef struct tt_crossing {
    uint64_t cost;
    uint32_t edge, gate; /* that edge, and that switch */
} tt_crossing;

typedef enum tt_heading { TT_OUTWARD, TT_INWARD, TT_HEADINGS } tt_heading;

typedef struct tt_borders {
    const tt_topology *topology;
    tt_regions regions;      /* by node */
    bool direct;             /* a link joins two nodes, past the fabric */
    uint64_t transit;        /* no way from the fabric through a node and out again costs less */
    uint32_t *first_exit;    /* for each region, an edge that leaves it for the fabric */
    uint32_t *next_exit;     /* for each such edge, another of its node */
    tt_crossing **crossings; /* for each vertex and heading */
    size_t kept_bytes;       /* of the crossings */
} tt_borders;

/* False if memory ran out. */
bool tt_borders_init(tt_borders *borders, const tt_topology *topology);
void tt_borders_free(tt_borders *borders);

/* Cheapest first, and ended by a cost of TT_UNREACHED. NULL if memory ran out. */
const tt_crossing *tt_borders_list(tt_borders *borders, uint32_t device, tt_heading heading);
/* Frees those lists, and the searches of the regions. */
void tt_borders_forget(tt_borders *borders);
