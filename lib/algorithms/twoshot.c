/* Two direct rounds: each member takes charge of one chunk, then hands it on. A root takes none,
 * since its links already carry all the data once. */
#include "algorithms/algorithm.h"

static void allreduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    (void)root;
    tt_shares input = tt_share_out(in, team, 0, 1), output = tt_share_out(out, team, 0, 1);
    tt_send_shares(b, team, input);
    tt_from_all(b, team, tt_share(input, team, team.me));
    tt_to(b, tt_share(output, team, team.me));
    tt_to_others(b, tt_later(team));
    tt_emit(b);
    tt_receive_shares(b, tt_later(team), output);
}

static tt_phase_cut chunk_each_but_root(int members)
{
    return (tt_phase_cut){TT_MAX(members - 1, 1), 1};
}

static tt_place chunk_of(tt_place whole, tt_team team, int root, int member)
{
    return tt_part(whole, tt_wrap(team, member - root) - 1, chunk_each_but_root(team.size).chunks);
}

static void reduce(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    if (team.size == 1)
        TT_STEP(b, (in), (out));
    for (int i = team.me + 1; i < team.me + team.size; i++)
        if (tt_wrap(team, i) != root)
            tt_move(b, chunk_of(in, team, root, i), tt_member(team, i));
    if (team.me != root) {
        tt_from_all(b, team, chunk_of(in, team, root, team.me));
        tt_to(b, tt_member(tt_later(team), root));
        tt_emit(b);
        return;
    }
    for (int i = root + 1; i < root + team.size; i++)
        tt_move(b, tt_member(tt_later(team), i), chunk_of(out, team, root, i));
}

static void broadcast(tt_builder *b, tt_team team, int root, tt_place in, tt_place out)
{
    if (team.me == root) {
        for (int i = root + 1; i < root + team.size; i++)
            tt_move(b, chunk_of(in, team, root, i), tt_member(team, i));
        TT_STEP(b, (in), (out));
        return;
    }
    tt_from(b, tt_member(team, root));
    tt_to(b, chunk_of(out, team, root, team.me));
    for (int i = team.me + 1; i < team.me + team.size; i++)
        tt_to(b, tt_when(tt_wrap(team, i) != root, tt_member(team, i)));
    tt_emit(b);
    for (int i = team.me - 1; i > team.me - team.size; i--)
        if (tt_wrap(team, i) != root)
            tt_move(b, tt_member(team, i), chunk_of(out, team, root, i));
}

const tt_phase tt_twoshot_allreduce = {allreduce, tt_chunk_each};
const tt_phase tt_twoshot_reduce = {reduce, chunk_each_but_root};
const tt_phase tt_scatter_allgather_broadcast = {broadcast, chunk_each_but_root};

const tt_algorithm tt_twoshot = {
    .name = "twoshot",
    .summary = "a direct reduce-scatter, then a direct gather",
    .phases = {[TT_ALLREDUCE] = &tt_twoshot_allreduce, [TT_REDUCE] = &tt_twoshot_reduce},
    .arrangement = &tt_in_rank_order,
    .rank_order = true,
};

const tt_algorithm tt_scatter_allgather = {
    .name = "scatter_allgather",
    .summary = "a direct scatter, then a direct allgather",
    .phases = {[TT_BROADCAST] = &tt_scatter_allgather_broadcast},
    .arrangement = &tt_in_rank_order,
};
