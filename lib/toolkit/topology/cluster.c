#include "toolkit/topology/cluster.h"

#include <math.h>
#include <stdio.h>

enum { LEAF_PORTS = 32 };

typedef struct site {
    tt_topology *cluster;
    const tt_topology *node;
    tt_fabric fabric;
    uint32_t nnodes, nnics;
    double node_rate; /* of all its NICs */
    tt_error *error;
} site;

static tutti_status copy_node(const site *s, uint32_t index)
{
    uint32_t base = (uint32_t)s->cluster->vertices.count;
    for (size_t v = 0; v < s->node->vertices.count; v++) {
        tt_vertex vertex = s->node->vertices.items[v];
        vertex.node = (int)index;
        TT_TRY(tt_topology_add(s->cluster, vertex, s->error));
    }
    for (size_t e = 0; e < s->node->edges.count; e += 2) {
        const tt_edge *edge = &s->node->edges.items[e];
        TT_TRY(tt_topology_link(s->cluster, base + edge->from, base + edge->to, edge->rate,
                                edge->latency, s->error));
    }
    return TUTTI_OK;
}

static tutti_status add_switches(const site *s, const char *name, uint32_t count)
{
    tt_vertex vertex = {.kind = TT_SWITCH, .node = -1, .reduces = s->fabric.reduces};
    for (uint32_t i = 0; i < count; i++) {
        snprintf(vertex.name, sizeof vertex.name, "%s.%u", name, i);
        TT_TRY(tt_topology_add(s->cluster, vertex, s->error));
    }
    return TUTTI_OK;
}

static tutti_status join(const site *s, uint32_t a, uint32_t b, double rate)
{
    return tt_topology_link(s->cluster, a, b, rate, s->fabric.latency / 2, s->error);
}

/* Each run of `nodes_each` nodes gets `rails` switches, which take a node's NICs in turn. */
static tutti_status plug_in(const site *s, const char *name, uint32_t nodes_each, uint32_t rails)
{
    uint32_t first = (uint32_t)s->cluster->vertices.count;
    TT_TRY(add_switches(s, name, (uint32_t)tt_divide_up(s->nnodes, nodes_each) * rails));
    for (uint32_t v = 0, nics = 0; v < first; v++) {
        const tt_vertex *nic = &s->cluster->vertices.items[v];
        if (nic->kind == TT_NIC)
            TT_TRY(join(s, v, first + (uint32_t)nic->node / nodes_each * rails + nics++ % rails,
                        nic->rate));
    }
    return TUTTI_OK;
}

static uint32_t count_spines(const site *s, uint32_t ports_down)
{
    if (s->fabric.spines != TT_SPINE_A_PORT)
        return s->fabric.spines;
    return (uint32_t)fmin(fmax(round(ports_down / s->fabric.oversubscription), 1), TT_MAX_SPINES);
}

static tutti_status build_tree(const site *s, uint32_t rails)
{
    uint32_t nodes_each = s->fabric.nodes_per_leaf;
    if (nodes_each == 0)
        nodes_each = TT_MAX(LEAF_PORTS * rails / s->nnics, 1);
    uint32_t leaves = (uint32_t)s->cluster->vertices.count;
    TT_TRY(plug_in(s, "leaf", nodes_each, rails));
    uint32_t spines = (uint32_t)s->cluster->vertices.count;
    if (spines - leaves == 1)
        return TUTTI_OK;
    uint32_t nspines = count_spines(s, nodes_each * (s->nnics / rails));
    TT_TRY(add_switches(s, "spine", nspines));
    for (uint32_t leaf = leaves; leaf < spines; leaf++) {
        const tt_topology *cluster = s->cluster;
        double a_nic = cluster->edges.items[cluster->vertices.items[leaf].first_edge].rate;
        double down = nodes_each * (rails > 1 ? a_nic : s->node_rate);
        for (uint32_t i = 0; i < nspines; i++)
            TT_TRY(join(s, leaf, spines + i, down / s->fabric.oversubscription / nspines));
    }
    return TUTTI_OK;
}

/* The longest side comes last, where halving the node numbers cuts across it. */
static void choose_shape(uint32_t nnodes, uint32_t dimensions, uint32_t *shape)
{
    for (uint32_t d = 0; d < dimensions; d++) {
        shape[d] = (uint32_t)(pow(nnodes, 1.0 / (dimensions - d)) + 1e-6);
        while (nnodes % shape[d] != 0)
            shape[d]--;
        nnodes /= shape[d];
    }
}

static tutti_status build_torus(site *s)
{
    uint32_t *shape = s->fabric.shape, routers = (uint32_t)s->cluster->vertices.count;
    if (shape[0] == 0)
        choose_shape(s->nnodes, s->fabric.dimensions, shape);
    double rate = s->fabric.rate > 0 ? s->fabric.rate : s->node_rate / (2 * s->fabric.dimensions);
    TT_TRY(plug_in(s, "router", 1, 1));
    for (uint32_t d = 0, stride = 1; d < s->fabric.dimensions; stride *= shape[d++]) {
        for (uint32_t node = 0; node < s->nnodes; node++) {
            uint32_t place = node / stride % shape[d];
            uint32_t next = node - place * stride + (place + 1) % shape[d] * stride;
            /* Both ways round a side of two join the same routers, and work as one link. */
            if (shape[d] > 2 || next > node)
                TT_TRY(join(s, routers + node, routers + next, shape[d] == 2 ? 2 * rate : rate));
        }
    }
    return TUTTI_OK;
}

tutti_status tt_topology_cluster(tt_topology *cluster, const tt_topology *node, int nnodes,
                                 tt_fabric fabric, tt_error *error)
{
    site s = {cluster, node, fabric, (uint32_t)nnodes, .error = error};
    cluster->routing = fabric.routing;
    cluster->seed = fabric.seed;
    for (size_t v = 0; v < node->vertices.count; v++) {
        if (node->vertices.items[v].kind == TT_NIC) {
            s.nnics++;
            s.node_rate += node->vertices.items[v].rate;
        }
    }
    for (uint32_t index = 0; index < s.nnodes; index++)
        TT_TRY(copy_node(&s, index));
    if (s.nnics == 0 || s.nnodes == 0)
        return TUTTI_OK;
    switch (fabric.kind) {
    case TT_ONE_SWITCH:
        return plug_in(&s, "fabric", s.nnodes, 1);
    case TT_RAILS:
        return build_tree(&s, s.nnics);
    case TT_FAT_TREE:
        return build_tree(&s, 1);
    case TT_TORUS:
        return build_torus(&s);
    default:
        return TUTTI_OK;
    }
}
