/* Dispatches and combines get their routings when they are launched, as if they were made then. So
 * a graph's follow a save or a restore, and a group that does not run changes nothing. */
#pragma once

#include "call/operation.h"

tutti_status tt_routings_bind(tt_operation *operations, size_t count, tt_error *error);
/* After the launch, or its refusal. It looks only at what an operation had before it was bound. */
void tt_routings_settle(const tt_operation *operations, size_t count, bool launched);
