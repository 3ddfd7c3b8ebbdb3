/* A thread's wait for one request. */
#pragma once

#include "messages/state.h"

/* With the lock, which it lets go of meanwhile. Moves all messages until the request is done, the
 * communicator has failed or closed, or the time is up. `seconds` is as in tutti_request_wait. */
void tt_request_await(tutti_request *request, double seconds);
