/* Swing: halving and doubling whose partners lie to the left and to the right in turn, and so stay
 * closer on a ring or a torus. Odd channels run its mirror image, to use links in both directions.
 */
#include "algorithms/algorithm.h"
#include "algorithms/cube.h"

/* 1, -1, 3, -5, 11, ...: the sum of the powers of -2 up to this one. */
static int reach(int round)
{
    int power = 2 << round;
    return (1 + (round % 2 ? -power : power)) / 3;
}

/* The corners that go on together after a round are the even ones that are equal modulo
 * 2^(round + 2), and their partners in the next. The top bit of that residue picks their half. */
static tt_swap swing(tt_cube cube, int round)
{
    int mask = cube.corners - 1, sense = cube.team.channel % 2 ? -1 : 1;
    int me = (sense * cube.me) & mask;
    bool odd = me % 2;
    int partner = (sense * (odd ? me - reach(round) : me + reach(round))) & mask;
    int even = (odd ? me - reach(round + 1) : me) & mask;
    return (tt_swap){partner, round + 1 < cube.dimensions ? even >> (round + 1) & 1 : odd};
}

static void allreduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    (void)root;
    tt_cube_allreduce(b, team, swing, in, out);
}

static const tt_phase phase = {allreduce, tt_cube_cut};

const tt_algorithm tt_swing = {
    .name = "swing",
    .summary = "halving and doubling with partners that stay close on a ring of links",
    .phases = {[TT_ALLREDUCE] = &phase},
    .arrangement = &tt_by_node,
    .multichannel = true,
};
