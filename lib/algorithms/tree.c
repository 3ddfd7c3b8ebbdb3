/* A binary tree, numbered level by level from the root. */
#include "algorithms/algorithm.h"
#include "algorithms/family.h"

static void run(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    int me = tt_wrap(team, team.me - root);
    tt_family family = {tt_when(me > 0, tt_member(team, root + (me - 1) / 2)),
                        {tt_when(2 * me + 1 < team.size, tt_member(team, root + 2 * me + 1)),
                         tt_when(2 * me + 2 < team.size, tt_member(team, root + 2 * me + 2))}};
    tt_family_run(b, &family, in, out);
}

static const tt_phase phase = {run, NULL};

const tt_algorithm tt_tree = {
    .name = "tree",
    .summary = "a pipelined binary tree",
    .phases = {[TT_ALLREDUCE] = &phase, [TT_REDUCE] = &phase, [TT_BROADCAST] = &phase},
    .arrangement = &tt_by_node,
};
