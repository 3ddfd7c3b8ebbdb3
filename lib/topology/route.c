/* Nearly every route stays in a node, or leaves one, crosses the fabric and enters another. Small
 * searches of those three regions then serve all pairs. A search of the whole graph is left for
 * the pairs that another kind of way might serve as cheaply. */
#include "topology/route.h"

#include "topology/borders.h"
#include "topology/mix.h"
#include "topology/walk.h"

#include <math.h>

/* Searches are forgotten when they hold more. */
#define REGIONAL_BYTES (160 * TT_MIB)
#define WHOLE_BYTES (32 * TT_MIB)

typedef struct tt_router_memory {
    tt_borders borders;
    tt_regions whole;
    uint32_t *ties;
    TT_VECTOR(tt_start) gates, arrivals; /* of one route: in the fabric, and in the last node */
} memory;

typedef enum outcome { FOUND, NOT_FOUND, NO_MEMORY } outcome;

static bool prepare(tt_router *router)
{
    if (!router->memory && !(router->memory = calloc(1, sizeof *router->memory)))
        return false;
    memory *m = router->memory;
    if (!m->ties)
        m->ties = calloc(router->topology->edges.count + 1, sizeof *m->ties);
    return m->ties;
}

static bool prepare_borders(tt_router *router)
{
    if (!prepare(router))
        return false;
    tt_borders *b = &router->memory->borders;
    if (b->kept_bytes + b->regions.kept_bytes > REGIONAL_BYTES)
        tt_borders_forget(b);
    return b->topology || tt_borders_init(b, router->topology);
}

static const tt_cheapest *search_whole(tt_router *router, uint32_t origin)
{
    if (!prepare(router))
        return NULL;
    tt_regions *whole = &router->memory->whole;
    if (!whole->positions && !tt_regions_init(whole, router->topology, false))
        return NULL;
    if (whole->kept_bytes > WHOLE_BYTES && !whole->searches[origin])
        tt_regions_forget(whole);
    return tt_regions_search(whole, origin);
}

static uint64_t sum(uint64_t a, uint64_t b)
{
    return a > TT_UNREACHED - b ? TT_UNREACHED : a + b;
}

/* Ends the walk at a vertex of the region that it is in. */
static outcome walk_to(tt_walk *w, tt_regions *r, uint32_t origin)
{
    tt_start start = {origin, TT_NO_EDGE, 0, tt_regions_search(r, origin)};
    if (!start.found)
        return NO_MEMORY;
    w->cost = start.found[r->positions[w->vertex].slot].cost;
    if (w->cost == TT_UNREACHED)
        return NOT_FOUND;
    tt_walk_region(w, r, &start, 1);
    return FOUND;
}

/* The least cost of reaching a gate, among ways that cost no more than `limit`. Adds to `gates`
 * those of the exits that it looks at. */
static bool reach_gate(memory *m, const tt_crossing *exits, uint32_t gate, uint64_t limit,
                       uint64_t *least)
{
    tt_regions *r = &m->borders.regions;
    *least = TT_UNREACHED;
    for (size_t i = 0; exits[i].cost != TT_UNREACHED && exits[i].cost <= TT_MIN(limit, *least);
         i++) {
        if (i == m->gates.count) {
            tt_start start = {exits[i].gate, exits[i].edge, exits[i].cost,
                              tt_regions_search(r, exits[i].gate)};
            if (!start.found || !TT_PUSH(m->gates, start))
                return false;
        }
        uint64_t cost = sum(exits[i].cost, m->gates.items[i].found[r->positions[gate].slot].cost);
        *least = TT_MIN(*least, cost);
    }
    return true;
}

/* Finds the cheapest ways out of one node, over the fabric and into the other. */
static bool join_crossings(memory *m, const tt_crossing *exits, const tt_crossing *entries,
                           uint64_t *best)
{
    tt_regions *r = &m->borders.regions;
    m->gates.count = m->arrivals.count = 0;
    *best = TT_UNREACHED;
    for (const tt_crossing *in = entries;
         in->cost != TT_UNREACHED && sum(exits->cost, in->cost) <= *best; in++) {
        uint64_t outside;
        if (!reach_gate(m, exits, in->gate, *best - in->cost, &outside))
            return false;
        if (outside == TT_UNREACHED || outside + in->cost > *best)
            continue;
        if (outside + in->cost < *best)
            m->arrivals.count = 0;
        *best = outside + in->cost;
        uint32_t vertex = m->borders.topology->edges.items[in->edge].to;
        tt_start start = {vertex, in->edge, outside + r->costs[in->edge],
                          tt_regions_search(r, vertex)};
        if (!start.found || !TT_PUSH(m->arrivals, start))
            return false;
    }
    return true;
}

/* Leaves the walk as it was unless it is sure that no other kind of way is as cheap. */
static outcome walk_by_regions(memory *m, tt_walk *w, uint32_t origin)
{
    tt_borders *b = &m->borders;
    tt_regions *r = &b->regions;
    const tt_crossing *exits = tt_borders_list(b, origin, TT_OUTWARD);
    const tt_crossing *entries = tt_borders_list(b, w->vertex, TT_INWARD);
    const tt_cheapest *near = tt_regions_search(r, origin);
    if (!exits || !entries || !near)
        return NO_MEMORY;
    uint64_t out_and_in = sum(exits->cost, entries->cost);
    if (r->positions[origin].region == r->positions[w->vertex].region)
        return near[r->positions[w->vertex].slot].cost < out_and_in ? walk_to(w, r, origin)
                                                                    : NOT_FOUND;
    if (!join_crossings(m, exits, entries, &w->cost))
        return NO_MEMORY;
    if (w->cost >= sum(out_and_in, b->transit))
        return NOT_FOUND;
    tt_walk_region(w, r, m->arrivals.items, m->arrivals.count);
    tt_walk_region(w, r, m->gates.items, m->gates.count);
    return walk_to(w, r, origin);
}

/* The ranks have chosen their NICs. Between those, the switches choose by a hash of the flow. */
static outcome hash_fabric(tt_regions *r, tt_walk *w, uint32_t from, uint32_t to, int channel)
{
    const tt_edge *edges = w->topology->edges.items;
    tt_walk old = *w;
    w->turn = tt_mix(tt_mix(tt_mix(tt_mix(0, w->topology->seed), from), to), (uint64_t)channel);
    w->hashed = true;
    w->vertex = to;
    w->nedges = 0;
    for (uint32_t i = 0; i < old.nedges; i++) {
        const tt_edge *edge = &edges[old.edges[i]];
        bool enters = r->positions[edge->to].region == 0;
        if (enters && r->positions[edge->from].region == 0)
            continue;
        if (enters && walk_to(w, r, edge->to) == NO_MEMORY)
            return NO_MEMORY;
        tt_walk_take(w, old.edges[i]);
    }
    return FOUND;
}

static outcome walk_back(tt_router *router, tt_walk *w, uint32_t from, int channel)
{
    memory *m = router->memory;
    uint32_t to = w->vertex;
    outcome result = m->borders.direct ? NOT_FOUND : walk_by_regions(m, w, from);
    if (result == NOT_FOUND)
        result = search_whole(router, from) ? walk_to(w, &m->whole, from) : NO_MEMORY;
    if (result == FOUND && w->topology->routing == TT_ECMP && w->nedges <= TT_MAX_HOPS)
        return hash_fabric(&m->borders.regions, w, from, to, channel);
    return result;
}

/* The midpoint of two ranks steps through every residue whether the sender stays, the receiver
 * stays, or both move together. Their sum, or either alone, fails in one of these. */
static uint32_t first_turn(int from, int to, int nranks)
{
    return (uint32_t)(from + (to - from + nranks) % nranks / 2);
}

tutti_status tt_route_find(tt_router *router, int from, int to, int channel, tt_route *route,
                           tt_error *error)
{
    const tt_topology *topology = router->topology;
    if (!prepare_borders(router))
        return tt_fail_memory(error);
    tt_walk w = {topology, router->memory->ties,
                 first_turn(from, to, tt_topology_nranks(topology)) + (uint32_t)channel,
                 .vertex = topology->ranks.items[to]};
    outcome result = walk_back(router, &w, topology->ranks.items[from], channel);
    if (result == NO_MEMORY)
        return tt_fail_memory(error);
    if (result == NOT_FOUND) {
        const tt_vertex *a = tt_topology_device(topology, from);
        const tt_vertex *b = tt_topology_device(topology, to);
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "no links lead from rank %d (%s of node %d) to rank %d (%s of node %d)",
                       from, a->name, a->node, to, b->name, b->node);
    }
    if (w.nedges > TT_MAX_HOPS)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "the way from rank %d to rank %d has more than %d links", from, to,
                       TT_MAX_HOPS);
    *route = (tt_route){.nedges = w.nedges, .rate = INFINITY};
    for (uint32_t i = 0; i < w.nedges; i++) {
        const tt_edge *edge = &topology->edges.items[w.edges[i]];
        route->edges[w.nedges - 1 - i] = w.edges[i];
        route->latency += edge->latency;
        route->rate = TT_MIN(route->rate, edge->rate);
    }
    return TUTTI_OK;
}

tutti_status tt_route_edges(tt_router *router, int from, bool *usable, tt_error *error)
{
    const tt_cheapest *found = search_whole(router, router->topology->ranks.items[from]);
    if (!found)
        return tt_fail_memory(error);
    for (size_t e = 0; e < router->topology->edges.count; e++) {
        const tt_edge *edge = &router->topology->edges.items[e];
        usable[e] = found[edge->from].cost != TT_UNREACHED &&
                    found[edge->from].cost + router->memory->whole.costs[e] == found[edge->to].cost;
    }
    return TUTTI_OK;
}

tutti_status tt_route_check(tt_router *router, int *stray, tt_error *error)
{
    const uint32_t *devices = router->topology->ranks.items;
    *stray = 0;
    const tt_cheapest *found = search_whole(router, devices[0]);
    if (!found)
        return tt_fail_memory(error);
    for (int rank = 1; rank < tt_topology_nranks(router->topology); rank++)
        if (found[devices[rank]].cost > found[devices[*stray]].cost)
            *stray = rank;
    tt_route farthest;
    return tt_route_find(router, 0, *stray, 0, &farthest, error);
}

tutti_status tt_route_check_job(const tt_topology *topology, uint32_t *devices, size_t count,
                                tt_error *error)
{
    tt_topology view = *topology;
    view.ranks.items = devices;
    view.ranks.count = view.ranks.capacity = count;
    tt_router router = {.topology = &view};
    int stray;
    tutti_status status = tt_route_check(&router, &stray, error);
    tt_router_free(&router);
    return status;
}

void tt_router_free(tt_router *router)
{
    memory *m = router->memory;
    if (!m)
        return;
    tt_borders_free(&m->borders);
    tt_regions_free(&m->whole);
    free(m->ties);
    free(m->gates.items);
    free(m->arrivals.items);
    free(m);
    router->memory = NULL;
}
