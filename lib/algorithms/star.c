/* One member folds all inputs and hands out the result. No allreduce has fewer messages, and that
 * is what counts where ranks take turns on the cores. */
#include "algorithms/algorithm.h"

static void run(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    if (team.me == root) {
        tt_from_all(b, team, in);
        tt_to(b, out);
        tt_to_others(b, team);
        tt_emit(b);
    } else {
        TT_STEP(b, (in), (tt_member(team, root)));
        tt_new_lane(b);
        TT_STEP(b, (tt_member(team, root)), (out));
    }
}

static const tt_phase phase = {run, NULL};

const tt_algorithm tt_star = {
    .name = "star",
    .summary = "a direct reduce to one rank, then a direct broadcast",
    .phases = {[TT_ALLREDUCE] = &phase},
    .arrangement = &tt_in_rank_order,
    .rank_order = true,
};
