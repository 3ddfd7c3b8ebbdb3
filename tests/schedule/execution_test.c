/* Holds the verifier's model against the executor: what is proved for one tile must run right on
 * many, whatever the windows. */
#include "algorithms/team.h"
#include "schedule/rehearsal.h"

static int count_outcomes(job j, outcome wanted, int runs)
{
    int count = 0;
    for (int seed = 0; seed < runs; seed++)
        count += rehearse(j, tt_hash((uint64_t)seed, j.name, strlen(j.name))) == wanted;
    return count;
}

static void for_each_job(call c, void (*check)(job))
{
    job j;
    for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++) {
        for (c.collective = 0; c.collective < TT_COLLECTIVES; c.collective++) {
            if (has_schedules(*entry, c.collective) && job_try(&j, *entry, c)) {
                check(j);
                job_free(j);
            }
        }
    }
}

static void check_runs(job j)
{
    cr_assert_eq(count_outcomes(j, RIGHT, 4), 4, "%s", j.name);
}

Test(execution, proved_algorithms_run_right)
{
    for (int n = 1; n <= 8; n++) {
        for_each_job((call){0, n, 0, 1, OUT_OF_PLACE, EVEN}, check_runs);
        for_each_job((call){0, n, n / 2, 2, IN_PLACE, UNEVEN}, check_runs);
        for_each_job((call){0, n, n - 1, 3, MIXED, INTERLEAVED}, check_runs);
    }
}

/* The arrays of a schedule are all 32-bit words. */
static int mutate(job j, void *array, size_t bytes)
{
    int rejected = 0;
    for (uint32_t *word = array; bytes > 0; word++, bytes -= sizeof *word) {
        const uint32_t original = *word, mutants[] = {original + 1, original - 1, TT_NONE};
        for (size_t i = 0; i < TT_LENGTH(mutants); i++) {
            tt_verdict verdict;
            tt_error error;
            *word = mutants[i];
            if (*word == original)
                continue;
            if (tt_verify(j.ranks, j.nranks, TT_MIN_DEPTH, &verdict, &error) != TUTTI_OK)
                rejected++;
            else
                check_runs(j);
        }
        *word = original;
    }
    return rejected;
}

static void check_mutants(job j)
{
    int rejected = 0;
    for (tt_schedule *s = j.ranks; s < j.ranks + j.nranks; s++)
        rejected += mutate(j, s->steps, s->nsteps * sizeof *s->steps) +
                    mutate(j, s->operands, s->noperands * sizeof *s->operands) +
                    mutate(j, s->waits, s->nwaits * sizeof *s->waits) +
                    mutate(j, s->lanes, s->nlanes * sizeof *s->lanes) +
                    mutate(j, s->links, s->nlinks * sizeof *s->links);
    cr_assert_gt(rejected, 0, "%s", j.name);
}

Test(execution, every_mutant_is_rejected_or_runs_right)
{
    for_each_job((call){0, 3, 0, 1, IN_PLACE, UNEVEN}, check_mutants);
#ifndef __SANITIZE_ADDRESS__ /* under which it is slow */
    for_each_job((call){0, 4, 1, 1, MIXED, ONE_NODE}, check_mutants);
#endif
}

/* Messages that span blocks, and scratch that several tiles use at once. */
static void bruck_allgather(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    tt_cut(b, 2, 2 * r->nranks);
    tt_place rotated = tt_scratch(b, tt_output(b));
    TT_STEP(b, (tt_input(b)), (tt_slice(rotated, 0, 2)));
    for (int held = 1; held < all.size; held *= 2) {
        int chunks = 2 * TT_MIN(held, all.size - held);
        tt_new_lane(b);
        TT_STEP(b, (tt_slice(rotated, 0, chunks)), (tt_member(all, all.me - held)));
        tt_new_lane(b);
        TT_STEP(b, (tt_member(all, all.me + held)), (tt_slice(rotated, 2 * held, chunks)));
    }
    int before = 2 * all.me, after = 2 * all.size - before;
    TT_STEP(b, (tt_slice(rotated, 0, after)), (tt_slice(tt_output(b), before, after)));
    TT_STEP(b, (tt_slice(rotated, after, before)), (tt_slice(tt_output(b), 0, before)));
}

Test(execution, wide_messages_and_scratch)
{
    job j = job_make(bruck_allgather, (call){TT_ALLGATHER, 5, .placement = MIXED});
    check_runs(j);
    check_mutants(j);
    job_proves(j);
}

static void exchange_lent(tt_builder *b, const tt_request *r)
{
    TT_STEP(b, (tt_input(b)), (tt_peer(1 - r->rank, 0)));
    TT_STEP(b, (tt_input(b), tt_peer(1 - r->rank, 0)), (tt_output(b)));
}

Test(execution, rejected_schedules_do_hang_and_race)
{
    job j = job_make(exchange_lent, (call){TT_ALLREDUCE, 2, .placement = IN_PLACE});
    cr_assert_gt(count_outcomes(j, HUNG, 8), 0);
    j.ranks[0].waits->settled = j.ranks[1].waits->settled = 0;
    cr_assert_gt(count_outcomes(j, WRONG, 8), 0);
    job_fails(j, "lends it");
}
