#include "api/caller.h"
#include "call/device_runner.h"
#include "call/executor_runner.h"
#include "call/stream.h"
#include "progress/thread.h"

static tt_job *find_job(tt_job *jobs, const tutti_stream *stream)
{
    while (jobs && jobs->stream != stream)
        jobs = jobs->next;
    return jobs;
}

/* One job a stream. All that can fail comes before any operation takes its turn. */
static tutti_status make_jobs(tt_operation *operations, size_t count, tt_job **jobs,
                              tt_error *error)
{
    for (size_t i = 0; i < count; i++) {
        TT_TRY(tt_worker_start(operations[i].comm, error));
        if (find_job(*jobs, operations[i].stream))
            continue;
        size_t sharing = 0;
        for (size_t j = i; j < count; j++)
            sharing += operations[j].stream == operations[i].stream;
        tt_job *job = tt_job_create(sharing);
        if (!job)
            return tt_fail_memory(error);
        job->stream = operations[i].stream;
        job->next = *jobs;
        *jobs = job;
    }
    return TUTTI_OK;
}

/* Gives each job that is for a device's stream a host stream in its place. */
static tutti_status enter_streams(tt_operation *operations, size_t count, tt_job *jobs,
                                  tt_error *error)
{
    for (size_t i = 0; i < count; i++) {
        tt_device *device = operations[i].comm->device;
        tutti_stream *foreign = operations[i].stream;
        tt_job *job = foreign && device->ops->enter ? find_job(jobs, foreign) : NULL;
        if (!job || job->entered)
            continue;
        TT_TRY(tt_stream_enter(&job->entered, device, foreign, error));
    }
    return TUTTI_OK;
}

/* Blocking calls cannot take the links from a worker, so they queue too, in their own stream. */
static tutti_status queue(tt_caller *caller, tt_operation *operations, size_t count)
{
    tt_job *jobs = NULL;
    tutti_status status = make_jobs(operations, count, &jobs, &caller->error);
    if (status == TUTTI_OK)
        status = enter_streams(operations, count, jobs, &caller->error);
    for (size_t i = 0; status == TUTTI_OK && i < count; i++) {
        tt_job_add(find_job(jobs, operations[i].stream), &operations[i]);
        operations[i].plan = NULL;
        operations[i].call.extras = NULL;
    }
    tutti_stream own = TT_STREAM_INIT;
    for (tt_job *job; (job = jobs);) {
        jobs = job->next;
        if (status == TUTTI_OK) {
            tt_stream_submit(job->entered ? job->entered : job->stream ? job->stream : &own, job);
            continue;
        }
        if (job->entered)
            tt_stream_leave(job->entered);
        job->retire(job);
    }
    TT_TRY(status);
    return tt_stream_collect(&own, true, &(bool){false}, &caller->error);
}

/* Kernels start first, since the other calls may block until they have. */
static tutti_status launch_with_kernels(tt_caller *caller, tt_operation *operations, size_t count)
{
    size_t others;
    TT_TRY(tt_kernels_launch(operations, count, &others, &caller->error));
    tutti_status status = tt_group_launch(caller, operations, others);
    tutti_status finished = tt_kernels_finish(operations + others, count - others,
                                              status == TUTTI_OK ? &caller->error : &(tt_error){0});
    return status == TUTTI_OK ? finished : status;
}

tutti_status tt_group_launch(tt_caller *caller, tt_operation *operations, size_t count)
{
    bool queues = false, blocks = false, kernels = false;
    for (size_t i = 0; i < count; i++) {
        queues |= operations[i].stream || operations[i].comm->queued > 0;
        blocks |= !operations[i].stream && !tt_has_kernel(&operations[i]);
        kernels |= tt_has_kernel(&operations[i]);
    }
    if (blocks)
        TT_TRY(tt_caller_may_block(caller, "a call without a stream"));
    if (kernels)
        return launch_with_kernels(caller, operations, count);
    if (queues)
        return queue(caller, operations, count);
    const tt_operation *failed = count ? tt_batch_run(operations, count) : NULL;
    if (failed)
        caller->error = failed->comm->failure;
    return failed ? caller->error.status : TUTTI_OK;
}
