/* Why an answer took its time: its critical path, and what each fault costs. */
#include "cli/sim/study.h"
#include "common/report.h"
#include "toolkit/text/text.h"

#include <string.h>

/* A slow link that adds less than this share of the time is not the bottleneck. */
#define NOTICEABLE 0.002

static const struct {
    tt_change change;
    const char *flag;
} kinds[] = {{TT_SLOW, "--slow"},
             {TT_CUT, "--cut"},
             {TT_STRAGGLER, "--straggler"},
             {TT_COMPETE, "--compete"}};

static void blame(const tt_case *c, const tt_outcome *outcome, uint32_t edge, tt_answer *answer)
{
    if (edge == TT_NO_EDGE)
        return;
    const tt_edge *link = &c->scenario.topology.edges.items[edge];
    const tt_vertex *vertices = c->scenario.topology.vertices.items;
    answer->node = TT_MAX(vertices[link->from].node, vertices[link->to].node);
    answer->load = outcome->loads[edge];
    tt_name_edge(&c->scenario.topology, edge, answer->bottleneck);
}

/* Of links that are as busy but for rounding, the first. */
static uint32_t busiest_edge(const tt_case *c, const tt_outcome *outcome)
{
    uint32_t busiest = TT_NO_EDGE;
    double most = 0;
    for (uint32_t e = 0; e < c->scenario.topology.edges.count; e++) {
        if (outcome->loads[e] > most * (1 + 1e-9)) {
            most = outcome->loads[e];
            busiest = e;
        }
    }
    return busiest;
}

/* The one that the path waits for longest. */
static uint32_t edge_on_path(const tt_critical_path *path, bool only_slowed)
{
    uint32_t worst = TT_NO_EDGE;
    double most = 0;
    for (const tt_path_part *part = path->parts; part < path->parts + path->count; part++) {
        double busy = 0;
        for (size_t i = 0; i < path->count; i++)
            busy += path->parts[i].edge == part->edge ? path->parts[i].busy : 0;
        if (part->edge != TT_NO_EDGE && (part->slowed || !only_slowed) && busy > most) {
            most = busy;
            worst = part->edge;
        }
    }
    return worst;
}

void tt_explain(tt_case *c, const tt_workload *workload, const tt_outcome *outcome,
                tt_answer *answer)
{
    const tt_critical_path *path = &outcome->path;
    c->reasons = (tt_reasons){.nstretches = path->count};
    for (size_t i = 0; i < path->count; i++) {
        const tt_path_part *part = &path->parts[i];
        struct tt_stretch *stretch = &c->reasons.path[i];
        stretch->time_us = part->seconds * 1e6;
        tt_append(stretch->name, sizeof stretch->name, "%s", part->name);
        if (part->group > TT_GROUP_ALL)
            tt_append(stretch->name, sizeof stretch->name, " in %s",
                      workload->groups.items[part->group].name);
        tt_text_disarm(stretch->name);
        if (part->edge != TT_NO_EDGE)
            tt_name_edge(&c->scenario.topology, part->edge, stretch->link);
    }
    uint32_t edge = edge_on_path(path, false);
    blame(c, outcome, edge != TT_NO_EDGE ? edge : busiest_edge(c, outcome), answer);
}

static bool time_in(const tt_scene *scene, tt_solos *solos, const tt_workload *workload, double *us)
{
    const tt_scenario *own = solos->scenario;
    tt_scenario scenario = {0};
    tt_provenance unsaid;
    tt_outcome outcome = {0};
    tt_error error;
    bool timed = tt_scene_set(scene, &unsaid, &scenario);
    if (timed && !(outcome.loads = calloc(scenario.topology.edges.count + 1, sizeof(double))))
        timed = tt_complain("out of memory");
    /* The kept sample is as large as the case's own topology. */
    tt_sim_sample *kept = solos->model.kept;
    solos->model.kept = NULL;
    tt_solos_move(solos, &scenario);
    if (timed && tt_replay(solos, workload, NULL, &outcome, &error) != TUTTI_OK)
        timed = tt_complain("with fewer faults, to see what they cost: %s", error.text);
    tt_solos_move(solos, own);
    solos->model.kept = kept;
    *us = outcome.seconds * 1e6;
    free(outcome.loads);
    tt_scenario_free(&scenario);
    return timed;
}

static int compare_faults(const void *left, const void *right)
{
    const struct tt_fault *a = left, *b = right;
    return a->cost_us != b->cost_us ? TT_COMPARE(b->cost_us, a->cost_us)
                                    : strcmp(a->option, b->option);
}

/* Each is weighed alone, since one can hide behind another. */
static bool weigh_each(tt_reasons *r, const tt_scene *scene, const tt_scene *sound, tt_solos *solos,
                       const tt_workload *workload, double only_us)
{
    for (size_t k = 0; k < TT_LENGTH(kinds); k++) {
        const tt_words *words = &scene->changes[kinds[k].change];
        for (size_t i = 0; i < words->count; i++) {
            struct tt_fault *fault = &r->faults[r->nfaults++];
            tt_scene alone = *sound;
            alone.changes[kinds[k].change] = (tt_words){{words->items[i]}, 1};
            double us = only_us;
            if (only_us == 0 && !time_in(&alone, solos, workload, &us))
                return false;
            fault->slows = kinds[k].change == TT_SLOW;
            fault->cost_us = us - r->sound_us;
            tt_append(fault->option, sizeof fault->option, "%s %s", kinds[k].flag, words->items[i]);
            tt_text_disarm(fault->option);
        }
    }
    qsort(r->faults, r->nfaults, sizeof *r->faults, compare_faults);
    return true;
}

bool tt_weigh_faults(tt_case *c, const tt_scene *scene, tt_solos *solos,
                     const tt_workload *workload, const tt_outcome *outcome, tt_answer *answer)
{
    tt_reasons *r = &c->reasons;
    tt_scene sound = *scene;
    size_t count = 0;
    for (size_t k = 0; k < TT_LENGTH(kinds); k++) {
        count += sound.changes[kinds[k].change].count;
        sound.changes[kinds[k].change].count = 0;
    }
    if (count == 0 || strcmp(c->topology, "-") == 0)
        return true;
    if (!time_in(&sound, solos, workload, &r->sound_us))
        return false;
    if (count > TT_MAX_FAULTS) {
        r->faults[r->nfaults++] =
            (struct tt_fault){.cost_us = answer->time_us - r->sound_us, .slows = true};
        tt_append(r->faults->option, sizeof r->faults->option, "the set of %zu faults", count);
    } else if (!weigh_each(r, scene, &sound, solos, workload, count == 1 ? answer->time_us : 0)) {
        return false;
    }
    for (const struct tt_fault *fault = r->faults; fault < r->faults + r->nfaults; fault++)
        if (fault->slows && fault->cost_us > NOTICEABLE * r->sound_us)
            blame(c, outcome, edge_on_path(&outcome->path, true), answer);
    return true;
}
