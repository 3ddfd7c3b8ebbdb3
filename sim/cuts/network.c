#include "sim/cuts/network.h"

#include <string.h>

#define NONE UINT32_MAX
#define SEVERAL (NONE - 1)

/* Finds for each node the one vertex outside that its links lead to. An idle node with several,
 * as on rails, can carry data from one to another. Returns whether any node can be left out. */
static bool find_outlets(const tt_flow_network *n, const tt_topology *t, uint32_t *outlets)
{
    memset(outlets, 0xff, (size_t)t->nnodes * sizeof *outlets);
    for (size_t e = 0; e < t->edges.count; e++) {
        const tt_edge *edge = &t->edges.items[e];
        int node = t->vertices.items[edge->from].node;
        if (node >= 0 && node != t->vertices.items[edge->to].node)
            outlets[node] = outlets[node] == NONE || outlets[node] == edge->to ? edge->to : SEVERAL;
    }
    bool any = false;
    for (int node = 0; node < t->nnodes; node++) {
        if (n->occupied[node])
            outlets[node] = SEVERAL;
        any |= outlets[node] != SEVERAL;
    }
    return any;
}

/* `numbers` gets each vertex's new number. */
static tutti_status copy_kept(tt_flow_network *n, const tt_topology *t, const double *health,
                              const uint32_t *outlets, uint32_t *numbers, tt_error *error)
{
    tt_topology *kept = &n->topology;
    for (size_t v = 0; v < t->vertices.count; v++) {
        const tt_vertex *vertex = &t->vertices.items[v];
        bool needed = vertex->node < 0 || outlets[vertex->node] == SEVERAL;
        numbers[v] = needed ? (uint32_t)kept->vertices.count : NONE;
        if (needed)
            TT_TRY(tt_topology_add(kept, *vertex, error));
    }
    for (size_t e = 0; e < t->edges.count; e++) {
        tt_edge edge = t->edges.items[e];
        edge.from = numbers[edge.from];
        edge.to = numbers[edge.to];
        if (edge.from == NONE || edge.to == NONE || edge.rate == 0)
            continue;
        n->rates[kept->edges.count] = edge.rate * (health ? health[e] : 1);
        if (!TT_PUSH(kept->edges, edge))
            return tt_fail_memory(error);
    }
    tt_topology_drop_dead(kept, NULL); /* which lists each vertex's edges */
    kept->ranks.count = 0;
    for (size_t rank = 0; rank < t->ranks.count; rank++)
        if (!TT_PUSH(kept->ranks, numbers[t->ranks.items[rank]]))
            return tt_fail_memory(error);
    return TUTTI_OK;
}

static tutti_status fill(tt_flow_network *n, const tt_topology *t, const double *health,
                         uint32_t *outlets, uint32_t *numbers, tt_error *error)
{
    for (int rank = 0; rank < tt_topology_nranks(t); rank++)
        n->occupied[tt_topology_device(t, rank)->node] = true;
    if (find_outlets(n, t, outlets)) {
        TT_TRY(copy_kept(n, t, health, outlets, numbers, error));
    } else {
        n->topology = *t;
        n->borrowed = true;
        for (size_t e = 0; e < t->edges.count; e++)
            n->rates[e] = t->edges.items[e].rate * (health ? health[e] : 1);
    }
    n->topology.nnodes = t->nnodes;
    for (size_t rank = 0; rank < n->topology.ranks.count; rank++)
        n->has_rank[n->topology.ranks.items[rank]] = true;
    return TUTTI_OK;
}

tutti_status tt_flow_network_init(tt_flow_network *n, const tt_topology *t, const double *health,
                                  tt_error *error)
{
    size_t nvertices = t->vertices.count + 1, nnodes = (size_t)t->nnodes + 1;
    *n = (tt_flow_network){.rates = calloc(t->edges.count + 1, sizeof *n->rates),
                           .has_rank = calloc(nvertices, sizeof *n->has_rank),
                           .occupied = calloc(nnodes, sizeof *n->occupied)};
    uint32_t *outlets = calloc(nnodes, sizeof *outlets);
    uint32_t *numbers = calloc(nvertices, sizeof *numbers);
    tutti_status status = n->rates && n->has_rank && n->occupied && outlets && numbers
                              ? fill(n, t, health, outlets, numbers, error)
                              : tt_fail_memory(error);
    free(outlets);
    free(numbers);
    return status;
}

void tt_flow_network_free(tt_flow_network *n)
{
    if (!n->borrowed)
        tt_topology_free(&n->topology);
    free(n->rates);
    free(n->has_rank);
    free(n->occupied);
}
