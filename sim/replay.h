/* Runs a workload in a scenario. A call begins when its last rank has made it, and takes the time
 * that the simulator gives it alone, stretched while others use its links. */
#pragma once

#include "sim/critical_path.h"
#include "sim/solo.h"

typedef struct tt_outcome {
    double seconds;
    double bound;   /* the same, with each call at its own bound and none in another's way */
    double compute; /* of the rank with the most */
    /* Sums over all calls. */
    double bus_bytes, call_seconds;
    const tt_algorithm *algorithm; /* of the last call */
    bool truncated;                /* a recording ended before its program did */
    bool estimated;                /* some call was too large to simulate */
    int replayed;                  /* how many ranks stood for all */
    tt_critical_path path;
    double *loads; /* for each edge, the share of the time that it is busy */
} tt_outcome;

/* The caller provides `loads`. `timeline` may be NULL. A deadlock is TUTTI_ERR_TIMEOUT, and names a
 * stuck step. */
tutti_status tt_replay(tt_solos *solos, const tt_workload *workload, tt_timeline *timeline,
                       tt_outcome *outcome, tt_error *error);
