/* Seeded questions over every shipped machine and kind of fabric. */
#pragma once

#include "sim/sim.h"
#include "topology/mix.h"

typedef struct tt_drawn {
    tt_topology topology;
    tt_sim_request request; /* a collective and a size */
    uint64_t spare;         /* random bits for the caller */
    char text[300];         /* as arguments of `tutti sim` */
} tt_drawn;

/* Sizes run from 1 KiB to `most_bytes`. The caller frees the topology. */
tutti_status tt_draw(tt_drawn *drawn, uint64_t seed, int most_ranks, size_t most_bytes,
                     tt_error *error);

/* One of the algorithms that have the drawn collective. */
const tt_algorithm *tt_draw_algorithm(tt_drawn *drawn);

static inline uint64_t tt_draw_below(tt_drawn *drawn, uint64_t limit)
{
    drawn->spare = tt_mix(drawn->spare, limit);
    return drawn->spare % TT_MAX(limit, 1);
}
