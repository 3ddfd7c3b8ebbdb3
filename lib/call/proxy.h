/* A communicator's thread for a device that runs its own kernels. It moves messages between the
 * device's relays and the transports, has the watch look at a kernel that stalls, and ends the
 * kernel once the communicator has failed. It knows no schedule, and learns all from memory, so it
 * also serves kernels that a graph replays. */
#pragma once

#include "comm/comm.h"

tutti_status tt_proxy_start(tutti_comm *comm, tt_error *error);
/* After a launch. */
void tt_proxy_rouse(tutti_comm *comm);
/* Waits for all that was launched first. Does nothing if there is no proxy. */
void tt_proxy_stop(tutti_comm *comm);
