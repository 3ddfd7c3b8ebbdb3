/* A dispatch among nodes is two alltoalls, in each of which most blocks are empty and so have no
 * step. A token goes down its column to each node that wants it, and is passed on inside. */
#include "algorithms/algorithm.h"

typedef bool connection(const tt_node_layout *layout, int from, int to);

static bool down_the_column(const tt_node_layout *layout, int from, int to)
{
    return tt_relay_of(layout, from, layout->node[to]) == to;
}

static bool inside_the_node(const tt_node_layout *layout, int from, int to)
{
    return layout->node[from] == layout->node[to];
}

static void exchange(tt_builder *b, const tt_request *r, connection *connects)
{
    if (r->in_place)
        tt_refuse(b, "it has no form in place");
    for (int i = 1; i < r->nranks; i++) {
        int to = (r->rank + i) % r->nranks;
        if (connects(r->layout, r->rank, to))
            tt_move(b, tt_slice(tt_input(b), to, 1), tt_peer(to, 0));
    }
    tt_move(b, tt_slice(tt_input(b), r->rank, 1), tt_slice(tt_output(b), r->rank, 1));
    for (int i = r->nranks - 1; i > 0; i--) {
        int from = (r->rank + i) % r->nranks;
        if (connects(r->layout, from, r->rank))
            tt_move(b, tt_peer(from, 0), tt_slice(tt_output(b), from, 1));
    }
}

static void to_relays(tt_builder *b, const tt_request *r)
{
    exchange(b, r, down_the_column);
}

static void from_relays(tt_builder *b, const tt_request *r)
{
    exchange(b, r, inside_the_node);
}

const tt_algorithm tt_to_relays = {
    .name = "to-relays",
    .summary = "each rank to one of every node",
    .build = {[TT_ALLTOALL] = to_relays},
    .uneven = true,
    .sparse = true,
};

const tt_algorithm tt_from_relays = {
    .name = "from-relays",
    .summary = "between all pairs of each node",
    .build = {[TT_ALLTOALL] = from_relays},
    .uneven = true,
    .sparse = true,
};

const tt_algorithm *tt_hop_algorithm(const tt_node_layout *layout, tt_hop hop)
{
    bool relays = layout->nnodes > 1 && layout->largest > 1;
    if (hop == TT_TO_NODES)
        return relays ? &tt_to_relays : NULL;
    return hop == TT_TO_RANKS && relays ? &tt_from_relays : &tt_direct;
}
