#include "sim/sample.h"

#include <sys/mman.h>

enum { MESSAGE_BUDGET = 1 << 14, FEWEST_TILES = 2, MOST_TILES = 64 };

struct tt_sim_sample {
    size_t nedges;
    uint64_t of; /* a hash of all that the runs depend on */
    double seconds[2];
    double carried[][2]; /* for each edge, in each run */
};

static size_t sample_bytes(size_t nedges)
{
    return sizeof(tt_sim_sample) + nedges * sizeof(double[2]);
}

/* Shared, since simulations run in child processes. */
tt_sim_sample *tt_sim_sample_create(const tt_topology *topology)
{
    tt_sim_sample *sample = mmap(NULL, sample_bytes(topology->edges.count), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sample == MAP_FAILED)
        return NULL;
    sample->nedges = topology->edges.count;
    return sample;
}

void tt_sim_sample_free(tt_sim_sample *sample)
{
    if (sample)
        munmap(sample, sample_bytes(sample->nedges));
}

/* The tiles of the shorter run. A power of two, since a pipeline repeats with its window. */
static size_t sample_tiles(const tt_world *world)
{
    if (world->request->sample_tiles)
        return world->request->sample_tiles;
    size_t tiles = FEWEST_TILES;
    while (tiles < MOST_TILES && 2 * tiles * world->tile_messages <= MESSAGE_BUDGET)
        tiles *= 2;
    return tiles;
}

/* NCCL's protocols change the links' figures with the size. */
static uint64_t hash_runs(const tt_world *world, const size_t block_bytes[2])
{
    const tt_topology *topology = world->topology;
    uint64_t facts[] = {(uintptr_t)world->choice.algorithm,
                        (uint64_t)world->choice.channels,
                        world->request->collective,
                        world->request->one_way,
                        (uint64_t)world->nranks,
                        world->selector.message_bytes,
                        world->chunk_limit,
                        block_bytes[0],
                        block_bytes[1]};
    uint64_t hash = tt_hash(TT_HASH_SEED, facts, sizeof facts);
    for (size_t rank = 0; rank < topology->ranks.count; rank++) {
        hash = tt_hash(hash, &topology->ranks.items[rank], sizeof(uint32_t));
        hash = tt_hash(hash, &tt_topology_device(topology, (int)rank)->launch, sizeof(double));
    }
    for (size_t e = 0; e < topology->edges.count; e++)
        hash = tt_hash(hash, (double[]){world->network.rates[e], topology->edges.items[e].latency},
                       sizeof(double[2]));
    return hash;
}

static tutti_status take(tt_sim_sample *sample, tt_world *world, const size_t block_bytes[2],
                         tt_error *error)
{
    uint64_t of = hash_runs(world, block_bytes);
    if (sample->of == of && !world->request->timeline && !world->request->traffic)
        return TUTTI_OK;
    sample->of = 0;
    for (int run = 0; run < 2; run++) {
        TT_TRY(tt_world_run(world, block_bytes[run], &sample->seconds[run], error));
        for (size_t e = 0; e < sample->nedges; e++) {
            sample->carried[e][run] = world->network.carried[e];
            world->network.carried[e] = 0;
        }
    }
    sample->of = world->request->traffic ? 0 : of;
    return TUTTI_OK;
}

/* Runs a long call cut down to k and to 2k tiles of their real size. Both runs fill and drain the
 * same pipeline, so their difference is the cost of k tiles in its midst. */
tutti_status tt_time_call(tt_world *world, size_t block_bytes, double *seconds, tt_error *error)
{
    const tt_sim_request *request = world->request;
    tt_tiling tiling = tt_tiling_make(world->sample, block_bytes, world->chunk_limit);
    size_t k = sample_tiles(world), slice = tiling.full.slice_bytes;
    if (request->every_tile || request->data || tiling.tiles <= 3 * k)
        return tt_world_run(world, block_bytes, seconds, error);

    size_t left_out = tiling.tiles - 2 * k, longer = block_bytes - left_out * slice;
    tt_sim_sample *sample = request->kept ? request->kept : tt_sim_sample_create(world->topology);
    if (!sample)
        return tt_fail_memory(error);
    TT_TRY(take(sample, world, (size_t[]){longer - k * slice, longer}, error));
    double repeats = (double)left_out / (double)k, extra = sample->seconds[1] - sample->seconds[0];
    for (size_t e = 0; e < sample->nedges; e++) {
        double more = sample->carried[e][1] - sample->carried[e][0];
        world->network.carried[e] = sample->carried[e][1] + more * repeats;
        /* Short runs can hide work in slack that a long one uses up. */
        extra = TT_MAX(extra, more / world->network.rates[e]);
    }
    if (request->timeline)
        request->timeline->shortened = true;
    *seconds = sample->seconds[1] + extra * repeats;
    return TUTTI_OK;
}
