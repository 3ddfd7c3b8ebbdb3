/* Two binary trees carry half of the data each. Positions are numbered in order from 1, which puts
 * the leaves at the odd ones. The second tree moves all members on by one position, so none has
 * children in both. The root of the call stands above the two. */
#include "algorithms/algorithm.h"
#include "algorithms/family.h"

/* The top of the subtree that holds the positions after `low`, up to `high`; 0 if it is empty. */
static int top_of(int low, int high)
{
    return high > low ? low + (1 << tt_log2_up((size_t)(high - low) + 1)) / 2 : 0;
}

static tt_place link_to(tt_team team, int root, int shift, int position)
{
    return tt_member(team, root + 1 + (position - 1 + shift) % (team.size - 1));
}

static tt_family find_family(tt_team team, int root, int shift)
{
    int low = 0, high = team.size - 1;
    if (high == 0)
        return (tt_family){0};
    if (team.me == root)
        return (tt_family){TT_NOTHING, {link_to(team, root, shift, top_of(low, high))}};
    int me = (tt_wrap(team, team.me - root) - 1 + high - shift) % high + 1;
    tt_place parent = tt_member(team, root);
    for (int top; (top = top_of(low, high)) != me;) {
        parent = link_to(team, root, shift, top);
        if (me < top)
            high = top - 1;
        else
            low = top;
    }
    return (tt_family){parent,
                       {tt_when(me - 1 > low, link_to(team, root, shift, top_of(low, me - 1))),
                        tt_when(high > me, link_to(team, root, shift, top_of(me, high)))}};
}

static void run(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    for (int half = 0; half < 2; half++) {
        tt_family family = find_family(half ? tt_later(team) : team, root, half);
        tt_family_run(b, &family, tt_part(in, half, 2), tt_part(out, half, 2));
    }
}

static tt_phase_cut halves(int members)
{
    (void)members;
    return (tt_phase_cut){2, 1};
}

const tt_phase tt_double_tree_phase = {run, halves};

const tt_algorithm tt_double_tree = {
    .name = "double_tree",
    .summary = "two binary trees, each with half the data; a parent in one is a leaf in the other",
    .phases = {[TT_ALLREDUCE] = &tt_double_tree_phase,
               [TT_REDUCE] = &tt_double_tree_phase,
               [TT_BROADCAST] = &tt_double_tree_phase},
    .arrangement = &tt_by_node,
};
