/* Calls on devices that run their own kernels. */
#pragma once

#include "call/operation.h"

/* At init, by all ranks if any has such a device. `meeting` is NULL for a lone rank. */
tutti_status tt_kernels_meet(tutti_comm *comm, tt_meeting *meeting, int node, uint64_t secret,
                             tt_error *error);

/* Launches those of a group's operations that have such a device, and moves them behind the
 * `*others`, which keep their order. They stay the caller's to dispose of. */
tutti_status tt_kernels_launch(tt_operation *operations, size_t count, size_t *others,
                               tt_error *error);
/* Follows a launch, once the others have started, for the operations behind them. */
tutti_status tt_kernels_finish(const tt_operation *operations, size_t count, tt_error *error);

static inline bool tt_has_kernel(const tt_operation *operation)
{
    return operation->comm->proxy != NULL;
}
