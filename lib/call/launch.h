/* Starts groups and graphs, on whichever runners they need. */
#pragma once

#include "call/stream.h"

/* Queues operations that have streams, and runs the rest. Those that it queues are left with
 * nothing to dispose of. */
tutti_status tt_group_launch(const tt_group *group, tt_error *error);
/* Runs a job's operations phase by phase, and retires it. */
tutti_status tt_graph_launch(tt_job *job, void *stream, tt_error *error);
