/* The host's side of a device that runs its own kernels, as a task of the progress thread. It moves
 * messages between the device's relays and the links, has the watch look at a kernel that stalls,
 * and tells the kernel what to do once the communicator has failed. It knows no schedule, and
 * learns all from memory, so it also serves kernels that a graph replays. */
#pragma once

#include "call/runner.h"

typedef struct tt_proxy {
    /* The user's, for the group that is being launched. */
    const struct tt_operation *leader;
    TT_VECTOR(tt_kernel_call) calls;

    struct tt_relayed_access *accesses; /* two for each rank, once there has been any */
    _Atomic bool stopping, dozing, roused;
    _Atomic bool retired;     /* the progress thread has let go */
    double active;            /* when it was last seen to have moved */
    bool failed;              /* it has stopped the links */
    double held;              /* since when a failed call has held its stream, or 0 */
    uint64_t position, looks; /* of the stall that was last watched */
} tt_proxy;

/* After a launch. */
void tt_proxy_rouse(tutti_comm *comm);

/* As in tt_runner. */
tutti_status tt_proxy_start(tutti_comm *comm, tt_error *error);
void tt_proxy_stop(tutti_comm *comm);
tt_progress tt_proxy_advance(tt_batch *batch);
double tt_proxy_stalled(tt_batch *batch, double now, bool *awaits_links);
bool tt_proxy_holds(tt_batch *batch);
void tt_proxy_abort(tt_batch *batch);
void tt_proxy_retire(tt_batch *batch);
