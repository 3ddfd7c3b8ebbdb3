/* Which of a batch's operations may run. Only those are polled, however many wait behind them. */
#pragma once

#include "call/operation.h"

/* For an operation that has taken its turn. */
void tt_batch_admit(tt_batch *batch, tt_operation *operation);
/* The parked operation with the lowest turn, or NULL. With `due`, only if that has come. */
tt_operation *tt_batch_unpark(tt_batch *batch, tt_turns *turns, bool due);

static inline void tt_batch_activate(tt_batch *batch, tt_operation *operation)
{
    operation->next = NULL;
    *batch->end = operation;
    batch->end = &operation->next;
}
