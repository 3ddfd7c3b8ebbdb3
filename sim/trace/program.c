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
        size_t step;
        json_t *made;    /* counts the calls with the same other ranks; borrowed from `counters` */
        json_int_t turn; /* that count, with this call */
    } * calls;
    json_t *counters;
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

static tutti_status count_call(writer *w, size_t i, const tt_action *call)
{
    char key[48];
    snprintf(key, sizeof key, "%u %d %d", call->group, (int)call->kind,
             call->kind == TT_DO_CALL ? 0 : call->peer);
    if (!json_object_get(w->counters, key) &&
        json_object_set_new(w->counters, key, json_integer(0)) != 0)
        return tt_fail_memory(w->profile->error);
    json_t *made = w->calls[i].made = json_object_get(w->counters, key);
    json_integer_set(made, w->calls[i].turn = json_integer_value(made) + 1);
    w->calls[i].step = w->program->actions.count;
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
    TT_TRY(count_call(w, i, &action));
    TT_TRY(add_splits(w, call, (size_t)group->size));
    return add(w, action);
}

static tutti_status await_call(writer *w, size_t i)
{
    tt_action call = w->program->actions.items[w->calls[i].step];
    json_int_t later = json_integer_value(w->calls[i].made) - w->calls[i].turn;
    w->now = fmax(w->now, w->profile->calls.items[i].resumed);
    return add(w, (tt_action){TT_DO_WAIT, .group = call.group, .peer = call.peer, .line = call.line,
                              .awaits = call.kind, .later = (uint32_t)later});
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
    w.counters = json_object();
    tutti_status status = w.calls ? write_steps(&w) : tt_fail_memory(profile->error);
    json_decref(w.counters);
    free(w.calls);
    free(w.moments.items);
    return status;
}
