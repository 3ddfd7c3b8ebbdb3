#include "sim/tune/search.h"

#include <math.h>

/* Every algorithm runs with the model's settings. The fastest few then try others. */
enum { FINALISTS = 3, REMATCHES = 3 };

/* No setting is expected to make up for more than this. */
#define HOPELESS 2.0

typedef struct search {
    const tt_tuner *tuner;
    tt_finding *finding;
    double margin; /* times that are closer count as equal */
    tt_error *error;
} search;

static tutti_status run(search *s, tt_trial *trial)
{
    return s->tuner->time(s->tuner->context, s->finding->query, trial, s->error);
}

static tutti_status attempt(search *s, tt_choice choice, tt_trial *trial)
{
    *trial = (tt_trial){choice, INFINITY};
    tutti_status status = run(s, trial);
    if (status != TUTTI_ERR_UNSUPPORTED)
        return status;
    if (s->tuner->excuse)
        s->tuner->excuse(choice.algorithm, s->error->text);
    return TUTTI_OK;
}

static void keep_if_faster(const search *s, tt_trial *best, tt_trial trial)
{
    if (trial.seconds * s->margin < best->seconds)
        *best = trial;
}

static tutti_status vary_channels(search *s, tt_trial *best)
{
    tt_choice first = best->choice, choice = first;
    for (choice.channels = 1; choice.channels <= TT_MAX_CHANNELS; choice.channels *= 2) {
        tt_trial trial;
        if (choice.channels == first.channels)
            continue;
        TT_TRY(attempt(s, choice, &trial));
        keep_if_faster(s, best, trial);
    }
    return TUTTI_OK;
}

/* Goes each way until the time grows. It stays level while one tile holds the whole call. */
static tutti_status vary_tile(search *s, tt_trial *best)
{
    tt_choice first = best->choice;
    for (int step = -1; step <= 1; step += 2) {
        tt_trial trial = {first, 0};
        while (trial.seconds <= best->seconds * s->margin) {
            trial.choice.halvings += step;
            if (trial.choice.halvings < 0 || trial.choice.halvings > TT_MOST_HALVINGS)
                break;
            TT_TRY(attempt(s, trial.choice, &trial));
            keep_if_faster(s, best, trial);
        }
    }
    return TUTTI_OK;
}

static void admit(tt_trial *finalists, tt_trial trial)
{
    for (tt_trial *place = finalists; place < finalists + FINALISTS; place++) {
        if (trial.seconds < place->seconds) {
            tt_trial ousted = *place;
            *place = trial;
            trial = ousted;
        }
    }
}

/* The fastest of many noisy trials was probably lucky. So it meets the model's pick again, in
 * turns, and must win every time. */
static tutti_status rematch(search *s)
{
    tt_finding *f = s->finding;
    double model = 0, best = 0;
    bool won = true;
    for (int i = 0; i < REMATCHES; i++) {
        TT_TRY(run(s, &f->model));
        TT_TRY(run(s, &f->best));
        won &= f->best.seconds < f->model.seconds;
        model += f->model.seconds / REMATCHES;
        best += f->best.seconds / REMATCHES;
    }
    f->model.seconds = model;
    f->best.seconds = best;
    if (!won || best * s->margin >= model)
        f->best = f->model;
    return TUTTI_OK;
}

static bool is_same(tt_choice a, tt_choice b)
{
    return tt_same_choice(a, b) && a.halvings == b.halvings;
}

tutti_status tt_tune(const tt_tuner *tuner, tt_query query, tt_finding *f, tt_error *error)
{
    search s = {tuner, f, tuner->measures ? 1.05 : 1.02, error};
    *f = (tt_finding){.query = query};
    TT_TRY(run(&s, &f->model));
    tt_trial finalists[FINALISTS];
    for (size_t i = 0; i < FINALISTS; i++)
        finalists[i] = i ? (tt_trial){.seconds = INFINITY} : f->model;
    for (const tt_algorithm *const *entry = tuner->algorithms; *entry; entry++) {
        tt_trial trial;
        if (*entry == f->model.choice.algorithm ||
            !tt_is_candidate(*entry, query.collective, tuner->nnodes))
            continue;
        TT_TRY(attempt(&s, (tt_choice){*entry, TT_ANY, TT_ANY}, &trial));
        admit(finalists, trial);
    }
    f->best = f->model;
    for (size_t i = 0; i < FINALISTS && finalists[i].choice.algorithm; i++) {
        if (finalists[i].seconds >= f->best.seconds * HOPELESS)
            break;
        if (finalists[i].choice.algorithm->multichannel)
            TT_TRY(vary_channels(&s, &finalists[i]));
        TT_TRY(vary_tile(&s, &finalists[i]));
        keep_if_faster(&s, &f->best, finalists[i]);
    }
    return tuner->measures && !is_same(f->best.choice, f->model.choice) ? rematch(&s) : TUTTI_OK;
}

static bool are_neighbours(const tt_finding *findings, size_t count, size_t lower)
{
    return lower + 1 < count &&
           findings[lower].query.collective == findings[lower + 1].query.collective;
}

/* The last size class that is nearer this finding than the next. */
static unsigned halfway(const tt_finding *lower)
{
    return (tt_size_class(lower->query.bytes) + tt_size_class(lower[1].query.bytes)) / 2;
}

tt_tuned tt_findings_row(const tt_tuner *tuner, const tt_finding *findings, size_t count,
                         size_t *next)
{
    size_t first = *next, last = first;
    tt_choice choice = findings[first].best.choice;
    while (are_neighbours(findings, count, last) && is_same(findings[last + 1].best.choice, choice))
        last++;
    *next = last + 1;
    unsigned from = first > 0 && are_neighbours(findings, count, first - 1)
                        ? halfway(&findings[first - 1]) + 1
                        : tt_size_class(findings[first].query.bytes);
    unsigned to = are_neighbours(findings, count, last) ? halfway(&findings[last])
                                                        : tt_size_class(findings[last].query.bytes);
    return (tt_tuned){.nranks = tuner->nranks,
                      .nnodes = tuner->nnodes,
                      .collective = findings[first].query.collective,
                      .from = tt_class_end(from),
                      .to = tt_class_end(to),
                      .choice = choice};
}
