#include "sim/cuts/flow.h"

#include <math.h>
#include <string.h>

#define UNSEEN UINT32_MAX

bool tt_max_flow_init(tt_max_flow *f, const tt_flow_network *network)
{
    size_t nvertices = network->topology.vertices.count + 1;
    *f = (tt_max_flow){network,
                       .spare = calloc(network->topology.edges.count + 1, sizeof *f->spare),
                       .level = calloc(nvertices, sizeof *f->level),
                       .untried = calloc(nvertices, sizeof *f->untried),
                       .path = calloc(nvertices, sizeof *f->path),
                       .queue = calloc(nvertices, sizeof *f->queue)};
    return f->spare && f->level && f->untried && f->path && f->queue;
}

void tt_max_flow_free(tt_max_flow *f)
{
    free(f->spare);
    free(f->level);
    free(f->untried);
    free(f->path);
    free(f->queue);
}

/* Numbers vertices by their distance from the senders, who are first in the queue, as far as the
 * nearest receiver that more data could reach. False if there is none. */
static bool find_levels(tt_max_flow *f, size_t nsenders)
{
    const tt_topology *t = &f->network->topology;
    memset(f->level, 0xff, t->vertices.count * sizeof *f->level);
    for (size_t i = 0; i < nsenders; i++)
        f->level[f->queue[i]] = 0;
    uint32_t last = UNSEEN;
    for (size_t i = 0, count = nsenders; i < count; i++) {
        uint32_t v = f->queue[i];
        f->untried[v] = TT_NO_EDGE;
        if (f->level[v] == last)
            continue;
        f->untried[v] = t->vertices.items[v].first_edge;
        TT_EACH_EDGE (e, t, v) {
            uint32_t to = t->edges.items[e].to;
            f->steps++;
            if (f->level[to] != UNSEEN || f->spare[e] <= 0)
                continue;
            f->level[to] = f->level[v] + 1;
            f->queue[count++] = to;
            if (f->network->has_rank[to])
                last = f->level[to];
        }
    }
    return last != UNSEEN;
}

static double fill_path(tt_max_flow *f, uint32_t length)
{
    double flow = INFINITY;
    for (uint32_t i = 0; i < length; i++)
        flow = TT_MIN(flow, f->spare[f->path[i]]);
    for (uint32_t i = 0; i < length; i++) {
        f->spare[f->path[i]] -= flow;
        f->spare[f->path[i] ^ 1] += flow;
    }
    f->steps += length;
    return flow;
}

/* Fills one way from a sender down the levels. Returns 0 if none is left. */
static double send_from(tt_max_flow *f, uint32_t sender)
{
    const tt_edge *edges = f->network->topology.edges.items;
    uint32_t v = sender, length = 0;
    while (length == 0 || !f->network->has_rank[v]) {
        uint32_t e = f->untried[v];
        f->steps++;
        if (e == TT_NO_EDGE && length == 0)
            return 0;
        if (e == TT_NO_EDGE) {
            f->level[v] = UNSEEN;
            v = edges[f->path[--length]].from;
        } else if (f->spare[e] > 0 && f->level[edges[e].to] == length + 1) {
            f->path[length++] = e;
            v = edges[e].to;
        } else {
            f->untried[v] = edges[e].next;
        }
    }
    return fill_path(f, length);
}

double tt_max_flow_find(tt_max_flow *f, const bool *inside, const bool *usable, double enough)
{
    const tt_topology *t = &f->network->topology;
    memcpy(f->spare, f->network->rates, t->edges.count * sizeof *f->spare);
    for (size_t e = 0; usable && e < t->edges.count; e++)
        f->spare[e] *= usable[e];
    size_t nsenders = 0;
    for (size_t rank = 0; rank < t->ranks.count; rank++)
        if (inside[t->ranks.items[rank]])
            f->queue[nsenders++] = t->ranks.items[rank];
    double total = 0, more;
    while (total < enough && find_levels(f, nsenders))
        for (size_t i = 0; i < nsenders; i++)
            while (total < enough && (more = send_from(f, f->queue[i])) > 0)
                total += more;
    return total;
}
