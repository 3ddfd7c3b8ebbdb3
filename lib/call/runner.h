/* A runner carries out a communicator's calls: the executor, or a device that runs whole programs.
 * Callers go by this table, and not by which kind it is. */
#pragma once

#include "comm/comm.h"
#include "messages/access.h"

struct tt_job;

/* Calls that start together. Each runner picks its own from them. */
typedef struct tt_group {
    struct tt_operation *operations;
    size_t count;
    bool may_block;
} tt_group;

/* Calls of one communicator that one thread drives. */
typedef struct tt_batch {
    tt_task task;
    tutti_comm *comm;
    const struct tt_runner *runner;
    unsigned armed;
    struct tt_operation *active, **end; /* whose turn it is, in the order that they came */
    size_t parked;                      /* whose turn is yet to come */
    bool in_background;
    bool awaits_messages; /* an access does, whose links are those of the messages */
    tt_access_sleep sleep;
} tt_batch;

/* How the members of a new communicator swap a few bytes. */
typedef tutti_status tt_gather(void *context, const void *mine, size_t bytes, void *all,
                               tt_error *error);

typedef struct tt_runner {
    /* Its calls return before they run, and the host never sees one end. */
    bool runs_ahead;

    /* Both are optional. `close` waits for all calls, and may come without `open`. */
    tutti_status (*open)(tutti_comm *comm, tt_error *error);
    void (*close)(tutti_comm *comm);

    /* Each of the three comes for all of a group's runners before the next does. Only `compile`
     * refuses anything, `launch` blocks only if the runner does not run ahead, and `finish` is
     * optional. */
    tutti_status (*compile)(const tt_group *group, tt_error *error);
    tutti_status (*launch)(const tt_group *group, tt_error *error);
    tutti_status (*finish)(const tt_group *group, tt_error *error);
    /* Optional. All three for a call that is not fused, and is in no group. */
    tutti_status (*launch_one)(const struct tt_operation *operation, tt_error *error);
    /* Optional. Launches all phases of a graph at once, and retires the job whatever happens. */
    tutti_status (*replay)(struct tt_job *job, void *stream, tt_error *error);

    /* The rest are for the thread that drives a batch. */
    tt_progress (*advance)(tt_batch *batch);
    /* Tells the watch whom its calls are stalled on, and returns when to look again. Sets
     * `*awaits_links` if those should end a sleep. */
    double (*stalled)(tt_batch *batch, double now, bool *awaits_links);
    /* Optional. The communicator has failed: whether its calls are to hold their streams on. */
    bool (*holds)(tt_batch *batch);
    /* The communicator has failed. Ends the calls, and gives their buffers back. */
    void (*abort)(tt_batch *batch);
    /* On the progress thread, for a batch that has finished. */
    void (*retire)(tt_batch *batch);
} tt_runner;
