/* What the public layer keeps for each thread: its last error and its open group. */
#pragma once

#include "api/handles.h"
#include "call/exchange.h"
#include "launch/launcher.h"
#include "ports/platform.h"

/* A communicator that a group will make. */
typedef struct tt_pending_init {
    tutti_comm **destination, *made;
    tutti_id id;
    tt_launch launch;
    bool launched; /* `launch` says where to meet, in place of the id */
    int nranks, rank;
    tt_settings settings;
    tt_thread thread;
    bool threaded;
    tt_error error;
} tt_pending_init;

/* What a rank tells its parent's other ranks in a split. */
typedef struct tt_split_card {
    int32_t color, key;
} tt_split_card;

typedef struct tt_pending_split {
    tutti_comm **destination, *parent, *child;
    tt_split_card *cards; /* by rank of the parent */
    bool counted;         /* among the parent's splits */
    tt_thread thread;
    bool threaded;
    tt_error error;
} tt_pending_split;

typedef struct tt_caller {
    unsigned depth; /* of its group */
    bool capturing, in_callback, has_grouped;
    bool records, recorded_in_group; /* it has made calls under TUTTI_RECORD */
    size_t unpaired;                 /* sends and receives with oneself, in the open group */
    size_t captured;                 /* operations before the open group's */
    TT_VECTOR(tt_operation) operations;
    TT_VECTOR(tt_pending_init) inits;
    TT_VECTOR(tt_pending_split) splits;
    TT_VECTOR(tt_pending_split)
    background_splits;           /* nonblocking ones. Each has a use of its parent */
    const tutti_comm *splitting; /* on the thread that runs those, their parent */
    tt_error group_error; /* the first refusal inside the group or capture, which cancels it */
    tt_error error;
    tt_exchange exchange; /* the open group's calls, while they fit one */
} tt_caller;

extern _Thread_local tt_caller tt_caller_of_thread;

static inline tt_caller *tt_this_caller(void)
{
    tt_caller *caller = &tt_caller_of_thread;
    /* The compiler would otherwise look it up again at each use. */
    __asm__("" : "+r"(caller));
    return caller;
}

/* Ends a public call whose error is in `caller->error`. `comm` may be NULL; if not, this thread
 * must be using it. */
__attribute__((cold)) tutti_status tt_caller_report(tt_caller *caller, tutti_comm *comm);

/* For calls that take no part in groups. */
#define tt_caller_fail(status, ...) tt_fail(&tt_this_caller()->error, status, __VA_ARGS__)

__attribute__((cold)) tutti_status tt_caller_refuse_use(tt_caller *caller, tutti_comm *comm);

/* Waits while the library has the communicator, and makes this thread its user. False if it has
 * failed, or has another. */
__attribute__((cold)) bool tt_caller_succeed(tt_caller *caller, tutti_comm *comm);

/* Makes this thread the communicator's only user, until as many tt_caller_leave. */
static inline bool tt_caller_take(tt_caller *caller, tutti_comm *comm)
{
    const void *user = NULL;
    if (TT_UNLIKELY(!comm || comm->forks != tt_forks ||
                    (!atomic_compare_exchange_strong(&comm->user, &user, caller) &&
                     user != caller && !tt_caller_succeed(caller, comm))))
        return false;
    comm->uses++;
    return true;
}

static inline void tt_caller_leave(tutti_comm *comm)
{
    if (--comm->uses == 0)
        /* Pairs with the exchange in tt_caller_take, by which the next user sees this one's work.
         */
        atomic_store_explicit(&comm->user, NULL, memory_order_release);
}

/* As tt_caller_take, for a communicator that has not failed, not even in an init that this has
 * waited for. */
static inline tutti_status tt_caller_enter(tt_caller *caller, tutti_comm *comm)
{
    if (TT_UNLIKELY(!tt_caller_take(caller, comm)))
        return tt_caller_refuse_use(caller, comm);
    if (!tt_comm_failed(comm))
        return TUTTI_OK;
    tt_caller_leave(comm);
    return tt_caller_refuse_use(caller, comm);
}

/* As tt_caller_take, for the communicator that a handle is of. It reports any error. */
tutti_status tt_caller_take_owner(tt_caller *caller, const void *number, tt_handle_kind kind,
                                  const char *call, tt_handle **found);

/* Leaves at the end of a public call, and reports its error if it has one. */
static inline tutti_status tt_caller_conclude(tt_caller *caller, tutti_comm *comm,
                                              tutti_status status)
{
    if (TT_UNLIKELY(status != TUTTI_OK))
        tt_caller_report(caller, comm);
    tt_caller_leave(comm);
    return status;
}

/* Whether calls are being collected, for a group or a graph. */
static inline bool tt_caller_collects(const tt_caller *caller)
{
    return caller->depth > 0 || caller->capturing;
}

/* Refuses a call that would block, inside a callback, or that cannot be in a graph. */
tutti_status tt_caller_may_block(tt_caller *caller, const char *call);
tutti_status tt_caller_not_capturing(tt_caller *caller, const char *call);

/* For a call that blocks, and can be in no group or graph either. */
tutti_status tt_caller_may_run_alone(tt_caller *caller, const char *call);

/* Makes a collective, send or receive. */
tutti_status tt_submit(tutti_comm *comm, const tt_arguments *arguments, void *stream);
tutti_status tt_submit_fused(tutti_comm *comm, const tt_fused_arguments *arguments, void *stream);
/* Runs a prepared operation, or leaves it to its stream, group or graph. */
tutti_status tt_submit_prepared(tt_caller *caller, tutti_comm *comm, tt_operation *operation,
                                void *stream);
/* Under TUTTI_RECORD, after a call that began then. */
void tt_submit_record(tt_caller *caller, tutti_comm *comm, const tt_arguments *arguments,
                      const void *stream, double began);
/* An allgather of the library's own, in host memory, which blocks. `*all` is to be freed. */
tutti_status tt_swap_cards(tutti_comm *comm, const void *own, size_t bytes, void **all,
                           tt_error *error);
/* messages.c. Whether the peer exists, and whether a buffer is one of the communicator's device. */
tutti_status tt_check_peer(const tutti_comm *comm, int peer, const char *call);
tutti_status tt_check_buffer(const tutti_comm *comm, const void *buffer, size_t count,
                             tutti_dtype dtype, const char *call, size_t *bytes);
/* Whether the stream suits the communicator, or without one is a host stream. */
tutti_status tt_check_stream(const tutti_comm *comm, void *stream, tt_error *error);

/* Keeps an entered operation, and its use of the communicator, until tt_group_clear. */
tutti_status tt_group_add(tt_caller *caller, tt_operation *operation);
/* The same, but it leaves the exchange alone. */
tutti_status tt_group_keep(tt_caller *caller, tt_operation *operation);
void tt_group_clear(tt_caller *caller);
/* Also frees all that the state holds, and zeroes it. */
void tt_caller_reset(void *caller);
/* Ends a group of the API's own making. `status` is that of its calls. */
tutti_status tt_group_close(tutti_status status);

/* pairs.c. Both end the exchange, which has a communicator. The first makes operations of its legs.
 */
tutti_status tt_caller_convert_exchange(tt_caller *caller);
void tt_caller_drop_exchange(tt_caller *caller);

/* split.c. The first two come before and after a group with blocking splits runs. The third ends
 * its nonblocking ones, which have the thread's only uses of their parents. They go on only if
 * `status` is TUTTI_OK. */
tutti_status tt_splits_open(tt_pending_split *splits, size_t count, tt_error *error);
tutti_status tt_splits_finish(tt_pending_split *splits, size_t count, tutti_status status,
                              tt_error *error);
tutti_status tt_splits_start(tt_pending_split *splits, size_t count, tutti_status status,
                             tt_error *error);

/* making.c */
/* Makes the communicator, and leaves it or the error in `init`. */
void *tt_pending_init_run(void *init);
/* Starts the communicator's one background thread, after the last has ended. */
tutti_status tt_background_start(tutti_comm *comm, void *(*run)(void *), void *argument,
                                 tt_error *error);
void tt_background_join(tutti_comm *comm);
/* Waits for its init. False if that failed, or the communicator is not this process's. */
bool tt_comm_is_made(const tutti_comm *comm);

/* Takes a communicator that another thread may be about to leave because it has failed. */
tutti_status tt_caller_seize(tt_caller *caller, tutti_comm *comm, const char *verb);

/* For calls that take no part in groups, and need not be the communicator's user. */
tutti_status tt_check_handle(const tutti_comm *comm, const char *call);

/* Checks a rank count, and a rank in it. */
tutti_status tt_check_rank(const char *role, int rank, int nranks, tt_error *error);
