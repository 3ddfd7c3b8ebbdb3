#pragma once

#include "topology/topology.h"

#include <string.h>

static inline bool tt_same_vertex(const tt_vertex *a, const tt_vertex *b)
{
    bool same = a->kind == b->kind && a->node == b->node && a->rate == b->rate &&
                a->launch == b->launch && a->reduces == b->reduces && strcmp(a->name, b->name) == 0;
    for (int dtype = 0; dtype < TT_DTYPES; dtype++)
        same &= a->flops[dtype] == b->flops[dtype];
    return same;
}

static inline bool tt_same_topology(const tt_topology *a, const tt_topology *b)
{
    bool same = a->vertices.count == b->vertices.count && a->edges.count == b->edges.count &&
                a->routing == b->routing && a->seed == b->seed;
    for (size_t v = 0; v < a->vertices.count && same; v++)
        same = tt_same_vertex(&a->vertices.items[v], &b->vertices.items[v]);
    for (size_t e = 0; e < a->edges.count && same; e++) {
        const tt_edge *p = &a->edges.items[e], *q = &b->edges.items[e];
        same =
            p->from == q->from && p->to == q->to && p->rate == q->rate && p->latency == q->latency;
    }
    return same;
}
