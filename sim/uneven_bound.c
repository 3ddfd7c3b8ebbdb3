#include "sim/uneven_bound.h"

#include <math.h>

/* Around a vertex or a node. Links are symmetric, so one rate serves both ways. */
typedef struct cut {
    double rate;
    double out, in; /* bytes */
    double held;    /* of the blocks of the ranks inside */
    bool has_rank, has_root;
} cut;

typedef struct cuts {
    const tt_topology *topology;
    cut *all; /* for the vertices, and then for the nodes */
} cuts;

static cut *around_rank(cuts c, int rank)
{
    return &c.all[c.topology->ranks.items[rank]];
}

static cut *around_node(cuts c, int node)
{
    return &c.all[c.topology->vertices.count + (size_t)node];
}

static cut *around_node_of(cuts c, int rank)
{
    return around_node(c, tt_topology_device(c.topology, rank)->node);
}

static void add_rates(cuts c, const double *health)
{
    for (size_t e = 0; e < c.topology->edges.count; e++) {
        const tt_edge *edge = &c.topology->edges.items[e];
        int node = c.topology->vertices.items[edge->from].node;
        c.all[edge->from].rate += edge->rate * health[e];
        if (node >= 0 && node != c.topology->vertices.items[edge->to].node)
            around_node(c, node)->rate += edge->rate * health[e];
    }
}

static void carry(cut *from, cut *to, double bytes)
{
    if (from == to)
        return;
    from->out += bytes;
    to->in += bytes;
}

static void add_pairs(cuts c, const tt_traffic *traffic)
{
    int nranks = tt_topology_nranks(c.topology);
    for (int from = 0; from < nranks; from++) {
        for (int to = 0; to < nranks; to++) {
            double bytes = (double)traffic->bytes(traffic->context, from, to);
            carry(around_rank(c, from), around_rank(c, to), bytes);
            carry(around_node_of(c, from), around_node_of(c, to), bytes);
        }
    }
}

/* Every block crosses once to or from each rank, or only the root if there is one. */
static void add_blocks(cuts c, const tt_traffic *traffic, bool rooted, size_t ncuts)
{
    double total = 0;
    for (int rank = 0; rank < tt_topology_nranks(c.topology); rank++) {
        double bytes = (double)traffic->bytes(traffic->context, rank, rank);
        total += bytes;
        cut *both[] = {around_rank(c, rank), around_node_of(c, rank)};
        for (int i = 0; i < 2; i++) {
            both[i]->held += bytes;
            both[i]->has_rank = true;
            both[i]->has_root |= rank == 0;
        }
    }
    for (cut *each = c.all; each < c.all + ncuts; each++) {
        if (each->has_rank && (!rooted || each->has_root))
            each->in = total - each->held;
        if (each->held < total && !(rooted && each->has_root))
            each->out = each->held;
    }
}

tutti_status tt_raise_uneven_bound(const tt_topology *topology, const tt_sim_request *request,
                                   double *seconds, tt_error *error)
{
    size_t ncuts = topology->vertices.count + (size_t)topology->nnodes;
    cuts c = {topology, calloc(ncuts, sizeof *c.all)};
    if (!c.all)
        return tt_fail_memory(error);
    add_rates(c, request->health);
    if (request->collective == TT_ALLTOALL)
        add_pairs(c, request->traffic);
    else
        add_blocks(c, request->traffic, tt_collectives[request->collective].rooted, ncuts);
    for (const cut *each = c.all; each < c.all + ncuts; each++)
        if (each->rate > 0)
            *seconds = fmax(*seconds, fmax(each->out, each->in) / each->rate);
    free(c.all);
    return TUTTI_OK;
}
