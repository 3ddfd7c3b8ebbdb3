/* An experts object: the layout of its lists, and its routings. All of it is its communicator's
 * user's, but for what lies in the tables. */
#pragma once

#include "comm/comm.h"
#include "ports/rows.h"

typedef struct tt_expert_shape {
    size_t nexperts, top_k, hidden, max_tokens;
} tt_expert_shape;

/* A communicator's collectives run in the order that they were made. So a routing that nobody has
 * saved is free for the next dispatch at once, whatever calls still have to read it. */
typedef struct tt_routing {
    struct tt_routing *next;
    struct tt_experts *experts;
    tt_routing_tables tables;
    size_t saves;
    bool captured; /* a device's graph writes it, without a word */
    bool frozen;   /* and it was saved, so it is that graph's for good */
} tt_routing;

/* What a combine would undo. */
typedef struct tt_dispatched {
    tt_routing *routing; /* or NULL */
    size_t ntokens;
    bool captured; /* the dispatch itself was */
} tt_dispatched;

typedef struct tt_experts {
    tutti_comm *comm;
    tt_dlist node; /* in its communicator */
    bool ended;    /* it only waits for queued calls */
    uint32_t number;
    tt_expert_shape shape;
    tt_expert_layout layout; /* in the memory of whatever makes the lists */
    uint32_t seat, first_relayed,
        nrelayed; /* this rank's, and those of the sources that it relays */
    size_t nitems;
    tt_routing *routings;
    tt_dispatched last, settled; /* the second is without the launch that is being made */
    size_t captured_tokens; /* of the last dispatch, if that went into a tutti_graph; or SIZE_MAX */
    tt_workspace workspace;
    TT_VECTOR(void *) memory;
} tt_experts;

tutti_status tt_experts_check(const tutti_comm *comm, tt_expert_shape shape, tt_error *error);
/* Free it after a failure too. */
tutti_status tt_experts_open(tt_experts *experts, tutti_comm *comm, tt_expert_shape shape,
                             tt_error *error);
void tt_experts_free(tt_experts *experts);

/* Gives `last` a routing that a dispatch may write. */
tutti_status tt_experts_renew(tt_experts *experts, tt_error *error);
/* What it gave before stays, for calls in streams and graphs. */
tutti_status tt_experts_reserve(tt_experts *experts, size_t bytes, char **memory, tt_error *error);

/* Whether its tables and workspace are in the device's memory, and not the host's. */
static inline bool tt_experts_on_device(const tt_experts *experts)
{
    return experts->comm->device->ops->kernel != NULL;
}

static inline uint32_t tt_list_number(const tt_expert_layout *layout, tt_hop hop, bool received,
                                      uint32_t peer)
{
    return (2 * (uint32_t)hop + received) * layout->nranks + peer;
}

static inline size_t tt_choices_a_rank(const tt_expert_layout *layout)
{
    return (size_t)layout->max_tokens * layout->top_k;
}

static inline uint64_t tt_own_choices(const tt_routing *routing)
{
    const tt_expert_layout *layout = &routing->experts->layout;
    return routing->tables.choices + layout->rank * tt_choices_a_rank(layout) * sizeof(int32_t);
}
