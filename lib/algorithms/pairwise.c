/* A round-robin tournament: each rank swaps blocks with one peer at a time. */
#include "algorithms/algorithm.h"

/* In a circle of an odd number of ranks, those whose sum is the round meet. One is left over, and
 * meets the last rank if that is outside the circle. A rank without a peer would run ahead, and
 * flood its next one. */
static int opponent(int rank, int round, int circle)
{
    if (rank == circle)
        return (round % 2 ? round + circle : round) / 2;
    int peer = (round - rank + circle) % circle;
    return peer == rank ? circle : peer;
}

static void alltoall(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    int circle = all.size % 2 ? all.size : all.size - 1;
    for (int round = 0; round < circle; round++) {
        int peer = opponent(all.me, round, circle);
        if (peer == all.size)
            continue;
        if (r->in_place)
            tt_buffer(b);
        TT_STEP(b, (tt_slice(tt_input(b), peer, 1)), (tt_member(all, peer)));
        TT_STEP(b, (tt_member(all, peer)), (tt_slice(tt_output(b), peer, 1)));
    }
    TT_STEP(b, (tt_slice(tt_input(b), all.me, 1)), (tt_slice(tt_output(b), all.me, 1)));
}

const tt_algorithm tt_pairwise = {
    .name = "pairwise",
    .summary = "one exchange at a time, so that no rank is flooded",
    .build = {[TT_ALLTOALL] = alltoall},
    .uneven = true,
};
