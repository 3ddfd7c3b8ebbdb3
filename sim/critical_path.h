/* The chain of compute and calls in which each began when the one before it ended, summed up by
 * kind. Its parts add up to the time at which it ends. */
#pragma once

#include "topology/topology.h"

enum { TT_PATH_PARTS = 16 };

typedef struct tt_path_part {
    const char *name; /* such as "compute" or "allreduce" */
    int group;        /* of a call, or else -1 */
    uint32_t edge;    /* that held back the longest of these calls, or TT_NO_EDGE */
    bool slowed;      /* that edge has less than its rate */
    double seconds;
    double busy;    /* of those, how long the calls' busiest links were full */
    double longest; /* of the steps */
} tt_path_part;

/* Zero it to start. */
typedef struct tt_critical_path {
    size_t count;
    tt_path_part parts[TT_PATH_PARTS]; /* the last may be "other steps" */
} tt_critical_path;

/* Adds one step to its end. */
void tt_path_extend(tt_critical_path *path, tt_path_part step);
void tt_path_copy(tt_critical_path *to, const tt_critical_path *from);

/* The longest part first. */
void tt_path_sort(tt_critical_path *path);
