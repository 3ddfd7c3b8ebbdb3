/* Where the ranks are: all that an algorithm knows of the topology. It is the same on all ranks. */
#pragma once

#include "base/error.h"

/* Parallel copies of an algorithm. Each has two of a pair's links. */
enum { TT_MAX_CHANNELS = 16 };

typedef struct tt_node_layout {
    int nranks, nnodes;
    int largest; /* the most ranks in one node */
    int *order;  /* the ranks, node by node; nodes go by their lowest rank */
    int *starts; /* of each node in `order`, and then its end */
    int *node;   /* by rank */
    int *local;  /* by rank: its place in its node */
    /* For each channel, the places of a node of `tour_size` ranks in the order that a ring visits
     * them. Through any other node, channel c goes round from place c. */
    int tour_size, *tours;
} tt_node_layout;

/* Ranks with equal labels share a node. Labels are below `nlabels`; NULL puts all in one node. */
tutti_status tt_layout_init(tt_node_layout *layout, int nranks, const int *labels, int nlabels,
                            tt_error *error);
/* Puts each node's ranks in the order of this list of all ranks. */
void tt_layout_arrange(tt_node_layout *layout, const int *ranks);
void tt_layout_free(tt_node_layout *layout);

static inline int tt_node_size(const tt_node_layout *layout, int node)
{
    return layout->starts[node + 1] - layout->starts[node];
}

/* A column is the same local rank of every node, and on a fabric of rails it has one to itself.
 * Gives the rank through which a node takes part. In a small node, ranks serve several. */
static inline int tt_column_rank(const tt_node_layout *layout, int node, int column)
{
    return layout->order[layout->starts[node] + column % tt_node_size(layout, node)];
}

/* The rank through which a source reaches a node: that of its own column. */
static inline int tt_relay_of(const tt_node_layout *layout, int source, int node)
{
    return tt_column_rank(layout, node, layout->local[source]);
}

/* Lists all ranks in the order of a channel's ring. */
void tt_layout_ring(const tt_node_layout *layout, int channel, int *ranks);
