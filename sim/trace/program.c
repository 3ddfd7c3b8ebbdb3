#include "sim/trace/program.h"

#include "toolkit/text/text.h"

#include <math.h>

/* Where a rank makes a call, or begins to wait for it. */
typedef struct moment {
    double time;
    bool waits;
    size_t call;
} moment;

typedef struct writer {
    tt_traced_job *job;
    const tt_traced_rank *profile;
    tt_program *program;
    double now;
    TT_VECTOR(moment) moments;
    struct {
        int group;
        uint32_t turn; /* how many calls its group had, with it */
    } * calls;
    struct {
        uint32_t made, awaited;
    } groups[TT_MAX_GROUPS];
} writer;

static int by_time(const void *left, const void *right)
{
    const moment *a = left, *b = right;
    if (a->time != b->time)
        return TT_COMPARE(a->time, b->time);
    return a->waits != b->waits ? a->waits - b->waits : TT_COMPARE(a->call, b->call);
}

static tutti_status add(writer *w, tt_action action)
{
    if (++w->job->steps > TT_MAX_RECORDED_ACTIONS)
        return tt_fail_in(w->profile->error, w->profile->path, 0,
                          "the traces make more than %d steps; profile fewer",
                          TT_MAX_RECORDED_ACTIONS);
    return TT_PUSH(w->program->actions, action) ? TUTTI_OK : tt_fail_memory(w->profile->error);
}

/* All time that is not a wait for a call stays as it was: kernels, and the pauses between them. */
static tutti_status compute_until(writer *w, double time)
{
    double seconds = (time - w->now) * 1e-6;
    w->now = fmax(w->now, time);
    return seconds > 0 ? add(w, (tt_action){TT_DO_COMPUTE, .seconds = seconds}) : TUTTI_OK;
}

/* Splits count rows or elements, so only their shares matter. */
static tutti_status add_splits(writer *w, const tt_traced_call *call, size_t size)
{
    tt_error *error = w->profile->error;
    if (w->job->partial || json_array_size(call->splits) != size)
        return TUTTI_OK;
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += fmax(json_number_value(json_array_get(call->splits, i)), 0);
    TT_TRY(
        tt_block_list_begin(&w->job->blocks, w->profile->rank, w->program->actions.count, error));
    for (size_t i = 0; i < size; i++) {
        double share = fmax(json_number_value(json_array_get(call->splits, i)) / fmax(sum, 1), 0);
        TT_TRY(tt_block_list_add(&w->job->blocks, (size_t)llround(share * call->bytes), error));
    }
    return TUTTI_OK;
}

static tutti_status make_call(writer *w, size_t i)
{
    const tt_traced_call *call = &w->profile->calls.items[i];
    uint32_t number = (uint32_t)w->calls[i].group;
    const tt_group *group = &w->job->workload->groups.items[number];
    tt_action action = {TT_DO_CALL, call->collective, number, .line = call->line, .overlap = true};
    action.bytes = (size_t)fmax(call->one_block ? call->bytes * group->size : call->bytes, 1);
    if (call->collective == TT_BARRIER)
        action.collective = TT_ALLREDUCE;
    if (call->peer >= 0 && (action.peer = tt_group_place(group, call->peer)) < 0)
        return tt_fail_in(w->profile->error, w->profile->path, call->line,
                          "rank %d is not in this call's group", call->peer);
    if (tt_collective_is_paired(call->collective)) {
        action.kind = call->collective == TT_SEND ? TT_DO_SEND : TT_DO_RECV;
        action.collective = TT_SEND;
    }
    w->calls[i].turn = ++w->groups[number].made;
    TT_TRY(add_splits(w, call, (size_t)group->size));
    return add(w, action);
}

static tutti_status await_call(writer *w, size_t i)
{
    const tt_traced_call *call = &w->profile->calls.items[i];
    uint32_t group = (uint32_t)w->calls[i].group, turn = w->calls[i].turn;
    w->now = fmax(w->now, call->resumed);
    if (turn <= w->groups[group].awaited)
        return TUTTI_OK;
    /* Sends and receives end in any order, so a later one says nothing of this one. */
    if (!tt_collective_is_paired(call->collective))
        w->groups[group].awaited = turn;
    return add(w, (tt_action){TT_DO_WAIT, .group = group, .line = call->line,
                              .unawaited = w->groups[group].made - turn});
}

static tutti_status list_moments(writer *w)
{
    const tt_traced_rank *p = w->profile;
    double made = -INFINITY;
    for (size_t i = 0; i < p->calls.count; i++) {
        const tt_traced_call *call = &p->calls.items[i];
        TT_TRY(tt_traced_group(w->job, p, call, &w->calls[i].group));
        w->job->unpaired += w->calls[i].group < 0;
        if (w->calls[i].group < 0 || w->job->workload->groups.items[w->calls[i].group].size == 1)
            continue;
        /* The order of launches is the one that all ranks agree on. */
        made = fmax(made, call->made);
        if (!TT_PUSH(w->moments, (moment){made, false, i}) ||
            (isfinite(call->awaited) &&
             !TT_PUSH(w->moments, (moment){fmax(call->awaited, made), true, i})))
            return tt_fail_memory(p->error);
    }
    TT_SORT(w->moments, by_time);
    return TUTTI_OK;
}

static tutti_status write_steps(writer *w)
{
    const tt_traced_rank *p = w->profile;
    const tt_traced_spans *compute = p->compute;
    TT_TRY(list_moments(w));
    w->now = compute->count ? compute->items->begin : INFINITY;
    double end = compute->count ? compute->items[compute->count - 1].end : -INFINITY;
    for (size_t i = 0; i < p->calls.count; i++) {
        w->now = fmin(w->now, p->calls.items[i].made);
        if (w->calls[i].group < 0)
            end = fmax(end, p->calls.items[i].span.end);
    }
    for (size_t i = 0; i < w->moments.count; i++) {
        const moment *m = &w->moments.items[i];
        TT_TRY(compute_until(w, m->time));
        TT_TRY(m->waits ? await_call(w, m->call) : make_call(w, m->call));
    }
    return compute_until(w, end);
}

tutti_status tt_traced_program(tt_traced_job *job, tt_traced_rank *profile, tt_program *program)
{
    TT_TRY(tt_traced_rank_settle(profile));
    TT_TRY(tt_traced_rank_find_waits(profile));
    writer w = {job, profile, program, .calls = calloc(profile->calls.count + 1, sizeof *w.calls)};
    tutti_status status = w.calls ? write_steps(&w) : tt_fail_memory(profile->error);
    free(w.calls);
    free(w.moments.items);
    return status;
}
