#include "topology/topology.h"

#include "base/collective.h"

#include <string.h>

tutti_status tt_topology_add(tt_topology *topology, tt_vertex vertex, tt_error *error)
{
    uint32_t index = (uint32_t)topology->vertices.count;
    bool device = vertex.kind == TT_DEVICE;
    if (device && topology->ranks.count == TT_MAX_RANKS)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "more than %d ranks", TT_MAX_RANKS);
    if (index == TT_MAX_VERTICES)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "more than %d devices, switches and NICs",
                       TT_MAX_VERTICES);
    vertex.first_edge = TT_NO_EDGE;
    if (!TT_PUSH(topology->vertices, vertex) || (device && !TT_PUSH(topology->ranks, index)))
        return tt_fail_memory(error);
    topology->nnodes = TT_MAX(topology->nnodes, vertex.node + 1);
    return TUTTI_OK;
}

static bool add_edge(tt_topology *topology, uint32_t from, uint32_t to, double rate, double latency)
{
    uint32_t *first = &topology->vertices.items[from].first_edge;
    if (!TT_PUSH(topology->edges, (tt_edge){from, to, *first, rate, latency}))
        return false;
    *first = (uint32_t)topology->edges.count - 1;
    return true;
}

tutti_status tt_topology_link(tt_topology *topology, uint32_t a, uint32_t b, double rate,
                              double latency, tt_error *error)
{
    if (!(rate >= TT_MIN_RATE && rate <= TT_MAX_RATE && latency >= 0))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "no link has %g B/s and a latency of %g s", rate,
                       latency);
    if (topology->edges.count == TT_MAX_EDGES)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "more than %d links", TT_MAX_EDGES / 2);
    if (!add_edge(topology, a, b, rate, latency) || !add_edge(topology, b, a, rate, latency))
        return tt_fail_memory(error);
    return TUTTI_OK;
}

void tt_topology_move_links(tt_topology *t, uint32_t from, uint32_t to)
{
    tt_edge *edges = t->edges.items;
    tt_vertex *vertices = t->vertices.items;
    for (uint32_t e; (e = vertices[from].first_edge) != TT_NO_EDGE;) {
        vertices[from].first_edge = edges[e].next;
        edges[e].from = edges[e ^ 1].to = to;
        edges[e].next = vertices[to].first_edge;
        vertices[to].first_edge = e;
    }
}

void tt_topology_drop_dead(tt_topology *topology, double *health)
{
    tt_vertex *vertices = topology->vertices.items;
    for (size_t v = 0; v < topology->vertices.count; v++)
        vertices[v].first_edge = TT_NO_EDGE;
    uint32_t kept = 0;
    for (size_t e = 0; e < topology->edges.count; e++) {
        tt_edge edge = topology->edges.items[e];
        if (edge.rate == 0 || (health && health[e] == 0))
            continue;
        edge.next = vertices[edge.from].first_edge;
        vertices[edge.from].first_edge = kept;
        if (health)
            health[kept] = health[e];
        topology->edges.items[kept++] = edge;
    }
    topology->edges.count = kept;
}

size_t tt_topology_count(const tt_topology *topology, tt_vertex_kind kind)
{
    size_t count = 0;
    for (size_t v = 0; v < topology->vertices.count; v++)
        count += topology->vertices.items[v].kind == kind;
    return count;
}

static uint64_t hash_figures(uint64_t hash, const double *figures, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        unsigned char bytes[sizeof *figures];
        hash = tt_hash(hash, memcpy(bytes, &figures[i], sizeof bytes), sizeof bytes);
    }
    return hash;
}

uint64_t tt_topology_hash(const tt_topology *topology)
{
    double fabric[] = {topology->routing, topology->seed};
    uint64_t hash = hash_figures(TT_HASH_SEED, fabric, TT_LENGTH(fabric));
    for (size_t v = 0; v < topology->vertices.count; v++) {
        const tt_vertex *vertex = &topology->vertices.items[v];
        double fields[] = {vertex->kind, vertex->node, vertex->rate, vertex->launch};
        hash = hash_figures(hash, fields, TT_LENGTH(fields));
        hash = hash_figures(hash, vertex->flops, TT_DTYPES);
    }
    for (size_t e = 0; e < topology->edges.count; e++) {
        const tt_edge *edge = &topology->edges.items[e];
        double fields[] = {edge->from, edge->to, edge->rate, edge->latency};
        hash = hash_figures(hash, fields, TT_LENGTH(fields));
    }
    return hash;
}

static void *duplicate(const void *items, size_t bytes)
{
    void *copy = malloc(bytes + 1);
    return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

#define DUPLICATE(vector)                                                                          \
    ((vector).capacity = (vector).count,                                                           \
     (vector).items = duplicate((vector).items, (vector).count * sizeof *(vector).items))

tutti_status tt_topology_copy(tt_topology *copy, const tt_topology *topology, tt_error *error)
{
    *copy = *topology;
    DUPLICATE(copy->vertices);
    DUPLICATE(copy->edges);
    DUPLICATE(copy->ranks);
    bool allocated = copy->vertices.items && copy->edges.items && copy->ranks.items;
    return allocated ? TUTTI_OK : tt_fail_memory(error);
}

void tt_topology_free(tt_topology *topology)
{
    free(topology->vertices.items);
    free(topology->edges.items);
    free(topology->ranks.items);
    *topology = (tt_topology){0};
}
