#include "progress/thread.h"

#include "call/executor_runner.h"
#include "call/stream.h"
#include "ports/platform.h"

typedef struct tt_worker {
    tt_thread thread;
    tutti_comm *comm;
    pthread_mutex_t lock;
    pthread_cond_t roused;
    tt_operation *inbox, **inbox_end;
    tt_operation *newest; /* of all that are queued */
    _Atomic bool has_mail;
    bool parked, stopping;
} tt_worker;

/* Adds new operations to the batch, and waits for some if it is empty. False once it should end. */
static bool collect(tt_worker *worker, tt_batch *batch)
{
    if (batch->live && !atomic_load_explicit(&worker->has_mail, memory_order_relaxed))
        return true;
    pthread_mutex_lock(&worker->lock);
    worker->parked = true;
    while (!batch->live && !worker->inbox && !(worker->stopping && worker->comm->queued == 0))
        pthread_cond_wait(&worker->roused, &worker->lock);
    tt_operation **end = &batch->live;
    while (*end)
        end = &(*end)->next;
    *end = worker->inbox;
    worker->inbox = NULL;
    worker->inbox_end = &worker->inbox;
    worker->has_mail = worker->parked = false;
    pthread_mutex_unlock(&worker->lock);
    return batch->live != NULL;
}

static void forget(tt_worker *worker, const tt_operation *operation)
{
    pthread_mutex_lock(&worker->lock);
    *(operation->newer ? &operation->newer->older : &worker->newest) = operation->older;
    if (operation->older)
        operation->older->newer = operation->newer;
    worker->comm->queued--;
    pthread_mutex_unlock(&worker->lock);
}

static void *run(void *argument)
{
    tt_worker *worker = argument;
    tt_batch batch = {.polite = true};
    while (collect(worker, &batch)) {
        tt_batch_step(&batch);
        for (tt_operation *operation; (operation = batch.over);) {
            batch.over = operation->next;
            /* With the last one the links go back to the user, before its stream can say so. */
            forget(worker, operation);
            tt_stream_finish(operation);
        }
    }
    return NULL;
}

tutti_status tt_worker_start(tutti_comm *comm, tt_error *error)
{
    if (comm->worker)
        return TUTTI_OK;
    tt_worker *worker = malloc(sizeof *worker);
    if (!worker)
        return tt_fail_memory(error);
    *worker = (tt_worker){.comm = comm,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .roused = PTHREAD_COND_INITIALIZER,
                          .inbox_end = &worker->inbox};
    tutti_status status = tt_thread_start(&worker->thread, run, worker, error);
    if (status == TUTTI_OK)
        comm->worker = worker;
    else
        free(worker);
    return status;
}

void tt_worker_expect(tt_operation *operation)
{
    tt_worker *worker = operation->comm->worker;
    pthread_mutex_lock(&worker->lock);
    operation->newer = NULL;
    operation->older = worker->newest;
    if (worker->newest)
        worker->newest->newer = operation;
    worker->newest = operation;
    worker->comm->queued++;
    pthread_mutex_unlock(&worker->lock);
}

bool tt_worker_uses(tutti_comm *comm, const void *memory, size_t bytes)
{
    if (!comm->worker)
        return false;
    pthread_mutex_lock(&comm->worker->lock);
    const tt_operation *operation = comm->worker->newest;
    while (operation && !tt_operation_uses(operation, memory, bytes))
        operation = operation->older;
    pthread_mutex_unlock(&comm->worker->lock);
    return operation != NULL;
}

void tt_worker_hand(tt_operation *operation)
{
    tt_worker *worker = operation->comm->worker;
    pthread_mutex_lock(&worker->lock);
    operation->next = NULL;
    *worker->inbox_end = operation;
    worker->inbox_end = &operation->next;
    /* Before the bell, or a worker that woke at once would see no mail and sleep again. */
    bool had_mail = atomic_exchange(&worker->has_mail, true);
    if (worker->parked)
        pthread_cond_signal(&worker->roused);
    else if (!had_mail && !tt_thread_is_current(worker->thread))
        tt_bell_ring(worker->comm->bell);
    pthread_mutex_unlock(&worker->lock);
}

void tt_worker_stop(tutti_comm *comm)
{
    tt_worker *worker = comm->worker;
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->roused);
    pthread_mutex_unlock(&worker->lock);
    tt_thread_join(worker->thread);
    pthread_cond_destroy(&worker->roused);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}
