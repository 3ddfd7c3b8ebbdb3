/* A communicator's calls in streams, on their way to the progress thread and back. */
#pragma once

#include "call/operation.h"

/* By the communicator's user: the operation takes its turn, and counts as queued until it is over.
 */
void tt_queue_expect(tt_operation *operation);
/* From any thread: an operation whose stream has reached it. */
void tt_queue_hand(tt_operation *operation);
/* From any thread: whether tt_operation_uses holds for a queued operation. */
bool tt_queue_uses(tutti_comm *comm, const void *memory, size_t bytes);

/* The rest are for the progress thread. */

/* A list of those that were handed over since the last time. */
tt_operation *tt_queue_take(tt_calls *calls);
/* With the last one the links go back to the user. */
void tt_queue_forget(tt_operation *operation);
/* The background batch has run dry. */
void tt_queue_retire(tt_batch *batch);
