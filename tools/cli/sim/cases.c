/* The grid of topologies, swept values and algorithms. */
#include "cli/sim/study.h"
#include "common/report.h"
#include "toolkit/text/text.h"

#include <string.h>

static const char *last_key(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* As few of its last keys as tell it from the other paths. */
static const char *short_path(const tt_question *q, size_t sweep)
{
    const char *path = q->sweeps[sweep].path, *tail = last_key(path);
    for (size_t other = 0; other < q->nsweeps; other++) {
        const char *rival = q->sweeps[other].path;
        while (other != sweep && tail > path && strlen(rival) >= strlen(tail) &&
               strcmp(rival + strlen(rival) - strlen(tail), tail) == 0)
            for (tail--; tail > path && tail[-1] != '.';)
                tail--;
    }
    return tail;
}

static void label(const tt_question *q, tt_case *c)
{
    if (q->topologies.count > 1 || (!q->nsweeps && q->algorithms.count == 1 && !q->matmul.m))
        tt_append(c->label, sizeof c->label, "%s", c->topology);
    for (size_t i = 0; i < q->nsweeps; i++)
        tt_append(c->label, sizeof c->label, "%s%s=%s", *c->label ? " " : "", short_path(q, i),
                  c->values[i]);
    if (q->algorithms.count > 1)
        tt_append(c->label, sizeof c->label, "%s%s", *c->label ? " " : "", c->algorithm);
    if (q->matmul.m)
        tt_append(c->label, sizeof c->label, "%s%sfused", *c->label ? " " : "",
                  c->unfused ? "un" : "");
    tt_text_disarm(c->label);
}

static const char *take_word(const tt_words *words, size_t *index)
{
    const char *word = words->items[*index % words->count];
    *index /= words->count;
    return word;
}

/* The last sweep changes faster than the first. */
static void describe(const tt_question *q, size_t index, tt_case *c)
{
    if (q->matmul.m) {
        c->unfused = index % 2 == 0;
        index /= 2;
    }
    c->algorithm = take_word(&q->algorithms, &index);
    for (size_t i = q->nsweeps; i-- > 0;)
        c->values[i] = take_word(&q->sweeps[i].values, &index);
    c->topology = take_word(&q->topologies, &index);
    label(q, c);
}

static bool rereads_standard_input(const tt_question *q, size_t nruns)
{
    size_t readings = q->workload && strcmp(q->workload, "-") == 0 ? nruns : 0;
    for (size_t i = 0; i < q->topologies.count; i++)
        readings += strcmp(q->topologies.items[i], "-") == 0 ? nruns / q->topologies.count : 0;
    return readings > 1;
}

bool tt_study_plan(tt_study *study, const tt_question *q)
{
    /* A double, since a grid can overflow any integer. */
    double count = (double)(q->topologies.count * q->algorithms.count * (q->matmul.m ? 2 : 1));
    for (size_t i = 0; i < q->nsweeps; i++)
        count *= (double)q->sweeps[i].values.count;
    *study = (tt_study){.question = q};
    if (count > TT_MAX_CASES)
        return tt_complain("%.0f cases to compare are more than %d", count, TT_MAX_CASES);
    size_t ncases = (size_t)count, nruns = ncases * (size_t)TT_MAX(q->nseeds, 1);
    if (nruns > TT_MAX_RUNS)
        return tt_complain("%zu cases with %d seeds each are more than %d runs", ncases, q->nseeds,
                           TT_MAX_RUNS);
    if (rereads_standard_input(q, nruns))
        return tt_complain("each case reads its topology and workload anew, so neither can be the "
                           "standard input; save it as a file");
    if (!(study->cases = calloc(ncases, sizeof *study->cases)))
        return tt_complain("out of memory");
    study->ncases = ncases;
    for (size_t i = 0; i < ncases; i++)
        describe(q, i, &study->cases[i]);
    return true;
}

bool tt_case_scene(const tt_question *q, const tt_case *c, int seed, tt_case_settings settings,
                   tt_scene *scene)
{
    *scene = q->scene;
    scene->machine.name = c->topology;
    for (size_t i = 0; i < q->nsweeps; i++) {
        snprintf(settings[i], sizeof *settings, "%s=%s", q->sweeps[i].path, c->values[i]);
        if (!tt_add_setting(&scene->machine, settings[i]))
            return false;
    }
    snprintf(settings[q->nsweeps], sizeof *settings, "fabric.seed=%d", seed);
    return seed == 0 || tt_add_setting(&scene->machine, settings[q->nsweeps]);
}
