/* What each rank did when. It lies in shared memory, so that a simulation's process can fill it. */
#pragma once

#include "base/util.h"

#include <sys/mman.h>

enum { TT_MAX_ACTIVITIES = 1 << 18, TT_GROUP_NAME_BYTES = 33, TT_SHOWN_RANKS = 16 };

typedef enum tt_activity_kind { TT_COMPUTING, TT_COMMUNICATING } tt_activity_kind;

typedef struct tt_activity {
    double begin, end;
    size_t bytes;
    const char *name;                /* such as "fold" or "allreduce" */
    char group[TT_GROUP_NAME_BYTES]; /* may be empty */
    int rank, peer;                  /* the peer may be -1 */
    uint32_t lane;                   /* a rank's activities in one lane never overlap */
    tt_activity_kind kind;
    /* In a coarse timeline: how many more it stands for, and the time between them. */
    uint32_t joined;
    double idle;
} tt_activity;

typedef struct tt_timeline {
    double origin;  /* the clock at its start */
    bool full;      /* later activities are missing */
    bool shortened; /* it shows a long call cut down to its first and last tiles */
    double grain;   /* if not 0, activities of one name within so many seconds may be joined */
    /* If there are any, it has only these ranks. Each stands for so many that do the same. */
    struct tt_shown_rank {
        int rank, alike;
    } shown[TT_SHOWN_RANKS];
    int nshown;
    size_t count;
    tt_activity items[TT_MAX_ACTIVITIES];
} tt_timeline;

/* NULL if memory ran out. */
static inline tt_timeline *tt_timeline_create(void)
{
    void *memory =
        mmap(NULL, sizeof(tt_timeline), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static inline void tt_timeline_free(tt_timeline *timeline)
{
    if (timeline)
        munmap(timeline, sizeof *timeline);
}

/* `timeline` may be NULL. */
static inline void tt_timeline_add(tt_timeline *timeline, tt_activity activity)
{
    if (!timeline || (timeline->full = timeline->count == TT_MAX_ACTIVITIES))
        return;
    activity.begin -= timeline->origin;
    activity.end -= timeline->origin;
    timeline->items[timeline->count++] = activity;
}
