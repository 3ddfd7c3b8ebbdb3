#include "topology/regions.h"

#include <string.h>

typedef struct tt_candidate {
    uint64_t cost;
    uint32_t vertex, slot;
} candidate;

static void push(candidate *heap, size_t *count, candidate item)
{
    size_t at = (*count)++;
    for (; at > 0 && heap[(at - 1) / 2].cost > item.cost; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

static candidate pop(candidate *heap, size_t *count)
{
    candidate least = heap[0], item = heap[--*count];
    size_t at = 0;
    for (size_t child = 1; child < *count; at = child, child = 2 * at + 1) {
        child += child + 1 < *count && heap[child + 1].cost < heap[child].cost;
        if (item.cost <= heap[child].cost)
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
    return least;
}

static uint64_t cost_of(const tt_topology *topology, const tt_edge *edge)
{
    const tt_vertex *from = &topology->vertices.items[edge->from];
    uint64_t cost = (uint64_t)(TT_MAX_RATE / edge->rate);
    if (from->kind == TT_DEVICE)
        cost += TT_DEVICE_COST;
    if (from->kind == TT_NIC && topology->vertices.items[edge->to].node != from->node)
        cost += TT_EXIT_COST;
    return cost;
}

static void list_arcs(tt_regions *r, const tt_topology *topology)
{
    uint32_t count = 0;
    for (uint32_t v = 0; v < r->nvertices; v++) {
        TT_EACH_EDGE (e, topology, v) {
            const tt_edge *edge = &topology->edges.items[e];
            r->costs[e] = cost_of(topology, edge);
            if (r->positions[edge->to].region == r->positions[v].region)
                r->arcs[count++] = (tt_arc){e, edge->to, r->positions[edge->to].slot};
        }
        r->positions[v + 1].first_arc = count;
    }
}

bool tt_regions_init(tt_regions *r, const tt_topology *topology, bool by_node)
{
    size_t nvertices = topology->vertices.count, nedges = topology->edges.count;
    *r = (tt_regions){nvertices,
                      .positions = calloc(nvertices + 1, sizeof *r->positions),
                      .sizes = calloc((size_t)topology->nnodes + 1, sizeof *r->sizes),
                      .costs = calloc(nedges + 1, sizeof *r->costs),
                      .arcs = calloc(nedges + 1, sizeof *r->arcs),
                      .searches = calloc(nvertices + 1, sizeof(tt_cheapest *)),
                      .heap = calloc(nedges + 1, sizeof *r->heap)};
    if (!r->positions || !r->sizes || !r->costs || !r->arcs || !r->searches || !r->heap) {
        tt_regions_free(r);
        return false;
    }
    for (size_t v = 0; v < nvertices; v++) {
        uint32_t region = by_node ? (uint32_t)(topology->vertices.items[v].node + 1) : 0;
        r->positions[v] = (tt_position){.region = region, .slot = r->sizes[region]++};
    }
    list_arcs(r, topology);
    return true;
}

/* Dijkstra's. */
static void search(tt_regions *r, uint32_t origin, tt_cheapest *found)
{
    size_t count = 0;
    found[r->positions[origin].slot].cost = 0;
    push(r->heap, &count, (candidate){0, origin, r->positions[origin].slot});
    while (count > 0) {
        candidate nearest = pop(r->heap, &count);
        if (nearest.cost > found[nearest.slot].cost)
            continue;
        const tt_arc *end = r->arcs + r->positions[nearest.vertex + 1].first_arc;
        for (const tt_arc *arc = r->arcs + r->positions[nearest.vertex].first_arc; arc < end;
             arc++) {
            uint64_t cost = nearest.cost + r->costs[arc->edge];
            if (cost == found[arc->slot].cost) {
                found[arc->slot].entry = TT_NO_EDGE;
            } else if (cost < found[arc->slot].cost) {
                found[arc->slot] = (tt_cheapest){cost, arc->edge};
                push(r->heap, &count, (candidate){cost, arc->to, arc->slot});
            }
        }
    }
}

const tt_cheapest *tt_regions_search(tt_regions *r, uint32_t origin)
{
    if (r->searches[origin])
        return r->searches[origin];
    size_t bytes = r->sizes[r->positions[origin].region] * sizeof(tt_cheapest);
    tt_cheapest *found = malloc(bytes);
    if (!found)
        return NULL;
    search(r, origin, memset(found, 0xff, bytes));
    r->kept_bytes += bytes;
    return r->searches[origin] = found;
}

void tt_regions_forget(tt_regions *r)
{
    for (size_t v = 0; v < r->nvertices && r->searches; v++) {
        free(r->searches[v]);
        r->searches[v] = NULL;
    }
    r->kept_bytes = 0;
}

void tt_regions_free(tt_regions *r)
{
    tt_regions_forget(r);
    free(r->positions);
    free(r->sizes);
    free(r->costs);
    free(r->arcs);
    free(r->searches);
    free(r->heap);
    *r = (tt_regions){0};
}
