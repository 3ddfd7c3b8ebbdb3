/* A dispatch or combine is a group of calls, which take their turns like any other: an allgather of
 * the choices, and then an exchange of rows for each hop. */
#pragma once

#include "call/operation.h"

/* Checks the arguments and reserves the workspace. */
tutti_status tt_routed_check(tt_routed *routed, tt_experts *experts, tt_error *error);
/* Whether the call has an operation for `routed->hop`. */
bool tt_routed_takes_hop(const tt_routed *routed, const tutti_comm *comm);
tutti_status tt_routed_prepare(tt_operation *operation, const tt_experts *experts, tt_routed routed,
                               tt_error *error);

/* The elements that each pair exchanges if routing is even. */
size_t tt_routed_even_count(const tt_routed *routed, const tt_experts *experts);

/* The rest are for an operation that has its routing. */

/* The call that its plan runs. An exchange's has yet to get its extras, and its tiles. */
tt_call tt_routed_call(const tt_operation *operation);
tt_row_maps tt_routed_maps(const tt_operation *operation);
