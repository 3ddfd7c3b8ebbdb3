/* A block's threads, and the way around its workspace. The first warp is the controller, which
 * alone deals with headers and credits. The others are workers, which alone touch data. */
#pragma once

#include "cuda/kernel/workspace.h"

#include <stddef.h>

enum { TT_WARPS = TT_BLOCK / TT_WARP, TT_WORKERS = TT_WARPS - 1 };

#define TT_FIELD(address, type, field) ((address) + offsetof(type, field))
#define TT_NEWS(shared, field) TT_FIELD((shared)->head.news, tt_cuda_news, field)
#define TT_STATE(shared, field) TT_FIELD((shared)->launch.state, tt_cuda_state, field)
#define TT_PART(program, type, part) ((const type *)((const char *)(program) + (program)->part))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TT_EACH(i, first, count, stride)                                                           \
    TT_ROLLED                                                                                      \
    for (uint32_t i = first; i < (count); i += stride)
/* NOLINTEND(bugprone-macro-parentheses) */
#define TT_EACH_IN_BLOCK(i, count) TT_EACH (i, tt_thread(), count, TT_BLOCK)
#define TT_EACH_IN_WARP(i, count) TT_EACH (i, tt_thread() % TT_WARP, count, TT_WARP)

TT_INLINE bool tt_controls(void)
{
    return tt_thread() < TT_WARP;
}

TT_INLINE uint64_t tt_join(uint64_t low, uint64_t high)
{
    return (uint32_t)low | high << 32;
}

TT_INLINE uint64_t tt_least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

TT_INLINE const tt_cuda_program *tt_program_of(const tt_cuda_shared *shared,
                                               const tt_cuda_call *call)
{
    return (const tt_cuda_program *)(shared->workspace + call->workspace);
}

/* By space, then rank. */
TT_INLINE tt_cuda_block *tt_blocks_of(const tt_cuda_call *call, const tt_cuda_program *program)
{
    return (tt_cuda_block *)((char *)program + call->program_bytes);
}

TT_INLINE tt_row_maps *tt_maps_of(const tt_cuda_call *call, const tt_cuda_program *program)
{
    return (tt_row_maps *)(tt_blocks_of(call, program) + 2 * (size_t)program->nranks);
}

/* The workers use one set while the controller fills the other. */
TT_INLINE tt_cuda_place *tt_places_of(const tt_cuda_call *call, const tt_cuda_program *program,
                                      uint32_t set)
{
    size_t nblocks = call->blocks ? 2 * program->nranks : 0;
    if (call->flags & TT_CALL_ROUTED)
        nblocks += sizeof(tt_row_maps) / sizeof(tt_cuda_block);
    return (tt_cuda_place *)(tt_blocks_of(call, program) + nblocks) +
           (size_t)set * program->noperands;
}

/* By step: how many ranks' inputs its result holds. */
TT_INLINE uint16_t *tt_weights_of(const tt_cuda_call *call, const tt_cuda_program *program)
{
    return (uint16_t *)tt_places_of(call, program, 2);
}

TT_INLINE uint64_t tt_signed_call(const tt_cuda_shared *shared, const tt_cuda_call *call)
{
    return call->ordinal ? tt_join(call->call, shared->head.calls + call->ordinal) : call->call;
}

TT_INLINE uint64_t tt_chunk_start(const tt_cuda_job *job, uint32_t position)
{
    return tt_least((uint64_t)position * job->chunk_bytes, job->slice_bytes);
}
