/* Sets up and takes down a communicator's calls. */
#pragma once

#include "call/runner.h"

/* Once it has its members and its device. Waits for the other members if any has a kernel. */
tutti_status tt_calls_open(tutti_comm *comm, tt_gather *gather, void *context, tt_error *error);
/* Waits for those in streams, and for their callbacks. */
void tt_calls_drain(tutti_comm *comm);
/* With the communicator's lock, since a graph may be letting go of its plans. */
void tt_calls_free(tutti_comm *comm);
