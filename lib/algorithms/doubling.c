/* Recursive doubling: in each round, partners exchange all that they have and both reduce it. */
#include "algorithms/algorithm.h"
#include "algorithms/cube.h"

static void allreduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    (void)root;
    tt_cube cube = tt_cube_of(team);
    if (cube.me < 0) {
        tt_cube_sit_out(b, cube, in, out);
        return;
    }
    tt_place held = cube.twin.space == TT_NOWHERE ? in : out;
    tt_from(b, in);
    tt_from(b, cube.twin);
    for (int bit = 1; bit < cube.corners; bit *= 2, held = out) {
        tt_place partner = tt_member(team, tt_corner(cube, cube.me ^ bit));
        /* Both partners overwrite what they send, so neither can wait for the other to read it. */
        if (tt_same_place(held, out))
            tt_buffer(b);
        tt_to(b, held);
        tt_to(b, partner);
        tt_emit(b);
        tt_new_lane(b);
        /* Both fold in the same order, to get the same bits. */
        tt_from(b, cube.me & bit ? partner : held);
        tt_from(b, cube.me & bit ? held : partner);
    }
    tt_to(b, out);
    tt_to(b, cube.twin);
    tt_emit(b);
}

const tt_phase tt_doubling_allreduce = {allreduce, NULL};

const tt_algorithm tt_doubling = {
    .name = "doubling",
    .summary = "recursive doubling: all the data in each of log n rounds",
    .phases = {[TT_ALLREDUCE] = &tt_doubling_allreduce},
    .arrangement = &tt_by_node,
};
