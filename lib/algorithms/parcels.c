/* An alltoall that never leaves a column between nodes. Each block goes first to the rank of its
 * own node that is in the receiver's column, which sends on the whole node's blocks as a parcel. */
#include "algorithms/relay.h"
#include "base/util.h"

enum { HELD = 16 }; /* parcels that a rank holds each way, so that scratch does not grow with n */

static tt_place next_parcel(tt_builder *b, const tt_request *r, tt_place *held, int turn,
                            int blocks)
{
    tt_place *parcel = &held[turn % HELD];
    if (!parcel->chunks)
        *parcel = tt_scratch(b, tt_slice(tt_input(b), 0, r->layout->largest));
    return tt_slice(*parcel, 0, blocks);
}

/* Channels share out a parcel's blocks, and take turns where the blocks are fewer. */
static void pass(tt_builder *b, const tt_request *r, tt_place parcel, int peer, int turn,
                 bool sends)
{
    int blocks = (int)parcel.chunks, parts = TT_MIN(blocks, r->channels);
    for (int i = 0; i < parts; i++) {
        int first = i * blocks / parts;
        tt_place part = tt_slice(parcel, first, (i + 1) * blocks / parts - first);
        tt_place link = tt_peer(peer, (turn * parts + i) % r->channels);
        tt_move(b, sends ? part : link, sends ? link : part);
    }
}

static void send_parcels(tt_builder *b, const tt_request *r, tt_place input)
{
    const tt_node_layout *layout = r->layout;
    tt_team node = tt_own_node(r, 0);
    tt_place held[HELD] = {0};
    for (int i = 1, turn = 0; i < layout->nnodes; i++) {
        int there = (layout->node[r->rank] + i) % layout->nnodes;
        for (int column = 0; column < tt_node_size(layout, there); column++) {
            int receiver = tt_column_rank(layout, there, column);
            tt_place block = tt_slice(input, receiver, 1);
            if (column % node.size != node.me) {
                tt_move(b, block, tt_member(node, column));
                continue;
            }
            tt_place parcel = next_parcel(b, r, held, turn++, node.size);
            for (int m = 0; m < node.size; m++)
                tt_move(b, m == node.me ? block : tt_member(node, m), tt_slice(parcel, m, 1));
            pass(b, r, parcel, receiver, i, true);
        }
    }
}

static bool ranks_are_consecutive(const tt_node_layout *layout, int node)
{
    for (int m = 1; m < tt_node_size(layout, node); m++)
        if (tt_column_rank(layout, node, m) != tt_column_rank(layout, node, 0) + m)
            return false;
    return true;
}

static void receive_parcels(tt_builder *b, const tt_request *r)
{
    const tt_node_layout *layout = r->layout;
    tt_place held[HELD] = {0}, output = tt_output(b);
    for (int i = 1, turn = 0; i < layout->nnodes; i++) {
        int there = (layout->node[r->rank] + layout->nnodes - i) % layout->nnodes;
        int size = tt_node_size(layout, there), relay = tt_relay_of(layout, r->rank, there);
        if (ranks_are_consecutive(layout, there)) {
            pass(b, r, tt_slice(output, tt_column_rank(layout, there, 0), size), relay, i, false);
            continue;
        }
        tt_place parcel = next_parcel(b, r, held, turn++, size);
        pass(b, r, parcel, relay, i, false);
        for (int m = 0; m < size; m++)
            TT_STEP(b, (tt_slice(parcel, m, 1)),
                    (tt_slice(output, tt_column_rank(layout, there, m), 1)));
    }
}

void tt_relay_alltoall(tt_builder *b, const tt_request *r)
{
    tt_cut(b, 1, r->layout->nnodes > 1 ? (r->layout->largest - 1) / r->channels + 1 : 1);
    /* In place, the first parcels to arrive would wait for the last blocks to leave. */
    tt_place input = r->in_place ? tt_scratch(b, tt_input(b)) : tt_input(b);
    tt_move(b, tt_input(b), input);
    /* The blocks with the longer way set out first. */
    send_parcels(b, r, input);
    tt_team node = tt_own_node(r, 0);
    for (int m = node.me + 1; m < node.me + node.size; m++)
        tt_move(b, tt_slice(input, tt_rank_of(node, m), 1), tt_member(node, m));
    tt_move(b, tt_slice(input, r->rank, 1), tt_slice(tt_output(b), r->rank, 1));
    for (int m = node.me - 1; m > node.me - node.size; m--)
        tt_move(b, tt_member(node, m), tt_slice(tt_output(b), tt_rank_of(node, m), 1));
    receive_parcels(b, r);
}
