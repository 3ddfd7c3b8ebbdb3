/* Runs a launch. Blocks share out the tiles, which are independent, so a block waits only for its
 * own number in other ranks. */
#pragma once

#include "cuda/kernel/control.h"
#include "cuda/kernel/small.h"

TT_INLINE void tt_fetch_packets(void *to, tt_address from, uint32_t bytes, uint32_t first,
                                uint32_t stride)
{
    TT_EACH (i, first, bytes / 16, stride)
        ((tt_packet *)to)[i] = tt_load_packet(from + 16 * (uint64_t)i);
}

/* By all threads. Of several calls, each warp fetches some. */
TT_INLINE void tt_fetch_calls(tt_cuda_kind kind, const tt_cuda_arguments *arguments,
                              char *workspace)
{
    const tt_cuda_launch *launch = &arguments->launch;
    const tt_cuda_call *calls = arguments->calls;
    if (launch->elsewhere)
        calls = (const tt_cuda_call *)tt_pointer(launch->elsewhere);
    TT_EACH_IN_BLOCK (c, launch->ncalls)
        ((tt_cuda_call *)workspace)[c] = calls[c];
    uint32_t crew = launch->ncalls == 1 ? TT_BLOCK : TT_WARP, first = tt_thread() % crew;
    TT_EACH (c, tt_thread() / crew, launch->ncalls, TT_BLOCK / crew) {
        char *program = workspace + calls[c].workspace;
        tt_fetch_packets(program, calls[c].program, calls[c].program_bytes, first, crew);
        if (!calls[c].blocks)
            continue;
        uint32_t nranks = tt_load_word(TT_FIELD(calls[c].program, tt_cuda_program, nranks));
        uint32_t bytes = 2 * nranks * sizeof(tt_cuda_block);
        tt_address table = launch->elsewhere + calls[c].blocks;
        bool routed = kind == TT_FOR_ANY && calls[c].flags & TT_CALL_ROUTED;
        tt_fetch_packets(program + calls[c].program_bytes, routed ? calls[c].factor : table, bytes,
                         first, crew);
        tt_fetch_packets(program + calls[c].program_bytes + bytes, table,
                         routed ? sizeof(tt_row_maps) : 0, first, crew);
    }
}

/* By all threads. Nothing that it loads depends on another load. */
TT_INLINE void tt_begin(tt_cuda_kind kind, const tt_cuda_arguments *arguments,
                        tt_cuda_shared *shared)
{
    const tt_cuda_launch *launch = &arguments->launch;
    uint64_t bytes = (uint64_t)launch->pages * TT_CUDA_PAGE;
    tt_address memory = launch->annex + tt_block() * bytes;
    char *workspace = (char *)shared->room;
    if (kind == TT_FOR_ANY && launch->workspace_bytes > sizeof shared->room)
        workspace = (char *)tt_pointer(memory + bytes - launch->workspace_bytes);
    tt_fetch_packets(&shared->head, launch->state, sizeof shared->head, TT_BLOCK - 1 - tt_thread(),
                     TT_BLOCK);
    if (tt_thread() == TT_BLOCK - TT_WARP - 1) {
        shared->launch = *launch;
        shared->workspace = workspace;
        shared->calls = (tt_cuda_call *)workspace;
        shared->progress = (tt_cuda_progress *)(shared->calls + launch->ncalls);
        shared->lanes = (tt_cuda_lane *)(shared->progress + launch->ncalls);
        shared->queues = (tt_cuda_queue *)(shared->lanes + launch->nlanes);
        shared->jobs = (tt_cuda_job *)(shared->queues + launch->nlinks);
        shared->memory = memory;
        shared->bank = TT_CUDA_NONE;
        shared->calls_left = launch->ncalls;
        shared->njobs[0] = shared->rests = shared->quits = 0;
    }
    tt_fetch_calls(kind, arguments, workspace);
    tt_barrier();
}

/* By the first block's last warp. The proxy learns from this which calls a graph has made. */
TT_INLINE void tt_announce(const tt_cuda_shared *shared)
{
    if (tt_thread() % TT_WARP == 0)
        tt_store_relaxed(TT_NEWS(shared, begun), shared->head.launches + 1);
    TT_EACH_IN_WARP (c, shared->head.spoilt ? 0 : shared->launch.ncalls) {
        const tt_cuda_call *call = &shared->calls[c];
        uint64_t signed_call = tt_signed_call(shared, call);
        tt_address entry = TT_NEWS(shared, journal) + (signed_call >> 32) % TT_CUDA_JOURNAL * 24;
        if (call->ordinal == 0 ||
            call->ordinal + (uint32_t)TT_CUDA_JOURNAL <= shared->launch.ncollectives)
            continue;
        tt_store_relaxed(entry, call->count);
        tt_store_relaxed(entry + 8, signed_call);
        tt_store_relaxed(entry + 16, TT_JOURNAL_CHECK(call->count, signed_call));
    }
}

/* By one thread. The pool has a bank for each multiprocessor, and serves all communicators on this
 * GPU. So a wait here is no worse than one for a multiprocessor. */
TT_INLINE bool tt_take_bank(tt_cuda_shared *shared, uint32_t tries)
{
    uint32_t bank = (tt_multiprocessor() + tries) % shared->head.banks;
    if (tt_exchange(shared->head.pool + 8 * (uint64_t)bank, 1) != 0)
        return false;
    shared->bank = bank;
    shared->memory = shared->head.pool + TT_CUDA_PAGE + (uint64_t)bank * TT_CUDA_BANK_BYTES;
    return true;
}

/* By the controller. False if the block gives up. */
TT_INLINE bool tt_set_up(tt_cuda_shared *shared, tt_cuda_clock *clock)
{
    TT_EACH (c, 0, shared->launch.ncalls, 1)
        tt_call_make(shared, c);
    bool has_memory = shared->launch.annex || shared->launch.pages == 0;
    for (uint32_t tries = 0; !has_memory; tries++) {
        has_memory = tt_warp_all(tt_thread() > 0 || tt_take_bank(shared, tries));
        if (!tt_bide(shared, clock, has_memory))
            return false;
    }
    tt_warp_barrier();
    return true;
}

TT_INLINE void tt_rest(tt_cuda_shared *shared)
{
    tt_warp_barrier();
    if (tt_thread() % TT_WARP == 0)
        tt_add(&shared->rests, 1);
}

TT_INLINE void tt_run_turns(tt_cuda_kind kind, tt_cuda_shared *shared)
{
    tt_cuda_clock clock = {0, 0};
    if (kind == TT_FOR_ANY && tt_controls() && shared->calls->flags & TT_CALL_ROUTED)
        tt_size_rows(shared);
    bool busy = false, goes_on = !tt_controls() || tt_set_up(shared, &clock);
    uint32_t turn = 0;
    do {
        if (tt_controls()) {
            goes_on = goes_on && tt_control(shared, &clock, turn, &busy);
        } else {
            const tt_cuda_job *jobs = &shared->jobs[(size_t)(turn % 2) * shared->launch.nlanes];
            uint32_t dealt = 0;
            TT_EACH (j, 0, shared->njobs[turn % 2], 1) {
                if (kind == TT_FOR_ANY && jobs[j].call->flags & TT_CALL_ROUTED)
                    tt_move_rows(shared, &jobs[j], &dealt);
                else
                    tt_fold_job(kind, shared, &jobs[j], &dealt);
            }
            tt_rest(shared);
        }
        turn++;
    } while (tt_all(goes_on));
}

TT_INLINE void tt_run_small(tt_cuda_shared *shared)
{
    tt_cuda_clock clock = {0, 0};
    tt_small_prepare(shared);
    tt_barrier();
    if (!tt_all(!tt_controls() || tt_small_claim(shared, &clock)))
        return;
    if (tt_controls()) {
        tt_small_control(shared, &clock);
    } else {
        tt_small_work(shared);
        tt_rest(shared);
    }
    tt_barrier();
    if (tt_controls() && !shared->quits)
        tt_small_release(shared);
}

/* After a kernel that gave up, no call can succeed, so each holds its stream like that one. */
TT_INLINE void tt_await_order(tt_cuda_shared *shared)
{
    if (!tt_controls())
        return;
    if (tt_thread() == 0) {
        shared->launch.nlinks = 0;
        shared->progress->stage = TT_CALL_WAITS;
    }
    tt_cuda_clock clock = {TT_POLLS_PER_LOOK - 1, 0};
    while (tt_bide(shared, &clock, false))
        continue;
}

/* By the controller. The caller gets its buffers back and another kernel the bank, so peers must
 * first learn that these are no longer on loan. */
TT_INLINE void tt_give_up(const tt_cuda_shared *shared)
{
    TT_EACH_IN_WARP (i, shared->launch.nlinks) {
        const tt_cuda_queue *q = &shared->queues[i];
        if (q->link->sends && !tt_is_relay(q->link))
            tt_store_relaxed(TT_FAR(q, revoked), 1);
    }
    tt_store_relaxed(TT_STATE(shared, head.spoilt), 1);
    tt_fence();
}

/* By one thread. The last block to end moves the state on, since all have read it by then. */
TT_INLINE void tt_end(tt_cuda_kind kind, const tt_cuda_shared *shared)
{
    const tt_cuda_launch *launch = &shared->launch;
    /* The host may read results in pinned memory as soon as it sees the news. */
    if (kind == TT_FOR_ANY)
        tt_fence();
    if (shared->bank != TT_CUDA_NONE)
        tt_exchange(shared->head.pool + 8 * (uint64_t)shared->bank, 0);
    if (tt_blocks() > 1 && tt_count_up(TT_STATE(shared, blocks_over)) + 1 < tt_blocks())
        return;
    tt_store_relaxed(TT_STATE(shared, blocks_over), 0);
    TT_EACH (c, 1, launch->ncalls, 1)
        tt_store_relaxed(TT_STATE(shared, blocks_past) + 8 * (uint64_t)(c - 1), 0);
    tt_store_relaxed(TT_STATE(shared, head.calls), shared->head.calls + launch->ncollectives);
    /* A launch in another stream may start on the news, so all this must be visible by then. */
    tt_exchange(TT_STATE(shared, head.launches), shared->head.launches + 1);
    if (kind == TT_FOR_ANY)
        tt_fence();
    tt_store_relaxed(TT_NEWS(shared, ended), shared->head.launches + 1);
    if (launch->number)
        tt_store_relaxed(TT_NEWS(shared, finished), launch->number);
}

TT_INLINE void tt_interpret(tt_cuda_kind kind, const tt_cuda_arguments *arguments,
                            tt_cuda_shared *shared)
{
    tt_begin(kind, arguments, shared);
    if (tt_block() == 0 && tt_thread() >= TT_BLOCK - TT_WARP)
        tt_announce(shared);
    if (shared->head.spoilt)
        tt_await_order(shared);
    else if (kind == TT_FOR_SMALL)
        tt_run_small(shared);
    else
        tt_run_turns(kind, shared);
    if (!tt_controls())
        return;
    if (shared->quits)
        tt_give_up(shared);
    tt_warp_barrier();
    if (tt_thread() == 0)
        tt_end(kind, shared);
}
