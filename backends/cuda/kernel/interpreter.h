/* Runs a program. Blocks share out the tiles, which are independent, and each block takes turns
 * among all lanes without ever blocking in one. So any number of lanes fits any grid, and a block
 * waits only for its own number in other ranks. Threads of a block all take the same turns. */
#pragma once

#include "cuda/kernel/step.h"

enum { TT_CALL_WAITS, TT_CALL_RUNS, TT_CALL_IS_OVER };

#define TT_STATE(program, field) TT_FIELD((program)->state, tt_cuda_state, field)
#define TT_STALL(program, field)                                                                   \
    TT_FIELD(TT_NEWS(program, stalls) + tt_block() * sizeof(tt_cuda_stall), tt_cuda_stall, field)

TT_INLINE const tt_cuda_call *tt_calls_of(const tt_cuda_program *program)
{
    return (const tt_cuda_call *)(program + 1);
}

TT_INLINE uint32_t tt_first_step(const tt_task *t, uint32_t lane, uint32_t round)
{
    bool has_tile = (uint64_t)round * t->program->stripes + tt_block() < t->call->tiles;
    return has_tile ? TT_PART(t->program, uint32_t, lanes)[lane] : TT_CUDA_NONE;
}

/* Runs a lane to the end of its tile at most, so that lanes take turns. */
TT_INLINE void tt_advance_lane(tt_task *t, uint32_t c, uint32_t l)
{
    for (tt_cuda_lane lane = t->shared->lanes[l]; lane.step != TT_CUDA_NONE;) {
        if (!tt_task_make(t, lane))
            tt_barrier(); /* all have read the lane */
        else if (!tt_run_step(t))
            return;
        bool ends_tile = t->step->next == TT_CUDA_NONE;
        lane.round = t->round + ends_tile;
        lane.step = ends_tile ? tt_first_step(t, l, lane.round) : t->step->next;
        if (tt_thread() == 0) {
            t->shared->lanes[l] = lane;
            t->shared->lanes_left[c] -= lane.step == TT_CUDA_NONE;
            t->shared->moves++;
        }
        tt_barrier();
        if (ends_tile)
            return;
    }
}

TT_INLINE bool tt_is_drained(const tt_task *t, uint32_t i)
{
    const tt_cuda_operand *link =
        &TT_PART(t->program, tt_cuda_operand, operands)[t->call->first_operand + i];
    uint64_t number;
    return !(link->flags & TT_DRAINS) || tt_has_room(link, 1, &number);
}

/* All blocks finish a call before any starts the next on its links, which may read its output. */
TT_INLINE void tt_change_stage(const tt_task *t, uint32_t c, uint32_t stage)
{
    tt_address past = TT_STATE(t->program, blocks_past);
    bool ready = true;
    if (stage == TT_CALL_RUNS && tt_thread() == 0)
        ready = tt_load_acquire(past + 8 * (uint64_t)t->call->after) == tt_blocks();
    TT_EACH_THREAD (i, stage == TT_CALL_IS_OVER ? t->call->noperands : 0)
        ready &= tt_is_drained(t, i);
    if (!tt_all(ready))
        return;
    if (tt_thread() == 0) {
        t->shared->stages[c] = (uint8_t)stage;
        t->shared->calls_left -= stage == TT_CALL_IS_OVER;
        t->shared->moves++;
        if (stage == TT_CALL_IS_OVER && t->call->has_successor)
            tt_count_up(past + 8 * (uint64_t)c);
    }
    tt_barrier();
}

/* By one thread. Notes the peers that a call waits for, and stops at one that is in another. */
TT_INLINE uint32_t tt_report_peers(tt_task *t)
{
    const tt_cuda_program *program = t->program;
    const tt_cuda_call *call = t->call;
    tt_address peers = TT_STALL(program, peers);
    uint32_t npeers = 0;
    for (uint32_t l = call->first_lane; l < call->first_lane + call->nlanes; l++) {
        if (t->shared->lanes[l].step == TT_CUDA_NONE || !tt_task_make(t, t->shared->lanes[l]))
            continue;
        for (uint32_t i = 0; i < t->step->noperands; i++) {
            const tt_cuda_operand *link = tt_operand_of(t, i);
            tt_cuda_place place;
            tt_envelope e;
            if (tt_place_operand(t, i, &place))
                continue;
            if (npeers < TT_CUDA_AWAITED)
                tt_store_relaxed(peers + 8 * (uint64_t)npeers++, link->other);
            if (i >= t->step->nsources || !tt_peek(link, t->bytes, &place.number, &e) ||
                tt_agrees(t, &e))
                continue;
            tt_store_relaxed(peers, link->other);
            tt_store_relaxed(TT_STALL(program, count), tt_signed_count(t));
            tt_store_relaxed(TT_STALL(program, their_count), e.count);
            tt_store_relaxed(TT_STALL(program, their_call), e.call);
            return TT_CUDA_NONE;
        }
    }
    for (uint32_t i = 0; i < call->noperands && npeers == 0; i++)
        if (!tt_is_drained(t, i))
            tt_store_relaxed(
                peers + 8 * (uint64_t)npeers++,
                TT_PART(program, tt_cuda_operand, operands)[call->first_operand + i].other);
    return npeers;
}

TT_INLINE uint32_t tt_report_call(tt_task *t, uint32_t c)
{
    t->call = &tt_calls_of(t->program)[c];
    tt_store_relaxed(TT_STALL(t->program, count), t->call->count);
    tt_store_relaxed(TT_STALL(t->program, call), tt_signed_call(t->shared, t->call));
    tt_store_relaxed(TT_STALL(t->program, collective), t->call->collective);
    return t->shared->stages[c] == TT_CALL_RUNS ? tt_report_peers(t) : 0;
}

/* By one thread. Tells the proxy of the call that a peer disagrees with, or else of the first that
 * is not over. The proxy ends the wait, through the abort word, once it has the error in words. */
TT_INLINE void tt_report_stall(tt_cuda_shared *shared, const tt_cuda_program *program)
{
    tt_task t = {shared, program, NULL, NULL, 0, 0, 0, 0, 0};
    uint64_t version = tt_load_relaxed(TT_STALL(program, version));
    tt_store_relaxed(TT_STALL(program, version), version + 1);
    tt_fence();
    uint32_t npeers = 0;
    TT_ROLLED
    for (uint32_t c = program->ncalls; c-- > 0 && npeers != TT_CUDA_NONE;)
        if (shared->stages[c] != TT_CALL_IS_OVER)
            npeers = tt_report_call(&t, c);
    tt_store_relaxed(TT_STALL(program, disagrees), npeers == TT_CUDA_NONE);
    tt_store_relaxed(TT_STALL(program, npeers), npeers == TT_CUDA_NONE ? 1 : npeers);
    tt_store_relaxed(TT_STALL(program, position),
                     tt_join(shared->moves, shared->launches) << 1 | 1);
    tt_store_release(TT_STALL(program, version), version + 2);
}

/* The caller gets its buffers back, so peers must learn that they are no longer on loan. */
TT_INLINE void tt_give_up(const tt_cuda_program *program)
{
    const tt_cuda_call *last = &tt_calls_of(program)[program->ncalls - 1];
    TT_EACH_THREAD (i, last->first_operand + last->noperands) {
        const tt_cuda_operand *link = &TT_PART(program, tt_cuda_operand, operands)[i];
        if (link->flags & TT_MAY_LEND)
            tt_store_relaxed(TT_FAR(link, revoked), 1);
    }
    tt_store_relaxed(TT_STATE(program, spoilt), 1);
    tt_fence();
}

TT_INLINE const tt_cuda_program *tt_fetch(const tt_cuda_arguments *arguments,
                                          tt_cuda_shared *shared)
{
    const tt_packet *packets = arguments->elsewhere
                                   ? (const tt_packet *)tt_pinned(arguments->elsewhere)
                                   : arguments->program;
    if (arguments->bytes > sizeof shared->program)
        return (const tt_cuda_program *)packets;
    TT_EACH_THREAD (i, arguments->bytes / sizeof(tt_packet))
        shared->program[i] = packets[i];
    tt_barrier();
    return (const tt_cuda_program *)shared->program;
}

/* False after a kernel that gave up. */
TT_INLINE bool tt_begin(tt_task *t)
{
    const tt_cuda_program *program = t->program;
    tt_cuda_shared *shared = t->shared;
    bool spoilt = false;
    if (tt_thread() == 0) {
        shared->calls = tt_load_relaxed(TT_STATE(program, calls));
        shared->launches = tt_load_relaxed(TT_STATE(program, launches));
        shared->calls_left = program->ncalls;
        shared->moves = 0;
        spoilt = tt_load_relaxed(TT_STATE(program, spoilt)) != 0;
    }
    TT_EACH_THREAD (c, program->ncalls) {
        t->call = &tt_calls_of(program)[c];
        for (uint32_t l = t->call->first_lane; l < t->call->first_lane + t->call->nlanes; l++) {
            shared->lanes[l].round = 0;
            shared->lanes[l].step = tt_first_step(t, l, 0);
        }
        shared->lanes_left[c] = (uint16_t)(tt_block() < t->call->tiles ? t->call->nlanes : 0);
        shared->stages[c] = t->call->after == TT_CUDA_NONE ? TT_CALL_RUNS : TT_CALL_WAITS;
    }
    if (!tt_all(!spoilt))
        return false;
    TT_EACH_THREAD (c, tt_block() == 0 ? program->ncalls : 0) {
        const tt_cuda_call *call = &tt_calls_of(program)[c];
        uint64_t signed_call = tt_signed_call(shared, call);
        tt_address entry = TT_NEWS(program, journal) + (signed_call >> 32) % TT_CUDA_JOURNAL * 24;
        if (call->ordinal == 0 ||
            call->ordinal + (uint32_t)TT_CUDA_JOURNAL <= program->ncollectives)
            continue;
        tt_store_relaxed(entry, call->count);
        tt_store_relaxed(entry + 8, signed_call);
        tt_store_relaxed(entry + 16, TT_JOURNAL_CHECK(call->count, signed_call));
    }
    return true;
}

/* By one thread. The last block to end moves the state on, since all have read it by then. */
TT_INLINE void tt_end(const tt_cuda_shared *shared, const tt_cuda_program *program)
{
    if (tt_blocks() > 1 && tt_count_up(TT_STATE(program, blocks_over)) + 1 < tt_blocks())
        return;
    tt_store_relaxed(TT_STATE(program, blocks_over), 0);
    for (uint32_t c = 0; c + 1 < program->ncalls; c++)
        tt_store_relaxed(TT_STATE(program, blocks_past) + 8 * (uint64_t)c, 0);
    tt_store_relaxed(TT_STATE(program, calls), shared->calls + program->ncollectives);
    tt_store_relaxed(TT_STATE(program, launches), shared->launches + 1);
    if (program->launch)
        tt_store_relaxed(TT_NEWS(program, finished), program->launch);
}

TT_INLINE void tt_interpret(const tt_cuda_arguments *arguments, tt_cuda_shared *shared)
{
    const tt_cuda_program *program = tt_fetch(arguments, shared);
    tt_task t = {shared, program, NULL, NULL, 0, 0, 0, 0, 0};
    if (!tt_begin(&t))
        return;
    for (uint32_t polls = 0; shared->calls_left > 0;) {
        uint32_t before = shared->moves;
        TT_ROLLED
        for (uint32_t c = 0; c < program->ncalls; c++) {
            t.call = &tt_calls_of(program)[c];
            TT_ROLLED
            for (uint32_t l = 0; shared->stages[c] == TT_CALL_RUNS && l < t.call->nlanes; l++)
                tt_advance_lane(&t, c, t.call->first_lane + l);
            uint32_t stage = shared->stages[c];
            if (stage == TT_CALL_WAITS || (stage == TT_CALL_RUNS && !shared->lanes_left[c]))
                tt_change_stage(&t, c, stage + 1);
        }
        bool reports = tt_thread() == 0 && tt_block() < TT_CUDA_MAX_STRIPES;
        if (shared->moves != before) {
            if (polls >= TT_POLLS_PER_LOOK && reports)
                tt_store_relaxed(TT_STALL(program, position), 0);
            polls = 0;
        } else if (++polls % TT_POLLS_PER_LOOK != 0) {
            tt_pause();
        } else {
            polls = TT_POLLS_PER_LOOK;
            if (reports)
                tt_report_stall(shared, program);
            if (!tt_all(tt_thread() > 0 || !tt_load_relaxed(TT_NEWS(program, abort)))) {
                tt_give_up(program);
                return;
            }
        }
    }
    if (tt_thread() == 0)
        tt_end(shared, program);
}
