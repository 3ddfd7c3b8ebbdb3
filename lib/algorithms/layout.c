#include "algorithms/layout.h"

#include "base/util.h"

tutti_status tt_layout_init(tt_node_layout *layout, int nranks, const int *labels, int nlabels,
                            tt_error *error)
{
    size_t n = (size_t)nranks;
    int *memory = calloc(4 * n + 1 + (size_t)TT_MAX(nlabels, 1), sizeof *memory);
    if (!memory)
        return tt_fail_memory(error);
    *layout = (tt_node_layout){.nranks = nranks,
                               .order = memory,
                               .node = memory + n,
                               .local = memory + 2 * n,
                               .starts = memory + 3 * n};
    int *numbers = memory + 4 * n + 1; /* by label: its node plus one */
    for (int rank = 0; rank < nranks; rank++) {
        int *number = &numbers[labels ? labels[rank] : 0];
        if (*number == 0)
            *number = ++layout->nnodes;
        layout->node[rank] = *number - 1;
        layout->local[rank] = layout->starts[*number]++;
        layout->largest = TT_MAX(layout->largest, layout->starts[*number]);
    }
    for (int node = 0; node < layout->nnodes; node++)
        layout->starts[node + 1] += layout->starts[node];
    for (int rank = 0; rank < nranks; rank++)
        layout->order[layout->starts[layout->node[rank]] + layout->local[rank]] = rank;
    return TUTTI_OK;
}

void tt_layout_arrange(tt_node_layout *layout, const int *ranks)
{
    /* Until a node is full, its last entry counts the ranks that it has. */
    for (int node = 0; node < layout->nnodes; node++)
        layout->order[layout->starts[node + 1] - 1] = 0;
    for (const int *rank = ranks; rank < ranks + layout->nranks; rank++) {
        const int *start = &layout->starts[layout->node[*rank]];
        layout->local[*rank] = layout->order[start[1] - 1]++;
        layout->order[start[0] + layout->local[*rank]] = *rank;
    }
}

void tt_layout_free(tt_node_layout *layout)
{
    free(layout->order);
    free(layout->tours);
    *layout = (tt_node_layout){0};
}

/* Every other node is toured backwards, so that a ring enters it in the column by which it left the
 * one before. */
void tt_layout_ring(const tt_node_layout *layout, int channel, int *ranks)
{
    for (int node = 0; node < layout->nnodes; node++) {
        int size = tt_node_size(layout, node);
        for (int i = 0; i < size; i++) {
            int stop = node % 2 ? size - 1 - i : i;
            int place =
                size == layout->tour_size ? layout->tours[channel * size + stop] : channel + stop;
            *ranks++ = tt_column_rank(layout, node, place);
        }
    }
}
