/* The runner for devices that only fold. A thread of the host drives the executor: the caller's for
 * a blocking call, and the progress thread for calls in streams. */
#pragma once

#include "call/operation.h"

extern const tt_runner tt_executor_runner;

/* The short way for one blocking call of a communicator whose links are free. False if it failed.
 */
bool tt_run_now(tt_operation *operation);
