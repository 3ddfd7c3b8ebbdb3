#include "sim/cuts/alike.h"

#include "topology/mix.h"

#include <string.h>

/* Each round looks one link further. A torus with a fault would go on until all differ. */
enum { MAX_ROUNDS = 10 };

static int by_size(const void *a, const void *b)
{
    const tt_colour_class *x = a, *y = b;
    if (x->count != y->count)
        return TT_COMPARE(x->count, y->count);
    return TT_COMPARE(x->first, y->first);
}

bool tt_group_colours(const uint64_t *colours, size_t count, tt_colour_class *classes,
                      size_t *nclasses)
{
    size_t mask = ((size_t)2 << tt_log2_up(count + 1)) - 1;
    uint32_t *table = calloc(mask + 1, sizeof *table); /* a class's number, plus 1 */
    if (!table)
        return false;
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (colours[i] == 0)
            continue;
        size_t at = colours[i] & mask;
        while (table[at] && colours[classes[table[at] - 1].first] != colours[i])
            at = (at + 1) & mask;
        if (!table[at]) {
            classes[found] = (tt_colour_class){i, 0};
            table[at] = ++found;
        }
        classes[table[at] - 1].count++;
    }
    free(table);
    qsort(classes, found, sizeof *classes, by_size);
    *nclasses = found;
    return true;
}

/* A sum, because the order of a vertex's links does not matter. */
static void refine(const tt_flow_network *n, uint64_t *colours, uint64_t *around)
{
    const tt_topology *t = &n->topology;
    memset(around, 0, t->vertices.count * sizeof *around);
    for (size_t e = 0; e < t->edges.count; e++) {
        uint64_t rate;
        memcpy(&rate, &n->rates[e], sizeof rate);
        around[t->edges.items[e].from] += tt_mix(colours[t->edges.items[e].to], rate);
    }
    for (size_t v = 0; v < t->vertices.count; v++)
        colours[v] = tt_mix(colours[v], around[v]);
}

bool tt_refine_colours(const tt_flow_network *n, uint64_t *colours)
{
    const tt_topology *t = &n->topology;
    size_t count = t->vertices.count, before = 0, after = 0;
    for (size_t v = 0; v < count; v++) {
        const tt_vertex *vertex = &t->vertices.items[v];
        colours[v] =
            tt_mix(tt_mix(colours[v], vertex->kind), 2 * n->has_rank[v] + (vertex->node < 0));
    }
    uint64_t *around = calloc(count + 1, sizeof *around);
    tt_colour_class *classes = calloc(count + 1, sizeof *classes);
    bool allocated = around && classes;
    for (int round = 0; allocated && round < MAX_ROUNDS && (round == 0 || after > before);
         round++) {
        before = after;
        refine(n, colours, around);
        allocated = tt_group_colours(colours, count, classes, &after);
    }
    free(around);
    free(classes);
    return allocated;
}
