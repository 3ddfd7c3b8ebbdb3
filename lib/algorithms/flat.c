/* The arrangements in which each channel runs a phase over all ranks. */
#include "algorithms/phase.h"

static void cut(tt_builder *b, const tt_request *r, const tt_phase *phase)
{
    tt_phase_cut one = tt_cut_of(phase, r->nranks);
    tt_cut(b, one.chunks * r->channels, one.widest);
}

static void run(tt_builder *b, const tt_request *r, const tt_phase *phase, tt_team team)
{
    phase->run(b, team, tt_member_with(team, r->root),
               tt_part(tt_input(b), team.channel, r->channels),
               tt_part(tt_output(b), team.channel, r->channels));
    tt_new_lane(b);
}

static void in_rank_order(tt_builder *b, const tt_request *r, const tt_phase *phase)
{
    cut(b, r, phase);
    for (int c = 0; c < r->channels; c++)
        run(b, r, phase, tt_everyone(r, c));
}

static void by_node(tt_builder *b, const tt_request *r, const tt_phase *phase)
{
    cut(b, r, phase);
    for (int c = 0; c < r->channels; c++)
        run(b, r, phase, tt_node_by_node(r, c));
}

static void on_rings(tt_builder *b, const tt_request *r, const tt_phase *phase)
{
    cut(b, r, phase);
    for (int c = 0; c < r->channels; c++)
        run(b, r, phase, tt_own_ring(b, r, c));
}

const tt_arrangement tt_in_rank_order = {in_rank_order};
const tt_arrangement tt_by_node = {by_node};
const tt_arrangement tt_on_rings = {on_rings};
