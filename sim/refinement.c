#include "sim/refinement.h"

/* A difference moves one tie a round, so this serves a pipeline of a few hundred stages. */
enum { MOST_ROUNDS = 512 };

#define VACANT UINT32_MAX

typedef struct table {
    uint32_t *slots;
    size_t size; /* a power of two */
} table;

static size_t count_classes(const tt_coloured_graph *graph, table t, uint32_t *first)
{
    const uint64_t *colours = graph->colours.items;
    size_t count = 0;
    memset(t.slots, 0xff, t.size * sizeof *t.slots);
    for (uint32_t i = 0; i < graph->colours.count; i++) {
        size_t at = tt_mix(0, colours[i]) & (t.size - 1);
        while (t.slots[at] != VACANT && colours[t.slots[at]] != colours[i])
            at = (at + 1) & (t.size - 1);
        if (t.slots[at] == VACANT) {
            t.slots[at] = i;
            count++;
        }
        first[i] = t.slots[at];
    }
    return count;
}

static void recolour(tt_coloured_graph *graph, uint64_t *sums)
{
    uint64_t *colours = graph->colours.items;
    memset(sums, 0, graph->colours.count * sizeof *sums);
    for (size_t i = 0; i < graph->ties.count; i++) {
        const tt_tie *tie = &graph->ties.items[i];
        sums[tie->a] += tt_mix(colours[tie->b], tie->label);
        sums[tie->b] += tt_mix(colours[tie->a], tie->label);
    }
    for (size_t i = 0; i < graph->colours.count; i++)
        colours[i] = tt_mix(colours[i], sums[i]);
}

static bool settle(tt_coloured_graph *graph, table t, uint64_t *sums, uint32_t *first)
{
    size_t before = count_classes(graph, t, first);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        recolour(graph, sums);
        size_t count = count_classes(graph, t, first);
        if (count == before)
            return true;
        before = count;
    }
    return false;
}

tutti_status tt_refine(tt_coloured_graph *graph, uint32_t *first, tt_error *error)
{
    table t = {.size = (size_t)2 << tt_log2_up(graph->colours.count)};
    t.slots = calloc(t.size, sizeof *t.slots);
    uint64_t *sums = calloc(graph->colours.count + 1, sizeof *sums);
    tutti_status status = TUTTI_OK;
    if (!t.slots || !sums)
        status = tt_fail_memory(error);
    else if (!settle(graph, t, sums, first))
        status = tt_fail(error, TUTTI_ERR_UNSUPPORTED, "the classes keep splitting");
    free(t.slots);
    free(sums);
    return status;
}
