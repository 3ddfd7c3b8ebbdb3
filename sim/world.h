/* All ranks of a simulation, each with its plans. It lasts as long as the process. */
#pragma once

#include "engine/plan.h"
#include "load/algorithm.h"
#include "select/select.h"
#include "sim/blocks.h"
#include "sim/transport.h"

typedef struct tt_world {
    const tt_topology *topology;
    const tt_sim_request *request;
    tt_plugins plugins;
    tt_selector selector;
    tt_choice choice;
    tt_sim_network network;
    struct tt_sim_rank *ranks; /* those that run: all, or the leaders of their classes */
    int nranks;
    size_t steps;         /* of all schedules together */
    size_t tile_messages; /* of all ranks, whether they run or not */
    tt_blocks blocks;
    size_t chunk_limit;        /* the same on all ranks */
    const tt_schedule *sample; /* rank 0's */
} tt_world;

/* Selects an algorithm and builds every rank's plans. */
tutti_status tt_world_open(tt_world *world, const tt_topology *topology,
                           const tt_sim_request *request, tt_error *error);

/* After a failure of either function: whether it came of too much work, and not of a fault. */
static inline bool tt_world_gave_up(const tt_world *world)
{
    return world->network.effort.spent > world->network.effort.limit;
}

/* Runs one call, which all ranks start together. */
tutti_status tt_world_run(tt_world *world, size_t block_bytes, double *seconds, tt_error *error);
