#include "sim/replay.h"

#include "sim/fusing.h"
#include "sim/matching.h"
#include "sim/sharing.h"
#include "toolkit/text/text.h"

#include <math.h>
#include <string.h>

enum { MAX_RANK_STEPS = 1 << 27 };

typedef struct runner {
    size_t next;         /* in its program */
    double free_at;      /* when its compute ends */
    double computed;     /* so far */
    uint32_t *open;      /* for each group, its calls that are not over; for `all`, of any group */
    const tt_action *at; /* the step that it waits at, or NULL */
    const tt_queue *queue; /* unless that is a wait, where its call is */
    size_t turn;
    tt_fusing fusing;
    const tt_queue *panels; /* where the fused step's calls are, from `first_panel` on */
    size_t first_panel;
} runner;

typedef struct replay {
    tt_solos *solos;
    const tt_workload *workload;
    tt_timeline *timeline;
    tt_outcome *outcome;
    tt_error *error;
    bool ideal; /* calls take their bounds */

    double now;
    tt_matcher matcher;
    runner *runners;
    uint32_t *open, *devices;
    TT_VECTOR(tt_sharer) running; /* a rival has no owner, and never ends */
    bool changed;                 /* since the links were shared out */
    tt_edge_share *edges;
    tt_panel_costs *costs; /* for each group; zeros until its first fused step */
} replay;

/* Puts the call's place in its file before an error of the simulator. */
static tutti_status locate(const replay *r, int rank, const tt_action *action)
{
    tutti_status status = r->error->status;
    if (action->line)
        tt_complain_in(r->error, tt_workload_program(r->workload, rank)->path, action->line, "%s",
                       r->error->text);
    return r->error->status = status;
}

static tutti_status try_to_begin(replay *r, tt_queue *queue)
{
    if (!tt_queue_ready(queue))
        return TUTTI_OK;
    tt_match *match = tt_queue_head(queue);
    bool pair = tt_queue_is_pair(queue);
    for (int i = 0, root = pair ? 0 : match->action->peer; i < queue->size; i++)
        r->devices[i] = r->solos->scenario->job.items[queue->seats[(root + i) % queue->size].rank];
    tt_priced_call call = {pair ? TT_RECV : match->action->collective, match->bytes, r->devices,
                           (size_t)queue->size};
    const tt_solo *solo;
    if (tt_solos_find(r->solos, call, &solo, r->error) != TUTTI_OK)
        return locate(r, match->first_rank, match->action);
    match->running = r->changed = true;
    match->began = r->now;
    tt_sharer sharer = {solo, 1, r->ideal ? solo->alone.bound : solo->alone.seconds, queue};
    return TT_PUSH(r->running, sharer) ? TUTTI_OK : tt_fail_memory(r->error);
}

static void count_open(runner *self, uint32_t group, int change)
{
    self->open[TT_GROUP_ALL] += (uint32_t)change;
    if (group != TT_GROUP_ALL)
        self->open[group] += (uint32_t)change;
}

static tutti_status end_call(replay *r, tt_queue *queue, const tt_solo *solo)
{
    const tt_match *match = tt_queue_head(queue);
    bool pair = tt_queue_is_pair(queue);
    tt_collective collective = match->action->collective;
    for (int i = 0; i < queue->size; i++) {
        int rank = queue->seats[i].rank;
        if (queue->seats[i].made > queue->over)
            count_open(&r->runners[rank], queue->group, -1);
        const char *name = !pair ? tt_call_label(collective) : i ? "recv" : "send";
        tt_activity activity = {match->began,
                                r->now,
                                match->bytes,
                                name,
                                "",
                                rank,
                                pair ? queue->seats[!i].rank : -1,
                                queue->number,
                                TT_COMMUNICATING};
        memcpy(activity.group, r->workload->groups.items[queue->group].name, sizeof activity.group);
        tt_timeline_add(r->timeline, activity);
    }
    r->outcome->bus_bytes += (double)match->bytes * tt_bus_share(collective, queue->size);
    r->outcome->call_seconds += r->now - match->began;
    r->outcome->algorithm = solo->alone.algorithm;
    tt_queue_pop(queue);
    return try_to_begin(r, queue);
}

static void occupy(replay *r, int rank, double seconds, const char *name)
{
    seconds /= r->solos->scenario->pace[rank];
    r->runners[rank].free_at = r->now + seconds;
    r->runners[rank].computed += seconds;
    tt_timeline_add(r->timeline, (tt_activity){r->now, r->now + seconds, .name = name, .rank = rank,
                                               .peer = -1, .kind = TT_COMPUTING});
}

static tutti_status compute(replay *r, int rank, const tt_action *action)
{
    static const tutti_dtype types[] = {TUTTI_BFLOAT16, TUTTI_FLOAT16, TUTTI_FLOAT32};
    const tt_scenario *scenario = r->solos->scenario;
    const tt_vertex *device = &scenario->topology.vertices.items[scenario->job.items[rank]];
    double flops = 0;
    for (size_t i = 0; i < TT_LENGTH(types) && flops == 0; i++)
        flops = device->flops[types[i]];
    if (action->flop > 0 && flops == 0) {
        tt_error_set(r->error, TUTTI_ERR_ARGUMENT,
                     "the topology gives %s no flops for bfloat16, float16 or float32; add "
                     "--set 'node.devices.*.flops={float16: 300 TFLOP/s}'",
                     device->name);
        return locate(r, rank, action);
    }
    occupy(r, rank, action->flop > 0 ? action->flop / flops : action->seconds, "compute");
    return TUTTI_OK;
}

static tutti_status begin_fused(replay *r, int rank, const tt_action *action)
{
    const tt_scenario *scenario = r->solos->scenario;
    const tt_group *group = &r->workload->groups.items[action->group];
    tt_panel_costs *costs = &r->costs[action->group];
    if (costs->start == 0)
        TT_TRY(tt_fusing_costs(scenario, group, rank, costs, r->error));
    r->runners[rank].panels = NULL;
    return tt_fusing_begin(&r->runners[rank].fusing, action,
                           &scenario->topology.vertices.items[scenario->job.items[rank]], costs,
                           group->size, r->error) == TUTTI_OK
               ? TUTTI_OK
               : locate(r, rank, action);
}

static tutti_status perform(replay *r, int rank, const tt_action *action)
{
    runner *self = &r->runners[rank];
    if (action->kind == TT_DO_COMPUTE || action->kind == TT_DO_FUSED)
        return tt_group_place(&r->workload->groups.items[action->group], rank) < 0 ? TUTTI_OK
               : action->kind == TT_DO_FUSED ? begin_fused(r, rank, action)
                                             : compute(r, rank, action);
    tt_queue *queue = NULL;
    if (action->kind != TT_DO_WAIT)
        TT_TRY(tt_matcher_post(&r->matcher, rank, action, &queue, r->error));
    self->at = action->kind == TT_DO_WAIT || (queue && !action->overlap) ? action : NULL;
    self->queue = self->at ? queue : NULL;
    if (!queue)
        return TUTTI_OK;
    self->turn = queue->latest;
    if (self->fusing.step && !self->panels) {
        self->panels = queue;
        self->first_panel = queue->latest;
    }
    count_open(self, action->group, 1);
    return try_to_begin(r, queue);
}

static tutti_status perform_part(replay *r, int rank, tt_fused_part part)
{
    runner *self = &r->runners[rank];
    if (part.seconds > 0)
        occupy(r, rank, part.seconds, "matmul");
    if (part.awaited > 0) {
        self->at = self->fusing.step;
        self->queue = self->panels;
        self->turn = self->first_panel + part.awaited - 1;
    }
    return part.call ? perform(r, rank, part.call) : TUTTI_OK;
}

static bool is_waiting(const runner *self)
{
    return self->queue ? self->queue->over <= self->turn
                       : self->at && self->open[self->at->group] > 0;
}

/* Takes steps until one takes time. */
static tutti_status run_rank(replay *r, int rank)
{
    runner *self = &r->runners[rank];
    const tt_program *program = tt_workload_program(r->workload, rank);
    while (self->free_at <= r->now && !is_waiting(self)) {
        self->at = NULL;
        self->queue = NULL;
        tt_fused_part part;
        if (self->fusing.step && tt_fusing_next(&self->fusing, &part))
            TT_TRY(perform_part(r, rank, part));
        else if (self->next < program->actions.count)
            TT_TRY(perform(r, rank, &program->actions.items[self->next++]));
        else
            break;
    }
    return TUTTI_OK;
}

static double next_event(replay *r)
{
    if (r->changed && !r->ideal)
        tt_share_links(r->running.items, r->running.count, r->edges);
    r->changed = false;
    double next = INFINITY;
    for (int rank = 0; rank < r->workload->nranks; rank++)
        if (r->runners[rank].free_at > r->now)
            next = fmin(next, r->runners[rank].free_at);
    for (size_t i = 0; i < r->running.count; i++)
        next = fmin(next, r->now + r->running.items[i].left / r->running.items[i].speed);
    return next;
}

static void add_loads(const replay *r, const tt_solo *solo, double seconds)
{
    for (size_t i = 0; i < solo->demands.count; i++)
        r->outcome->loads[solo->demands.items[i].edge] += solo->demands.items[i].load * seconds;
}

static tutti_status advance(replay *r, double until)
{
    double then = r->now;
    size_t count = r->running.count, kept = 0;
    r->now = until;
    for (size_t i = 0; i < count; i++) {
        tt_sharer sharer = r->running.items[i];
        bool ends = then + sharer.left / sharer.speed <= until * (1 + 1e-12);
        if (!sharer.owner || ends)
            add_loads(r, sharer.solo,
                      ends ? sharer.solo->alone.seconds : (until - then) * sharer.speed);
        sharer.left -= (until - then) * sharer.speed;
        r->changed |= ends;
        if (ends)
            TT_TRY(end_call(r, sharer.owner, sharer.solo));
        else
            r->running.items[kept++] = sharer;
    }
    /* Those that have just begun. */
    for (size_t i = count; i < r->running.count; i++)
        r->running.items[kept++] = r->running.items[i];
    r->running.count = kept;
    return TUTTI_OK;
}

static tutti_status check_the_end(const replay *r)
{
    for (size_t p = 0; p < r->workload->programs.count; p++)
        r->outcome->truncated |= r->workload->programs.items[p].truncated;
    for (int rank = 0; rank < r->workload->nranks; rank++) {
        const runner *self = &r->runners[rank];
        r->outcome->compute = fmax(r->outcome->compute, self->computed);
        if (self->open[TT_GROUP_ALL] == 0 || r->outcome->truncated)
            continue;
        const tt_program *program = tt_workload_program(r->workload, rank);
        tt_action end = {.line = program->actions.items[self->next - 1].line};
        return tt_matcher_explain(&r->matcher, rank, self->at ? self->at : &end, self->queue,
                                  r->error);
    }
    return TUTTI_OK;
}

static tutti_status start_rivals(replay *r)
{
    const tt_scenario *scenario = r->solos->scenario;
    for (size_t i = 0; i < scenario->rivals.count && !r->ideal; i++) {
        const tt_rival *rival = &scenario->rivals.items[i];
        tt_priced_call call = {rival->collective, rival->bytes, rival->devices.items,
                               rival->devices.count};
        tt_sharer sharer = {.speed = 1, .left = INFINITY};
        TT_TRY(tt_solos_find(r->solos, call, &sharer.solo, r->error));
        if (!TT_PUSH(r->running, sharer))
            return tt_fail_memory(r->error);
    }
    return TUTTI_OK;
}

static tutti_status run_all(replay *r)
{
    for (int rank = 0; rank < r->workload->nranks; rank++)
        r->runners[rank].open = r->open + (size_t)rank * r->workload->groups.count;
    TT_TRY(start_rivals(r));
    for (;;) {
        for (int rank = 0; rank < r->workload->nranks; rank++)
            TT_TRY(run_rank(r, rank));
        double next = next_event(r);
        if (isinf(next))
            break;
        TT_TRY(advance(r, next));
    }
    r->outcome->seconds = r->now;
    return check_the_end(r);
}

static tutti_status run_once(replay r)
{
    size_t nranks = (size_t)r.workload->nranks, nedges = r.solos->scenario->topology.edges.count;
    *r.outcome = (tt_outcome){.loads = memset(r.outcome->loads, 0, nedges * sizeof(double))};
    r.matcher.workload = r.workload;
    r.runners = calloc(nranks, sizeof *r.runners);
    r.open = calloc(nranks * r.workload->groups.count, sizeof *r.open);
    r.devices = calloc(nranks, sizeof *r.devices);
    r.edges = calloc(nedges + 1, sizeof *r.edges);
    r.costs = calloc(r.workload->groups.count, sizeof *r.costs);
    tutti_status status = r.runners && r.open && r.devices && r.edges && r.costs
                              ? run_all(&r)
                              : tt_fail_memory(r.error);
    tt_matcher_free(&r.matcher);
    free(r.running.items);
    free(r.runners);
    free(r.open);
    free(r.devices);
    free(r.edges);
    free(r.costs);
    return status;
}

tutti_status tt_replay(tt_solos *solos, const tt_workload *workload, tt_timeline *timeline,
                       tt_outcome *outcome, tt_error *error)
{
    const tt_program *first = workload->programs.items;
    if (first->actions.count * (size_t)workload->nranks > MAX_RANK_STEPS)
        return tt_fail_in(error, first->path, 0, "%zu steps on each of %d ranks are more than %d",
                          first->actions.count, workload->nranks, MAX_RANK_STEPS);
    TT_TRY(run_once((replay){solos, workload, NULL, outcome, error, .ideal = true}));
    double bound = outcome->seconds;
    solos->model.timeline = NULL; /* the job's calls have been priced, and rivals stay out of it */
    TT_TRY(run_once((replay){solos, workload, timeline, outcome, error, .ideal = false}));
    outcome->bound = bound;
    for (size_t e = 0; e < solos->scenario->topology.edges.count && outcome->seconds > 0; e++)
        outcome->loads[e] /= outcome->seconds;
    return TUTTI_OK;
}
