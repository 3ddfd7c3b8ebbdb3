/* Operations that one thread drives together. */
#pragma once

#include "call/operation.h"

typedef struct tt_batch {
    tt_operation *live, *over; /* lists */
    bool polite;               /* it shares a core with the user's work, so it never spins */
    unsigned spins;
    double idle_since;
} tt_batch;

/* Binds its links and finds its scratch, which the first start does otherwise. A failure sticks to
 * the communicator. */
bool tt_operation_equip(tt_operation *operation);

static inline bool tt_operation_is_equipped(const tt_operation *operation)
{
    return operation->plan->bound &&
           tt_call_scratch_bytes(&operation->call) <= operation->plan->scratch->bytes;
}

/* One pass over the live operations, which have taken their turns, and a wait if none can move. */
void tt_batch_step(tt_batch *batch);

/* Runs operations on this thread to their end. Returns the first that failed, or NULL. */
const tt_operation *tt_batch_run(tt_operation *operations, size_t count);
