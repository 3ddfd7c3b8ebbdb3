/* Recursive halving and doubling: in each round, partners give each other half of what they are
 * still in charge of. The way back doubles it again. */
#include "algorithms/algorithm.h"
#include "algorithms/cube.h"

typedef struct butterfly {
    tt_cube cube;
    tt_pairing *pairing;
    bool blocks; /* the data has a block for each member, rather than a chunk for each corner */
} butterfly;

static tt_place range(butterfly f, tt_place whole, int first, int corners)
{
    if (!f.blocks)
        return tt_slice(whole, first, corners);
    int begin = tt_corner(f.cube, first);
    return tt_slice(whole, begin, tt_corner(f.cube, first + corners) - begin);
}

/* The half that this member keeps in a round, or the one that it gives. */
static tt_place half(butterfly f, tt_place whole, int round, bool kept)
{
    int first = 0, corners = f.cube.corners;
    for (int r = 0; r <= round; r++) {
        corners /= 2;
        first += f.pairing(f.cube, r).keeps_upper == (kept || r < round) ? corners : 0;
    }
    return range(f, whole, first, corners);
}

static tt_place partner(butterfly f, tt_team team, int round)
{
    return tt_member(team, tt_corner(f.cube, f.pairing(f.cube, round).partner));
}

/* Leaves this corner's part of the result in `work`. */
static void halve(tt_builder *b, butterfly f, tt_place in, tt_place work)
{
    if (f.cube.twin.space != TT_NOWHERE || f.cube.corners == 1) {
        TT_STEP(b, (in, f.cube.twin), (work));
        in = work;
    }
    for (int round = 0; round < f.cube.dimensions; round++, in = work) {
        tt_place link = partner(f, f.cube.team, round);
        tt_move(b, half(f, in, round, false), link);
        TT_STEP(b, (half(f, in, round, true), link), (half(f, work, round, true)));
    }
}

static void redouble(tt_builder *b, butterfly f, tt_place out)
{
    for (int round = f.cube.dimensions; round-- > 0;) {
        tt_place link = partner(f, tt_later(f.cube.team), round);
        tt_move(b, half(f, out, round, true), link);
        tt_move(b, link, half(f, out, round, false));
    }
    tt_move(b, out, f.cube.twin);
}

void tt_cube_allreduce(tt_builder *b, tt_team team, tt_pairing *pairing, tt_place in, tt_place out)
{
    butterfly f = {tt_cube_of(team), pairing, false};
    if (f.cube.me < 0) {
        tt_cube_sit_out(b, f.cube, in, out);
        return;
    }
    halve(b, f, in, out);
    redouble(b, f, out);
}

/* The largest messages go to the nearest partner. */
static tt_swap nearest_first(tt_cube cube, int round)
{
    return (tt_swap){cube.me ^ 1 << round, cube.me >> round & 1};
}

/* Each corner ends up with its own blocks. */
static tt_swap farthest_first(tt_cube cube, int round)
{
    return nearest_first(cube, cube.dimensions - 1 - round);
}

static void allreduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    (void)root;
    tt_cube_allreduce(b, team, nearest_first, in, out);
}

static int widest_in_blocks(int nranks)
{
    return nranks & (nranks - 1) ? nranks : TT_MAX(nranks / 2, 1);
}

/* Returns false for a rank that has no corner, and so nothing more to do. */
static bool begin_on_blocks(tt_builder *b, const tt_request *r, butterfly *f)
{
    tt_cut(b, 1, widest_in_blocks(r->nranks));
    *f = (butterfly){tt_cube_of(tt_everyone(r, 0)), farthest_first, true};
    if (f->cube.me < 0)
        tt_cube_sit_out(b, f->cube, tt_input(b), tt_output(b));
    return f->cube.me >= 0;
}

static void reduce_scatter(tt_builder *b, const tt_request *r)
{
    butterfly f;
    if (!begin_on_blocks(b, r, &f))
        return;
    tt_place work = tt_scratch(b, tt_input(b));
    halve(b, f, tt_input(b), work);
    if (f.cube.twin.space != TT_NOWHERE)
        tt_move(b, tt_slice(work, r->rank + 1, 1), f.cube.twin);
    tt_move(b, tt_slice(work, r->rank, 1), tt_output(b));
}

static void allgather(tt_builder *b, const tt_request *r)
{
    butterfly f;
    if (!begin_on_blocks(b, r, &f))
        return;
    tt_move(b, tt_input(b), tt_slice(tt_output(b), r->rank, 1));
    if (f.cube.twin.space != TT_NOWHERE)
        tt_move(b, f.cube.twin, tt_slice(tt_output(b), r->rank + 1, 1));
    redouble(b, f, tt_output(b));
}

const tt_phase tt_halving_allreduce = {allreduce, tt_cube_cut};

const tt_algorithm tt_halving = {
    .name = "halving",
    .summary = "recursive halving and doubling: a ring's bytes in log n rounds each way",
    .phases = {[TT_ALLREDUCE] = &tt_halving_allreduce},
    .arrangement = &tt_by_node,
    .build = {[TT_ALLGATHER] = allgather, [TT_REDUCE_SCATTER] = reduce_scatter},
};
