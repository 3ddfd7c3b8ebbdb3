#include "topology/parallel.h"

#include "topology/spines.h"

#include <string.h>

/* A switch in a node that joins devices and nothing else. */
static bool is_hub(const tt_topology *t, uint32_t vertex)
{
    const tt_vertex *vertices = t->vertices.items;
    if (vertices[vertex].kind != TT_SWITCH || vertices[vertex].node < 0)
        return false;
    TT_EACH_EDGE (e, t, vertex)
        if (vertices[t->edges.items[e].to].kind != TT_DEVICE)
            return false;
    return vertices[vertex].first_edge != TT_NO_EDGE;
}

/* Whether `a` has a link to each device that `b` has one to. */
static bool covers(const tt_topology *t, uint32_t a, uint32_t b)
{
    TT_EACH_EDGE (e, t, b) {
        bool found = false;
        TT_EACH_EDGE (f, t, t->edges.items[e].to)
            found |= t->edges.items[f].to == a;
        if (!found)
            return false;
    }
    return true;
}

/* In one group, a switch may have lost some links. Other switches must have the same devices at a
 * like rate, or PCIe would count as parallel to NVLink. */
static bool are_parallel(const tt_topology *t, uint32_t a, uint32_t b)
{
    const tt_vertex *x = &t->vertices.items[a], *y = &t->vertices.items[b];
    if (strncmp(x->name, y->name, strcspn(x->name, ".") + 1) == 0)
        return covers(t, a, b) || covers(t, b, a);
    double ratio = t->edges.items[x->first_edge].rate / t->edges.items[y->first_edge].rate;
    return x->reduces == y->reduces && ratio > 0.5 && ratio < 2 && covers(t, a, b) &&
           covers(t, b, a);
}

/* A node's vertices lie together. */
static void join_switches(tt_topology *t)
{
    const tt_vertex *vertices = t->vertices.items;
    for (uint32_t a = 0; a < t->vertices.count; a++) {
        if (!is_hub(t, a))
            continue;
        for (uint32_t b = a + 1; b < t->vertices.count && vertices[b].node == vertices[a].node; b++)
            if (is_hub(t, b) && are_parallel(t, a, b))
                tt_topology_move_links(t, b, a);
    }
}

/* Leaves `twin` with no rate. */
static void add_link(tt_edge *edges, double *health, uint32_t kept, uint32_t twin)
{
    for (uint32_t back = 0; back < 2; back++) {
        uint32_t a = kept ^ back, b = twin ^ back;
        double sum = edges[a].rate + edges[b].rate;
        if (health)
            health[a] = (health[a] * edges[a].rate + health[b] * edges[b].rate) / sum;
        edges[a].rate = TT_MIN(sum, TT_MAX_RATE);
        edges[a].latency = TT_MAX(edges[a].latency, edges[b].latency);
        edges[b].rate = 0;
    }
}

/* `latest` has for each vertex an edge that enters it, or TT_NO_EDGE. */
static void join_links(tt_topology *t, double *health, uint32_t *latest)
{
    tt_edge *edges = t->edges.items;
    const tt_vertex *vertices = t->vertices.items;
    for (uint32_t v = 0; v < t->vertices.count; v++) {
        TT_EACH_EDGE (e, t, v) {
            uint32_t to = edges[e].to;
            bool spreads = vertices[v].node >= 0 || t->routing == TT_ADAPTIVE;
            if (to < v || !spreads || vertices[to].node != vertices[v].node)
                continue;
            if (latest[to] != TT_NO_EDGE && edges[latest[to]].from == v)
                add_link(edges, health, latest[to], e);
            else
                latest[to] = e;
        }
    }
}

tutti_status tt_topology_join_parallel(tt_topology *topology, double *health, tt_error *error)
{
    if (topology->routing == TT_ADAPTIVE)
        TT_TRY(tt_topology_join_spines(topology, error));
    uint32_t *latest = malloc(topology->vertices.count * sizeof *latest);
    if (!latest)
        return tt_fail_memory(error);
    memset(latest, 0xff, topology->vertices.count * sizeof *latest);
    join_switches(topology);
    join_links(topology, health, latest);
    free(latest);
    tt_topology_drop_dead(topology, health);
    return TUTTI_OK;
}
