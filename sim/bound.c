#include "sim/bound.h"

#include "sim/cuts/alike.h"
#include "sim/cuts/flow.h"
#include "topology/route.h"

#include <math.h>
#include <string.h>

/* Where few parts are alike, each sort of cut gets this many steps. Any cut gives a true bound. */
#define MAX_STEPS ((size_t)10 * 1000 * 1000)

/* Some ranks are inside and the others outside. Switches, NICs and devices without a rank fall on
 * whichever side makes the cut narrowest. */
typedef struct cut {
    tt_flow_network network;
    const tt_topology *topology; /* the network's */
    tt_collective collective;
    tt_max_flow flow;
    tt_router router;
    bool *inside, *seen; /* for each vertex */
    uint32_t *queue;
    bool *taken;       /* for each node */
    bool *usable;      /* for each edge */
    uint64_t *colours; /* for each vertex */
    uint64_t *centres; /* the colour of each vertex or node that a cut lies around, or 0 */
    tt_colour_class *classes;
    double slowest; /* seconds a byte */
    tt_error *error;
} cut;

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
    memset(c->inside, false, topology->vertices.count);
    memset(c->seen, false, topology->vertices.count);
    c->seen[c->queue[0] = centre] = true;
    bool found = c->inside[centre] = c->network.has_rank[centre];
    for (size_t i = 0, count = 1; i < count && !found;) {
        for (size_t level_end = count; i < level_end; i++) {
            TT_EACH_EDGE (e, topology, c->queue[i]) {
                uint32_t to = topology->edges.items[e].to;
                c->flow.steps++;
                if (c->seen[to])
                    continue;
                c->seen[c->queue[count++] = to] = true;
                found |= c->inside[to] = c->network.has_rank[to];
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

/* A cut that is as wide as the slowest so far need not be measured to the end. */
static void measure(cut *c, const bool *usable)
{
    c->flow.steps += c->topology->ranks.count + c->topology->edges.count / 8;
    double buffers = crossing(c);
    if (buffers == 0)
        return;
    double enough = c->slowest > 0 ? buffers / c->slowest : INFINITY;
    double rate = tt_max_flow_find(&c->flow, c->inside, usable, enough);
    if (rate < enough)
        c->slowest = fmax(c->slowest, buffers / rate);
}

static tutti_status around_node(cut *c, uint32_t node)
{
    enclose_nodes(c, (int)node, (int)node + 1);
    measure(c, NULL);
    return TUTTI_OK;
}

static tutti_status around_vertex(cut *c, uint32_t vertex)
{
    enclose_nearest(c, vertex);
    measure(c, NULL);
    if (c->topology->vertices.items[vertex].node < 0) {
        widen_to_nodes(c);
        measure(c, NULL);
    }
    return TUTTI_OK;
}

/* Inside a node, a pair keeps to its fastest links, and so a slower way carries nothing. */
static tutti_status around_routes(cut *c, uint32_t rank)
{
    TT_TRY(tt_route_edges(&c->router, (int)rank, c->usable, c->error));
    c->flow.steps += 4 * c->topology->edges.count;
    enclose_nearest(c, c->topology->ranks.items[rank]);
    measure(c, c->usable);
    return TUTTI_OK;
}

/* Tries one centre of each colour. The rarest go first, since they lie next to the faults. */
static tutti_status try_centres(cut *c, size_t count, tutti_status (*around)(cut *, uint32_t))
{
    size_t nclasses;
    if (!tt_group_colours(c->centres, count, c->classes, &nclasses))
        return tt_fail_memory(c->error);
    c->flow.steps = 0;
    for (size_t i = 0; i < nclasses && c->flow.steps < MAX_STEPS; i++)
        TT_TRY(around(c, c->classes[i].first));
    return TUTTI_OK;
}

static tutti_status try_nodes(cut *c)
{
    const tt_topology *t = c->topology;
    memset(c->centres, 0, (size_t)t->nnodes * sizeof *c->centres);
    for (int rank = 0; rank < tt_topology_nranks(t); rank++)
        c->centres[tt_topology_device(t, rank)->node] += c->colours[t->ranks.items[rank]];
    return try_centres(c, (size_t)t->nnodes, around_node);
}

static tutti_status try_switches(cut *c)
{
    const tt_topology *t = c->topology;
    for (size_t v = 0; v < t->vertices.count; v++) {
        const tt_vertex *vertex = &t->vertices.items[v];
        bool used = vertex->node < 0 || c->network.occupied[vertex->node];
        c->centres[v] = vertex->kind == TT_SWITCH && used ? c->colours[v] : 0;
    }
    return try_centres(c, t->vertices.count, around_vertex);
}

static tutti_status around_rank(cut *c, uint32_t rank)
{
    return around_vertex(c, c->topology->ranks.items[rank]);
}

static tutti_status try_ranks(cut *c)
{
    const tt_topology *t = c->topology;
    bool one_node = true;
    for (int rank = 0; rank < tt_topology_nranks(t); rank++) {
        c->centres[rank] = c->colours[t->ranks.items[rank]];
        one_node &= tt_topology_device(t, rank)->node == tt_topology_device(t, 0)->node;
    }
    return try_centres(c, t->ranks.count, one_node ? around_routes : around_rank);
}

/* The ranks that `crossing` treats differently are not alike. */
static void mark_roles(cut *c)
{
    const tt_topology *t = c->topology;
    int n = tt_topology_nranks(t);
    for (int rank = 0; rank < n; rank++) {
        uint64_t *colour = &c->colours[t->ranks.items[rank]];
        if (c->collective == TT_GATHER || c->collective == TT_SCATTER)
            *colour = rank == 0;
        if (c->collective == TT_SEND)
            *colour =
                tt_topology_device(t, rank)->node != tt_topology_device(t, (rank + 1) % n)->node;
    }
}

static tutti_status find_slowest(cut *c)
{
    mark_roles(c);
    if (!tt_refine_colours(&c->network, c->colours))
        return tt_fail_memory(c->error);
    TT_TRY(try_nodes(c));
    TT_TRY(try_ranks(c));
    TT_TRY(try_switches(c));
    enclose_nodes(c, 0, c->topology->nnodes / 2);
    measure(c, NULL);
    return TUTTI_OK;
}

static bool allocate(cut *c)
{
    size_t nvertices = c->topology->vertices.count + 1, nnodes = (size_t)c->topology->nnodes + 1;
    c->inside = calloc(nvertices, sizeof *c->inside);
    c->seen = calloc(nvertices, sizeof *c->seen);
    c->queue = calloc(nvertices, sizeof *c->queue);
    c->taken = calloc(nnodes, sizeof *c->taken);
    c->usable = calloc(c->topology->edges.count + 1, sizeof *c->usable);
    c->colours = calloc(nvertices, sizeof *c->colours);
    c->centres = calloc(TT_MAX(nvertices, nnodes), sizeof *c->centres);
    c->classes = calloc(TT_MAX(nvertices, nnodes), sizeof *c->classes);
    return c->inside && c->seen && c->queue && c->taken && c->usable && c->colours && c->centres &&
           c->classes && tt_max_flow_init(&c->flow, &c->network);
}

static void release(cut *c)
{
    free(c->inside);
    free(c->seen);
    free(c->queue);
    free(c->taken);
    free(c->usable);
    free(c->colours);
    free(c->centres);
    free(c->classes);
    tt_router_free(&c->router);
    tt_max_flow_free(&c->flow);
    tt_flow_network_free(&c->network);
}

tutti_status tt_topology_bound(const tt_topology *topology, const double *health,
                               tt_collective collective, size_t bytes, double *seconds,
                               tt_error *error)
{
    cut c = {.collective = collective, .error = error};
    c.topology = c.router.topology = &c.network.topology;
    tutti_status status = tt_flow_network_init(&c.network, topology, health, error);
    if (status == TUTTI_OK)
        status = allocate(&c) ? find_slowest(&c) : tt_fail_memory(error);
    *seconds = (double)bytes * c.slowest;
    release(&c);
    return status;
}
