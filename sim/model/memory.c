#include "sim/model/memory.h"

#include <math.h>

/* Adam's two moments, and the weight in 32 bits. */
enum { STATE_BYTES = 12 };

static tt_memory_use use_of_stage(const tt_training *t, const tt_model_block *blocks, int stage)
{
    int counts[TT_BLOCK_KINDS];
    tt_count_blocks(t, stage, counts);
    double whole = 0, shard = 0, largest = 0, kept = 0, passing = 0;
    for (int kind = 0; kind < TT_BLOCK_KINDS; kind++) {
        const tt_model_block *b = &blocks[kind];
        if (counts[kind] == 0)
            continue;
        for (int i = 0; i < 2; i++) {
            whole += counts[kind] * b->weights[i];
            shard += counts[kind] * b->weights[i] / tt_team_along(t, TT_SHARDS + i).size;
        }
        largest = fmax(largest, b->weights[0] + b->weights[1]);
        kept += counts[kind] * b->kept;
        passing = fmax(passing, b->activations - b->kept);
    }
    double chunks = fmin(tt_warm_up(t, stage) + 1, (double)tt_micro_batches(t) * t->split.vp);
    /* FSDP has the block at work and the next one whole. */
    bool sharded = t->split.fsdp > 1;
    tt_memory_use use = {(sharded ? shard + 2 * largest : whole) * TT_ELEMENT_BYTES,
                         (sharded ? shard + largest : whole) * TT_GRADIENT_BYTES,
                         shard * STATE_BYTES, .activations = kept * chunks / t->split.vp + passing};
    use.total = use.weights + use.gradients + use.optimiser + use.activations;
    return use;
}

tt_memory_use tt_training_memory(const tt_training *t, const tt_model_block *blocks)
{
    tt_memory_use most = {0};
    for (int stage = 0; stage < t->split.pp; stage++) {
        tt_memory_use use = use_of_stage(t, blocks, stage);
        if (use.total > most.total)
            most = use;
    }
    return most;
}
