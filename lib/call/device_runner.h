/* The runner for devices that run whole programs, in their user's streams. */
#pragma once

#include "call/runner.h"

extern const tt_runner tt_device_runner;

/* By all members of a new communicator, whatever their devices. Does nothing if none has a kernel.
 */
tutti_status tt_kernels_meet(tutti_comm *comm, tt_gather *gather, void *context, tt_error *error);
