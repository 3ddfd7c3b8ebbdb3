#include "sim/nccl/tuning.h"

#include "sim/nccl/algorithms.h"

#include <math.h>
#include <string.h>

/* The ratios are those of NCCL's own tables (src/graph/tuning.cc at v2.27.7-1). LL sends a flag
 * with every word, and crosses the network through host memory. LL128 sends one in 128 bytes.
 * Simple sends none, but waits for a memory fence at each hop, and flushes what a NIC delivers,
 * which takes as long again as the crossing. */
static const struct {
    double call, hop, crossing; /* seconds that it adds */
    double fences, flushes, links, network;
    size_t least_chunk, most_chunk; /* as calcCollChunking in src/enqueue.cc picks them */
} protocols[TT_PROTOCOLS] = {
    [TT_LL] = {0, 0, 0, 0, 0, 0.35, 0.125, 32 * TT_KIB, 32 * TT_KIB},
    [TT_LL128] = {7.4e-6, 1.3e-6, 2.9e-6, 0, 0, 0.92, 0.92, 32 * TT_KIB, 512 * TT_KIB},
    [TT_SIMPLE] = {1.8e-6, 0, 0, 1, 1, 1, 1, 512 * TT_KIB, 512 * TT_KIB},
};

enum {
    SWITCH_FENCES = 7,    /* beyond its two hops, for NCCL's 25 us */
    CHANNEL_BYTES = 4096, /* of a step, below which NCCL uses fewer channels */
    PIPELINE_TILES = 8,
    SWITCH_CHANNELS = 16,
    SEND_CHANNELS = 32,            /* that all of a rank's peers share */
    SEND_CHANNEL_BYTES = 16 << 20, /* above which a send takes more than its share */
    SEND_CHUNK = 128 << 10,        /* over the network */
    MOST_LL_SEND = 16 << 10,
};

/* A channel is one block of threads, which NCCL takes to fill one NVLink. */
#define CHANNEL_RATE 25e9
/* What NCCL expects to keep of a channel's rate in a tree. */
#define TREE_SHARE 0.92
/* What its tables add to a crossing in nvls_tree. */
#define SWITCH_CROSSING 6.9e-6
/* A way with more channels must be this much faster. */
#define TOLERANCE 1.01
#define MOST_MESSAGE_BYTES ((size_t)1 << 36)

/* One way to run a call, with the machine's figures as its protocol changes them. */
typedef struct way {
    const tt_nccl_machine *machine;
    const double *cost;
    tt_collective collective;
    double bytes;
    tt_nccl_plan plan;
    tt_protocol protocol;
    double near_hop, far_hop; /* seconds */
    double near, far;         /* seconds for a byte, shared out over all channels */
} way;

static way with(way w, const tt_algorithm *algorithm, tt_protocol protocol, int channels,
                double efficiency)
{
    const tt_figures *f = &w.machine->figures;
    tt_surcharge s = {w.cost[TT_CALL] + protocols[protocol].call,
                      w.cost[TT_HOP] + protocols[protocol].hop +
                          w.cost[TT_FENCE] * protocols[protocol].fences,
                      w.cost[TT_NETWORK_HOP] + protocols[protocol].crossing +
                          (f->far.latency + w.cost[TT_NETWORK_HOP]) * protocols[protocol].flushes,
                      w.cost[TT_LINK_EFFICIENCY] * protocols[protocol].links * efficiency,
                      w.cost[TT_NETWORK_EFFICIENCY] * protocols[protocol].network};
    /* Rings and sends stream, so one tile with one latency a step describes them. */
    size_t whole = tt_align_up(TT_MIN((size_t)w.bytes, MOST_MESSAGE_BYTES), TT_CACHE_LINE);
    w.plan = (tt_nccl_plan){algorithm, channels, whole, .surcharge = s};
    w.protocol = protocol;
    w.near_hop = f->near.ring_latency + s.hop;
    w.far_hop = f->far.latency + s.hop + s.network_hop;
    w.near = f->near.ring[channels - 1] / channels / s.links;
    w.far = f->far.ring[channels - 1] / channels / s.network;
    return w;
}

/* A short call has too few of NCCL's channels to fill links that take `near` for a byte. */
static void limit_to(way *w, double channels, double near)
{
    double share = fmin(1, fmax(channels, 1) * CHANNEL_RATE * near);
    if (share > 0) {
        w->plan.surcharge.links *= share;
        w->near /= share;
    }
}

static way stepping(way w, double step_bytes)
{
    limit_to(&w, step_bytes / CHANNEL_BYTES, w.near * w.plan.surcharge.links);
    return w;
}

/* Cuts a pipelined call into tiles of `chunks` chunks, and returns the bytes of one tile. */
static double cut_into(way *w, size_t chunk, int chunks, int widest)
{
    w->plan.message_bytes = tt_align_up(chunk, TT_CACHE_LINE) * (size_t)widest;
    return fmin(w->bytes, (double)chunk * chunks);
}

static double cut(way *w, int chunks, int widest)
{
    size_t chunk = (size_t)w->bytes / (size_t)(chunks * PIPELINE_TILES);
    chunk = TT_MIN(TT_MAX(chunk, protocols[w->protocol].least_chunk),
                   protocols[w->protocol].most_chunk);
    return cut_into(w, chunk, chunks, widest);
}

static tt_nccl_plan taking(way w, double seconds)
{
    w.plan.estimate = w.machine->figures.launch + w.plan.surcharge.call + seconds;
    return w.plan;
}

static tt_nccl_plan ring(way w)
{
    int n = w.machine->nranks, nodes = w.machine->nnodes;
    if (tt_collectives[w.collective].rooted) {
        double tile = cut(&w, w.plan.channels, 1);
        return taking(w, (n - nodes) * (w.near_hop + tile * w.near) +
                             (nodes - 1) * (w.far_hop + tile * w.far) +
                             (w.bytes - tile) * fmax(w.near, w.far));
    }
    int rounds = w.collective == TT_ALLREDUCE ? 2 : 1;
    int crossings = nodes > 1 ? TT_MIN(nodes, n - 1) : 0;
    return taking(w, rounds * ((n - 1 - crossings) * w.near_hop + crossings * w.far_hop +
                               w.bytes * (n - 1) / n * fmax(w.near, w.far)));
}

/* How many times the data leaves the busiest node of two binary trees. */
static double tree_load(int nodes)
{
    return nodes == 1 ? 0 : nodes == 2 ? 1 : nodes == 3 ? 1.5 : 2;
}

/* Up and down the trees, for a tile. */
static double tree_path(const way *w, double tile)
{
    int nodes = w->machine->nnodes;
    return 2 * tt_log2_up((size_t)nodes) * (w->far_hop + tile * w->far * (nodes > 2 ? 0.75 : 1));
}

static tt_nccl_plan tree(way w)
{
    int size = w.machine->node_size;
    /* NCCL's tables halve what LL128 adds to a hop here, and slow the network where a node has
     * both a parent and children. */
    w.plan.surcharge.hop -= protocols[w.protocol].hop / 2;
    w.near_hop -= protocols[w.protocol].hop / 2;
    w.far_hop -= protocols[w.protocol].hop / 2;
    if (w.machine->nnodes > 2) {
        w.plan.surcharge.network *= w.cost[TT_TREE_EFFICIENCY];
        w.far /= w.cost[TT_TREE_EFFICIENCY];
    }
    double tile = cut(&w, 2 * w.plan.channels, 2);
    return taking(w, 2 * (size - 1) * (w.near_hop + tile * w.near) + tree_path(&w, tile) +
                         (w.bytes - tile) * fmax(2 * w.near, tree_load(w.machine->nnodes) * w.far));
}

/* What a device takes of a tile on one of NCCL's channels, as in calcCollChunking. */
static size_t switch_chunk(const way *w)
{
    int nodes = w->machine->nnodes;
    double tiles = w->bytes / (SWITCH_CHANNELS * w->machine->node_size * 128.0 * TT_KIB);
    if (nodes == 1)
        return TT_KIB * (tiles >= 64 ? 128 : tiles >= 4 ? 64 : tiles >= 0.5 ? 32 : 16);
    return TT_KIB * (tiles >= 4 && nodes < 4 ? 128 : tiles >= 0.5 ? 64 : 32);
}

static tt_nccl_plan nvls(way w)
{
    const tt_figures *f = &w.machine->figures;
    int size = w.machine->node_size;
    double tile = cut_into(&w, switch_chunk(&w) * SWITCH_CHANNELS / 2, 2 * size, 2 * size);
    w.plan.in_switch = true;
    w.plan.surcharge.call += SWITCH_FENCES * w.cost[TT_FENCE];
    w.plan.surcharge.network_hop += SWITCH_CROSSING;
    w.far_hop += SWITCH_CROSSING;
    w.near = (1 + 1.0 / size) * f->near.pair / w.plan.surcharge.links;
    w.far = f->far.all / size / w.plan.surcharge.network;
    return taking(w, 2 * (w.near_hop + tile * w.near) + tree_path(&w, tile) +
                         (w.bytes - tile) * fmax(w.near, tree_load(w.machine->nnodes) * w.far));
}

static tt_nccl_plan pat(way w)
{
    int n = w.machine->nranks;
    return taking(w, tt_log2_up((size_t)n) * w.far_hop + w.bytes * (n - 1) / n * w.far);
}

static tt_nccl_plan sendrecv(way w)
{
    const tt_figures *f = &w.machine->figures;
    int n = w.machine->nranks;
    double far = f->far.all / w.plan.surcharge.network;
    if (w.machine->nnodes == 1)
        limit_to(&w, fmax((double)SEND_CHANNELS / n, w.bytes / SEND_CHANNEL_BYTES), f->near.shift);
    return taking(w, fmax(w.near_hop + w.bytes * f->near.shift / w.plan.surcharge.links,
                          w.machine->nnodes == 1 ? 0 : w.far_hop + w.bytes * far));
}

/* A group of sends and receives, all under way at once. The kernel takes up one peer after another,
 * itself too, each for the time of an LL hop. So do the proxies, for their half of a crossing. */
static tt_nccl_plan group(way w, bool pxn)
{
    const tt_figures *f = &w.machine->figures;
    int n = w.machine->nranks, size = w.machine->node_size;
    bool all = w.collective == TT_ALLTOALL;
    w.plan.least_seconds = n * w.cost[TT_ISSUE_PEER];
    w.plan.surcharge.call +=
        n * (f->near.ring_latency + w.cost[TT_HOP]) + (n - size) * w.cost[TT_NETWORK_HOP] / 2;
    double block = w.bytes / n, near = (all ? f->near.all : f->near.fan) / w.plan.surcharge.links;
    double far = all ? f->far.all : f->far.one;
    if (pxn && w.collective == TT_SCATTER)
        far = fmax(f->far.all / size, near * w.plan.surcharge.network);
    if (pxn)
        cut_into(&w, SEND_CHUNK, 1, all ? size : 1);
    double across =
        w.far_hop + (pxn ? w.near_hop : 0) + (n - size) * block * far / w.plan.surcharge.network;
    return taking(w, fmax(w.near_hop + block * (size - 1) * near, n == size ? 0 : across));
}

typedef struct contest {
    const char *only; /* the start of a name, or NULL */
    tt_nccl_plan best;
} contest;

static void enter(contest *c, tt_nccl_plan plan)
{
    const char *name = plan.algorithm->name;
    bool named = !c->only || (strlen(c->only) == strcspn(name, "/") &&
                              strncmp(name, c->only, strlen(c->only)) == 0);
    if (named && plan.estimate * TOLERANCE < c->best.estimate)
        c->best = plan;
}

/* The size of one send settles its protocol. */
static void enter_sends(contest *c, way w, const tt_costs *costs)
{
    const tt_nccl_machine *m = w.machine;
    bool paired = tt_collective_is_paired(w.collective);
    double bytes = paired ? w.bytes : w.bytes / m->nranks;
    tt_protocol p = bytes <= MOST_LL_SEND && !costs->no_ll ? TT_LL : TT_SIMPLE;
    bool pxn = !paired && m->device_links && m->nnodes > 1 && m->node_size > 1;
    w = with(w, pxn ? &tt_nccl_pxn[p] : &tt_nccl_p2p[p], p, 1, 1);
    enter(c, paired ? sendrecv(w) : group(w, pxn));
}

static void enter_protocol(contest *c, way w, tt_protocol p)
{
    const tt_nccl_machine *m = w.machine;
    double step_bytes = tt_collectives[w.collective].rooted ? w.bytes : w.bytes / m->nranks;
    bool trees = w.collective == TT_ALLREDUCE && (m->nnodes > 1 || c->only);
    for (int channels = 1; channels <= TT_MAX_CHANNELS; channels++) {
        if (channels == 1 || channels * CHANNEL_BYTES <= step_bytes)
            enter(c, ring(stepping(with(w, &tt_nccl_ring[p], p, channels, 1), step_bytes)));
        if (trees && channels <= m->node_size &&
            (channels == 1 || channels * CHANNEL_BYTES <= w.bytes))
            enter(c,
                  tree(stepping(with(w, &tt_nccl_tree[p], p, channels, w.cost[TT_TREE_EFFICIENCY]),
                                w.bytes)));
    }
}

/* Its algorithm is NULL if none has that name. */
static tt_nccl_plan fastest(way w, const tt_costs *costs, const char *only)
{
    const tt_nccl_machine *m = w.machine;
    contest c = {only, {.estimate = INFINITY}};
    if (tt_algorithm_serves(tt_nccl_p2p, w.collective)) {
        enter_sends(&c, w, costs);
        return c.best;
    }
    if (!costs->no_ll)
        enter_protocol(&c, w, TT_LL);
    if (!costs->no_ll128 && m->device_links)
        enter_protocol(&c, w, TT_LL128);
    enter_protocol(&c, w, TT_SIMPLE);
    double in_switch = w.cost[TT_SWITCH_EFFICIENCY];
    if (m->in_switch && w.collective == TT_ALLREDUCE && m->nnodes == 1)
        enter(&c, nvls(with(w, &tt_nccl_nvls, TT_SIMPLE, 1, in_switch)));
    else if (m->in_switch && w.collective == TT_ALLREDUCE)
        enter(&c, nvls(with(w, &tt_nccl_nvls_tree, TT_SIMPLE, 1, in_switch * TREE_SHARE)));
    if (m->node_size == 1 && tt_algorithm_serves(&tt_nccl_pat, w.collective))
        enter(&c, pat(with(w, &tt_nccl_pat, TT_SIMPLE, 1, 1)));
    return c.best;
}

tutti_status tt_nccl_choose(const tt_nccl_machine *machine, const tt_costs *costs,
                            const tt_sim_request *request, tt_nccl_plan *plan, tt_error *error)
{
    way w = {machine, costs->values, request->collective, .bytes = (double)request->bytes};
    const char *only = request->algorithm ? request->algorithm->name : NULL;
    *plan = fastest(w, costs, only);
    if (!plan->algorithm)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "NCCL has no algorithm %s for this collective on this machine", only);
    plan->least_seconds = costs->ranks_per_thread * (w.cost[TT_ISSUE] + plan->least_seconds);
    if (costs->ranks_per_thread > 1) {
        /* The hops of an empty call overlap the launches, but data waits for the last rank. */
        w.bytes = 0;
        double wait = fmax(plan->least_seconds - fastest(w, costs, only).estimate, 0);
        plan->surcharge.call += wait;
        plan->estimate += wait;
    }
    return TUTTI_OK;
}
