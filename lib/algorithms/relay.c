#include "algorithms/relay.h"

/* The rank that stands in for an owner in a node. In the owner's node that is the owner. */
static int stand_in(const tt_request *r, int node, int owner)
{
    return tt_column_rank(r->layout, node, r->layout->local[owner]);
}

/* Counts through all ranks node by node, from the first of a node. */
static int owner_at(const tt_request *r, int node, int index)
{
    return r->layout->order[(r->layout->starts[node] + index) % r->nranks];
}

static tt_place block_of(const tt_request *r, tt_place blocks, int owner, int channel)
{
    return tt_part(tt_part(blocks, owner, r->nranks), channel, r->channels);
}

/* Adds this rank's stand-ins in the other nodes to a step. */
static void add_stand_ins(tt_builder *b, const tt_request *r, int channel,
                          void (*add)(tt_builder *, tt_place))
{
    int nnodes = r->layout->nnodes, here = r->layout->node[r->rank];
    for (int i = 1; i < nnodes; i++)
        add(b, tt_peer(stand_in(r, (here + i) % nnodes, r->rank), channel));
}

void tt_relay_allgather(tt_builder *b, const tt_request *r)
{
    int here = r->layout->node[r->rank];
    tt_cut(b, r->channels, 1);
    for (int c = 0; c < r->channels; c++, tt_new_lane(b)) {
        tt_place own = tt_part(tt_input(b), c, r->channels);
        tt_from(b, own);
        add_stand_ins(b, r, c, tt_to);
        tt_emit(b);
        for (int i = 0; i < r->nranks; i++) {
            int owner = owner_at(r, here, i), relay = stand_in(r, here, owner);
            tt_new_lane(b);
            tt_from(b, owner == r->rank ? own : tt_peer(relay == r->rank ? owner : relay, c));
            tt_to(b, block_of(r, tt_output(b), owner, c));
            if (relay == r->rank)
                tt_to_others(b, tt_own_node(r, c));
            tt_emit(b);
        }
    }
}

void tt_relay_reduce_scatter(tt_builder *b, const tt_request *r)
{
    int here = r->layout->node[r->rank];
    tt_cut(b, r->channels, 1);
    for (int c = 0; c < r->channels; c++) {
        for (int i = 0; i < r->nranks; i++, tt_new_lane(b)) {
            int owner = owner_at(r, here + 1, i), relay = stand_in(r, here, owner);
            tt_place block = block_of(r, tt_input(b), owner, c);
            /* An owner waits for the other nodes, which must not hold up what it relays. */
            tt_team node = relay == owner ? tt_later(tt_own_node(r, c)) : tt_own_node(r, c);
            if (relay != r->rank) {
                TT_STEP(b, (block), (tt_peer(relay, node.channel)));
                continue;
            }
            tt_from_all(b, node, block);
            if (owner == r->rank)
                add_stand_ins(b, r, c, tt_from);
            tt_to(b, owner == r->rank ? tt_part(tt_output(b), c, r->channels) : tt_peer(owner, c));
            tt_emit(b);
        }
    }
}

enum { DESKS = 8 }; /* blocks that a rank holds on their way */

static void relay_channel(tt_builder *b, const tt_request *r, int c)
{
    bool gathers = r->collective == TT_GATHER;
    tt_place own = tt_part(gathers ? tt_input(b) : tt_output(b), c, r->channels);
    tt_place blocks = gathers ? tt_output(b) : tt_input(b), desks[DESKS] = {0};
    int home = r->layout->node[r->root];
    if (r->layout->node[r->rank] != home) {
        tt_place relay = tt_peer(stand_in(r, home, r->rank), c);
        tt_move(b, gathers ? own : relay, gathers ? relay : own);
        return;
    }
    /* The blocks with the longer way set out first, and arrive last. */
    for (int i = 0, relayed = 0; i < r->nranks; i++, tt_new_lane(b)) {
        int owner = owner_at(r, gathers ? home : home + 1, i), relay = stand_in(r, home, owner);
        if (r->rank != owner && r->rank != relay && r->rank != r->root)
            continue;
        tt_place outer = r->rank == owner ? own : tt_peer(r->rank == relay ? owner : relay, c);
        tt_place inner = r->rank == r->root ? block_of(r, blocks, owner, c)
                                            : tt_peer(r->rank == relay ? r->root : relay, c);
        if (r->rank != owner && r->rank != r->root) {
            tt_place *desk = &desks[relayed++ % DESKS];
            *desk = desk->chunks ? *desk : tt_scratch(b, own);
            tt_to(b, *desk);
        }
        TT_STEP(b, (gathers ? outer : inner), (gathers ? inner : outer));
    }
}

void tt_relay_rooted(tt_builder *b, const tt_request *r)
{
    tt_cut(b, r->channels, 1);
    for (int c = 0; c < r->channels; c++)
        relay_channel(b, r, c);
}
