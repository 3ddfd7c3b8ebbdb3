#include "sim/bound.h"

#include "topology/route.h"

#include <math.h>
#include <string.h>

#define UNSEEN (TT_NO_EDGE - 1)

/* Some ranks are inside and the others outside. Switches, NICs and devices without a rank fall on
 * whichever side makes the cut narrowest. */
typedef struct cut {
    const tt_topology *topology;
    const double *health;
    tt_collective collective;
    bool *has_rank, *inside; /* for each vertex */
    bool *occupied;          /* for each node */
    bool *usable;            /* for each edge */
    uint32_t *entry;         /* for each vertex, the edge by which the search reached it */
    uint32_t *queue;
    double *spare; /* for each edge */
    bool *taken;   /* for each node */
} cut;

/* Searches from the inside, breadth first, for an outside device that more data could reach. */
static uint32_t find_outlet(cut *c)
{
    const tt_topology *topology = c->topology;
    size_t count = 0;
    for (uint32_t v = 0; v < topology->vertices.count; v++) {
        c->entry[v] = c->inside[v] ? TT_NO_EDGE : UNSEEN;
        if (c->inside[v])
            c->queue[count++] = v;
    }
    for (size_t i = 0; i < count; i++) {
        TT_EACH_EDGE (e, topology, c->queue[i]) {
            uint32_t to = topology->edges.items[e].to;
            if (c->entry[to] != UNSEEN || c->spare[e] <= 0)
                continue;
            if (c->has_rank[to])
                return e;
            c->entry[to] = e;
            c->queue[count++] = to;
        }
    }
    return TT_NO_EDGE;
}

/* The maximum flow out, by Edmonds and Karp. Links are symmetric, so it is also the flow in. */
static double cut_rate(cut *c)
{
    const tt_edge *edges = c->topology->edges.items;
    for (size_t e = 0; e < c->topology->edges.count; e++)
        c->spare[e] = c->usable[e] * edges[e].rate * (c->health ? c->health[e] : 1);
    double total = 0;
    for (uint32_t last; (last = find_outlet(c)) != TT_NO_EDGE;) {
        double flow = INFINITY;
        for (uint32_t e = last; e != TT_NO_EDGE; e = c->entry[edges[e].from])
            flow = TT_MIN(flow, c->spare[e]);
        for (uint32_t e = last; e != TT_NO_EDGE; e = c->entry[edges[e].from]) {
            c->spare[e] -= flow;
            c->spare[e ^ 1] += flow;
        }
        total += flow;
    }
    return total;
}

/* How many buffers' worth must cross, in the busier direction. */
static double crossing(const cut *c)
{
    const uint32_t *devices = c->topology->ranks.items;
    size_t n = c->topology->ranks.count;
    double inside = 0, exits = 0;
    for (size_t rank = 0; rank < n; rank++) {
        inside += c->inside[devices[rank]];
        exits += c->inside[devices[rank]] && !c->inside[devices[(rank + 1) % n]];
    }
    double outside = (double)n - inside;
    if (inside == 0 || outside == 0)
        return 0;
    switch (c->collective) {
    case TT_ALLGATHER:
    case TT_REDUCE_SCATTER:
        return TT_MAX(inside, outside) / (double)n;
    case TT_ALLTOALL:
        return inside * outside / (double)n;
    case TT_GATHER:
    case TT_SCATTER:
        return (c->inside[devices[0]] ? outside : inside) / (double)n;
    case TT_SEND:
        return exits;
    default:
        return 1;
    }
}

/* Takes in the devices that are the fewest links from a vertex, which for a device is itself. */
static void enclose_nearest(cut *c, uint32_t centre)
{
    const tt_topology *topology = c->topology;
    for (size_t v = 0; v < topology->vertices.count; v++) {
        c->inside[v] = false;
        c->entry[v] = v == centre ? TT_NO_EDGE : UNSEEN;
    }
    c->queue[0] = centre;
    bool found = false;
    for (size_t i = 0, count = 1; i < count && !found;) {
        for (size_t level_end = count; i < level_end; i++) {
            uint32_t vertex = c->queue[i];
            found |= c->inside[vertex] = c->has_rank[vertex];
            TT_EACH_EDGE (e, topology, vertex) {
                uint32_t to = topology->edges.items[e].to;
                if (c->entry[to] == UNSEEN) {
                    c->entry[to] = e;
                    c->queue[count++] = to;
                }
            }
        }
    }
}

static void enclose_taken_nodes(cut *c)
{
    const tt_topology *topology = c->topology;
    for (size_t rank = 0; rank < topology->ranks.count; rank++)
        c->inside[topology->ranks.items[rank]] =
            c->taken[tt_topology_device(topology, (int)rank)->node];
}

static void enclose_nodes(cut *c, int first, int end)
{
    for (int node = 0; node < c->topology->nnodes; node++)
        c->taken[node] = node >= first && node < end;
    enclose_taken_nodes(c);
}

/* A rail's switch is nearest one device of each node, but the narrow cut is around the nodes. */
static void widen_to_nodes(cut *c)
{
    const tt_topology *topology = c->topology;
    memset(c->taken, 0, (size_t)topology->nnodes * sizeof *c->taken);
    for (int rank = 0; rank < tt_topology_nranks(topology); rank++)
        c->taken[tt_topology_device(topology, rank)->node] |=
            c->inside[topology->ranks.items[rank]];
    enclose_taken_nodes(c);
}

static double seconds_a_byte(cut *c)
{
    double buffers = crossing(c);
    return buffers > 0 ? buffers / cut_rate(c) : 0;
}

static double slowest_cut(cut *c)
{
    const tt_vertex *vertices = c->topology->vertices.items;
    int nnodes = c->topology->nnodes;
    double slowest = 0;
    for (uint32_t v = 0; v < c->topology->vertices.count; v++) {
        int node = vertices[v].node;
        if (vertices[v].kind == TT_SWITCH ? node >= 0 && !c->occupied[node] : !c->has_rank[v])
            continue;
        enclose_nearest(c, v);
        slowest = fmax(slowest, seconds_a_byte(c));
        if (node < 0) {
            widen_to_nodes(c);
            slowest = fmax(slowest, seconds_a_byte(c));
        }
    }
    for (int node = 0; node < nnodes; node++) {
        enclose_nodes(c, node, node + 1);
        slowest = fmax(slowest, seconds_a_byte(c));
    }
    enclose_nodes(c, 0, nnodes / 2);
    return fmax(slowest, seconds_a_byte(c));
}

/* Inside a node, a pair keeps to its fastest links, and so a slower way carries nothing. */
static tutti_status narrow_to_routes(cut *c, double *slowest, tt_error *error)
{
    tt_router router = {.topology = c->topology};
    tutti_status status = TUTTI_OK;
    for (int rank = 0; rank < tt_topology_nranks(c->topology) && status == TUTTI_OK; rank++) {
        status = tt_route_edges(&router, rank, c->usable, error);
        enclose_nearest(c, c->topology->ranks.items[rank]);
        *slowest = fmax(*slowest, seconds_a_byte(c));
    }
    tt_router_free(&router);
    return status;
}

static tutti_status find_slowest(cut *c, double *slowest, tt_error *error)
{
    const tt_topology *topology = c->topology;
    int nodes = 0;
    for (int rank = 0; rank < tt_topology_nranks(topology); rank++) {
        bool *occupied = &c->occupied[tt_topology_device(topology, rank)->node];
        nodes += !*occupied;
        *occupied = c->has_rank[topology->ranks.items[rank]] = true;
    }
    memset(c->usable, true, topology->edges.count);
    *slowest = slowest_cut(c);
    return nodes == 1 ? narrow_to_routes(c, slowest, error) : TUTTI_OK;
}

tutti_status tt_topology_bound(const tt_topology *topology, const double *health,
                               tt_collective collective, size_t bytes, double *seconds,
                               tt_error *error)
{
    size_t nvertices = topology->vertices.count + 1;
    size_t nedges = topology->edges.count + 1, nnodes = (size_t)topology->nnodes + 1;
    cut c = {topology,
             health,
             collective,
             .has_rank = calloc(nvertices, sizeof *c.has_rank),
             .inside = calloc(nvertices, sizeof *c.inside),
             .occupied = calloc(nnodes, sizeof *c.occupied),
             .usable = calloc(nedges, sizeof *c.usable),
             .entry = calloc(nvertices, sizeof *c.entry),
             .queue = calloc(nvertices, sizeof *c.queue),
             .spare = calloc(nedges, sizeof *c.spare),
             .taken = calloc(nnodes, sizeof *c.taken)};
    double slowest = 0;
    tutti_status status =
        c.has_rank && c.inside && c.occupied && c.usable && c.entry && c.queue && c.spare && c.taken
            ? find_slowest(&c, &slowest, error)
            : tt_fail_memory(error);
    *seconds = (double)bytes * slowest;
    free(c.has_rank);
    free(c.occupied);
    free(c.usable);
    free(c.inside);
    free(c.entry);
    free(c.queue);
    free(c.spare);
    free(c.taken);
    return status;
}
