/* One step of one tile. It cuts, signs and weighs messages exactly as the host's executor does,
 * since the two may be at either end of a link. Thread i looks after operand i. */
#pragma once

#include "arithmetic/arithmetic.h"
#include "cuda/kernel/queue.h"

typedef struct tt_cuda_lane {
    uint32_t round; /* how many of this block's tiles it has finished */
    uint32_t step;  /* TT_CUDA_NONE after the last of them */
} tt_cuda_lane;

/* A block's shared memory. What all threads decide by, thread 0 changes only between two barriers.
 */
typedef struct tt_cuda_shared {
    tt_packet program[1024];
    tt_cuda_place places[TT_CUDA_MAX_FAN];
    tt_cuda_lane lanes[TT_CUDA_MAX_LANES];
    uint16_t lanes_left[TT_CUDA_MAX_CALLS];
    uint8_t stages[TT_CUDA_MAX_CALLS];
    uint64_t calls, launches; /* before this one */
    uint32_t calls_left, moves;
} tt_cuda_shared;

typedef struct tt_task {
    tt_cuda_shared *shared;
    const tt_cuda_program *program;
    const tt_cuda_call *call;
    const tt_cuda_step *step;
    uint64_t done; /* bytes of the block before this tile */
    uint64_t slice_bytes;
    uint32_t chunk_bytes, round;
    uint32_t bytes; /* of each of its messages */
} tt_task;

#define TT_PART(program, type, part) ((const type *)((const char *)(program) + (program)->part))
#define TT_EACH_THREAD(i, count) for (uint32_t i = tt_thread(); (i) < (count); (i) += tt_threads())

TT_INLINE uint64_t tt_least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

TT_INLINE const tt_cuda_operand *tt_operand_of(const tt_task *t, uint32_t i)
{
    return &TT_PART(t->program, tt_cuda_operand, operands)[t->step->first_operand + i];
}

TT_INLINE uint64_t tt_chunk_start(const tt_task *t, uint32_t position)
{
    return tt_least((uint64_t)position * t->chunk_bytes, t->slice_bytes);
}

/* False if this tile is past the end of the step's block, which the first never is. */
TT_INLINE bool tt_task_make(tt_task *t, tt_cuda_lane lane)
{
    const tt_cuda_call *call = t->call;
    uint32_t per_block = call->chunks_per_block;
    t->step = &TT_PART(t->program, tt_cuda_step, steps)[lane.step];
    t->round = lane.round;
    t->done = ((uint64_t)lane.round * t->program->stripes + tt_block()) * call->slice_bytes;
    if (t->done > 0 && t->done >= t->step->block_bytes)
        return false;
    t->slice_bytes = tt_least(t->step->block_bytes - t->done, call->slice_bytes);
    t->chunk_bytes = (uint32_t)call->chunk_bytes;
    if (t->slice_bytes < call->slice_bytes)
        t->chunk_bytes = ((uint32_t)((t->slice_bytes + per_block - 1) / per_block) + 63) & ~63U;
    uint32_t end = t->step->position + t->step->chunks;
    t->bytes = (uint32_t)(end / per_block * t->slice_bytes + tt_chunk_start(t, end % per_block) -
                          tt_chunk_start(t, t->step->position));
    return true;
}

TT_INLINE uint64_t tt_signed_call(const tt_cuda_shared *shared, const tt_cuda_call *call)
{
    return call->ordinal ? tt_join(call->call, shared->calls + call->ordinal) : call->call;
}

TT_INLINE uint64_t tt_signed_count(const tt_task *t)
{
    return t->call->pairwise ? t->step->block_bytes >> t->call->log2_bytes : t->call->count;
}

TT_INLINE bool tt_agrees(const tt_task *t, const tt_envelope *e)
{
    return e->count == tt_signed_count(t) && e->call == tt_signed_call(t->shared, t->call) &&
           e->bytes == t->bytes;
}

TT_INLINE tt_address tt_scratch_of(const tt_task *t)
{
    return t->program->scratch + (uint64_t)tt_block() * t->program->stripe_scratch_bytes;
}

TT_INLINE tt_address tt_weight_at(const tt_task *t, uint32_t step)
{
    return tt_scratch_of(t) + t->program->weights + 4 * (uint64_t)step;
}

/* Scratch holds two tiles, so there a lane may be one round ahead of the others at most. */
TT_INLINE bool tt_waits_are_over(const tt_task *t)
{
    const tt_cuda_lane *lanes = t->shared->lanes;
    bool over = true;
    TT_EACH_THREAD (i, t->step->nwaits) {
        uint32_t awaited = TT_PART(t->program, uint32_t, waits)[t->step->first_wait + i];
        tt_cuda_lane other = lanes[TT_PART(t->program, tt_cuda_step, steps)[awaited].lane];
        over &= other.round > t->round || (other.round == t->round && other.step > awaited);
    }
    TT_EACH_THREAD (i, t->call->scratch_bytes ? t->call->nlanes : 0)
        over &= lanes[t->call->first_lane + i].round + 1 >= t->round;
    return over;
}

TT_INLINE bool tt_place_source(const tt_task *t, const tt_cuda_operand *link, tt_cuda_place *place)
{
    tt_envelope e;
    if (!tt_peek(link, t->bytes, &place->number, &e) || !tt_agrees(t, &e))
        return false;
    place->flags |= e.form >> 16;
    place->weight = e.form & 0xffff;
    place->address = place->flags & TT_LENT
                         ? link->origin + e.lent
                         : tt_cell_at(link, link->address, place, t->program->slot_bytes);
    return !(place->flags & TT_LENT) || !tt_is_revoked(link);
}

/* A flag has 32 bits, and a cell may keep an old one for ever, so flags end before they repeat. */
TT_INLINE bool tt_place_send(const tt_task *t, const tt_cuda_operand *link, tt_cuda_place *place)
{
    if (!tt_has_room(link, TT_CUDA_DEPTH, &place->number))
        return false;
    bool is_small = t->bytes <= TT_CUDA_SMALL_BYTES;
    if (is_small && !(link->flags & TT_PROXIED) && place->number <= UINT32_MAX &&
        t->step->position + t->step->chunks <= t->call->chunks_per_block)
        place->flags |= TT_FLAGGED;
    if (!is_small && link->flags & TT_MAY_LEND) {
        place->flags |= TT_LENT;
        place->address = TT_PART(t->program, tt_cuda_operand, operands)[t->step->lent].address +
                         t->done + tt_chunk_start(t, t->step->position) - link->origin;
    } else {
        place->address = tt_cell_at(link, link->far, place, t->program->slot_bytes);
    }
    return true;
}

/* False if operand i holds the step up. */
TT_INLINE bool tt_place_operand(const tt_task *t, uint32_t i, tt_cuda_place *place)
{
    const tt_cuda_operand *operand = tt_operand_of(t, i);
    bool is_source = i < t->step->nsources;
    place->flags = operand->flags;
    if (operand->flags & TT_IS_LINK)
        return is_source ? tt_place_source(t, operand, place) : tt_place_send(t, operand, place);
    place->address = operand->flags & TT_IN_SCRATCH
                         ? tt_scratch_of(t) + t->round % 2 * t->call->scratch_bytes +
                               operand->address * t->chunk_bytes
                         : operand->address + t->done;
    place->weight = t->call->op == TUTTI_AVG && is_source && operand->other != TT_CUDA_NONE
                        ? tt_load_word(tt_weight_at(t, operand->other))
                        : 1;
    return true;
}

/* A step's chunks may run on into later blocks, and are then packed in its messages. */
TT_INLINE void tt_fold_step(const tt_task *t, uint32_t weight)
{
    const tt_cuda_call *call = t->call;
    tt_cuda_run run = {0, 0,    0, t->program, call, 0, t->step->nsources, t->step->noperands,
                       1, false};
    if (call->op == TUTTI_AVG) {
        bool narrow = tt_is_minifloat((tutti_dtype)call->dtype);
        run.divisor = weight == call->nranks ? weight : narrow ? tt_power_at_or_above(weight) : 1;
        run.divisor = run.nsources > 1 ? run.divisor : 1;
        run.scaled = narrow && weight > run.nsources;
    }
    TT_ROLLED
    for (uint32_t first = 0, position = t->step->position; first < t->step->chunks; position = 0) {
        uint32_t chunks =
            (uint32_t)tt_least(t->step->chunks - first, call->chunks_per_block - position);
        uint64_t start = tt_chunk_start(t, position);
        run.bytes = (uint32_t)(tt_chunk_start(t, position + chunks) - start);
        run.in_block =
            (t->step->position + first) / call->chunks_per_block * call->block_bytes + start;
        run.in_scratch = first * t->chunk_bytes;
        tt_fold_run(&run, t->shared->places);
        run.in_message += run.bytes;
        first += chunks;
    }
}

/* Whether all that the step has read was still on loan. */
TT_INLINE bool tt_loans_held(const tt_task *t)
{
    bool held = true;
    TT_EACH_THREAD (i, t->step->nsources)
        held &= !(t->shared->places[i].flags & TT_LENT) || !tt_is_revoked(tt_operand_of(t, i));
    return tt_all(held);
}

/* False if it cannot run yet. A message of another call holds it up like one that is missing, and
 * the report of the stall tells them apart. */
TT_INLINE bool tt_run_step(const tt_task *t)
{
    const tt_cuda_step *step = t->step;
    tt_cuda_place *places = t->shared->places;
    bool ready = tt_waits_are_over(t);
    TT_EACH_THREAD (i, step->noperands)
        ready &= tt_place_operand(t, i, &places[i]);
    if (!tt_all(ready))
        return false;

    uint32_t weight = 0, forms = 0;
    for (uint32_t i = 0; i < step->nsources; i++) {
        weight += places[i].weight;
        forms |= places[i].flags;
    }
    tt_fold_step(t, weight);
    tt_barrier(); /* the data is all written */
    if (forms & TT_LENT && !tt_loans_held(t))
        return false;

    TT_EACH_THREAD (i, step->noperands) {
        const tt_cuda_place *place = &places[i];
        tt_envelope e = {tt_signed_count(t), tt_signed_call(t->shared, t->call), place->address,
                         t->bytes,
                         (place->flags & (TT_FLAGGED | TT_LENT)) << 16 | (weight & 0xffff)};
        if (place->flags & TT_IS_LINK && i < step->nsources)
            tt_release(tt_operand_of(t, i), place);
        else if (place->flags & TT_IS_LINK)
            tt_post(tt_operand_of(t, i), place, e);
    }
    if (tt_thread() == 0 && t->call->op == TUTTI_AVG)
        tt_store_word(tt_weight_at(t, (uint32_t)(step - TT_PART(t->program, tt_cuda_step, steps))),
                      weight);
    return true;
}
