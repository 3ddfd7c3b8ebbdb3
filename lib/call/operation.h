/* One call on its way from its arguments to its end. */
#pragma once

#include "call/arguments.h"
#include "call/calls.h"
#include "fault/history.h"
#include "messages/access.h"

typedef enum tt_stage {
    TT_UNPAIRED, /* a send or receive with oneself, until its group ends */
    TT_QUEUED,
    TT_RUNNING,
    TT_MULTIPLYING, /* a fused call, between the collectives of its panels */
    TT_FETCHING,    /* a dispatch or combine waits for its device, before or after its plan */
    TT_STORING,
    TT_BROKEN, /* it has met a fault, for which the communicator is about to fail */
    TT_OVER,
} tt_stage;

typedef struct tt_operation {
    struct tt_operation *next, *right; /* in its batch */
    tutti_comm *comm;
    tt_cached_plan *plan; /* NULL for an access, and for a transfer: a send or receive on hosts */
    tt_turns *turns;
    uint64_t turn;
    tt_stage stage;
    tt_collective collective;
    bool failed;
    bool holds;           /* it has a hold on its plan, and owns its call's extras */
    bool ends_phase;      /* later operations of its graph wait for it and those before */
    tutti_stream *stream; /* NULL for a blocking call */
    struct tt_job *job;   /* once it is in a stream */
    tt_dlist node;        /* among those that its communicator has queued */
    tt_call call;
    union {
        tt_transfer transfer;
        tt_access access;
        tt_routing *routing; /* from its launch on */
    };
} tt_operation;

/* Checks the arguments and finds a plan. Touches no buffer and no link. A refused operation has no
 * extras to free. */
tutti_status tt_operation_prepare(tt_operation *operation, tutti_comm *comm,
                                  const tt_arguments *arguments, tt_error *error);

/* The access has been checked. */
void tt_operation_prepare_access(tt_operation *operation, tutti_comm *comm, const tt_access *access,
                                 size_t count, tutti_dtype dtype);

static inline bool tt_operation_is_access(const tt_operation *operation)
{
    return TT_UNLIKELY(tt_signature_is_one_sided(operation->call.signature));
}

/* Selects an algorithm into `key`, and gives the operation its plan and tiling. */
tutti_status tt_operation_plan(tt_operation *operation, tt_plan_key *key, tt_query query,
                               size_t block_bytes, tt_error *error);

/* The same for the choice that `key` has. */
tutti_status tt_operation_plan_as(tt_operation *operation, const tt_plan_key *key,
                                  size_t block_bytes, tt_error *error);
/* The same for a call of the library's own, which a schedule file or plug-in may not serve. */
tutti_status tt_operation_plan_own(tt_operation *operation, tt_plan_key *key, size_t block_bytes,
                                   tt_error *error);
/* A call in which selection has no say is spread over all of a kernel's blocks. */
size_t tt_spread_over_blocks(const tutti_comm *comm, size_t chunk_limit, size_t block_bytes);

/* For an empty collective. It moves nothing, but takes its turn and its number like any other, or
 * this rank's later calls would meet the wrong ones of a rank whose call is not empty. */
tutti_status tt_operation_plan_nothing(tt_operation *operation, tt_error *error);

/* Turns a receive from oneself into a copy of its send, which is then over. */
tutti_status tt_operation_pair(tt_operation *send, tt_operation *receive, tt_error *error);

/* For the executor: binds its links and finds its scratch, which the first start does otherwise. A
 * failure sticks to the communicator. */
bool tt_operation_equip(tt_operation *operation);

static inline tt_workspace *tt_operation_scratch(const tt_operation *operation)
{
    tt_calls *calls = operation->comm->calls;
    return operation->plan->key.on_host ? &calls->host_scratch : &calls->scratch;
}

static inline bool tt_operation_is_equipped(const tt_operation *operation)
{
    return operation->plan->bound &&
           tt_call_scratch_bytes(&operation->call) <= tt_operation_scratch(operation)->bytes;
}

/* Numbers it if it is a collective, and keeps it for dumps and for peers that ask. */
static inline void tt_operation_record(tt_operation *operation, tt_call *call)
{
    tutti_comm *comm = operation->comm;
    bool receiving = operation->collective == TT_RECV;
    if (operation->turns == &comm->calls->collectives)
        tt_history_add_call(&comm->history, &operation->call.signature);
    else
        tt_history_add_transfer(&comm->history, call->signature,
                                (int)(operation->turns - comm->calls->transfers) / TT_TURNS_A_PEER,
                                receiving);
    call->signature = operation->call.signature;
    tt_log(comm, TT_LOG_TRACE, "%s", tt_signature_describe(call->signature, receiving).text);
    operation->stage = TT_RUNNING;
    comm->calls->watch.moved = true;
}

/* Starts its plan on its own call, or on one of its panels. */
static inline void tt_operation_begin(tt_operation *operation, tt_call *call)
{
    tt_operation_record(operation, call);
    call->scratch = tt_operation_scratch(operation)->memory;
    tt_plan_start(operation->plan->plan, call);
}

/* An operation that outlives its call holds its plan, and is disposed of in the end. */
static inline void tt_operation_hold(tt_operation *operation)
{
    operation->holds = true;
    if (operation->plan)
        operation->plan->holders++;
}

static inline void tt_operation_dispose(tt_operation *operation)
{
    if (operation->holds && operation->plan)
        operation->plan->holders--;
    if (operation->holds && operation->call.extras)
        free(operation->call.extras);
    operation->holds = false;
}

/* NULL unless it is a fused matmul. */
static inline const tt_fused *tt_operation_fused(const tt_operation *operation)
{
    return TT_UNLIKELY(operation->call.extras) ? operation->call.extras->fused : NULL;
}

/* NULL unless it is part of a dispatch or combine. */
static inline const tt_routed *tt_operation_routed(const tt_operation *operation)
{
    return TT_UNLIKELY(operation->call.extras) ? operation->call.extras->routed : NULL;
}

/* Whether one of its buffers, or its experts object, starts in these bytes. */
bool tt_operation_uses(const tt_operation *operation, const void *memory, size_t bytes);

/* If one from `first` to before `rest` has failed, those from there to `end` must too. */
void tt_operations_break_off(const tt_operation *first, const tt_operation *rest,
                             const tt_operation *end);
