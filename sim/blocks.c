#include "sim/blocks.h"

tt_blocks tt_measure_blocks(const tt_sim_request *request, int nranks)
{
    const tt_traffic *traffic = request->traffic;
    size_t even = tt_divide_up(request->bytes, tt_collective_blocks(request->collective, nranks));
    tt_blocks b = {request, nranks, traffic ? 1 : even, traffic ? SIZE_MAX : even};
    bool pairs = request->collective == TT_ALLTOALL;
    for (int from = 0; traffic && from < nranks; from++) {
        for (int to = pairs ? 0 : from; to < (pairs ? nranks : from + 1); to++) {
            size_t bytes = traffic->bytes(traffic->context, from, to);
            b.most_bytes = TT_MAX(b.most_bytes, bytes);
            b.least_bytes = TT_MIN(b.least_bytes, bytes);
        }
    }
    return b;
}

tutti_status tt_list_blocks(const tt_blocks *b, int rank, tt_call *call, tt_error *error)
{
    const tt_traffic *traffic = b->request->traffic;
    const tt_collective_info *info = &tt_collectives[b->request->collective];
    size_t n = (size_t)b->nranks, largest = call->tiling.block_bytes;
    size_t counts[] = {info->input.per_rank ? n : 1, info->output.per_rank ? n : 1};
    tt_call_extras *extras = calloc(1, sizeof *extras + (counts[0] + counts[1]) * sizeof(tt_block));
    if (!(call->extras = extras))
        return tt_fail_memory(error);
    extras->uneven = true;
    tt_block *block = extras->storage;
    for (int side = 0; side < 2; side++) {
        extras->blocks[side] = block;
        for (size_t i = 0; i < counts[side]; i++) {
            int other = counts[side] == n ? (int)i : rank;
            int mine = counts[!side] == n && counts[side] == n ? rank : other;
            double bytes =
                (double)traffic->bytes(traffic->context, side ? other : mine, side ? mine : other);
            *block++ =
                (tt_block){i * largest, (size_t)(bytes / (double)b->most_bytes * (double)largest)};
        }
    }
    return TUTTI_OK;
}
