/* Bruck's: log n rounds for any n, at distances 1, 2, 4 and so on. */
#include "algorithms/algorithm.h"

static int widest(int nranks)
{
    return TT_MAX(nranks / 2, 1);
}

/* Blocks stay where they belong, so a run of them that passes the end is two messages. */
static void pass_run(tt_builder *b, tt_team all, int first, int count, tt_place link, bool sends)
{
    first = tt_wrap(all, first);
    int before_end = TT_MIN(count, all.size - first);
    tt_place runs[] = {tt_slice(tt_output(b), first, before_end),
                       tt_slice(tt_output(b), 0, count - before_end)};
    for (size_t i = 0; i < TT_LENGTH(runs) && runs[i].chunks > 0; i++)
        tt_move(b, sends ? runs[i] : link, sends ? link : runs[i]);
}

static void allgather(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    tt_cut(b, 1, widest(all.size));
    tt_move(b, tt_input(b), tt_slice(tt_output(b), all.me, 1));
    for (int held = 1; held < all.size; held *= 2) {
        int count = TT_MIN(held, all.size - held);
        pass_run(b, all, all.me, count, tt_member(all, all.me - held), true);
        pass_run(b, all, all.me + held, count, tt_member(all, all.me + held), false);
    }
}

/* How many numbers below `limit` have this bit set. */
static int count_with(int bit, int limit)
{
    return limit / (2 * bit) * bit + TT_MAX(limit % (2 * bit) - bit, 0);
}

/* Where the block that travels `distance` ranks in all lies before a round. */
static tt_place locate(tt_builder *b, tt_team all, const tt_place *arrived, int distance, int round)
{
    while (round-- > 0)
        if (distance >> round & 1)
            return tt_slice(arrived[round], count_with(1 << round, distance), 1);
    return tt_slice(tt_input(b), tt_wrap(all, all.me + distance), 1);
}

/* Each block makes one hop for each bit of its distance. */
static void alltoall(tt_builder *b, const tt_request *r)
{
    tt_team all = tt_everyone(r, 0);
    tt_cut(b, 1, widest(all.size));
    tt_place arrived[16] = {0};
    int round = 0;
    for (int bit = 1; bit < all.size; bit *= 2, round++) {
        tt_place like = tt_slice(tt_input(b), 0, count_with(bit, all.size));
        tt_place parcel = tt_scratch(b, like);
        for (int distance = bit; distance < all.size; distance = (distance + 1) | bit)
            TT_STEP(b, (locate(b, all, arrived, distance, round)),
                    (tt_slice(parcel, count_with(bit, distance), 1)));
        TT_STEP(b, (parcel), (tt_member(all, all.me + bit)));
        arrived[round] = tt_scratch(b, like);
        tt_move(b, tt_member(all, all.me - bit), arrived[round]);
    }
    for (int distance = 0; distance < all.size; distance++)
        TT_STEP(b, (locate(b, all, arrived, distance, round)),
                (tt_slice(tt_output(b), tt_wrap(all, all.me - distance), 1)));
}

const tt_algorithm tt_bruck = {
    .name = "bruck",
    .summary = "log n rounds for any number of ranks, with several blocks in a message",
    .build = {[TT_ALLGATHER] = allgather, [TT_ALLTOALL] = alltoall},
};
