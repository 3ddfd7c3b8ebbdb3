/* A communicator's part for collectives, sends and receives. */
#pragma once

#include "call/plans.h"
#include "call/runner.h"
#include "experts/merge.h"
#include "fused/sequence.h"

#include <semaphore.h>

/* Calls that share links run one after another, in the order that they took their turns. */
typedef struct tt_turns {
    uint64_t taken, over;
    struct tt_operation *parked; /* a heap, by turn */
    struct tt_operation *newest; /* the last that was parked, while it still is */
    tt_link *link;               /* of transfers, once one has run */
} tt_turns;

/* The kinds of turns with one peer. Sends have 0, and receives 1. */
enum { TT_ACCESSES = 2, TT_WAITS, TT_TURNS_A_PEER };

/* A premultiplied sum that the user made. Its tutti_op is TT_FIRST_FACTOR + its place. */
typedef struct tt_factor {
    bool live;
    tutti_dtype dtype;
    unsigned char bytes[8];
    const void *address; /* or NULL, if `bytes` has the value */
} tt_factor;

enum { TT_FIRST_FACTOR = 1 << 16 };

/* The fused call that the executor is running. */
typedef struct tt_pipeline {
    tt_sequence sequence;
    tt_call call;  /* its collective in progress */
    bool threaded; /* the steps are taken by `thread` */
    tt_thread thread;
    sem_t moves;      /* wakes that */
    tt_manner manner; /* that the batch had before */
} tt_pipeline;

/* The part of a dispatch or combine that the executor is running. */
typedef struct tt_routed_run {
    tt_call call;
    tt_call_extras *extras;
    tt_merge merge; /* its `rows` are the device of all such plans */
    tt_ticket ticket;
} tt_routed_run;

/* Its failed calls that hold a device's streams. */
typedef struct tt_held {
    tt_task task;
    tutti_comm *comm;
    tt_dlist operations;
    double since;  /* as for tt_hold_judge */
    bool attended; /* the progress thread has the task */
} tt_held;

typedef struct tt_calls {
    /* These belong to the communicator's user. */
    const tt_runner *runner;
    bool on_host;          /* the call being prepared is the library's own, in host memory */
    bool awaits_group_end; /* under TUTTI_RECORD */
    uint32_t recorded_as;
    TT_VECTOR(tt_factor) factors;
    tt_dlist handles, experts;
    uint32_t experts_made;
    tt_batch foreground;

    /* These belong to the thread that has the links. */
    tt_turns collectives, *transfers; /* by rank, and then by kind */
    tt_watch watch;
    tt_fault fault;                     /* of a transfer */
    tt_workspace scratch, host_scratch; /* the second is for the library's own calls */
    tt_fused_space fused;
    tt_pipeline pipeline;
    tt_routed_run routed;
    tt_batch background;
    tt_held held;
    struct tt_proxy *proxy;

    pthread_mutex_t lock;
    struct tt_operation *inbox, **inbox_end; /* that their streams have reached */
    _Atomic bool has_inbox;
    bool attended;   /* the progress thread has the background batch */
    tt_dlist queued; /* all that are in streams */
    tt_strand callbacks;

    tt_plans plans;
} tt_calls;

/* NULL if `op` is no premultiplied sum of this communicator. */
static inline tt_factor *tt_comm_factor(const tutti_comm *comm, tutti_op op)
{
    size_t place = (size_t)op - TT_FIRST_FACTOR;
    const tt_calls *calls = comm->calls;
    return calls && place < calls->factors.count && calls->factors.items[place].live
               ? &calls->factors.items[place]
               : NULL;
}
