/* The slow path of a running operation. */
#pragma once

#include "call/operation.h"

/* Words a fault of its plan, and fails the communicator. */
void tt_watch_fault(tt_operation *operation);

/* While it is stalled: looks for a peer that is gone or in another call, and for the timeout.
 * Returns when to look again. */
double tt_watch(tt_operation *operation, double now);
