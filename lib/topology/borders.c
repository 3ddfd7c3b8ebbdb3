#include "topology/borders.h"

#include <string.h>

/* The least cost of leaving by this edge for a way that came in by another. */
static uint64_t least_transit(const tt_borders *b, uint32_t exit)
{
    const tt_topology *t = b->topology;
    uint64_t own = b->regions.costs[exit], least = TT_UNREACHED;
    TT_EACH_EDGE (e, t, t->edges.items[exit].from)
        if (e != exit)
            least = TT_MIN(least, own + b->regions.costs[e ^ 1]);
    return least;
}

bool tt_borders_init(tt_borders *b, const tt_topology *t)
{
    size_t nregions = (size_t)t->nnodes + 1;
    *b = (tt_borders){t, .transit = TT_UNREACHED,
                      .first_exit = calloc(nregions, sizeof *b->first_exit),
                      .next_exit = calloc(t->edges.count + 1, sizeof *b->next_exit),
                      .crossings = calloc(t->vertices.count * TT_HEADINGS, sizeof(tt_crossing *))};
    if (!b->first_exit || !b->next_exit || !b->crossings ||
        !tt_regions_init(&b->regions, t, true)) {
        tt_borders_free(b);
        return false;
    }
    memset(b->first_exit, 0xff, nregions * sizeof *b->first_exit);
    for (uint32_t e = 0; e < t->edges.count; e++) {
        uint32_t from = b->regions.positions[t->edges.items[e].from].region;
        uint32_t to = b->regions.positions[t->edges.items[e].to].region;
        if (from == 0 || from == to)
            continue;
        b->direct |= to != 0;
        b->next_exit[e] = b->first_exit[from];
        b->first_exit[from] = e;
        uint64_t transit = least_transit(b, e);
        b->transit = TT_MIN(b->transit, transit);
    }
    return true;
}

/* Those to one gate lie together, which saves the router a look at each. */
static int by_cost(const void *a, const void *b)
{
    const tt_crossing *x = a, *y = b;
    if (x->cost != y->cost)
        return TT_COMPARE(x->cost, y->cost);
    return TT_COMPARE(x->gate, y->gate);
}

static bool fill(tt_borders *b, uint32_t device, tt_heading heading, tt_crossing *list)
{
    tt_regions *r = &b->regions;
    bool inward = heading == TT_INWARD;
    size_t count = 0;
    for (uint32_t e = b->first_exit[r->positions[device].region]; e != TT_NO_EDGE;
         e = b->next_exit[e]) {
        const tt_edge *exit = &b->topology->edges.items[e];
        const tt_cheapest *found = tt_regions_search(r, inward ? exit->from : device);
        if (!found)
            return false;
        uint64_t inside = found[r->positions[inward ? device : exit->from].slot].cost;
        if (inside != TT_UNREACHED)
            list[count++] = (tt_crossing){inside + r->costs[e ^ inward], e ^ inward, exit->to};
    }
    qsort(list, count, sizeof *list, by_cost);
    list[count] = (tt_crossing){.cost = TT_UNREACHED};
    return true;
}

const tt_crossing *tt_borders_list(tt_borders *b, uint32_t device, tt_heading heading)
{
    tt_crossing **kept = &b->crossings[device * TT_HEADINGS + heading];
    if (*kept)
        return *kept;
    size_t bytes = sizeof **kept;
    for (uint32_t e = b->first_exit[b->regions.positions[device].region]; e != TT_NO_EDGE;
         e = b->next_exit[e])
        bytes += sizeof **kept;
    tt_crossing *list = malloc(bytes);
    if (!list || !fill(b, device, heading, list)) {
        free(list);
        return NULL;
    }
    b->kept_bytes += bytes;
    return *kept = list;
}

void tt_borders_forget(tt_borders *b)
{
    for (size_t i = 0; i < b->regions.nvertices * TT_HEADINGS && b->crossings; i++) {
        free(b->crossings[i]);
        b->crossings[i] = NULL;
    }
    b->kept_bytes = 0;
    tt_regions_forget(&b->regions);
}

void tt_borders_free(tt_borders *b)
{
    tt_borders_forget(b);
    tt_regions_free(&b->regions);
    free(b->first_exit);
    free(b->next_exit);
    free(b->crossings);
    *b = (tt_borders){0};
}
