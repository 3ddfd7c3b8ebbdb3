/* One round: data goes straight to each rank that needs it. */
#include "algorithms/algorithm.h"

static void allreduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    (void)root;
    /* In place, each rank would otherwise wait for the others to finish reading its input. */
    if (tt_same_place(in, out))
        tt_buffer(b);
    tt_from(b, in);
    tt_to_others(b, team);
    tt_emit(b);

    tt_new_lane(b);
    tt_from_all(b, team, in);
    tt_to(b, out);
    tt_emit(b);
}

static void reduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    if (team.me != root) {
        TT_STEP(b, (in), (tt_member(team, root)));
        return;
    }
    tt_from_all(b, team, in);
    tt_to(b, out);
    tt_emit(b);
}

/* The local copy is a step of its own, so that the others need not wait for it. */
static void send_to_all_and_keep(tt_builder *b, tt_team team, tt_place source, tt_place kept)
{
    tt_from(b, source);
    tt_to_others(b, team);
    tt_emit(b);
    TT_STEP(b, (source), (kept));
}

static void broadcast(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    if (team.me == root)
        send_to_all_and_keep(b, team, in, out);
    else
        TT_STEP(b, (tt_member(team, root)), (out));
}

static void allgather(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    tt_shares blocks = tt_share_out(tt_output(b), all, 0, 1);
    send_to_all_and_keep(b, all, tt_input(b), tt_share(blocks, all, all.me));
    tt_receive_shares(b, all, blocks);
}

static void reduce_scatter(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    tt_shares blocks = tt_share_out(tt_input(b), all, 0, 1);
    tt_send_shares(b, all, blocks);
    tt_from_all(b, all, tt_share(blocks, all, all.me));
    tt_to(b, tt_output(b));
    tt_emit(b);
}

static void alltoall(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    tt_shares input = tt_share_out(tt_input(b), all, 0, 1);
    tt_shares output = tt_share_out(tt_output(b), all, 0, 1);
    for (int i = all.me + 1; i < all.me + all.size; i++, tt_new_lane(b)) {
        /* In place, the peer's block replaces the one that it has yet to read. */
        if (r->in_place)
            tt_buffer(b);
        TT_STEP(b, (tt_share(input, all, i)), (tt_member(all, i)));
    }
    TT_STEP(b, (tt_share(input, all, all.me)), (tt_share(output, all, all.me)));
    tt_receive_shares(b, all, output);
}

static void gather(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    if (r->rank != r->root) {
        TT_STEP(b, (tt_input(b)), (tt_member(all, r->root)));
        return;
    }
    tt_shares blocks = tt_share_out(tt_output(b), all, 0, 1);
    TT_STEP(b, (tt_input(b)), (tt_share(blocks, all, all.me)));
    tt_receive_shares(b, all, blocks);
}

static void scatter(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    if (r->rank != r->root) {
        TT_STEP(b, (tt_member(all, r->root)), (tt_output(b)));
        return;
    }
    tt_shares blocks = tt_share_out(tt_input(b), all, 0, 1);
    tt_send_shares(b, all, blocks);
    TT_STEP(b, (tt_share(blocks, all, all.me)), (tt_output(b)));
}

const tt_phase tt_direct_allreduce = {allreduce, NULL};
const tt_phase tt_direct_reduce = {reduce, NULL};
const tt_phase tt_direct_broadcast = {broadcast, NULL};

const tt_algorithm tt_direct = {
    .name = "direct",
    .summary = "one round between all pairs; for allreduce, the one-shot form",
    .phases = {[TT_ALLREDUCE] = &tt_direct_allreduce,
               [TT_REDUCE] = &tt_direct_reduce,
               [TT_BROADCAST] = &tt_direct_broadcast},
    .arrangement = &tt_in_rank_order,
    .build = {[TT_ALLGATHER] = allgather,
              [TT_REDUCE_SCATTER] = reduce_scatter,
              [TT_ALLTOALL] = alltoall,
              [TT_GATHER] = gather,
              [TT_SCATTER] = scatter},
    .rank_order = true,
    .uneven = true,
};
