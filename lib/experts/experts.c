#include "experts/experts.h"

#include "algorithms/algorithm.h"

#include <string.h>

#define refuse(error, ...) tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_experts_create: " __VA_ARGS__)

/* Rows and items are numbered in 32 bits, and so are the bytes of a row. */
#define MOST_ROWS ((size_t)1 << 31)
#define MOST_CHOICES ((size_t)1 << 28)
#define MOST_HIDDEN ((size_t)1 << 26)

tutti_status tt_experts_check(const tutti_comm *comm, tt_expert_shape s, tt_error *error)
{
    size_t nranks = (size_t)comm->nranks;
    if (!s.nexperts || !s.top_k || !s.hidden || !s.max_tokens)
        return refuse(error, "%s is 0",
                      !s.nexperts ? "nexperts"
                      : !s.top_k  ? "top_k"
                      : !s.hidden ? "hidden"
                                  : "max_tokens");
    if (s.nexperts % nranks != 0)
        return refuse(error, "%zu experts do not divide among %zu ranks", s.nexperts, nranks);
    if (s.top_k > TT_MIN(s.nexperts, TT_MAX_TOP_K))
        return refuse(error, "top_k is %zu, but %s %zu", s.top_k,
                      s.top_k > s.nexperts ? "the experts are only" : "the most is",
                      TT_MIN(s.nexperts, TT_MAX_TOP_K));
    if (s.hidden > MOST_HIDDEN)
        return refuse(error, "hidden is %zu, but the most is %zu", s.hidden, MOST_HIDDEN);
    if (s.max_tokens > MOST_ROWS / s.nexperts || s.max_tokens > MOST_CHOICES / nranks / s.top_k)
        return refuse(error,
                      "max_tokens is %zu, but nexperts * max_tokens is 2^31 at most, and ranks * "
                      "top_k * max_tokens 2^28",
                      s.max_tokens);
    return TUTTI_OK;
}

/* On the host its pages come as they are touched. */
static tutti_status take(tt_experts *e, size_t bytes, void **memory, tt_error *error)
{
    if (!TT_PUSH(e->memory, NULL))
        return tt_fail_memory(error);
    if (tt_experts_on_device(e))
        TT_TRY(tt_claims_alloc(&e->comm->claims, e->comm->device, bytes, TT_COARSE, memory, error));
    else if (!(*memory = aligned_alloc(TT_CACHE_LINE, tt_align_up(bytes, TT_CACHE_LINE))))
        return tt_fail_memory(error);
    e->memory.items[e->memory.count - 1] = *memory;
    return TUTTI_OK;
}

/* The layout's arrays, as the host makes them. */
typedef struct draft {
    tt_experts *experts;
    const tt_node_layout *nodes;
    tt_row_list *lists;
    uint32_t *ranks, *seats, *node_of;
    uint32_t *firsts; /* by rank: the first seat that it relays to this one. Then the end */
} draft;

static bool has_relays(const draft *d)
{
    return tt_hop_algorithm(d->nodes, TT_TO_NODES) != NULL;
}

static int relay_of(const draft *d, int source)
{
    int node = d->nodes->node[d->experts->comm->rank];
    return has_relays(d) ? tt_relay_of(d->nodes, source, node) : source;
}

static void seat_sources(const draft *d)
{
    int nranks = d->nodes->nranks;
    for (int source = 0; source < nranks; source++)
        d->seats[source] = d->firsts[relay_of(d, source) + 1]++;
    for (int relay = 0; relay < nranks; relay++)
        d->firsts[relay + 1] += d->firsts[relay];
    for (int source = 0; source < nranks; source++) {
        d->seats[source] += d->firsts[relay_of(d, source)];
        d->ranks[d->seats[source]] = (uint32_t)source;
        d->node_of[source] = (uint32_t)d->nodes->node[source];
    }
}

/* What `from` sends to `to`, of which one is this rank. It has no seats if that is nothing. */
static tt_row_list list_between(const draft *d, tt_hop hop, int from, int to)
{
    const tt_node_layout *nodes = d->nodes;
    if (hop == TT_BACK)
        return (tt_row_list){TT_CHOICES_OF_RANK, (uint32_t)from, d->seats[to], .nseats = 1};
    if (hop == TT_TO_NODES)
        return (tt_row_list){TT_TOKENS_FOR_NODE, d->node_of[to], d->seats[from],
                             .nseats =
                                 has_relays(d) && tt_relay_of(nodes, from, nodes->node[to]) == to};
    bool reaches = !has_relays(d) || nodes->node[from] == nodes->node[to];
    return (tt_row_list){TT_TOKENS_FOR_RANK, (uint32_t)to, d->firsts[from],
                         .nseats = reaches ? d->firsts[from + 1] - d->firsts[from] : 0};
}

static void lay_out_lists(const draft *d)
{
    tt_experts *e = d->experts;
    const tt_expert_layout *layout = &e->layout;
    int me = e->comm->rank;
    for (uint32_t l = 0; l < layout->nlists; l++) {
        int peer = (int)(l % layout->nranks);
        bool received = l / layout->nranks % 2;
        tt_hop hop = (tt_hop)(l / layout->nranks / 2);
        tt_row_list *list = &d->lists[l];
        *list = received ? list_between(d, hop, peer, me) : list_between(d, hop, me, peer);
        list->start = (uint32_t)e->nitems;
        list->capacity = list->nseats * layout->max_tokens *
                         (hop == TT_BACK ? TT_MIN(layout->top_k, layout->local_experts) : 1);
        e->nitems += list->capacity;
    }
    e->seat = d->seats[me];
    e->first_relayed = d->firsts[me];
    e->nrelayed = d->firsts[me + 1] - d->firsts[me];
}

static tutti_status publish(tt_experts *e, const void *arrays, size_t bytes, tt_error *error)
{
    tt_expert_layout *layout = &e->layout;
    void *memory;
    TT_TRY(take(e, bytes, &memory, error));
    layout->lists = (uintptr_t)memory;
    layout->ranks = layout->lists + layout->nlists * sizeof(tt_row_list);
    layout->seats = layout->ranks + layout->nranks * sizeof(uint32_t);
    layout->nodes = layout->seats + layout->nranks * sizeof(uint32_t);
    if (tt_experts_on_device(e))
        return e->comm->device->ops->copy(e->comm->device, memory, arrays, bytes, error);
    memcpy(memory, arrays, bytes);
    return TUTTI_OK;
}

tutti_status tt_experts_open(tt_experts *e, tutti_comm *comm, tt_expert_shape shape,
                             tt_error *error)
{
    uint32_t nranks = (uint32_t)comm->nranks;
    *e = (tt_experts){comm, .shape = shape, .captured_tokens = SIZE_MAX};
    tt_dlist_init(&e->node);
    e->layout = (tt_expert_layout){nranks,
                                   (uint32_t)comm->rank,
                                   (uint32_t)(shape.nexperts / nranks),
                                   (uint32_t)shape.top_k,
                                   (uint32_t)shape.max_tokens,
                                   .nlists = 2 * TT_HOPS * nranks};
    size_t bytes = e->layout.nlists * sizeof(tt_row_list) + 3 * sizeof(uint32_t) * nranks;
    draft d = {e, &comm->selector.layout,
               .lists = calloc(1, bytes + sizeof(uint32_t) * (nranks + 1))};
    if (!d.lists)
        return tt_fail_memory(error);
    d.ranks = (uint32_t *)(d.lists + e->layout.nlists);
    d.seats = d.ranks + nranks;
    d.node_of = d.seats + nranks;
    d.firsts = d.node_of + nranks;
    seat_sources(&d);
    lay_out_lists(&d);
    tutti_status status = publish(e, d.lists, bytes, error);
    free(d.lists);
    return status;
}

void tt_experts_free(tt_experts *e)
{
    for (size_t i = 0; i < e->memory.count; i++) {
        if (tt_experts_on_device(e))
            tt_claims_release(&e->comm->claims, TT_ALLOCATED, e->memory.items[i]);
        else
            free(e->memory.items[i]);
    }
    for (tt_routing *routing; (routing = e->routings); free(routing))
        e->routings = routing->next;
    tt_dlist_remove(&e->node);
    free(e->memory.items);
    free(e);
}

static tutti_status add_routing(tt_experts *e, tt_error *error)
{
    size_t spans = e->layout.nlists * sizeof(tt_row_span);
    size_t choices = e->layout.nranks * tt_choices_a_rank(&e->layout) * sizeof(int32_t);
    void *memory;
    TT_TRY(take(e, spans + 2 * choices + e->nitems * sizeof(uint32_t), &memory, error));
    tt_routing *routing = malloc(sizeof *routing);
    if (!routing)
        return tt_fail_memory(error);
    uint64_t base = (uintptr_t)memory;
    *routing = (tt_routing){
        e->routings, e,
        .tables = {base, base + spans, base + spans + choices, base + spans + 2 * choices}};
    e->last.routing = e->routings = routing;
    return TUTTI_OK;
}

tutti_status tt_experts_renew(tt_experts *e, tt_error *error)
{
    tt_routing *routing = e->last.routing;
    if (routing && routing->saves == 0 && !routing->frozen)
        return TUTTI_OK;
    for (routing = e->routings; routing && (routing->saves > 0 || routing->captured);)
        routing = routing->next;
    if (!routing)
        return add_routing(e, error);
    e->last.routing = routing;
    return TUTTI_OK;
}

tutti_status tt_experts_reserve(tt_experts *e, size_t bytes, char **memory, tt_error *error)
{
    if (bytes > e->workspace.bytes) {
        void *larger;
        TT_TRY(take(e, bytes, &larger, error));
        e->workspace = (tt_workspace){larger, bytes};
    }
    *memory = e->workspace.memory;
    return TUTTI_OK;
}
