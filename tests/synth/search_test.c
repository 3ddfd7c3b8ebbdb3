/* The tuner's search, on made-up times. */
#include "sim/tune/search.h"

#include <criterion/criterion.h>
#include <stdlib.h>

typedef double timing(tt_choice choice, int trial);

static int trials;

/* The model picks `direct`, and for any algorithm one channel and a quarter of a tile. */
static tutti_status look_up(void *context, tt_query query, tt_trial *trial, tt_error *error)
{
    (void)query;
    tt_choice *c = &trial->choice;
    if (!c->algorithm || c->channels == TT_ANY)
        *c = (tt_choice){c->algorithm ? c->algorithm : &tt_direct, 1, 2};
    double seconds = (*(timing **)context)(*c, trials++);
    if (seconds <= 0)
        return tt_fail(error, seconds < 0 ? TUTTI_ERR_PEER : TUTTI_ERR_UNSUPPORTED, "no");
    trial->seconds = seconds;
    return TUTTI_OK;
}

static tt_finding tune(timing *times, bool measures, tutti_status expected)
{
    tt_tuner tuner = {look_up, &times, measures, 8, 1, tt_algorithms, NULL};
    tt_finding found;
    tt_error error;
    trials = 0;
    cr_assert_eq(tt_tune(&tuner, (tt_query){TT_ALLREDUCE, .bytes = 1}, &found, &error), expected);
    return found;
}

static double ring_wins_once_set_up(tt_choice c, int trial)
{
    (void)trial;
    if (c.algorithm == &tt_ring)
        return 1 + 0.1 * abs(c.channels - 4) + (c.halvings == 5 ? 0 : 0.2);
    return c.algorithm == &tt_direct ? 1.2 : c.algorithm == &tt_tree ? 0 : 9;
}

Test(search, finds_settings_beyond_a_level_stretch)
{
    tt_finding found = tune(ring_wins_once_set_up, false, TUTTI_OK);
    cr_expect_eq(found.model.choice.algorithm, &tt_direct);
    cr_expect_eq(found.best.choice.algorithm, &tt_ring);
    cr_expect_eq(found.best.choice.channels, 4);
    cr_expect_eq(found.best.choice.halvings, 5);
}

static double star_gains_little(tt_choice c, int trial)
{
    (void)trial;
    return c.algorithm == &tt_star ? 0.99 : 1;
}

static double one_is_lucky(tt_choice c, int trial)
{
    (void)c;
    return trial == 3 ? 0.5 : 1;
}

Test(search, the_model_stands_unless_it_clearly_loses)
{
    cr_expect_eq(tune(star_gains_little, false, TUTTI_OK).best.choice.algorithm, &tt_direct);
    cr_expect_neq(tune(one_is_lucky, false, TUTTI_OK).best.choice.algorithm, &tt_direct);
    cr_expect_eq(tune(one_is_lucky, true, TUTTI_OK).best.choice.algorithm, &tt_direct);
    cr_expect_eq(tune(ring_wins_once_set_up, true, TUTTI_OK).best.choice.algorithm, &tt_ring);
}

static double a_peer_dies(tt_choice c, int trial)
{
    (void)c;
    return trial == 4 ? -1 : 1;
}

Test(search, a_failure_ends_it)
{
    tune(a_peer_dies, true, TUTTI_ERR_PEER);
    cr_expect_eq(trials, 5);
}

Test(search, rows_join_and_reach_halfway)
{
    tt_finding found[] = {{{TT_ALLREDUCE, .bytes = 1024}, .best.choice = {&tt_direct, 1, 0}},
                          {{TT_ALLREDUCE, .bytes = 4096}, .best.choice = {&tt_direct, 1, 0}},
                          {{TT_ALLREDUCE, .bytes = 16384}, .best.choice = {&tt_direct, 1, 1}},
                          {{TT_ALLGATHER, .bytes = 100}, .best.choice = {&tt_direct, 1, 1}}};
    const size_t ends[][2] = {{1024, 8192}, {12288, 16384}, {128, 128}};
    size_t next = 0;
    for (size_t i = 0; i < TT_LENGTH(ends); i++) {
        tt_tuned row = tt_findings_row(&(tt_tuner){0}, found, TT_LENGTH(found), &next);
        cr_expect(row.from == ends[i][0] && row.to == ends[i][1], "%zu to %zu", row.from, row.to);
    }
    cr_expect_eq(next, TT_LENGTH(found));
}
