#include "api/caller.h"
#include "api/handles.h"
#include "call/record.h"
#include "call/stream.h"

/* A stream comes as a void pointer, which may be another device's. */
static bool is_live(const void *stream, bool remove)
{
    tt_handle *handle = tt_handle_find(stream, TT_STREAM_HANDLE, &(tutti_comm *){NULL});
    if (handle && remove)
        tt_handle_end(handle);
    return handle;
}

static tutti_status look_up(const void *stream, bool remove, tt_error *error)
{
    if (is_live(stream, remove))
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "the stream is %s",
                   stream ? "not from tutti_stream_create, or was destroyed" : "NULL");
}

tutti_status tt_check_stream(const tutti_comm *comm, void *stream, tt_error *error)
{
    if (!comm || !comm->device->ops->check_stream)
        return look_up(stream, false, error);
    if (!is_live(stream, false))
        return comm->device->ops->check_stream(comm->device, stream, error);
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "the stream is a host stream, but the communicator's device is %s",
                   comm->device->ops->name);
}

tutti_status tutti_stream_create(tutti_stream **stream)
{
    if (!stream)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "the place for the stream is NULL");
    *stream = malloc(sizeof **stream);
    tt_handle *handle = *stream ? malloc(sizeof *handle) : NULL;
    if (handle) {
        **stream = TT_STREAM_INIT;
        *handle = (tt_handle){(uintptr_t)*stream, .kind = TT_STREAM_HANDLE};
    }
    if (handle && tt_handle_issue(handle))
        return TUTTI_OK;
    free(*stream);
    *stream = NULL;
    return tt_fail_memory(&tt_this_caller()->error);
}

/* Calls in an open group have not been queued, so their stream would look finished. */
static tutti_status check_usable(tt_caller *caller, const tutti_stream *stream, const char *call)
{
    TT_TRY(look_up(stream, false, &caller->error));
    for (size_t i = 0; i < caller->operations.count; i++)
        if (caller->operations.items[i].stream == stream)
            return tt_fail(
                &caller->error, TUTTI_ERR_USAGE,
                "%s: the stream has calls in an unclosed group; call tutti_group_end first", call);
    return TUTTI_OK;
}

static tutti_status await(tt_caller *caller, tutti_stream *stream)
{
    double began = caller->records ? tt_now() : 0;
    tutti_status status = tt_stream_collect(stream, true, &(bool){false}, &caller->error);
    if (caller->records)
        tt_record_stream_wait(caller, began);
    return status;
}

tutti_status tutti_stream_destroy(tutti_stream *stream)
{
    tt_caller *caller = tt_this_caller();
    if (!stream)
        return TUTTI_OK;
    TT_TRY(tt_caller_may_block(caller, "tutti_stream_destroy"));
    TT_TRY(check_usable(caller, stream, "tutti_stream_destroy"));
    tutti_status status = await(caller, stream);
    TT_TRY(look_up(stream, true, &caller->error));
    pthread_cond_destroy(&stream->drained);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
    return status;
}

tutti_status tutti_stream_wait(tutti_stream *stream)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_may_block(caller, "tutti_stream_wait"));
    TT_TRY(check_usable(caller, stream, "tutti_stream_wait"));
    return await(caller, stream);
}

tutti_status tutti_stream_query(tutti_stream *stream, int *done)
{
    tt_caller *caller = tt_this_caller();
    if (!done)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT, "tutti_stream_query: done is NULL");
    TT_TRY(check_usable(caller, stream, "tutti_stream_query"));
    bool drained;
    tutti_status status = tt_stream_collect(stream, false, &drained, &caller->error);
    *done = drained;
    return status;
}

typedef struct user_callback {
    tutti_callback *function;
    void *context;
} user_callback;

/* The callback may run in the middle of this thread's own call, so it gets a fresh state. */
static void call_user(tutti_status status, void *context)
{
    user_callback callback = *(user_callback *)context;
    free(context);
    tt_caller *caller = tt_this_caller(), outer = *caller;
    *caller = (tt_caller){.in_callback = true, .has_grouped = true};
    callback.function(status, callback.context);
    tt_caller_reset(caller);
    *caller = outer;
}

tutti_status tutti_stream_callback(tutti_stream *stream, tutti_callback *callback, void *context)
{
    tt_caller *caller = tt_this_caller();
    if (!callback)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT, "the callback is NULL");
    TT_TRY(tt_caller_not_capturing(caller, "a callback"));
    TT_TRY(check_usable(caller, stream, "tutti_stream_callback"));
    tt_job *job = tt_job_create(0);
    user_callback *kept = malloc(sizeof *kept);
    if (!job || !kept) {
        free(job);
        free(kept);
        return tt_fail_memory(&caller->error);
    }
    *kept = (user_callback){callback, context};
    job->callback = call_user;
    job->context = kept;
    tt_stream_submit(stream, job);
    return TUTTI_OK;
}
