#include "sim/workload/experts.h"

#include <math.h>

/* As in tutti_experts_create. */
#define MOST_ROWS ((size_t)1 << 31)
#define MOST_CHOICES ((size_t)1 << 28)

enum { PART_ALIGNMENT = 16 };

/* What a rank needs for the traffic that it sends and receives. */
typedef struct seat {
    int node, local;
    int node_size;
    int relayed;       /* how many sources reach its node through it */
    double node_wants; /* the chance that a token goes to its node */
} seat;

typedef struct routing {
    tt_pattern hops[TT_HOPS];
    double bytes;     /* of one rank's tokens */
    double wants[2];  /* the chance that a token goes to rank 0, and to any one other */
    double chosen[2]; /* likewise, how many of that rank's experts it chooses */
    bool relays;
    seat seats[];
} routing;

/* A token draws its experts one by one, and none twice. Gives the chance that it takes all from a
 * pool of so many of rank 0's and so many others, and how many of rank 0's it then takes. */
static double draw_from(const tt_expert_question *q, size_t local, size_t hot, size_t cold,
                        double *hot_taken)
{
    double chance[TT_MAX_TOP_K + 1] = {1}; /* by how many of rank 0's it has so far */
    for (size_t drawn = 0; drawn < q->top_k; drawn++) {
        for (size_t had = drawn + 1; had-- > 0;) {
            if (chance[had] == 0)
                continue;
            size_t others = drawn - had;
            double left = q->skew * (double)(local - had) + (double)(q->nexperts - local - others);
            chance[had + 1] += chance[had] * q->skew * (double)(hot - had) / left;
            chance[had] *= (double)(cold - others) / left;
        }
    }
    double sum = 0;
    *hot_taken = 0;
    for (size_t had = 0; had <= q->top_k; had++) {
        sum += chance[had];
        *hot_taken += chance[had] * (double)had;
    }
    return sum;
}

/* The chance that a token chooses any expert of so many ranks. */
static double wanted(const tt_expert_question *q, size_t local, int nranks, bool with_rank_0)
{
    size_t hot = with_rank_0 ? 0 : local, cold = q->nexperts - (size_t)nranks * local - hot;
    return 1 - draw_from(q, local, hot, cold, &(double){0});
}

static size_t to_nodes(const void *context, int from, int to)
{
    const routing *r = context;
    const seat *relay = &r->seats[to];
    if (r->seats[from].local % relay->node_size != relay->local)
        return 0;
    return (size_t)ceil(r->bytes * relay->node_wants);
}

static size_t to_ranks(const void *context, int from, int to)
{
    const routing *r = context;
    if (r->relays && r->seats[from].node != r->seats[to].node)
        return 0;
    return (size_t)ceil(r->bytes * r->wants[to != 0] * (r->relays ? r->seats[from].relayed : 1));
}

static size_t back(const void *context, int from, int to)
{
    const routing *r = context;
    (void)to;
    return (size_t)ceil(r->bytes * r->chosen[from != 0]);
}

static void seat_ranks(routing *r, const tt_expert_question *q, const tt_node_layout *layout)
{
    size_t local = q->nexperts / (size_t)layout->nranks;
    for (int node = 0; node < layout->nnodes; node++) {
        int size = tt_node_size(layout, node);
        double wants = wanted(q, local, size, node == layout->node[0]);
        for (int place = 0; place < size; place++)
            r->seats[tt_column_rank(layout, node, place)] = (seat){node, place, size, 0, wants};
        for (int source = 0; source < layout->nranks; source++)
            r->seats[tt_relay_of(layout, source, node)].relayed++;
    }
}

static void route(routing *r, const tt_expert_question *q, const tt_node_layout *layout)
{
    static size_t (*const sizes[TT_HOPS])(const void *, int, int) = {
        [TT_TO_NODES] = to_nodes, [TT_TO_RANKS] = to_ranks, [TT_BACK] = back};
    for (tt_hop hop = 0; hop < TT_HOPS; hop++)
        r->hops[hop] =
            (tt_pattern){{.bytes = sizes[hop], .context = r}, tt_hop_algorithm(layout, hop)};
    r->relays = r->hops[TT_TO_NODES].algorithm != NULL;
    r->bytes = (double)(q->ntokens * tt_expert_row_bytes(q));
    size_t local = q->nexperts / (size_t)layout->nranks;
    r->wants[0] = wanted(q, local, 1, true);
    draw_from(q, local, local, q->nexperts - local, &r->chosen[0]);
    if (layout->nranks > 1) {
        r->wants[1] = wanted(q, local, 1, false);
        r->chosen[1] = ((double)q->top_k - r->chosen[0]) / (layout->nranks - 1);
    }
    seat_ranks(r, q, layout);
}

static tt_action kernel(const char *name, size_t bytes)
{
    return (tt_action){TT_DO_COMPUTE, .bytes = bytes, .name = name};
}

/* Its size is what rank 0 sends. */
static tt_action exchange(const routing *r, tt_hop hop, const char *name, int nranks)
{
    tt_action call = {TT_DO_CALL, TT_ALLTOALL, .pattern = &r->hops[hop], .name = name};
    for (int to = 0; to < nranks; to++)
        call.bytes += call.pattern->traffic.bytes(r, 0, to);
    return call;
}

static bool add_dispatch(tt_program *p, const routing *r, const tt_expert_question *q, int nranks)
{
    size_t choices = q->ntokens * q->top_k, table = (size_t)nranks * choices * sizeof(int32_t);
    tt_action allgather = {TT_DO_CALL, TT_ALLGATHER, .bytes = table, .name = "share choices"};
    /* The lists' kernel reads every choice and writes its place. */
    return TT_PUSH(p->actions,
                   kernel("check choices", choices * (sizeof(int64_t) + sizeof(int32_t)))) &&
           TT_PUSH(p->actions, allgather) && TT_PUSH(p->actions, kernel("make lists", 2 * table)) &&
           (!r->relays || TT_PUSH(p->actions, exchange(r, TT_TO_NODES, "to nodes", nranks))) &&
           TT_PUSH(p->actions, exchange(r, TT_TO_RANKS, "to ranks", nranks));
}

static bool add_combine(tt_program *p, const routing *r, const tt_expert_question *q, int nranks)
{
    size_t rows = q->ntokens * (q->top_k + 1);
    return TT_PUSH(p->actions, exchange(r, TT_BACK, "rows back", nranks)) &&
           TT_PUSH(p->actions, kernel("weigh rows", rows * tt_expert_row_bytes(q)));
}

static tutti_status add_steps(tt_workload *workload, const tt_expert_question *q,
                              const tt_node_layout *layout, tt_error *error)
{
    tt_program *program;
    TT_TRY(tt_workload_begin(workload, layout->nranks, error));
    TT_TRY(tt_workload_add_program(workload, "", &program, error));
    routing *r = calloc(1, sizeof *r + (size_t)layout->nranks * sizeof *r->seats);
    if (!(workload->patterns = r))
        return tt_fail_memory(error);
    route(r, q, layout);
    bool added = q->combines ? add_combine(program, r, q, layout->nranks)
                             : add_dispatch(program, r, q, layout->nranks);
    return added ? TUTTI_OK : tt_fail_memory(error);
}

size_t tt_expert_row_bytes(const tt_expert_question *q)
{
    return tt_align_up(q->hidden * tt_dtype_bytes(q->dtype), PART_ALIGNMENT) +
           tt_align_up(q->nscales * sizeof(float), PART_ALIGNMENT);
}

tutti_status tt_workload_of_experts(tt_workload *workload, const tt_topology *topology,
                                    const tt_expert_question *q, tt_error *error)
{
    size_t nranks = topology->ranks.count;
    *workload = (tt_workload){0};
    if (q->nexperts % nranks != 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "%zu experts do not divide among %zu ranks",
                       q->nexperts, nranks);
    if (q->ntokens > MOST_ROWS / q->nexperts || q->ntokens > MOST_CHOICES / nranks / q->top_k)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "%zu tokens are too many: experts x tokens is 2^31 at most, and ranks x "
                       "top-k x tokens 2^28",
                       q->ntokens);
    tt_selector selector = {.message_bytes = TT_SIM_MESSAGE_BYTES};
    tutti_status status = tt_selector_init(&selector, topology, error);
    if (status == TUTTI_OK)
        status = add_steps(workload, q, &selector.layout, error);
    tt_selector_free(&selector);
    return status;
}
