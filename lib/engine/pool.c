#include "engine/pool.h"

/* Looking for settled slots reads a cache line that the peer writes, so do it for several. */
enum { RECLAIM_BATCH = 4 };

void tt_pool_reclaim(tt_pool *pool, bool thorough)
{
    size_t kept = 0;
    for (size_t i = 0; i < pool->holds.count; i++) {
        tt_hold hold = pool->holds.items[i];
        if (hold.link->settled >= hold.message ||
            ((thorough || !hold.link->pushes) && tt_link_settled(hold.link, hold.message)))
            tt_pool_put(pool, hold.slot);
        else
            pool->holds.items[kept++] = hold;
    }
    pool->holds.count = kept;
}

tt_slot *tt_pool_take(tt_pool *pool, bool owed)
{
    if ((!pool->free && pool->owned >= RECLAIM_BATCH) || pool->busy >= TT_POOL_BUDGET)
        tt_pool_reclaim(pool, true);
    if (pool->busy >= TT_POOL_BUDGET && !owed)
        return NULL;
    tt_slot *slot = pool->free;
    if (slot) {
        pool->free = slot->next;
    } else if ((slot = pool->grow(pool))) {
        pool->owned++;
    } else {
        pool->exhausted = true;
        return NULL;
    }
    slot->users = 1;
    pool->busy++;
    return slot;
}
