/* Each rank talks to its two neighbours only. Every channel carries its own part of the data, round
 * a ring of its own. */
#include "algorithms/algorithm.h"

static tt_place next(tt_team ring)
{
    return tt_when(ring.size > 1, tt_member(ring, ring.me + 1));
}

static tt_place previous(tt_team ring)
{
    return tt_when(ring.size > 1, tt_member(ring, ring.me - 1));
}

/* Passes partial results round. Leaves the last step, which completes this rank's share, open for
 * the caller to give it destinations. */
static void reduce_round(tt_builder *b, tt_team ring, tt_shares input)
{
    for (int hop = 1; hop < ring.size; hop++)
        TT_STEP(b, (tt_when(hop > 1, previous(ring)), tt_share(input, ring, ring.me - hop)),
                (next(ring)));
    tt_from(b, previous(ring));
    tt_from(b, tt_share(input, ring, ring.me));
}

/* Ends a step that yields this rank's share, and passes all shares round. */
static void gather_round(tt_builder *b, tt_team ring, tt_shares output)
{
    for (int hop = 0; hop < ring.size; hop++)
        TT_STEP(b, (tt_when(hop > 0, previous(ring))),
                (tt_share(output, ring, ring.me - hop), tt_when(hop < ring.size - 1, next(ring))));
}

static void allreduce(tt_builder *b, tt_team ring, int root, tt_place in, tt_place out)
{
    (void)root;
    reduce_round(b, ring, tt_share_out(in, ring, 0, 1));
    gather_round(b, ring, tt_share_out(out, ring, 0, 1));
}

static void reduce_scatter(tt_builder *b, const tt_request *r)
{
    tt_cut(b, r->channels, 1);
    for (int c = 0; c < r->channels; c++, tt_new_lane(b)) {
        tt_team ring = tt_own_ring(b, r, c);
        reduce_round(b, ring, tt_share_blocks(tt_input(b), ring, r->channels));
        tt_to(b, tt_part(tt_output(b), c, r->channels));
        tt_emit(b);
    }
}

static void allgather(tt_builder *b, const tt_request *r)
{
    tt_cut(b, r->channels, 1);
    for (int c = 0; c < r->channels; c++, tt_new_lane(b)) {
        tt_team ring = tt_own_ring(b, r, c);
        tt_from(b, tt_part(tt_input(b), c, r->channels));
        gather_round(b, ring, tt_share_blocks(tt_output(b), ring, r->channels));
    }
}

const tt_phase tt_ring_allreduce = {allreduce, tt_chunk_each};

const tt_algorithm tt_ring = {
    .name = "ring",
    .summary =
        "the fewest bytes a rank, in the most rounds; rooted forms cut each ring at the root",
    .phases = {[TT_ALLREDUCE] = &tt_ring_allreduce,
               [TT_REDUCE] = &tt_chain_phase,
               [TT_BROADCAST] = &tt_chain_phase},
    .arrangement = &tt_on_rings,
    .build = {[TT_ALLGATHER] = allgather, [TT_REDUCE_SCATTER] = reduce_scatter},
    .multichannel = true,
    .uneven = true,
};
