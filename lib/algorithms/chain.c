/* A tree with one child a member: the longest way, but no link carries anything twice. */
#include "algorithms/algorithm.h"
#include "algorithms/family.h"

static void run(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    int depth = tt_wrap(team, team.me - root);
    tt_family family = {tt_when(depth > 0, tt_member(team, team.me - 1)),
                        {tt_when(depth < team.size - 1, tt_member(team, team.me + 1))}};
    tt_family_run(b, &family, in, out);
}

const tt_phase tt_chain_phase = {run, NULL};

const tt_algorithm tt_chain = {
    .name = "chain",
    .summary = "a pipeline through all ranks, node by node",
    .phases = {[TT_ALLREDUCE] = &tt_chain_phase,
               [TT_REDUCE] = &tt_chain_phase,
               [TT_BROADCAST] = &tt_chain_phase},
    .arrangement = &tt_by_node,
};
