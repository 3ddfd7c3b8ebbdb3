/* The controller's part in a turn. While the workers run this turn's jobs, it signals the last
 * turn's and collects the next's, at most one from each lane. It never blocks in one lane, so any
 * number of lanes fits a block, and its threads look at all links at once. */
#pragma once

#include "cuda/kernel/stall.h"

TT_INLINE uint32_t tt_first_step(const tt_cuda_shared *shared, const tt_cuda_call *call,
                                 uint32_t lane, uint32_t round)
{
    if ((uint64_t)round * tt_blocks() + tt_block() >= call->tiles)
        return TT_CUDA_NONE;
    return TT_PART(tt_program_of(shared, call), uint32_t, lanes)[lane];
}

TT_INLINE void tt_call_make(tt_cuda_shared *shared, uint32_t c)
{
    const tt_cuda_call *call = &shared->calls[c];
    const tt_cuda_program *program = tt_program_of(shared, call);
    TT_EACH_IN_WARP (l, program->nlanes) {
        tt_cuda_lane *lane = &shared->lanes[call->first_lane + l];
        tt_cuda_cursor first = {0, tt_first_step(shared, call, l, 0)};
        lane->next = lane->fixed = first;
        lane->call = c;
        lane->over = first.step == TT_CUDA_NONE;
    }
    TT_EACH_IN_WARP (l, program->nlinks)
        tt_queue_make(shared, c, l);
    tt_cuda_progress progress = {TT_CALL_WAITS, tt_block() < call->tiles ? program->nlanes : 0,
                                 program->nlinks, 0};
    if (tt_thread() == 0)
        shared->progress[c] = progress;
}

/* By the controller, for a launch's one exchange of rows. Turns its spans of rows into bytes, which
 * also says how many tiles it really has. */
TT_INLINE void tt_size_rows(tt_cuda_shared *shared)
{
    tt_cuda_call *call = shared->calls;
    const tt_cuda_program *program = tt_program_of(shared, call);
    tt_cuda_block *blocks = tt_blocks_of(call, program);
    uint64_t largest = 1;
    TT_EACH_IN_WARP (i, 2 * program->nranks) {
        blocks[i].offset *= tt_maps_of(call, program)->pitch;
        blocks[i].bytes *= tt_maps_of(call, program)->pitch;
    }
    tt_warp_barrier();
    TT_EACH (i, 0, tt_thread() == 0 ? 2 * program->nranks : 0, 1)
        largest = blocks[i].bytes > largest ? blocks[i].bytes : largest;
    if (tt_thread() == 0)
        call->tiles = (uint32_t)((largest + call->slice_bytes - 1) / call->slice_bytes);
    tt_warp_barrier();
}

/* It may be the result of the call before. */
TT_INLINE void tt_fetch_factor(tt_cuda_call *call)
{
    uint64_t value = 0;
    TT_EACH (b, 0, tt_element_bytes((tutti_dtype)call->dtype), 1)
        value |= (uint64_t)tt_load_byte(call->factor + b) << 8 * b;
    call->factor = value;
}

/* All blocks finish a call before any starts the next on its links, which may read its output. */
TT_INLINE bool tt_change_stage(tt_cuda_shared *shared, uint32_t c)
{
    tt_cuda_call *call = &shared->calls[c];
    tt_cuda_progress *progress = &shared->progress[c];
    tt_address past = TT_STATE(shared, blocks_past);
    if (progress->stage == TT_CALL_WAITS) {
        if (call->after && (shared->progress[call->after - 1].stage != TT_CALL_IS_OVER ||
                            tt_load_acquire(past + 8 * (uint64_t)(call->after - 1)) != tt_blocks()))
            return false;
        if (call->flags & TT_CALL_FACTOR_AT)
            tt_fetch_factor(call);
    } else {
        if (progress->stage == TT_CALL_IS_OVER || progress->lanes_left || progress->queues_left)
            return false;
        tt_add(&shared->calls_left, -1);
        if (call->flags & TT_CALL_FOLLOWED)
            tt_count_up(past + 8 * (uint64_t)c);
    }
    progress->stage++;
    return true;
}

/* Whether peers have read what this tile of an earlier step lent them. */
TT_INLINE bool tt_loans_are_over(const tt_cuda_shared *shared, const tt_cuda_job *job,
                                 const tt_cuda_step *earlier, uint32_t round)
{
    tt_cuda_job lender = *job;
    lender.step = earlier;
    bool over = true;
    TT_EACH (i, earlier->nsources, earlier->noperands, 1) {
        const tt_cuda_operand *send = tt_operand_at(job->program, earlier->first_operand + i);
        if (send->space != TT_IN_LINK)
            continue;
        const tt_cuda_queue *q = &shared->queues[job->call->first_link + send->index];
        uint64_t number = q->first + (uint64_t)round * q->link->per_tile + send->ordinal;
        bool was_flagged = q->signalled >= number && q->pinned < number;
        over &= !tt_loan(q, &lender) || q->released >= number || was_flagged;
    }
    return over;
}

/* A step that an earlier turn has is as good as over, since a barrier comes between. Scratch holds
 * two tiles, so there a lane may be one round ahead of the others at most. */
TT_INLINE bool tt_waits_are_over(const tt_cuda_shared *shared, const tt_cuda_task *t)
{
    const tt_cuda_job *job = &t->job;
    const tt_cuda_lane *lanes = &shared->lanes[job->call->first_lane];
    const tt_cuda_wait *waits = &TT_PART(job->program, tt_cuda_wait, waits)[job->step->first_wait];
    TT_EACH (i, 0, job->step->nwaits, 1) {
        const tt_cuda_step *earlier = &TT_PART(job->program, tt_cuda_step, steps)[waits[i].step];
        tt_cuda_cursor other = lanes[earlier->lane].fixed;
        if (other.round < t->round || (other.round == t->round && other.step <= waits[i].step))
            return false;
        if (waits[i].settled && !tt_loans_are_over(shared, job, earlier, t->round))
            return false;
    }
    TT_EACH (l, 0, job->program->scratch_chunks ? job->program->nlanes : 0, 1)
        if (lanes[l].fixed.round + 1 < t->round)
            return false;
    return true;
}

TT_INLINE bool tt_has_claimed(const tt_cuda_lane *lane)
{
    return lane->next.step != lane->fixed.step || lane->next.round != lane->fixed.round;
}

TT_INLINE void tt_bid(const tt_cuda_shared *shared, tt_cuda_lane *lane, uint32_t set)
{
    lane->bids = lane->blocked = false;
    if (lane->next.step == TT_CUDA_NONE || tt_has_claimed(lane) ||
        shared->progress[lane->call].stage != TT_CALL_RUNS)
        return;
    tt_task_make(shared, &shared->calls[lane->call], lane->next, set, &lane->task);
    lane->bids = !lane->task.takes_part || tt_waits_are_over(shared, &lane->task);
}

TT_INLINE tt_cuda_lane *tt_lane_of(const tt_cuda_shared *shared, const tt_cuda_queue *q,
                                   uint32_t *step)
{
    const tt_cuda_call *call = &shared->calls[q->call];
    const tt_cuda_program *program = tt_program_of(shared, call);
    *step = tt_operand_at(program, q->operand)->step;
    return &shared->lanes[call->first_lane + TT_PART(program, tt_cuda_step, steps)[*step].lane];
}

/* Looks at the link for the lane that bids. A block that ends gives up its bank and the call's
 * buffers, so a queue closes only once nothing points into them. Says whether it has closed. */
TT_INLINE bool tt_poll(tt_cuda_shared *shared, tt_cuda_queue *q)
{
    tt_cuda_progress *progress = &shared->progress[q->call];
    q->task = NULL;
    if (progress->stage != TT_CALL_RUNS || q->closed)
        return false;
    if (!q->open)
        tt_queue_open(shared, q);
    if (q->link->sends)
        tt_is_released(q, q->signalled);
    uint32_t step;
    tt_cuda_lane *lane = tt_lane_of(shared, q, &step);
    q->awaited = false;
    if (lane->bids && lane->next.step == step) {
        tt_cuda_task *t = q->task = &lane->task;
        q->awaited = t->takes_part && !(q->link->sends ? tt_place_send(shared, q, t)
                                                       : tt_place_source(shared, q, t));
        if (q->awaited)
            lane->blocked = true;
    }
    if (progress->lanes_left || q->signalled < q->claimed || q->released < q->pinned)
        return false;
    tt_queue_close(q);
    tt_add(&progress->queues_left, -1);
    return true;
}

TT_INLINE bool tt_claim_step(tt_cuda_shared *shared, tt_cuda_lane *lane, uint32_t set)
{
    if (!lane->bids || lane->blocked)
        return false;
    tt_cuda_task *t = &lane->task;
    if (t->takes_part) {
        tt_place_locals(shared, t);
        tt_weigh(&t->job);
        if (t->job.stores)
            shared->jobs[set * shared->launch.nlanes + tt_add(&shared->njobs[set], 1)] = t->job;
    }
    lane->next.step = t->job.step->next;
    if (lane->next.step == TT_CUDA_NONE)
        lane->next.step = tt_first_step(shared, t->job.call, t->job.step->lane, ++lane->next.round);
    return true;
}

TT_INLINE void tt_claim_message(const tt_cuda_shared *shared, tt_cuda_queue *q)
{
    uint32_t step;
    if (!q->task || tt_lane_of(shared, q, &step)->blocked)
        return;
    q->claimed += q->task->takes_part;
    q->operand = tt_operand_at(q->task->job.program, q->operand)->other;
}

/* One look at everything. Says whether anything moved, and adds whether a step was claimed. */
TT_INLINE bool tt_collect(tt_cuda_shared *shared, uint32_t set, bool *claimed)
{
    bool moved = false, claims = false;
    TT_EACH_IN_WARP (c, shared->launch.ncalls)
        moved |= tt_change_stage(shared, c);
    tt_warp_barrier();
    TT_EACH_IN_WARP (l, shared->launch.nlanes)
        tt_bid(shared, &shared->lanes[l], set);
    tt_warp_barrier();
    TT_EACH_IN_WARP (i, shared->launch.nlinks)
        moved |= tt_poll(shared, &shared->queues[i]);
    tt_warp_barrier();
    TT_EACH_IN_WARP (l, shared->launch.nlanes)
        claims |= tt_claim_step(shared, &shared->lanes[l], set);
    TT_EACH_IN_WARP (i, shared->launch.nlinks)
        tt_claim_message(shared, &shared->queues[i]);
    *claimed |= !tt_warp_all(!claims);
    return !tt_warp_all(!moved && !claims);
}

TT_INLINE bool tt_ends_unflagged(const tt_cuda_queue *q)
{
    return q->open && q->signalled < q->ended &&
           !(q->envelopes[q->ended % TT_CUDA_DEPTH].form & TT_FORM_FLAGGED);
}

/* Posts what the last turn made, and releases what it read. False if a sender took something back
 * meanwhile: what came of that must reach nobody. */
TT_INLINE bool tt_signal(const tt_cuda_shared *shared)
{
    bool fences = false, held = true;
    TT_EACH_IN_WARP (i, shared->launch.nlinks)
        fences |= tt_ends_unflagged(&shared->queues[i]);
    if (fences)
        tt_fence(); /* before the headers */
    TT_EACH_IN_WARP (i, fences ? shared->launch.nlinks : 0) {
        const tt_cuda_queue *q = &shared->queues[i];
        if (tt_ends_unflagged(q) && !q->link->sends && !tt_is_relay(q->link))
            held &= !tt_load_relaxed(TT_OWN(q, revoked));
    }
    if (!tt_warp_all(held))
        return false;
    TT_EACH_IN_WARP (i, shared->launch.nlinks) {
        tt_cuda_queue *q = &shared->queues[i];
        if (!q->open || q->signalled == q->ended)
            continue;
        const tt_cuda_call *call = &shared->calls[q->call];
        const uint16_t *weights = tt_weights_of(call, tt_program_of(shared, call));
        if (q->link->sends)
            tt_post(q, weights[q->steps[q->ended % TT_CUDA_DEPTH]]);
        else
            tt_release(shared, q);
    }
    return true;
}

/* Moves everything up by a turn. A lane is over once its last job is. */
TT_INLINE void tt_end_turn(tt_cuda_shared *shared)
{
    TT_EACH_IN_WARP (l, shared->launch.nlanes) {
        tt_cuda_lane *lane = &shared->lanes[l];
        if (lane->fixed.step == TT_CUDA_NONE && !lane->over) {
            tt_add(&shared->progress[lane->call].lanes_left, -1);
            lane->over = true;
        }
        lane->fixed = lane->next;
    }
    TT_EACH_IN_WARP (i, shared->launch.nlinks) {
        tt_cuda_queue *q = &shared->queues[i];
        q->ended = q->running;
        q->running = q->claimed;
    }
}

/* `*busy` says whether this turn has any steps, and then whether the next has. False when there is
 * no next: all calls are over, or the block gives up. */
TT_INLINE bool tt_control(tt_cuda_shared *shared, tt_cuda_clock *clock, uint32_t turn, bool *busy)
{
    uint32_t set = (turn + 1) % 2;
    if (tt_thread() == 0)
        shared->njobs[set] = 0;
    if (!tt_signal(shared)) {
        while (tt_bide(shared, clock, false))
            continue;
        return false;
    }
    bool claimed = false;
    do {
        if (!tt_bide(shared, clock, tt_collect(shared, set, &claimed)) ||
            tt_warp_all(shared->calls_left == 0))
            return false;
    } while (!(claimed || *busy) || !tt_workers_rest(shared, turn + 1));
    tt_bide(shared, clock, true);
    tt_end_turn(shared);
    *busy = claimed;
    return true;
}
