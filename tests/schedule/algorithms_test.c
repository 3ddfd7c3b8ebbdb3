/* Proves whatever is in the table of algorithms. */
#include "schedule/job.h"

static void check_takes_uneven_blocks(job j)
{
    for (const tt_schedule *s = j.ranks; s < j.ranks + j.nranks; s++) {
        bool within_blocks = s->scratch_chunks == 0;
        for (const tt_step *step = s->steps; step < s->steps + s->nsteps; step++)
            within_blocks &=
                step->shape % s->chunks_per_block + step->chunks <= s->chunks_per_block;
        if (!within_blocks)
            cr_assert_fail("%s: uses scratch, or a step spans blocks", j.name);
    }
}

/* Returns whether all its folds are in rank order. */
static bool prove(const tt_algorithm *algorithm, call c)
{
    job j = job_of(algorithm, c);
    if (algorithm->uneven)
        check_takes_uneven_blocks(j);
    tt_verdict verdict = job_proves(j);
    if (!verdict.same_bits)
        cr_assert_fail("%s: ranks get different bits", j.name);
    return verdict.rank_order;
}

/* Each size gets every housing. Placements, roots and channels take turns, in cycles of lengths
 * that share no factor. */
static bool prove_size(const tt_algorithm *algorithm, tt_collective collective, int n, int *turn)
{
    const uint64_t placements[] = {OUT_OF_PLACE, IN_PLACE, MIXED, ~MIXED, IN_PLACE};
    const int roots[] = {0, n - 1, n / 2, n / 3, 0, 1 % n, 2 % n};
    const int channels[] = {1, 2, 1, 3, 1, 1, 2, 1, 1, 3, n < 12 ? TT_MAX_CHANNELS : 1};
    bool rank_order = true;
    for (int i = 0; i < HOUSINGS * (n < 12 ? 5 : 1); i++, ++*turn) {
        int root = tt_collectives[collective].rooted ? roots[*turn % TT_LENGTH(roots)] : 0;
        rank_order &=
            prove(algorithm, (call){collective, n, root, channels[*turn % TT_LENGTH(channels)],
                                    placements[*turn % TT_LENGTH(placements)], i % HOUSINGS});
    }
    return rank_order;
}

Test(algorithms, all_are_proved_for_1_to_33_and_64_ranks)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test(
        "it is slow under a sanitizer, which sees the same code in the tests of execution");
#endif
    int turn = 0;
    for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++) {
        for (tt_collective collective = 0; collective < TT_COLLECTIVES; collective++) {
            if (!has_schedules(*entry, collective))
                continue;
            bool rank_order = prove_size(*entry, collective, 64, &turn);
            for (int n = 1; n <= 33; n++)
                rank_order &= prove_size(*entry, collective, n, &turn);
            if (tt_collectives[collective].reduces)
                cr_assert_eq(rank_order, (*entry)->rank_order, "%s %s", (*entry)->name,
                             tt_collectives[collective].name);
        }
    }
}

/* PAT's parcels are full from 33 ranks on, and a k-nomial tree gains a level at 65. */
Test(algorithms, the_logarithmic_ones_are_proved_for_more_ranks)
{
    const tt_algorithm *algorithms[] = {&tt_pat,     &tt_bruck,       &tt_halving, &tt_swing,
                                        &tt_knomial, &tt_double_tree, NULL};
    const int sizes[] = {47, 65, 100, 128, 201};
    for (size_t a = 0; algorithms[a]; a++)
        for (tt_collective collective = 0; collective < TT_COLLECTIVES; collective++)
            for (size_t s = 0; has_schedules(algorithms[a], collective) && s < TT_LENGTH(sizes);
                 s++)
                prove(algorithms[a], (call){collective, sizes[s], .placement = MIXED});
}

Test(algorithms, swing_has_the_partners_of_its_paper)
{
    job j = job_of(&tt_swing, (call){TT_ALLREDUCE, .nranks = 32});
    const int reach[] = {1, -1, 3, -5, 11};
    for (int rank = 0; rank < j.nranks; rank++)
        for (size_t round = 0; round < TT_LENGTH(reach); round++)
            cr_assert_eq(j.ranks[rank].links[round].peer,
                         (rank + (rank % 2 ? -1 : 1) * reach[round]) & 31);
    job_free(j);
}

Test(algorithms, pat_sends_the_least_over_the_longest_distance)
{
    job j = job_of(&tt_pat, (call){TT_ALLGATHER, .nranks = 128});
    const tt_schedule *s = &j.ranks[127];
    uint32_t blocks[128] = {0};
    for (const tt_step *step = s->steps; step < s->steps + s->nsteps; step++) {
        const tt_operand *to = &s->operands[step->first_operand + step->nsources];
        if (to->space == TT_LINK)
            blocks[127 - s->links[to->index].peer] += step->chunks;
    }
    for (uint32_t distance = 1; distance < 128; distance *= 2)
        cr_assert_eq(blocks[distance], 64 / distance);
    cr_assert_leq(s->scratch_chunks, 2 * 7 * s->widest);
    job_free(j);
}

Test(algorithms, no_rank_of_a_double_tree_sends_more_than_the_data)
{
    for (int n = 2; n <= 40; n++) {
        job j = job_of(&tt_double_tree, (call){TT_BROADCAST, n, .root = n / 2});
        for (const tt_schedule *s = j.ranks; s < j.ranks + n; s++) {
            uint32_t halves = 0;
            for (const tt_step *step = s->steps; step < s->steps + s->nsteps; step++)
                halves += step->ndestinations - 1;
            cr_assert_leq(halves, 2, "rank %d of %d", s->rank, n);
        }
        job_free(j);
    }
}

/* With more nodes than a rank holds parcels, their scratch is used again. */
Test(algorithms, a_hierarchical_alltoall_crosses_only_in_columns)
{
    job j = job_of(&tt_hier_direct, (call){TT_ALLTOALL, 96, .channels = 1, .housing = EVEN});
    for (const tt_schedule *s = j.ranks; s < j.ranks + j.nranks; s++) {
        cr_assert_eq(s->nlinks, 3 + 23);
        cr_assert_eq(s->widest, 4);
        cr_assert_leq(s->scratch_chunks, 16 * 4);
        for (const tt_link_name *link = s->links; link < s->links + s->nlinks; link++)
            cr_assert(link->peer / 4 == s->rank / 4 || link->peer % 4 == s->rank % 4);
    }
    job_proves(j);
    prove(&tt_hier_direct, (call){TT_ALLTOALL, 70, 0, 2, MIXED, UNEVEN});
}

Test(algorithms, too_many_channels_are_refused)
{
    job j;
    cr_assert_not(job_try(&j, &tt_ring, (call){TT_ALLREDUCE, 4, .channels = TT_MAX_CHANNELS + 1}));
}

Test(algorithms, a_large_ring_is_proved)
{
    call c = {TT_ALLREDUCE, .nranks = 256, .placement = MIXED};
    cr_assert(job_proves(job_of(&tt_ring, c)).same_bits);
}

Test(algorithms, a_barrier_is_proved_as_an_allreduce)
{
    job j = job_of(&tt_tree, (call){TT_BARRIER, .nranks = 6});
    cr_assert_eq(j.ranks[0].collective, TT_ALLREDUCE);
    job_proves(j);
}

static job pair(tt_collective first, tt_collective second)
{
    job j = {calloc(2, sizeof(tt_schedule)), 2, "point to point"};
    tt_error error;
    for (int rank = 0; rank < 2; rank++) {
        tt_request request = {rank ? second : first, rank, .nranks = 2, .root = 1 - rank};
        if (!j.ranks || tt_algorithm_build(&tt_point_to_point, request, &j.ranks[rank], &error))
            abort();
    }
    return j;
}

Test(algorithms, a_send_needs_its_receive)
{
    job_proves(pair(TT_SEND, TT_RECV));
    job_proves(pair(TT_RECV, TT_SEND));
    job_fails(pair(TT_SEND, TT_SEND), "rank 0 runs send, which does not match");
}

Test(algorithms, the_hops_of_a_dispatch_are_proved)
{
    for (housing h = 0; h < HOUSINGS; h++) {
        for (int nranks = 1; nranks <= 24; nranks++) {
            call c = {TT_ALLTOALL, nranks, .housing = h};
            job_proves(job_of(&tt_to_relays, c));
            job_proves(job_of(&tt_from_relays, c));
        }
    }
    job dense = job_of(&tt_from_relays, (call){TT_ALLTOALL, 8, .housing = EVEN});
    dense.ranks[0].sparse = false;
    job_fails(dense, "rank 0's output[4] is never written");
}
