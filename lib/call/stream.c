#include "call/stream.h"

#include "fault/failure.h"
#include "progress/thread.h"

static void dispose(tt_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        tt_operation_dispose(&job->operations[i]);
    free(job);
}

tt_job *tt_job_create(size_t count)
{
    tt_job *job = malloc(sizeof *job + count * sizeof(tt_operation));
    if (job)
        *job = (tt_job){.retire = dispose};
    return job;
}

void tt_job_add(tt_job *job, const tt_operation *operation)
{
    tt_operation *added = &job->operations[job->count++];
    *added = *operation;
    added->job = job;
    added->stage = TT_QUEUED;
    added->turn = added->turns->taken++;
    tt_worker_expect(added);
}

static void begin_phase(tutti_stream *stream, tt_job *job)
{
    tt_operation *first = &job->operations[job->begun];
    do
        job->running++;
    while (!job->operations[job->begun++].ends_phase && job->begun < job->count);
    for (tt_operation *operation = first; operation < first + job->running; operation++) {
        if (stream->error.status != TUTTI_OK)
            tt_comm_fail_after(operation->comm, &stream->error);
        tt_worker_hand(operation);
    }
}

/* With the lock, when the head has nothing running. It is dropped for a callback, which stays at
 * the head meanwhile so that no other thread comes here. */
static void pump(tutti_stream *stream)
{
    for (tt_job *job; (job = stream->head);) {
        if (job->begun < job->count) {
            begin_phase(stream, job);
            return;
        }
        if (job->callback) {
            tutti_status status = stream->error.status;
            pthread_mutex_unlock(&stream->lock);
            job->callback(status, job->context);
            pthread_mutex_lock(&stream->lock);
        }
        stream->head = job->next;
        job->retire(job);
    }
    pthread_cond_broadcast(&stream->drained);
}

tutti_status tt_stream_enter(tutti_stream **stream, tt_device *device, void *foreign,
                             tt_error *error)
{
    tutti_stream *made = malloc(sizeof *made);
    if (!made)
        return tt_fail_memory(error);
    *made = TT_STREAM_INIT;
    tutti_status status = device->ops->enter(device, foreign, &made->fence, error);
    if (status == TUTTI_OK)
        *stream = made;
    else
        free(made);
    return status;
}

void tt_stream_leave(tutti_stream *stream)
{
    stream->fence->leave(stream->fence);
    pthread_cond_destroy(&stream->drained);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
}

static void append(void *context, const tt_error *earlier)
{
    tt_job *job = context;
    tutti_stream *stream = job->stream;
    job->next = NULL;
    pthread_mutex_lock(&stream->lock);
    if (earlier)
        stream->error = *earlier;
    *(stream->head ? &stream->tail->next : &stream->head) = job;
    stream->tail = job;
    if (stream->head == job)
        pump(stream);
    pthread_mutex_unlock(&stream->lock);
}

void tt_stream_submit(tutti_stream *stream, tt_job *job)
{
    job->stream = stream;
    if (stream->fence)
        stream->fence->watch(stream->fence, append, job);
    else
        append(job, NULL);
}

void tt_stream_finish(tt_operation *operation)
{
    tt_job *job = operation->job;
    tutti_stream *stream = job->stream;
    /* Its communicator may be gone by the time that the job retires. */
    if (job->retire == dispose) {
        operation->plan->holders--;
        operation->plan = NULL;
    }
    pthread_mutex_lock(&stream->lock);
    if (operation->failed && stream->error.status == TUTTI_OK)
        stream->error = operation->comm->failure;
    if (--job->running == 0)
        pump(stream);
    bool spent = stream->fence && !stream->head;
    pthread_mutex_unlock(&stream->lock);
    if (spent)
        tt_stream_leave(stream);
}

tutti_status tt_stream_collect(tutti_stream *stream, bool wait, bool *drained, tt_error *error)
{
    pthread_mutex_lock(&stream->lock);
    while (wait && stream->head)
        pthread_cond_wait(&stream->drained, &stream->lock);
    *drained = !stream->head;
    tutti_status status = *drained ? stream->error.status : TUTTI_OK;
    if (status != TUTTI_OK) {
        *error = stream->error;
        stream->error.status = TUTTI_OK;
    }
    pthread_mutex_unlock(&stream->lock);
    return status;
}
