/* A member's parent is its number from the root with the lowest digit that is not zero cleared. */
#include "algorithms/algorithm.h"
#include "algorithms/family.h"

enum { RADIX = 4 };

_Static_assert(TT_MAX_RANKS <= 1 << 16, "a family has room for the children of eight digits");

static void run(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    int me = tt_wrap(team, team.me - root), unit = 1, count = 0;
    tt_family family = {0};
    for (; unit < team.size && me % (unit * RADIX) == 0; unit *= RADIX)
        for (int child = me + unit; child < TT_MIN(me + unit * RADIX, team.size); child += unit)
            family.children[count++] = tt_member(team, root + child);
    family.parent = tt_when(me > 0, tt_member(team, root + me - me % (unit * RADIX)));
    tt_family_run(b, &family, in, out);
}

static const tt_phase phase = {run, NULL};

const tt_algorithm tt_knomial = {
    .name = "knomial",
    .summary = "a k-nomial tree of radix 4",
    .phases = {[TT_ALLREDUCE] = &phase, [TT_REDUCE] = &phase, [TT_BROADCAST] = &phase},
    .arrangement = &tt_by_node,
};
