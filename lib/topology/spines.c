#include "topology/spines.h"

#define NONE UINT32_MAX

typedef struct tree {
    tt_topology *topology;
    uint32_t *levels; /* links from the nearest node */
    uint32_t *order;  /* the vertices by level */
    uint32_t *owners; /* the first switch above each vertex that has stayed */
    uint32_t *marks;  /* the switch that last counted each vertex */
    uint32_t *votes;  /* for each owner, how many below the present switch it has */
    uint32_t *widths; /* for each owner, how many it has below */
} tree;

static size_t find_levels(tree *t)
{
    const tt_topology *topology = t->topology;
    size_t count = 0;
    for (uint32_t v = 0; v < topology->vertices.count; v++) {
        t->levels[v] = topology->vertices.items[v].node < 0 ? NONE : 0;
        t->owners[v] = t->marks[v] = NONE;
        if (t->levels[v] == 0)
            t->order[count++] = v;
    }
    for (size_t i = 0; i < count; i++) {
        TT_EACH_EDGE (e, topology, t->order[i]) {
            uint32_t to = topology->edges.items[e].to;
            if (t->levels[to] == NONE)
                t->levels[t->order[count++] = to] = t->levels[t->order[i]] + 1;
        }
    }
    return count;
}

/* An earlier switch with mostly the same switches below, since either may have lost links. */
static uint32_t find_twin(tree *t, uint32_t v)
{
    const tt_edge *edges = t->topology->edges.items;
    uint32_t best = NONE;
    TT_EACH_EDGE (e, t->topology, v) {
        uint32_t below = edges[e].to, owner = t->owners[below];
        if (t->levels[below] >= t->levels[v] || t->marks[below] == v)
            continue;
        t->marks[below] = v;
        t->widths[v]++;
        if (owner == NONE)
            continue;
        t->votes[owner]++;
        if (best == NONE || t->votes[owner] > t->votes[best])
            best = owner;
    }
    bool parallel = best != NONE && 2 * t->votes[best] > TT_MIN(t->widths[v], t->widths[best]);
    TT_EACH_EDGE (e, t->topology, v)
        if (t->owners[edges[e].to] != NONE)
            t->votes[t->owners[edges[e].to]] = 0;
    return parallel ? best : NONE;
}

static bool are_linked(const tt_topology *topology, uint32_t a, uint32_t b)
{
    TT_EACH_EDGE (e, topology, a)
        if (topology->edges.items[e].to == b)
            return true;
    return false;
}

static void join_switch(tree *t, uint32_t v)
{
    tt_topology *topology = t->topology;
    uint32_t twin = find_twin(t, v);
    uint32_t kept = twin == NONE || are_linked(topology, v, twin) ? v : twin;
    TT_EACH_EDGE (e, topology, v) {
        uint32_t below = topology->edges.items[e].to;
        if (t->levels[below] < t->levels[v] && t->owners[below] == NONE) {
            t->owners[below] = kept;
            t->widths[kept] += kept != v;
        }
    }
    if (kept != v)
        tt_topology_move_links(topology, v, kept);
}

tutti_status tt_topology_join_spines(tt_topology *topology, tt_error *error)
{
    size_t n = topology->vertices.count;
    uint32_t *room = calloc(6 * n + 1, sizeof *room);
    if (!room)
        return tt_fail_memory(error);
    tree t = {topology, room, room + n, room + 2 * n, room + 3 * n, room + 4 * n, room + 5 * n};
    size_t count = find_levels(&t);
    /* A leaf, at level 1, is chosen by the NIC. Within a level, the first switch is kept. */
    uint32_t top = count > 0 ? t.levels[t.order[count - 1]] : 0;
    for (uint32_t level = 2; level <= top; level++)
        for (uint32_t v = 0; v < n; v++)
            if (t.levels[v] == level)
                join_switch(&t, v);
    free(room);
    return TUTTI_OK;
}
