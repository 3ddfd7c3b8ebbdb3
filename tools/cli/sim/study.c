#include "cli/sim/study.h"

#include "common/report.h"
#include "load/forced.h"
#include "toolkit/text/text.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static struct {
    size_t answered, wanted, simulated;
    time_t began;
    bool shown;
} progress;

static void show_progress(void)
{
    progress.simulated++;
    long seconds = (long)(time(NULL) - progress.began);
    if (seconds == 0 || !isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\rAnswer %zu of %zu, simulation %zu, %ld s\033[K", progress.answered + 1,
            progress.wanted, progress.simulated, seconds);
    progress.shown = true;
}

static void hide_progress(void)
{
    if (progress.shown)
        fputs("\r\033[K", stderr);
    progress.shown = false;
}

bool tt_force_algorithm(const tt_question *q, const char *name, tt_forced *forced)
{
    if (strcmp(name, "auto") == 0)
        return true;
    if (q->collective && q->call == TT_SEND)
        return strcmp(name, tt_point_to_point.name) == 0 ||
               tt_complain("--algorithm: sendrecv has only %s", tt_point_to_point.name);
    char setting[4200];
    snprintf(setting, sizeof setting, "%s%s%s", q->collective ? q->collective : "",
             q->collective ? ":" : "", name);
    tt_error error;
    return tt_forced_parse(forced, setting, "--algorithm", &error) == TUTTI_OK ||
           tt_complain("%s", error.text);
}

/* Only a topology's first case says what was assumed. */
static bool set_the_scene(const tt_question *q, tt_case *c, bool first)
{
    tt_scene scene = q->scene;
    char setting[1024];
    scene.machine.name = c->topology;
    if (c->value) {
        snprintf(setting, sizeof setting, "%s=%s", q->swept, c->value);
        if (!tt_add_setting(&scene.machine, setting))
            return false;
    }
    tt_provenance unsaid;
    bool set = tt_scene_set(&scene, first ? NULL : &unsaid, &c->scenario);
    c->nnodes = c->scenario.topology.nnodes;
    return set;
}

static tutti_status make_workload(const tt_question *q, const tt_case *c, size_t bytes,
                                  tt_workload *workload, tt_error *error)
{
    const tt_scenario *scenario = &c->scenario;
    tt_workload_site site = {(int)scenario->job.count, 0};
    if (q->matmul.m)
        return tt_workload_of_matmul(workload, site.nranks, q->matmul, c->unfused, error);
    if (!q->workload)
        return tt_workload_of_call(workload, site.nranks, q->call, bytes, error);
    const tt_vertex *vertices = scenario->topology.vertices.items;
    for (size_t rank = 0; rank < scenario->job.count; rank++)
        site.per_node +=
            vertices[scenario->job.items[rank]].node == vertices[scenario->job.items[0]].node;
    return tt_workload_load(workload, q->workload, site, error);
}

static void sum_up(const tt_case *c, const tt_outcome *outcome, tt_answer *answer)
{
    answer->time_us = outcome->seconds * 1e6;
    answer->bound_us = outcome->bound * 1e6;
    answer->compute_us = outcome->compute * 1e6;
    if (outcome->call_seconds > 0)
        answer->busbw_gbs = outcome->bus_bytes / outcome->call_seconds / 1e9;
    for (uint32_t e = 0; e < c->scenario.topology.edges.count; e++) {
        /* Of links that are as busy but for rounding, the first. */
        if (outcome->loads[e] > answer->load * (1 + 1e-9)) {
            answer->load = outcome->loads[e];
            tt_name_edge(&c->scenario.topology, e, answer->bottleneck);
        }
    }
}

/* The timeline of a workload shows its calls, and that of one call its messages. */
static tutti_status answer(const tt_question *q, tt_case *c, tt_solos solos, size_t size,
                           tt_error *error)
{
    tt_timeline *timeline = size + 1 == q->nsizes ? c->timeline : NULL;
    solos.model.timeline = q->workload ? NULL : timeline;
    tt_workload workload;
    tt_outcome outcome = {.loads = c->loads};
    tutti_status status = make_workload(q, c, q->sizes[size], &workload, error);
    if (status == TUTTI_OK)
        status = tt_replay(&solos, &workload, q->workload ? timeline : NULL, &outcome, error);
    c->nranks = workload.nranks;
    tt_workload_free(&workload);
    tt_solos_free(&solos);
    TT_TRY(status);
    if (outcome.truncated) {
        hide_progress();
        tt_complain("the recording stopped before its program did, and so does the answer");
    }
    c->answers[size].bytes = q->sizes[size];
    c->answers[size].algorithm = q->workload ? c->algorithm : outcome.algorithm->name;
    sum_up(c, &outcome, &c->answers[size]);
    progress.answered++;
    return TUTTI_OK;
}

static void drop_pictures(tt_case *c)
{
    tt_scenario_free(&c->scenario);
    tt_timeline_free(c->timeline);
    free(c->loads);
    c->timeline = NULL;
    c->loads = NULL;
}

static bool run_case(const tt_study *study, tt_case *c, bool pictured)
{
    const tt_question *q = study->question;
    tt_solos solos = {&c->scenario, q->model, .tick = show_progress};
    hide_progress();
    if (!set_the_scene(q, c, c == study->cases || c[-1].topology != c->topology) ||
        !tt_force_algorithm(q, c->algorithm, &solos.forced))
        return false;
    int nranks = (int)c->scenario.job.count, nnodes = tt_scenario_nodes(&c->scenario);
    if (q->model.tuning && !tt_tuning_fits(q->model.tuning, nranks, nnodes))
        tt_complain("TUTTI_TUNING has no row with ranks: %d and nodes: %d", nranks, nnodes);
    c->answers = calloc(q->nsizes, sizeof *c->answers);
    c->loads = calloc(c->scenario.topology.edges.count + 1, sizeof *c->loads);
    if (!c->answers || !c->loads || (pictured && !(c->timeline = tt_timeline_create())))
        return tt_complain("out of memory");
    solos.model.kept = tt_sim_sample_create(&c->scenario.topology);
    size_t size = 0;
    tt_error error;
    while (size < q->nsizes && answer(q, c, solos, size, &error) == TUTTI_OK)
        size++;
    tt_sim_sample_free(solos.model.kept);
    if (!pictured)
        drop_pictures(c);
    if (size == q->nsizes)
        return true;
    char where[sizeof c->label + 40] = "";
    if (study->ncases > 1)
        tt_append(where, sizeof where, "%s: ", c->label);
    if (!q->workload)
        tt_append(where, sizeof where, "%zu bytes: ", q->sizes[size]);
    hide_progress();
    return tt_complain("%s%s", where, error.text);
}

static void label(const tt_question *q, tt_case *c)
{
    if (q->topologies.count > 1 || (!c->value && q->algorithms.count == 1 && !q->matmul.m))
        tt_append(c->label, sizeof c->label, "%s", c->topology);
    if (c->value) {
        const char *dot = strrchr(q->swept, '.');
        tt_append(c->label, sizeof c->label, "%s%s=%s", *c->label ? " " : "",
                  dot ? dot + 1 : q->swept, c->value);
    }
    if (q->algorithms.count > 1)
        tt_append(c->label, sizeof c->label, "%s%s", *c->label ? " " : "", c->algorithm);
    if (q->matmul.m)
        tt_append(c->label, sizeof c->label, "%s%sfused", *c->label ? " " : "",
                  c->unfused ? "un" : "");
    tt_text_disarm(c->label);
}

static bool rereads_standard_input(const tt_question *q, size_t ncases)
{
    size_t readings = q->workload && strcmp(q->workload, "-") == 0 ? ncases : 0;
    for (size_t i = 0; i < q->topologies.count; i++)
        readings += strcmp(q->topologies.items[i], "-") == 0 ? ncases / q->topologies.count : 0;
    return readings > 1;
}

bool tt_study_run(tt_study *study, const tt_question *q)
{
    size_t nvalues = TT_MAX(q->values.count, 1), nalgorithms = q->algorithms.count;
    size_t ways = q->matmul.m ? 2 : 1, ncases = q->topologies.count * nvalues * nalgorithms * ways;
    *study = (tt_study){.question = q};
    if (ncases > TT_MAX_CASES)
        return tt_complain("%zu cases to compare are more than %d", ncases, TT_MAX_CASES);
    if (rereads_standard_input(q, ncases))
        return tt_complain("each case reads its topology and workload anew, so neither can be the "
                           "standard input; save it as a file");
    if (!(study->cases = calloc(ncases, sizeof *study->cases)))
        return tt_complain("out of memory");
    study->ncases = ncases;
    progress.wanted = ncases * q->nsizes;
    progress.began = time(NULL);
    for (size_t i = 0; i < ncases; i++) {
        tt_case *c = &study->cases[i];
        c->topology = q->topologies.items[i / ways / nalgorithms / nvalues];
        c->value = q->values.items[i / ways / nalgorithms % nvalues];
        c->algorithm = q->algorithms.items[i / ways % nalgorithms];
        c->unfused = i % ways < ways - 1;
        label(q, c);
        if (!run_case(study, c, (q->trace || q->report) && i < TT_PICTURED_CASES))
            return false;
    }
    hide_progress();
    return true;
}

void tt_study_free(tt_study *study)
{
    for (size_t i = 0; i < study->ncases; i++) {
        drop_pictures(&study->cases[i]);
        free(study->cases[i].answers);
    }
    free(study->cases);
}
