/* A communicator's thread for calls in streams. It starts when one first needs it, and sleeps
 * while none is ready. */
#pragma once

#include "call/operation.h"

/* By the communicator's user. Does nothing if it is running. */
tutti_status tt_worker_start(tutti_comm *comm, tt_error *error);
/* By the communicator's user: counts an operation as queued until it is over. */
void tt_worker_expect(tt_operation *operation);
/* From any thread: whether tt_operation_uses holds for a queued operation. */
bool tt_worker_uses(tutti_comm *comm, const void *memory, size_t bytes);
/* From any thread: an operation whose stream has reached it. */
void tt_worker_hand(tt_operation *operation);
/* Waits for all queued operations first. */
void tt_worker_stop(tutti_comm *comm);
