/* One call on its way from its arguments to its end. */
#pragma once

#include "comm/comm.h"

/* One buffer of a call with per-rank counts. */
typedef struct tt_counts {
    const size_t *counts, *offsets; /* for a buffer with a block a rank; NULL offsets pack them */
    size_t count;                   /* for one with this rank's block alone */
} tt_counts;

typedef struct tt_arguments {
    tt_collective collective;
    const void *send;
    void *recv;
    size_t count;
    tutti_dtype dtype;
    tutti_op op;             /* TUTTI_SUM where the call has none */
    int root;                /* or the peer; 0 where the call has neither */
    const tt_counts *uneven; /* NULL, or those of `send` and `recv`, in place of `count` */
} tt_arguments;

/* A fused call is multiplying between the collectives of its panels. */
typedef enum tt_stage { TT_QUEUED, TT_RUNNING, TT_OVER, TT_MULTIPLYING } tt_stage;

typedef struct tt_operation {
    struct tt_operation *next; /* in its batch */
    tutti_comm *comm;
    tt_cached_plan *plan; /* NULL for a send or receive with oneself, until it is paired */
    tt_turns *turns;
    uint64_t turn;
    tt_stage stage;
    tt_collective collective;
    bool failed;
    bool ends_phase;      /* later operations of its graph wait for it and those before */
    tutti_stream *stream; /* NULL for a blocking call */
    struct tt_job *job;   /* once it is in a stream */
    struct tt_operation *older, *newer; /* among those that its communicator has queued */
    tt_call call;                       /* owns `extras` */
} tt_operation;

/* Checks the arguments and finds a plan. Touches no buffer and no link. An operation that has
 * nothing to do comes back as TT_OVER, and like a refused one owns nothing. */
tutti_status tt_operation_prepare(tt_operation *operation, tutti_comm *comm,
                                  const tt_arguments *arguments, tt_error *error);

/* Selects an algorithm into `key`, and gives the operation its plan and tiling. */
tutti_status tt_operation_plan(tt_operation *operation, tt_plan_key *key, tt_query query,
                               size_t block_bytes, tt_error *error);

/* Turns a receive from oneself into a copy of its send, which is then over. */
tutti_status tt_operation_pair(tt_operation *send, tt_operation *receive, tt_error *error);

/* An operation that outlives its call holds its plan, and is disposed of in the end. */
static inline void tt_operation_dispose(const tt_operation *operation)
{
    if (operation->plan)
        operation->plan->holders--;
    free(operation->call.extras);
}

/* NULL unless it is a fused matmul. */
static inline const struct tt_fused *tt_operation_fused(const tt_operation *operation)
{
    return TT_UNLIKELY(operation->call.extras) ? operation->call.extras->fused : NULL;
}

/* fused.c: for the buffers that a plain call lacks. */
bool tt_fused_uses(const struct tt_fused *fused, const void *memory, size_t bytes);

/* Whether one of its buffers starts in these bytes. */
static inline bool tt_operation_uses(const tt_operation *operation, const void *memory,
                                     size_t bytes)
{
    const struct tt_fused *fused = tt_operation_fused(operation);
    return (uintptr_t)operation->call.input - (uintptr_t)memory < bytes ||
           (uintptr_t)operation->call.output - (uintptr_t)memory < bytes ||
           (fused && tt_fused_uses(fused, memory, bytes));
}

/* A call's name, as its user knows it. */
typedef struct tt_call_name {
    char text[24];
} tt_call_name;

tt_call_name tt_arguments_name(const tt_arguments *arguments);

#define tt_refuse_call(error, arguments, format, ...)                                              \
    tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: " format, tt_arguments_name(arguments).text,           \
            __VA_ARGS__)

typedef struct tt_range {
    uintptr_t address;
    size_t bytes;
} tt_range;

/* What the checked buffers of a call come to. */
typedef struct tt_buffers {
    tt_range in, out;   /* from the first byte that is used to the last */
    size_t block_bytes; /* of the largest block */
    size_t known_bytes; /* of the larger buffer if all ranks know it, else 0 */
    bool in_place;
} tt_buffers;

/* uneven.c: checks per-rank counts, and fills in the call's extras and signature. */
tutti_status tt_uneven_prepare(tt_call *call, const tutti_comm *comm, const tt_arguments *arguments,
                               tt_buffers *buffers, tt_error *error);
