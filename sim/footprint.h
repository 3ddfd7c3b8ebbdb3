/* The part of a machine that a team's messages can touch. Teams with equal hashes have the same
 * devices, routes and health, and the i-th edge of one does what the i-th edge of the other does.
 */
#pragma once

#include "sim/scenario.h"
#include "topology/route.h"

typedef enum tt_talk {
    TT_ANY_TO_ANY, /* a collective, on any of its channels */
    TT_EACH_TO_NEXT,
    TT_FIRST_TO_SECOND
} tt_talk;

typedef struct tt_callers {
    const uint32_t *devices;
    size_t ndevices;
    tt_talk talk;
} tt_callers;

typedef struct tt_footprint {
    tt_callers team;
    uint64_t hash;
    bool unique; /* no other team has that hash */
    TT_VECTOR(uint32_t) edges;
} tt_footprint;

/* Zero it to start, and do not move it. It serves one scenario. */
typedef struct tt_footprints {
    void *known;
    tt_topology view;
    tt_router router;
    uint32_t *places;      /* for each edge, 1 more than its place in the footprint at hand, or 0 */
    uint64_t *node_hashes; /* of how each node is built */
    uint32_t *node_places; /* as for edges */
} tt_footprints;

/* It lasts until tt_footprints_free. */
tutti_status tt_footprint_find(tt_footprints *footprints, const tt_scenario *scenario,
                               tt_callers team, const tt_footprint **footprint, tt_error *error);
void tt_footprints_free(tt_footprints *footprints);
