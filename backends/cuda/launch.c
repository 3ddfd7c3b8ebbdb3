/* Puts a program in the user's streams. A communicator's kernels share its queues, so each waits
 * for the one before, whatever streams and graphs they are in. Nothing here allocates. */
#include "cuda/internal.h"

#include <string.h>

static tutti_status read_capture(CUstream stream, bool *captured, cuuint64_t *id, tt_error *error)
{
    CUstreamCaptureStatus status;
    CUresult result = tt_cu.StreamGetCaptureInfo(stream, &status, id, NULL, NULL, NULL);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "the default stream cannot be used while a blocking stream is captured");
    if (result != CUDA_SUCCESS) {
        tt_cuda_explain(result, "the stream is not usable: cuStreamGetCaptureInfo", error);
        return error->status = TUTTI_ERR_ARGUMENT;
    }
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return tt_fail(error, TUTTI_ERR_USAGE, "the stream's capture has been invalidated");
    *captured = status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *id = *captured ? *id : 0;
    return TUTTI_OK;
}

/* Some drivers refuse the question during a capture. The launch then makes the same check. */
static tutti_status check_owner(const tt_cuda *cuda, CUstream stream, tt_error *error)
{
    bool captured = false;
    CUcontext context = cuda->context;
    TT_TRY(read_capture(stream, &captured, &(cuuint64_t){0}, error));
    if (!captured &&
        (tt_cu.StreamGetCtx(stream, &context) != CUDA_SUCCESS || context != cuda->context))
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "the stream is of another device or context than the communicator, which is "
                       "on cuda:%d",
                       cuda->ordinal);
    return TUTTI_OK;
}

tutti_status tt_cuda_check_stream(tt_device *device, void *stream, tt_error *error)
{
    TT_CUDA_RETURN_INSIDE((tt_cuda *)device, check_owner((tt_cuda *)device, stream, error));
}

static tutti_status add_stream(tt_cuda_launch *launch, CUstream stream, tt_error *error)
{
    for (size_t i = 0; i < launch->streams.count; i++)
        if (launch->streams.items[i] == stream)
            return TUTTI_OK;
    bool captured = false;
    cuuint64_t capture = 0;
    TT_TRY(read_capture(stream, &captured, &capture, error));
    if (launch->streams.count > 0 && (captured != launch->captured || capture != launch->capture))
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "a communicator's streams in one group must all be in one capture, or none");
    launch->captured = captured;
    launch->capture = capture;
    return TT_PUSH(launch->streams, stream) ? TUTTI_OK : tt_fail_memory(error);
}

/* When the spill area is full, the caller waits for its earlier calls, as for a full launch queue.
 */
static tutti_status take_from_spill(tt_cuda *cuda, size_t bytes, char **taken, tt_error *error)
{
    if (bytes > (size_t)(cuda->spill_high - cuda->spill))
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the launch needs %zu bytes of pinned memory, but graphs have left %zu",
                       bytes, (size_t)(cuda->spill_high - cuda->spill));
    if (bytes > (size_t)(cuda->spill_high - cuda->spill_low)) {
        TT_CU(EventSynchronize, cuda->last);
        cuda->spill_low = cuda->spill;
    }
    if (cuda->launch.captured) {
        *taken = cuda->spill_high -= bytes;
    } else {
        *taken = cuda->spill_low;
        cuda->spill_low += bytes;
    }
    return TUTTI_OK;
}

static const void *factor_at(const tt_kernel_call *call)
{
    return call->call->extras ? call->call->extras->factor_at : NULL;
}

static tutti_status prepare(tt_cuda *cuda, const tt_kernel_call *calls, size_t count,
                            tt_error *error)
{
    tt_cuda_launch *launch = &cuda->launch;
    launch->streams.count = launch->stages.count = 0;
    launch->calls = calls;
    size_t staged = 0, bytes = tt_cuda_program_bytes(calls, count);
    size_t spilled = bytes > sizeof launch->arguments.program ? bytes : 0;
    for (size_t i = 0; i < count; i++) {
        spilled = factor_at(&calls[i]) ? bytes : spilled;
        TT_TRY(add_stream(launch, calls[i].on_host ? cuda->own_stream : calls[i].stream, error));
        for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++)
            staged += tt_align_up(tt_cuda_staged_bytes(&calls[i], space), sizeof(tt_packet));
    }
    char *taken;
    TT_TRY(take_from_spill(cuda, spilled + staged, &taken, error));
    launch->program = spilled ? (void *)taken : (void *)launch->arguments.program;
    launch->arguments.elsewhere = spilled ? (uintptr_t)taken : 0;
    launch->arguments.bytes = bytes;
    return tt_cuda_compile(cuda, calls, count, taken + spilled, error);
}

tutti_status tt_cuda_prepare(tt_device *device, const tt_kernel_call *calls, size_t count,
                             tt_error *error)
{
    TT_CUDA_RETURN_INSIDE((tt_cuda *)device, prepare((tt_cuda *)device, calls, count, error));
}

/* The stream copies a factor from the GPU into the program, which is in the spill area for that. */
static tutti_status fetch_factors(const tt_cuda_launch *launch, tt_error *error)
{
    tt_cuda_call *made = (tt_cuda_call *)(launch->program + 1);
    for (uint32_t i = 0; i < launch->program->ncalls; i++)
        if (factor_at(&launch->calls[i]))
            TT_CU(MemcpyAsync, (uintptr_t)&made[i].factor, (uintptr_t)factor_at(&launch->calls[i]),
                  (size_t)1 << made[i].log2_bytes, launch->stream);
    return TUTTI_OK;
}

/* In a graph, `last` is waited for and recorded by nodes that act at each replay. */
static tutti_status await_turn(tt_cuda *cuda, tt_error *error)
{
    const tt_cuda_launch *launch = &cuda->launch;
    if (!launch->captured) {
        TT_CU(StreamWaitEvent, launch->stream, cuda->last, CU_EVENT_WAIT_DEFAULT);
        return TUTTI_OK;
    }
    if (cuda->in_graphs && cuda->last_capture == launch->capture)
        TT_CU(StreamWaitEvent, launch->stream, cuda->captured, CU_EVENT_WAIT_DEFAULT);
    else
        TT_CU(StreamWaitEvent, launch->stream, cuda->last, CU_EVENT_WAIT_EXTERNAL);
    cuda->in_graphs = true;
    cuda->last_capture = launch->capture;
    return TUTTI_OK;
}

static tutti_status pass_turn(tt_cuda *cuda, tt_error *error)
{
    const tt_cuda_launch *launch = &cuda->launch;
    TT_CU(EventRecordWithFlags, cuda->last, launch->stream,
          launch->captured ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT);
    if (launch->captured)
        TT_CU(EventRecordWithFlags, cuda->captured, launch->stream, CU_EVENT_RECORD_DEFAULT);
    return TUTTI_OK;
}

static tutti_status run_in_turn(tt_cuda *cuda, tt_error *error)
{
    tt_cuda_launch *launch = &cuda->launch;
    void *arguments[] = {&launch->arguments};
    launch->program->launch = launch->captured ? 0 : cuda->launches + 1;
    TT_TRY(await_turn(cuda, error));
    TT_TRY(fetch_factors(launch, error));
    TT_CU(LaunchKernel, cuda->kernel, launch->blocks, 1, 1, cuda->threads, 1, 1, 0, launch->stream,
          arguments, NULL);
    cuda->launches += !launch->captured;
    return pass_turn(cuda, error);
}

static tutti_status take_turn(tt_cuda *cuda, CUstream stream, tt_error *error)
{
    cuda->launch.streams.count = 0;
    cuda->launch.stream = stream;
    TT_TRY(add_stream(&cuda->launch, stream, error));
    TT_TRY(await_turn(cuda, error));
    return pass_turn(cuda, error);
}

tutti_status tt_cuda_take_turn(tt_device *device, void *stream, tt_error *error)
{
    TT_CUDA_RETURN_INSIDE((tt_cuda *)device, take_turn((tt_cuda *)device, stream, error));
}

static tutti_status start(tt_cuda *cuda, bool aside, tt_error *error)
{
    tt_cuda_launch *launch = &cuda->launch;
    launch->stream = aside ? cuda->own_stream : launch->streams.items[0];
    for (size_t i = 0; i < launch->streams.count; i++) {
        if (launch->streams.items[i] == launch->stream)
            continue;
        TT_CU(EventRecordWithFlags, cuda->handover, launch->streams.items[i], 0);
        TT_CU(StreamWaitEvent, launch->stream, cuda->handover, CU_EVENT_WAIT_DEFAULT);
    }
    return run_in_turn(cuda, error);
}

tutti_status tt_cuda_start(tt_device *device, bool aside, tt_error *error)
{
    TT_CUDA_RETURN_INSIDE((tt_cuda *)device, start((tt_cuda *)device, aside, error));
}

static tutti_status finish(tt_cuda *cuda, tt_error *error)
{
    tt_cuda_launch *launch = &cuda->launch;
    for (size_t i = 0; i < launch->streams.count; i++)
        if (launch->streams.items[i] != launch->stream)
            TT_CU(StreamWaitEvent, launch->streams.items[i],
                  launch->captured ? cuda->captured : cuda->last, CU_EVENT_WAIT_DEFAULT);
    if (launch->stages.count > 0)
        TT_CU(EventSynchronize, cuda->last);
    for (size_t i = 0; i < launch->stages.count; i++)
        memcpy(launch->stages.items[i].home, launch->stages.items[i].pinned,
               launch->stages.items[i].bytes);
    return TUTTI_OK;
}

tutti_status tt_cuda_finish(tt_device *device, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    const tt_cuda_launch *launch = &cuda->launch;
    if (launch->streams.count == 1 && launch->streams.items[0] == launch->stream &&
        launch->stages.count == 0)
        return TUTTI_OK;
    TT_CUDA_RETURN_INSIDE(cuda, finish(cuda, error));
}

tutti_status tt_cuda_warm_up(tt_cuda *cuda, tt_error *error)
{
    TT_TRY(prepare(cuda, NULL, 0, error));
    TT_TRY(start(cuda, true, error));
    TT_CU(EventSynchronize, cuda->last);
    return TUTTI_OK;
}
