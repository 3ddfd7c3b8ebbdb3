/* What the sending and the receiving side of the protocol in state.h share. All of this needs the
 * lock, and fails the communicator if it cannot go on. */
#pragma once

#include "messages/state.h"

typedef enum tt_frame_type {
    TT_EAGER,    /* a whole message */
    TT_OFFER,    /* of so many bytes. Both ends count the offers */
    TT_GRANT,    /* of the offer with this number, as in the next two */
    TT_WITHDRAW, /* its send was cancelled */
    TT_DATA,
    TT_CREDIT, /* of so many bytes */
    TT_HOLD,   /* 1, or 0 once it is over */
    TT_WANT,

    /* Those of access.h. The first three have an offset for a number, and a window for a tag. */
    TT_PUT,
    TT_BULK_PUT, /* part of one that is too large to be worth caching */
    TT_GET,      /* whose data is a size */
    TT_GOT,
    TT_SIGNAL,
} tt_frame_type;

static inline tt_signature tt_frame_make(tt_frame_type type, uint64_t number, int tag,
                                         tutti_dtype dtype)
{
    return (tt_signature){number, (uint64_t)(uint32_t)tag << 32 | (uint64_t)dtype << 8 | type};
}

/* What the table holds. */
typedef enum tt_queue_name {
    TT_HELD_SENDS,
    TT_OFFERED_SENDS,
    TT_WANTS,
    TT_POSTED_RECEIVES,
    TT_GRANTED_RECEIVES,
    TT_EARLY_MESSAGES,
    TT_EARLY_OFFERS,
} tt_queue_name;

/* `number` is a tag or an offer's. */
static inline uint64_t tt_queue_key(tt_queue_name name, int rank, uint32_t number)
{
    return (uint64_t)name << 56 | (uint64_t)(uint32_t)(rank + 1) << 32 | number;
}

/* Each fits in one message of any link. */
enum { TT_EAGER_BYTES = 32 << 10 };

/* What a message takes of its sender's credit. */
static inline size_t tt_early_cost(size_t bytes)
{
    return 2 * sizeof(tt_early) + (bytes <= TT_EAGER_BYTES ? bytes : 0);
}

/* Each sender's share of what a rank holds. */
static inline int64_t tt_full_credit(const tt_messages *messages)
{
    size_t share = 64 * TT_MIB / (size_t)messages->comm->nranks;
    return (int64_t)TT_MAX(TT_MIN(share, 4 * TT_MIB), 8 * TT_EAGER_BYTES);
}

void tt_messages_lack_memory(tt_messages *messages);
/* Makes it at first use, and has it polled until it is idle. NULL if that failed. */
tt_partner *tt_partner_engage(tt_messages *messages, int rank);
bool tt_partner_is_idle(const tt_messages *messages, const tt_partner *partner);
/* Queues a frame without data. */
void tt_partner_tell(tt_messages *messages, tt_partner *partner, tt_frame_type type,
                     uint64_t number, int tag);
/* Adds it to a stall, with any fault of its links. */
void tt_partner_await(const tt_partner *partner, bool sends, tt_stall *stall);
/* Asks it to take frames, the more rarely the longer ago `since` is. Returns when to call again. */
double tt_partner_nudge(tutti_comm *comm, tt_partner *partner, double since, double now);
void tt_want_free(tt_messages *messages, tt_want *want);
void tt_partner_forget_wants(tt_messages *messages, tt_partner *partner);
void tt_partner_free(tt_messages *messages, tt_partner *partner);

/* Takes a request out of the table and out of its queue. */
static inline void tt_request_enter(tutti_request *request, tt_request_state state)
{
    tt_table_remove(&request->messages->table, &request->entry);
    tt_dlist_remove(&request->queue);
    request->state = state;
    request->watch.moved = true;
}

/* NULL if it is empty. */
static inline tutti_request *tt_queue_first(const tt_dlist *queue)
{
    return tt_dlist_is_empty(queue) ? NULL : TT_CONTAINER(queue->next, tutti_request, queue);
}

static inline tutti_request *tt_request_find(const tt_messages *messages, tt_queue_name name,
                                             int rank, uint32_t number)
{
    return (tutti_request *)tt_table_first(&messages->table, tt_queue_key(name, rank, number));
}

/* How errors and dumps name it. */
tt_signature tt_request_signature(const tutti_request *request);
