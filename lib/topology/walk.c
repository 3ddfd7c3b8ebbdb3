#include "topology/walk.h"

#include "topology/mix.h"

#include <string.h>

/* Keeps them in the order of a vertex's list, the latest link first, and each only once. */
static uint32_t add_tie(uint32_t *ties, uint32_t count, uint32_t edge)
{
    uint32_t at = count;
    while (at > 0 && ties[at - 1] < edge)
        at--;
    if (at > 0 && ties[at - 1] == edge)
        return count;
    if (at < count)
        memmove(ties + at + 1, ties + at, (count - at) * sizeof *ties);
    ties[at] = edge;
    return count + 1;
}

/* Adds the edges by which the cheapest ways of one search enter the walk's vertex. */
static uint32_t add_entries(const tt_walk *w, const tt_regions *r, const tt_cheapest *found,
                            uint32_t count)
{
    const tt_position *position = &r->positions[w->vertex];
    tt_cheapest here = found[position->slot];
    if (here.entry != TT_NO_EDGE)
        return add_tie(w->ties, count, here.entry);
    const tt_arc *end = r->arcs + position[1].first_arc;
    for (const tt_arc *arc = r->arcs + position->first_arc; arc < end; arc++)
        if (found[arc->slot].cost + r->costs[arc->edge ^ 1] == here.cost)
            count = add_tie(w->ties, count, arc->edge ^ 1);
    return count;
}

/* Returns 0 at the end of the walk. */
static uint32_t find_ties(const tt_walk *w, const tt_regions *r, const tt_start *starts,
                          size_t nstarts)
{
    uint32_t slot = r->positions[w->vertex].slot, count = 0;
    const tt_cheapest *last = NULL;
    for (const tt_start *s = starts; s < starts + nstarts; s++) {
        if (s->cost > w->cost || s->found[slot].cost != w->cost - s->cost)
            continue;
        if (s->vertex != w->vertex && s->found != last)
            count = add_entries(w, r, last = s->found, count);
        else if (s->vertex == w->vertex && s->edge != TT_NO_EDGE)
            count = add_tie(w->ties, count, s->edge);
    }
    return count;
}

void tt_walk_region(tt_walk *w, const tt_regions *r, const tt_start *starts, size_t nstarts)
{
    uint32_t region = r->positions[w->vertex].region, count;
    while (r->positions[w->vertex].region == region && (count = find_ties(w, r, starts, nstarts))) {
        uint32_t edge = w->ties[0];
        if (count > 1)
            edge = w->ties[(uint32_t)(w->hashed ? tt_mix(w->turn, w->vertex) : w->turn) % count];
        w->cost -= r->costs[edge];
        tt_walk_take(w, edge);
    }
}
