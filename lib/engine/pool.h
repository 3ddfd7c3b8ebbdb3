/* Staging slots, for messages that cannot be posted from where they lie. One slot serves all
 * destinations of a step, and is free again once all their messages have settled. */
#pragma once

#include "ports/transport.h"

typedef struct tt_slot {
    tt_memory memory;
    uint32_t users;
    struct tt_slot *next;
} tt_slot;

typedef struct tt_hold {
    tt_link *link;
    uint64_t message; /* the slot is in use until link->settled reaches this */
    tt_slot *slot;
} tt_hold;

/* The slots that one thread has at hand. Zero it and set `grow` to start. */
typedef struct tt_pool {
    tt_slot *(*grow)(struct tt_pool *pool); /* NULL if memory ran out */
    bool exhausted;                         /* it did */
    uint32_t owned, busy;
    tt_slot *free;
    TT_VECTOR(tt_hold) holds;
    tt_finder finder; /* for the memory that needs no slot */
} tt_pool;

/* With this many slots in use, only a send that could deadlock gets another. */
enum { TT_POOL_BUDGET = 16 };

/* `owed` says that the buffering model promises this send its cells. Returns NULL to make the
 * caller wait. */
tt_slot *tt_pool_take(tt_pool *pool, bool owed);
/* Frees the slots of settled messages. It asks links that push only if `thorough`. */
void tt_pool_reclaim(tt_pool *pool, bool thorough);

/* Ends the taker's own use. */
static inline void tt_pool_put(tt_pool *pool, tt_slot *slot)
{
    tt_assert(slot->users > 0);
    if (--slot->users > 0)
        return;
    slot->next = pool->free;
    pool->free = slot;
    pool->busy--;
}

/* Asks the transport only when what is already known does not settle it. */
static inline bool tt_link_settled(tt_link *link, uint64_t message)
{
    if (link->settled < message)
        link->ops->settle(link);
    return link->settled >= message;
}
