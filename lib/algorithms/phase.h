/* A phase is an allreduce, a reduce or a broadcast of some chunks over some team. An algorithm
 * names its phases and an arrangement, which decides the teams and the chunks. */
#pragma once

#include "algorithms/team.h"
#include "base/util.h"

/* Into how many chunks a phase cuts its data, and how many of them its largest message has. */
typedef struct tt_phase_cut {
    int chunks, widest;
} tt_phase_cut;

typedef struct tt_phase {
    /* `in` and `out` may be the same. A reduce writes `out` only at the root member, and a
     * broadcast reads `in` only there. */
    void (*run)(tt_builder *builder, tt_team team, int root, tt_place in, tt_place out);
    tt_phase_cut (*cut)(int members); /* NULL: one chunk */
} tt_phase;

static inline tt_phase_cut tt_cut_of(const tt_phase *phase, int members)
{
    return phase->cut ? phase->cut(members) : (tt_phase_cut){1, 1};
}

static inline tt_phase_cut tt_chunk_each(int members)
{
    return (tt_phase_cut){members, 1};
}

typedef struct tt_arrangement {
    void (*run)(tt_builder *builder, const tt_request *request, const tt_phase *phase);
} tt_arrangement;

/* One team of all ranks for each channel, in three orders. */
extern const tt_arrangement tt_in_rank_order, tt_by_node, tt_on_rings;
/* Directly inside each node, by the phase across the nodes in every column, and inside again. */
extern const tt_arrangement tt_by_column;

extern const tt_phase tt_direct_allreduce, tt_direct_reduce, tt_direct_broadcast;
extern const tt_phase tt_twoshot_allreduce, tt_twoshot_reduce, tt_scatter_allgather_broadcast;
extern const tt_phase tt_ring_allreduce, tt_doubling_allreduce, tt_halving_allreduce;
/* These serve all three collectives. */
extern const tt_phase tt_chain_phase, tt_double_tree_phase;
