/* TUTTI_RECORD: each rank of the job writes its calls, and the time between them, as a workload for
 * the simulator. `began` is when the program entered the library; it has now come back. */
#pragma once

#include "call/operation.h"

/* Records a new communicator from now on, if the setting is on. `launched_as` is the rank that a
 * launcher gave this process, or -1. */
tutti_status tt_record_join(tutti_comm *comm, int launched_as, tt_error *error);

/* `thread` is any address that is the calling thread's own. */
void tt_record_call(tutti_comm *comm, const tt_arguments *arguments, bool in_stream, bool in_group,
                    const void *thread, double began);
void tt_record_fused(tutti_comm *comm, const tt_shape *shape, bool in_stream, bool in_group,
                     const void *thread, double began);
/* The end of a group, which waited for the communicator's calls that have no stream. */
void tt_record_group_end(tutti_comm *comm, double began);
/* A wait for a stream, which is taken to hold all that the thread has queued. */
void tt_record_stream_wait(const void *thread, double began);
