/* Prices every algorithm with every number of channels and every tile size, and takes the
 * cheapest, unless the user or a tuning table has chosen. */
#include "select/select.h"

#include "select/survey.h"

#include <math.h>
#include <string.h>

const char *const tt_tile_names[] = {"1", "1/2", "1/4", "1/8", "1/16", "1/32", "1/64"};

/* The model cannot tell times apart that are closer than this, so the leaner way wins. */
#define TOLERANCE 1.02

enum { MOST_ALGORITHMS = 32 };

tutti_status tt_selector_init(tt_selector *selector, const tt_topology *topology, tt_error *error)
{
    selector->choices = calloc(2, sizeof *selector->choices);
    if (!selector->choices)
        return tt_fail_memory(error);
    return tt_survey(topology, &selector->layout, &selector->figures, error);
}

void tt_selector_free(tt_selector *selector)
{
    tt_layout_free(&selector->layout);
    free(selector->choices);
    selector->choices = NULL;
}

typedef struct offer {
    tt_choice choice;
    double seconds; /* infinite if it has no price, or its messages do not fit */
    bool too_wide;  /* it is the second */
    tt_limit limit;
    int peers;
    size_t tile_bytes;
} offer;

static size_t largest_in_class(size_t bytes)
{
    return tt_class_end(tt_size_class(bytes));
}

static offer ask(const tt_selector *selector, tt_query query, tt_choice choice)
{
    size_t blocks = tt_collective_blocks(query.collective, selector->layout.nranks);
    tt_price price = {.layout = &selector->layout,
                      .figures = &selector->figures,
                      .collective = query.collective,
                      .block_bytes = tt_divide_up(largest_in_class(query.bytes), blocks),
                      .message_bytes = selector->message_bytes,
                      .channels = choice.channels,
                      .halvings = choice.halvings};
    offer made = {choice, .seconds = INFINITY};
    bool priced = tt_algorithm_price(choice.algorithm, &price);
    made.too_wide = priced && price.chunk_limit == 0;
    if (priced && !made.too_wide) {
        made.seconds = tt_price_seconds(&price, &made.limit);
        made.peers = price.peers;
        made.tile_bytes = price.chunk_limit * (size_t)price.chunks * blocks;
    }
    return made;
}

/* Of about equally fast settings, the one with the fewest channels and then the largest tiles. */
static offer best_offer(const tt_selector *selector, tt_query query, tt_choice asked)
{
    offer offers[TT_MAX_CHANNELS * (TT_MOST_HALVINGS + 1)], *end = offers;
    double least = INFINITY;
    tt_choice tried = {asked.algorithm, asked.channels == TT_ANY ? 1 : asked.channels, 0};
    do {
        tried.halvings = asked.halvings == TT_ANY ? 0 : asked.halvings;
        do {
            *end = ask(selector, query, tried);
            least = TT_MIN(least, end->seconds);
            end++;
        } while (asked.halvings == TT_ANY && ++tried.halvings <= TT_MOST_HALVINGS);
    } while (asked.channels == TT_ANY && asked.algorithm->multichannel &&
             ++tried.channels <= TT_MAX_CHANNELS);
    const offer *first = offers;
    while (first->seconds > least * TOLERANCE)
        first++;
    return *first;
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

static void insert(ranking *r, offer made)
{
    size_t place = r->count++;
    for (; place > 0 && r->offers[place - 1].seconds > made.seconds; place--)
        r->offers[place] = r->offers[place - 1];
    r->offers[place] = made;
}

static size_t seniority(const tt_algorithm *algorithm)
{
    size_t place = 0;
    while (tt_algorithms[place] != algorithm)
        place++;
    return place;
}

static bool is_leaner(const offer *a, const offer *b)
{
    return a->peers != b->peers ? a->peers < b->peers
                                : seniority(a->choice.algorithm) < seniority(b->choice.algorithm);
}

static void rank_all(const tt_selector *selector, tt_query query, ranking *r)
{
    for (const tt_algorithm *const *entry = tt_algorithms; *entry && r->count < MOST_ALGORITHMS;
         entry++)
        if (tt_is_candidate(*entry, query.collective, selector->layout.nnodes) &&
            !objection(selector, *entry, query))
            insert(r, best_offer(selector, query, (tt_choice){*entry, TT_ANY, TT_ANY}));
    size_t winner = 0;
    for (size_t i = 1; i < r->count && r->offers[i].seconds <= r->offers[0].seconds * TOLERANCE;
         i++)
        winner = is_leaner(&r->offers[i], &r->offers[winner]) ? i : winner;
    offer won = r->offers[winner];
    memmove(r->offers + 1, r->offers, winner * sizeof won);
    r->offers[0] = won;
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
static bool follow_table(const tt_selector *selector, tt_query query, ranking *r)
{
    if (!selector->tuning || query.uneven || !(r->row = find_row(selector, query)))
        return false;
    offer made = best_offer(selector, query, r->row->choice);
    r->passed_over = made.too_wide ? "its messages are too wide"
                                   : objection(selector, made.choice.algorithm, query);
    if (!r->passed_over)
        insert(r, made);
    return !r->passed_over;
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
    *r = (ranking){0};
    if (asked.algorithm)
        insert(r, best_offer(selector, query, asked));
    else if (!follow_table(selector, query, r))
        rank_all(selector, query, r);
    if (!r->offers[0].choice.algorithm)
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
    if (!isfinite(won->seconds))
        return;
    tt_append(text, capacity,
              " with %d channel%s and tiles of %zu bytes: estimated %.1f us, limited by %s",
              won->choice.channels, won->choice.channels == 1 ? "" : "s", won->tile_bytes,
              won->seconds * 1e6, limits[won->limit]);
    for (size_t i = 1; i < TT_MIN(r->count, 4) && isfinite(r->offers[i].seconds); i++)
        tt_append(text, capacity, "%s %s %.1f us", i == 1 ? "; against" : ",",
                  r->offers[i].choice.algorithm->name, r->offers[i].seconds * 1e6);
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
