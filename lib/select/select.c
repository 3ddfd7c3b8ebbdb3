/* Asks the estimator about every algorithm, with several channels and every tile size, and takes
 * the fastest, unless the user or a tuning table has chosen. */
#include "select/select.h"

#include "schedule/tiling.h"
#include "select/survey.h"

#include <math.h>
#include <string.h>

const char *const tt_tile_names[] = {"1", "1/2", "1/4", "1/8", "1/16", "1/32", "1/64"};

/* The model cannot tell times apart that are closer than this, so the leaner way wins. */
#define TOLERANCE 1.02

enum { MOST_ALGORITHMS = 96, MOST_ROOTS_TRIED = 64 };

tutti_status tt_selector_init(tt_selector *selector, const tt_topology *topology, tt_error *error)
{
    selector->choices = calloc(2, sizeof *selector->choices);
    if (!selector->choices)
        return tt_fail_memory(error);
    selector->estimator = calloc(1, sizeof *selector->estimator);
    if (!selector->estimator)
        return tt_fail_memory(error);
    *selector->estimator = (tt_estimator){&selector->layout, .figures = &selector->figures};
    TT_TRY(tt_estimator_open(selector->estimator, topology, error));
    return tt_survey(topology, &selector->layout, &selector->figures, error);
}

void tt_selector_free(tt_selector *selector)
{
    tt_layout_free(&selector->layout);
    if (selector->estimator)
        tt_estimator_free(selector->estimator);
    free(selector->estimator);
    free(selector->choices);
    selector->estimator = NULL;
    selector->choices = NULL;
}

typedef struct offer {
    tt_choice choice;
    tt_estimate estimate; /* of infinite seconds if it cannot serve, or its messages do not fit */
    bool too_wide;        /* it is the second */
    bool rough;           /* as its profile */
    int peers;
    size_t seniority;
} offer;

static size_t largest_in_class(size_t bytes)
{
    return tt_class_end(tt_size_class(bytes));
}

typedef struct inquiry {
    const tt_selector *selector;
    tt_query query;
    bool thorough;
    tt_error *error;
} inquiry;

/* Of about equally fast tiles, the largest. */
static tutti_status ask(const inquiry *q, tt_choice asked, offer *made)
{
    const tt_selector *selector = q->selector;
    const tt_profile *profile = NULL;
    tt_subject subject = {asked.algorithm, q->query.collective, asked.channels,
                          selector->message_bytes, q->thorough};
    if (!tt_collective_is_paired(subject.collective))
        TT_TRY(tt_estimator_profile(selector->estimator, subject, &profile, q->error));
    int first = TT_MAX(asked.halvings, 0),
        last = asked.halvings == TT_ANY ? TT_MOST_HALVINGS : first;
    *made = (offer){{asked.algorithm, asked.channels, first}, .estimate.seconds = INFINITY};
    if (!profile)
        return TUTTI_OK;
    tt_estimate estimates[TT_MOST_HALVINGS + 1];
    double least = INFINITY;
    for (int h = first; h <= last; h++) {
        estimates[h] =
            tt_profile_time(profile, &selector->figures, largest_in_class(q->query.bytes), h);
        least = fmin(least, estimates[h].seconds);
    }
    while (first < last && estimates[first].seconds > least * TOLERANCE)
        first++;
    *made = (offer){{asked.algorithm, asked.channels, first},
                    estimates[first],
                    isinf(least),
                    profile->rough,
                    .peers = profile->peers};
    return TUTTI_OK;
}

/* `*gained` says whether it replaced the best. */
static tutti_status try_channels(const inquiry *q, tt_choice asked, int channels, offer *best,
                                 bool *gained)
{
    offer made;
    asked.channels = channels;
    TT_TRY(ask(q, asked, &made));
    double needed = channels > best->choice.channels ? 1 / TOLERANCE : TOLERANCE;
    *gained = made.estimate.seconds < best->estimate.seconds * needed && made.rough <= best->rough;
    *best = *gained ? made : *best;
    return TUTTI_OK;
}

/* Channels double while that pays. Links may also come in threes or sevens, so the numbers between
 * the last two follow. */
static tutti_status best_offer(const inquiry *q, tt_choice asked, offer *best)
{
    bool open = asked.channels == TT_ANY, gained = open && asked.algorithm->multichannel;
    TT_TRY(ask(q, (tt_choice){asked.algorithm, open ? 1 : asked.channels, asked.halvings}, best));
    for (int channels = 2; gained && channels <= TT_MAX_CHANNELS; channels *= 2)
        TT_TRY(try_channels(q, asked, channels, best, &gained));
    int power = open ? best->choice.channels : 1;
    const int others[] = {power * 3 / 2, power * 7 / 8, power * 3 / 4};
    for (size_t i = 0; power > 1 && i < TT_LENGTH(others); i++)
        if (others[i] <= TT_MAX_CHANNELS && others[i] != best->choice.channels)
            TT_TRY(try_channels(q, asked, others[i], best, &gained));
    return TUTTI_OK;
}

/* Why an algorithm cannot serve a call, or NULL. */
static const char *objection(const tt_selector *selector, const tt_algorithm *algorithm,
                             tt_query query)
{
    if (selector->reproducible && tt_collectives[query.collective].reduces &&
        !algorithm->rank_order)
        return "it does not fold in rank order, as TUTTI_REPRODUCIBLE asks";
    if (query.uneven && !algorithm->uneven)
        return "it takes no per-rank counts";
    return NULL;
}

/* The winner comes first, and the others follow from the cheapest. */
typedef struct ranking {
    offer offers[MOST_ALGORITHMS];
    size_t count;
    const tt_tuned *row;     /* the table's for this call, if it was asked and has one */
    const char *passed_over; /* why that did not win, or NULL */
} ranking;

/* A rough time is too low by an unknown amount, so it counts only where there is no other. */
static int compare_offers(const void *left, const void *right)
{
    const offer *a = left, *b = right;
    int x = isinf(a->estimate.seconds) ? 2 : a->rough,
        y = isinf(b->estimate.seconds) ? 2 : b->rough;
    if (x != y)
        return x - y;
    return a->estimate.seconds != b->estimate.seconds
               ? TT_COMPARE(a->estimate.seconds, b->estimate.seconds)
               : TT_COMPARE(a->seniority, b->seniority);
}

/* A plug-in must not fail a call that a built-in algorithm would serve. */
static tutti_status try_plugin(const inquiry *q, const tt_algorithm *plugin, bool *serves)
{
    const tt_node_layout *layout = &q->selector->layout;
    int roots = tt_collectives[q->query.collective].rooted ? layout->nranks : 1;
    *serves = roots <= MOST_ROOTS_TRIED;
    for (int i = 0; *serves && i < 2 * roots; i++) {
        tt_request request = {q->query.collective,
                              i / 2,
                              layout->nranks,
                              i / 2,
                              i % 2,
                              1,
                              layout,
                              .reproducible = q->selector->reproducible};
        tt_schedule schedule;
        tutti_status status = tt_algorithm_build(plugin, request, &schedule, q->error);
        if (status == TUTTI_ERR_SYSTEM)
            return status;
        if ((*serves = status == TUTTI_OK))
            tt_schedule_free(&schedule);
    }
    return TUTTI_OK;
}

static tutti_status gather_offers(const inquiry *q, const tt_algorithm *const *list, ranking *r)
{
    for (; list && *list && r->count < MOST_ALGORITHMS; list++) {
        bool serves = tt_is_candidate(*list, q->query.collective, q->selector->layout.nnodes) &&
                      !objection(q->selector, *list, q->query);
        if (serves && (*list)->digest)
            TT_TRY(try_plugin(q, *list, &serves));
        if (!serves)
            continue;
        TT_TRY(best_offer(q, (tt_choice){*list, TT_ANY, TT_ANY}, &r->offers[r->count]));
        r->offers[r->count].seniority = r->count;
        r->count++;
    }
    qsort(r->offers, r->count, sizeof *r->offers, compare_offers);
    return TUTTI_OK;
}

/* Only a rough offer that might win is worth the schedules of all ranks. */
static tutti_status look_closer(inquiry q, ranking *r)
{
    q.thorough = true;
    double least = r->offers->rough ? INFINITY : r->offers->estimate.seconds;
    for (offer *o = r->offers; o < r->offers + r->count; o++) {
        if (!o->rough || o->estimate.seconds > least * TOLERANCE)
            continue;
        size_t seniority = o->seniority;
        TT_TRY(best_offer(&q, (tt_choice){o->choice.algorithm, TT_ANY, TT_ANY}, o));
        o->seniority = seniority;
        least = o->rough ? least : fmin(least, o->estimate.seconds);
    }
    qsort(r->offers, r->count, sizeof *r->offers, compare_offers);
    return TUTTI_OK;
}

static bool is_leaner(const offer *a, const offer *b)
{
    return a->peers != b->peers ? a->peers < b->peers : a->seniority < b->seniority;
}

static tutti_status rank_all(inquiry q, ranking *r)
{
    q.thorough = false;
    TT_TRY(gather_offers(&q, tt_algorithms, r));
    TT_TRY(gather_offers(&q, q.selector->plugins, r));
    TT_TRY(look_closer(q, r));
    size_t winner = 0;
    for (size_t i = 1; i < r->count && r->offers[i].rough == r->offers->rough &&
                       r->offers[i].estimate.seconds <= r->offers->estimate.seconds * TOLERANCE;
         i++)
        winner = is_leaner(&r->offers[i], &r->offers[winner]) ? i : winner;
    offer won = r->offers[winner];
    memmove(r->offers + 1, r->offers, winner * sizeof won);
    r->offers[0] = won;
    return TUTTI_OK;
}

bool tt_tuning_fits(const tt_tuning *tuning, int nranks, int nnodes)
{
    bool fits = false;
    for (size_t i = 0; i < tuning->rows.count; i++)
        fits |= tt_tuned_for(&tuning->rows.items[i], nranks, nnodes);
    return fits;
}

static const tt_tuned *find_row(const tt_selector *selector, tt_query query)
{
    unsigned class = tt_size_class(query.bytes);
    for (size_t i = 0; i < selector->tuning->rows.count; i++) {
        const tt_tuned *row = &selector->tuning->rows.items[i];
        if (tt_tuned_for(row, selector->layout.nranks, selector->layout.nnodes) &&
            row->collective == query.collective && tt_size_class(row->from) <= class &&
            class <= tt_size_class(row->to))
            return row;
    }
    return NULL;
}

/* A table is made with even blocks, and says nothing of others. */
static tutti_status follow_table(const inquiry *q, ranking *r)
{
    if (!q->selector->tuning || q->query.uneven || !(r->row = find_row(q->selector, q->query)))
        return TUTTI_OK;
    TT_TRY(best_offer(q, r->row->choice, r->offers));
    r->passed_over = r->offers->too_wide
                         ? "its messages are too wide"
                         : objection(q->selector, r->row->choice.algorithm, q->query);
    r->count = !r->passed_over;
    return TUTTI_OK;
}

/* The algorithm that leaves selection no say, or NULL. */
static const tt_algorithm *only_algorithm(const tt_selector *selector, tt_query query)
{
    bool paired = tt_collective_is_paired(query.collective);
    return paired ? &tt_point_to_point : selector->forced.algorithm[query.collective];
}

static tutti_status decide(const tt_selector *selector, tt_query query, tt_choice asked, ranking *r,
                           tt_error *error)
{
    if (!asked.algorithm)
        asked = (tt_choice){only_algorithm(selector, query), TT_ANY, TT_ANY};
    const char *reason = asked.algorithm ? objection(selector, asked.algorithm, query) : NULL;
    if (reason)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "algorithm %s cannot serve this %s: %s",
                       asked.algorithm->name, tt_collectives[query.collective].name, reason);
    *r = (ranking){.count = asked.algorithm != NULL};
    inquiry q = {selector, query, true, error};
    TT_TRY(asked.algorithm ? best_offer(&q, asked, r->offers) : follow_table(&q, r));
    if (r->count == 0)
        TT_TRY(rank_all(q, r));
    if (r->count == 0)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "no algorithm can serve this %s",
                       tt_collectives[query.collective].name);
    return TUTTI_OK;
}

static void describe_table(const tt_selector *selector, tt_query query, const ranking *r,
                           char *text, size_t capacity)
{
    if (!selector->tuning || only_algorithm(selector, query))
        return;
    if (r->passed_over)
        tt_append(text, capacity, " (not %s from line %zu of the tuning table: %s)",
                  r->row->choice.algorithm->name, r->row->line, r->passed_over);
    else if (r->row)
        tt_append(text, capacity, " (line %zu of the tuning table)", r->row->line);
    else if (tt_tuning_fits(selector->tuning, selector->layout.nranks, selector->layout.nnodes))
        tt_append(text, capacity, " (the tuning table has no row for this call)");
    else
        tt_append(text, capacity, " (the tuning table is for other numbers of ranks or nodes)");
}

static void describe(const tt_selector *selector, tt_query query, const ranking *r, char *text,
                     size_t capacity)
{
    static const char *const limits[TT_LIMITS] = {
        [TT_BY_LATENCY] = "latency",
        [TT_BY_NEAR_LINKS] = "the links inside a node",
        [TT_BY_FAR_LINKS] = "the links between nodes",
        [TT_BY_DEVICE] = "the work on messages and folds",
        [TT_BY_CORES] = "too few cores",
    };
    const offer *won = r->offers;
    const tt_node_layout *layout = &selector->layout;
    snprintf(text, capacity, "%s%s of up to %zu bytes on %d rank%s in %d node%s uses %s%s",
             tt_collectives[query.collective].name, query.uneven ? " with per-rank counts" : "",
             largest_in_class(query.bytes), layout->nranks, layout->nranks == 1 ? "" : "s",
             layout->nnodes, layout->nnodes == 1 ? "" : "s", won->choice.algorithm->name,
             selector->forced.algorithm[query.collective] ? " (forced)" : "");
    describe_table(selector, query, r, text, capacity);
    if (!isfinite(won->estimate.seconds))
        return;
    tt_append(text, capacity,
              " with %d channel%s and tiles of %zu bytes: estimated %.1f us, limited by %s",
              won->choice.channels, won->choice.channels == 1 ? "" : "s", won->estimate.tile_bytes,
              won->estimate.seconds * 1e6, limits[won->estimate.limit]);
    for (size_t i = 1;
         i < TT_MIN(r->count, 4) && !r->offers[i].rough && isfinite(r->offers[i].estimate.seconds);
         i++)
        tt_append(text, capacity, "%s %s %.1f us", i == 1 ? "; against" : ",",
                  r->offers[i].choice.algorithm->name, r->offers[i].estimate.seconds * 1e6);
    if (selector->reproducible && tt_collectives[query.collective].reduces)
        tt_append(text, capacity, "; only folds in rank order are allowed");
}

tutti_status tt_select_anew(tt_selector *selector, tt_query query, tt_choice *choice,
                            tt_error *error)
{
    ranking r;
    TT_TRY(decide(selector, query, (tt_choice){0}, &r, error));
    *choice = r.offers[0].choice;
    if (selector->announce) {
        char text[400];
        describe(selector, query, &r, text, sizeof text);
        selector->announce(selector->listener, text);
    }
    return TUTTI_OK;
}

tutti_status tt_select_impose(tt_selector *selector, tt_query query, tt_choice *choice,
                              tt_error *error)
{
    ranking r;
    TT_TRY(decide(selector, query, *choice, &r, error));
    *choice = *tt_known_choice(selector, query) = r.offers[0].choice;
    return TUTTI_OK;
}

tutti_status tt_select_explain(const tt_selector *selector, tt_query query, char *text,
                               size_t capacity, tt_error *error)
{
    ranking r;
    TT_TRY(decide(selector, query, (tt_choice){0}, &r, error));
    describe(selector, query, &r, text, capacity);
    return TUTTI_OK;
}
