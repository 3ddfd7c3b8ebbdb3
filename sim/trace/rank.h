/* What a replay needs of one rank's trace. Times are in microseconds, on the trace's clock. */
#pragma once

#include "base/collective.h"
#include "base/error.h"
#include "base/util.h"

#include <jansson.h>

/* A stretch of work, or of waiting. */
typedef struct tt_traced_span {
    double launched; /* when the host asked for it. First, since spans are searched by it */
    double begin, end;
    double lane;        /* its stream or thread */
    double correlation; /* which a kernel shares with its launch */
} tt_traced_span;

typedef TT_VECTOR(tt_traced_span) tt_traced_spans;

typedef struct tt_traced_call {
    tt_traced_span span;
    tt_collective collective; /* TT_COLLECTIVES if unknown */
    double bytes;             /* negative if unknown */
    bool one_block;           /* `bytes` is this rank's share of the buffer */
    bool blocking;
    int peer;        /* or the root: a rank of the job, or -1 */
    double sequence; /* its number in its group, or -1 */
    json_t *group;   /* borrowed from `groups`, or NULL if the trace does not say */
    json_t *splits;  /* of an alltoall, or NULL; borrowed from `splits` */
    uint32_t line;
    /* The rank could have begun it at `made`, and waited for it from `awaited` to `resumed`. */
    double made, awaited, resumed;
} tt_traced_call;

typedef TT_VECTOR(tt_traced_call) tt_traced_calls;

/* From `time` on, `stream` waits for what `other` was given before the launch `correlation`. */
typedef struct tt_stream_wait {
    double time, stream, other, correlation;
} tt_stream_wait;

typedef struct tt_traced_rank {
    const char *path;
    tt_error *error;
    int rank, nranks;
    json_t *groups; /* by name, each with "name", "size" and perhaps "ranks" */
    json_t *splits;
    tt_traced_spans kernels, operators; /* compute on the GPU, and on the host */
    tt_traced_spans launches, syncs;    /* calls of the GPU's runtime */
    tt_traced_spans steps;              /* where the program needs all its calls to be over */
    /* One call shows as up to four events, each of which knows something else. */
    tt_traced_calls requests;    /* c10d's operators: roots and peers */
    tt_traced_calls parameters;  /* record_param_comms: groups and sizes */
    tt_traced_calls annotations; /* the backend's: shapes, and on a CPU the time */
    tt_traced_calls transfers;   /* kernels: the time, and often groups and sizes */
    tt_traced_calls waits;
    TT_VECTOR(tt_stream_wait) stream_waits; /* only with enable_cuda_sync_events */
    /* Made of the above by tt_traced_rank_settle. */
    tt_traced_spans *compute; /* of the busiest stream or thread, in order and apart */
    tt_traced_calls calls;    /* in the order of their launches */
    size_t unsized;           /* calls left out of them */
} tt_traced_rank;

/* events.c. Free the profile after a failure too. */
tutti_status tt_traced_rank_read(tt_traced_rank *profile, const char *path, tt_error *error);
void tt_traced_rank_free(tt_traced_rank *profile);

/* calls.c */
tutti_status tt_traced_rank_settle(tt_traced_rank *profile);

/* waits.c: sets `made`, `awaited` and `resumed` of each call. */
tutti_status tt_traced_rank_find_waits(tt_traced_rank *profile);

static inline bool tt_traced_rank_has_gpu(const tt_traced_rank *profile)
{
    return profile->kernels.count + profile->transfers.count > 0;
}

/* Sorts a vector, which may be empty. */
#define TT_SORT(vector, compare)                                                                   \
    ((vector).count ? qsort((vector).items, (vector).count, sizeof *(vector).items, compare)       \
                    : (void)0)
