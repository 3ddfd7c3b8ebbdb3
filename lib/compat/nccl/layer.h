/* What the files of libnccl.so.2 share. */
#pragma once

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <tutti.h>

#ifndef TUTTI_NCCL_H /* the tests also compile this with the nccl.h of release 2.28 */
typedef struct {
    int opCnt, peer, sigIdx, ctx;
} ncclWaitSignalDesc_t;
#endif

/* Begins the definition of a call, and gives it its second name. */
#define TT_NCCL_ALIAS(name) extern __typeof__(name) p##name __attribute__((alias(#name)))
#define TT_NCCL(name, ...)                                                                         \
    TT_NCCL_ALIAS(name);                                                                           \
    ncclResult_t name(__VA_ARGS__)

/* The same for a function that the nccl.h of release 2.28 does not declare. */
#define TT_NCCL_EXPORT(type, name, ...)                                                            \
    __attribute__((visibility("default"))) type name(__VA_ARGS__), p##name(__VA_ARGS__);           \
    TT_NCCL_ALIAS(name);                                                                           \
    type name(__VA_ARGS__)

#define TT_NCCL_TRY(call)                                                                          \
    do {                                                                                           \
        ncclResult_t tried = (call);                                                               \
        if (tried != ncclSuccess)                                                                  \
            return tried;                                                                          \
    } while (0)

/* ---- errors.c. An error is worded in this thread's text, and reported as a call returns. ---- */

typedef struct tt_nccl_error {
    ncclResult_t result;
    char text[640];
} tt_nccl_error;

tt_nccl_error *tt_nccl_this_error(void);
__attribute__((cold, format(printf, 2, 3))) void tt_nccl_word(ncclResult_t result,
                                                              const char *format, ...);
#define tt_nccl_fail(result, ...) (tt_nccl_word(result, __VA_ARGS__), result)
#define tt_nccl_fail_memory() tt_nccl_fail(ncclSystemError, "out of memory")
#define TT_NCCL_NEED(pointer)                                                                      \
    TT_NCCL_TRY((pointer)                                                                          \
                    ? ncclSuccess                                                                  \
                    : tt_nccl_fail(ncclInvalidArgument, "the argument " #pointer " is NULL"))

/* Makes an error that was kept, or that another thread met, this thread's. */
ncclResult_t tt_nccl_adopt(const tt_nccl_error *error);
/* Takes the text of Tutti's last error on this thread. */
ncclResult_t tt_nccl_translate(tutti_status status);
/* The same for a call that chooses interfaces. Its text also says which variable chose them. */
ncclResult_t tt_nccl_translate_setup(tutti_status status);
/* Ends a call: logs its error, if it has one, and makes that the process's last. */
ncclResult_t tt_nccl_report(ncclResult_t result);

/* Hands NCCL's variables to Tutti. */
ncclResult_t tt_nccl_read_settings(void);

/* ---- driver.c ---- */

/* Where a communicator's buffers are. */
typedef struct tt_nccl_device {
    bool is_host;
    int ordinal;
    void *context; /* NULL for the GPU's primary one */
} tt_nccl_device;

/* The GPU that this thread has chosen, or the host where there is none. */
ncclResult_t tt_nccl_current_device(tt_nccl_device *device);
/* Whether a device of this kind has that number. */
ncclResult_t tt_nccl_check_ordinal(const tt_nccl_device *kind, int ordinal);
/* Both work on the current device. */
ncclResult_t tt_nccl_allocate(void **memory, size_t bytes);
ncclResult_t tt_nccl_free(void *memory);
/* Gives `queue` a new stream, and waits until that has drained or `query` fails. A failed call
 * holds its stream, and with it the communicator's later calls in any other. */
ncclResult_t tt_nccl_run_aside(const tt_nccl_device *device,
                               ncclResult_t (*queue)(ncclComm_t comm, void *stream),
                               ncclResult_t (*query)(ncclComm_t comm), ncclComm_t comm);

/* ---- threads.c ---- */

/* The thread leaves the program's signals alone. */
ncclResult_t tt_nccl_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
void tt_nccl_nap(void);

/* ---- communicators.c ---- */

struct ncclComm {
    tutti_comm *_Atomic tutti; /* NULL until init has begun */
    int rank, nranks;
    tt_nccl_device device;
    bool blocking;

    pthread_mutex_t lock;  /* of the thread that is calling Tutti */
    _Atomic int busy;      /* threads that have tasks for it */
    _Atomic bool aborting; /* tasks are to give up */
    _Atomic bool is_idle, finalized, revoked;
    _Atomic bool shrunk; /* and not used since, so its failure has been dealt with */
    _Atomic bool failed;
    tt_nccl_error failure; /* of a task that nobody waited for. Written once, before `failed` */

    pthread_mutex_t registry_lock;
    struct tt_nccl_registration *registrations;
    _Atomic bool has_stale_registrations;
};

/* NULL if memory ran out. */
ncclComm_t tt_nccl_comm_create(int rank, int nranks, tt_nccl_device device, bool blocking);
ncclResult_t tt_nccl_comm_destroy(ncclComm_t comm);
/* Refuses a communicator that cannot take a call now. */
ncclResult_t tt_nccl_comm_check(ncclComm_t comm);
/* Ends what it has running, if anything. */
void tt_nccl_comm_interrupt(ncclComm_t comm);

/* ---- groups.c ---- */

/* Work that waits for other ranks or for the GPU. It runs with its communicator's lock. */
typedef struct tt_nccl_task {
    ncclResult_t (*run)(ncclComm_t comm, const struct tt_nccl_task *task);
    tutti_id id;
    ncclComm_t *child;
    bool child_blocks;
    int color, key;
    int nranks;             /* of a grow */
    bool has_id;            /* likewise */
    void *registration;     /* that is to become a window */
    int *members, nmembers; /* the task owns the array */
    struct tt_nccl_task *next;
} tt_nccl_task;

/* Runs the task now, or at the end of this thread's group. For a non-blocking communicator it only
 * starts it, and returns ncclInProgress. */
ncclResult_t tt_nccl_submit(ncclComm_t comm, tt_nccl_task task);
/* Destroys the communicator now, or last of all in the group. */
ncclResult_t tt_nccl_submit_destruction(ncclComm_t comm);
/* Interrupts it first. In a group that begins at once, and only the group's end waits for it. */
ncclResult_t tt_nccl_submit_abort(ncclComm_t comm);
/* Starts the task whatever the group and the communicator's mode. */
ncclResult_t tt_nccl_start(ncclComm_t comm, tt_nccl_task task);

void tt_nccl_group_start(void);
ncclResult_t tt_nccl_group_end(void);
/* Ends a group of this library's own making. `result` is that of its calls. */
ncclResult_t tt_nccl_end_own_group(ncclResult_t result);
bool tt_nccl_is_grouping(void);
/* Puts the next call of Tutti in this thread's group, if it has one. */
void tt_nccl_join_group(void);
/* Ends a call that may be in a group. An error cancels the group. */
ncclResult_t tt_nccl_conclude(ncclResult_t result);

/* ---- memory.c ---- */

/* Completes deregistrations that found Tutti in use. The caller has the communicator's lock. */
void tt_nccl_drop_stale_registrations(ncclComm_t comm);
ncclResult_t tt_nccl_find_window(ncclComm_t comm, ncclWindow_t handle, tutti_window **window);
void tt_nccl_free_registrations(ncclComm_t comm);
