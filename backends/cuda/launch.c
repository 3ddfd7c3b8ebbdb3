/* Puts a launch in the user's streams. */
#include "cuda/internal.h"

#include <limits.h>
#include <string.h>

static tutti_status read_capture(CUstream stream, CUgraph *graph, cuuint64_t *id, tt_error *error)
{
    CUstreamCaptureStatus status;
    CUresult result = tt_cu.StreamGetCaptureInfo(stream, &status, id, graph, NULL, NULL);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "the default stream cannot be used while a blocking stream is captured");
    if (result != CUDA_SUCCESS) {
        tt_cuda_explain(result, "the stream is not usable: cuStreamGetCaptureInfo", error);
        return error->status = TUTTI_ERR_ARGUMENT;
    }
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return tt_fail(error, TUTTI_ERR_USAGE, "the stream's capture has been invalidated");
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        *graph = NULL;
        *id = 0;
    }
    return TUTTI_OK;
}

/* A green context is a part of its device's primary one, and shares its memory. 0 unless the stream
 * is of one on this device. */
static int count_green_multiprocessors(const tt_cuda_gpu *gpu, CUstream stream, CUcontext context)
{
#if CUDA_VERSION >= 12040
    PFN_cuStreamGetGreenCtx_v12040 green_of = tt_cuda_find("cuStreamGetGreenCtx", 12040);
    PFN_cuGreenCtxGetDevResource_v12040 share_of = tt_cuda_find("cuGreenCtxGetDevResource", 12040);
    CUgreenCtx green = NULL;
    CUdevResource share;
    CUdevice device;
    if (!green_of || !share_of || green_of(stream, &green) != CUDA_SUCCESS || !green ||
        share_of(green, &share, CU_DEV_RESOURCE_TYPE_SM) != CUDA_SUCCESS ||
        tt_cu.CtxPushCurrent(context) != CUDA_SUCCESS)
        return 0;
    bool is_here = tt_cu.CtxGetDevice(&device) == CUDA_SUCCESS && device == gpu->device;
    tt_cu.CtxPopCurrent(&context);
    return is_here ? (int)share.sm.smCount : 0;
#else
    (void)gpu, (void)stream, (void)context;
    return 0;
#endif
}

static tutti_status check_owner(tt_cuda *cuda, tt_cuda_stream *stream, tt_error *error)
{
    const tt_cuda_gpu *gpu = cuda->gpu;
    CUcontext context;
    bool is_known = tt_cu.StreamGetCtx(stream->handle, &context) == CUDA_SUCCESS;
    if (is_known && context != gpu->context)
        stream->multiprocessors = count_green_multiprocessors(gpu, stream->handle, context);
    /* Some drivers refuse the question during a capture. The launch then makes the same check. */
    if (is_known ? context != gpu->context && !stream->multiprocessors : stream->id != 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "the stream is of another device or context than the communicator, which is "
                       "on cuda:%d",
                       gpu->ordinal);
    cuda->checked = *stream;
    return TUTTI_OK;
}

static tutti_status identify(tt_cuda *cuda, CUstream handle, tt_cuda_stream *stream, CUgraph *graph,
                             cuuint64_t *capture, tt_error *error)
{
    *stream = (tt_cuda_stream){handle, 0, 0};
    TT_TRY(read_capture(handle, graph, capture, error));
    if (*graph)
        return check_owner(cuda, stream, error);
    TT_CU(StreamGetId, handle, &stream->id);
    stream->id++;
    if (stream->id != cuda->checked.id)
        return check_owner(cuda, stream, error);
    stream->multiprocessors = cuda->checked.multiprocessors;
    return TUTTI_OK;
}

tutti_status tt_cuda_check_stream(tt_device *device, void *handle, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    tt_cuda_stream stream;
    CUgraph graph;
    cuuint64_t capture;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, identify(cuda, handle, &stream, &graph, &capture, error));
}

static tutti_status add_stream(tt_cuda *cuda, CUstream handle, tt_error *error)
{
    tt_cuda_draft *draft = &cuda->draft;
    for (size_t i = 0; i < draft->streams.count; i++)
        if (draft->streams.items[i].handle == handle)
            return TUTTI_OK;
    tt_cuda_stream stream;
    CUgraph graph;
    cuuint64_t capture;
    TT_TRY(identify(cuda, handle, &stream, &graph, &capture, error));
    if (draft->streams.count > 0 && (!graph != !draft->graph || capture != draft->capture))
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "a communicator's streams in one group must all be in one capture, or none");
    draft->graph = graph;
    draft->capture = capture;
    return TT_PUSH(draft->streams, stream) ? TUTTI_OK : tt_fail_memory(error);
}

static tutti_status prepare(tt_cuda *cuda, const tt_kernel_call *calls, size_t count,
                            tt_error *error)
{
    tt_cuda_draft *draft = &cuda->draft;
    draft->streams.count = 0;
    for (size_t i = 0; i < count; i++)
        TT_TRY(add_stream(cuda, calls[i].on_host ? cuda->own_stream : calls[i].stream, error));
    TT_TRY(tt_cuda_draft_make(cuda, calls, count, error));
    int room = draft->streams.items[0].multiprocessors;
    if (room > 0 && draft->needs_all_blocks && draft->blocks > (uint32_t)room)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the launch needs %u blocks at once, but its stream's green context has %d "
                       "multiprocessors: set TUTTI_CUDA_BLOCKS to that",
                       draft->blocks, room);
    return TUTTI_OK;
}

tutti_status tt_cuda_prepare(tt_device *device, const tt_kernel_call *calls, size_t count,
                             tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, prepare(cuda, calls, count, error));
}

static tutti_status take_turn(tt_cuda *cuda, CUstream stream, tt_error *error)
{
    tt_cuda_draft_release(cuda);
    cuda->draft.streams.count = 0;
    TT_TRY(add_stream(cuda, stream, error));
    cuda->draft.stream = cuda->draft.streams.items[0];
    TT_TRY(tt_cuda_await_turn(cuda, error));
    return tt_cuda_pass_turn(cuda, true, error);
}

tutti_status tt_cuda_take_turn(tt_device *device, void *stream, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, take_turn(cuda, stream, error));
}

/* A graph that was the first to need a program copies it at each replay. */
static tutti_status upload(const tt_cuda_draft *draft, tt_error *error)
{
    for (size_t i = 0; i < draft->uploads.count; i++) {
        tt_cuda_compiled *compiled = draft->uploads.items[i].compiled;
        TT_CU(MemcpyAsync, compiled->address, (uintptr_t)draft->uploads.items[i].pinned,
              compiled->bytes, draft->stream.handle);
        compiled->resident = !draft->graph;
    }
    return TUTTI_OK;
}

static bool has_other_streams(const tt_cuda_draft *draft)
{
    return draft->streams.count > 1 || draft->streams.items[0].handle != draft->stream.handle;
}

static tutti_status gather_streams(tt_cuda *cuda, tt_error *error)
{
    const tt_cuda_draft *draft = &cuda->draft;
    for (size_t i = 0; i < draft->streams.count; i++) {
        if (draft->streams.items[i].handle == draft->stream.handle)
            continue;
        TT_CU(EventRecordWithFlags, cuda->order.handover, draft->streams.items[i].handle, 0);
        TT_CU(StreamWaitEvent, draft->stream.handle, cuda->order.handover, CU_EVENT_WAIT_DEFAULT);
    }
    return TUTTI_OK;
}

static tutti_status start(tt_cuda *cuda, bool aside, tt_error *error)
{
    tt_cuda_draft *draft = &cuda->draft;
    draft->stream =
        aside ? (tt_cuda_stream){cuda->own_stream, ULLONG_MAX, 0} : draft->streams.items[0];
    bool joins = has_other_streams(draft);
    if (joins)
        TT_TRY(gather_streams(cuda, error));
    TT_TRY(tt_cuda_await_turn(cuda, error));
    TT_TRY(upload(draft, error));
    uint32_t number = cuda->user.launches + 1;
    number += number == 0;
    draft->arguments.launch.number = draft->graph ? 0 : number;
    TT_CU(LaunchKernel, tt_cuda_function(cuda, draft->kind, draft->stream.multiprocessors > 0),
          draft->blocks, 1, 1, cuda->gpu->threads, 1, 1, 0, draft->stream.handle,
          (void *[]){&draft->arguments}, NULL);
    if (!draft->graph)
        cuda->user.launches = number;
    tt_cuda_draft_release(cuda);
    return tt_cuda_pass_turn(cuda, joins, error);
}

tutti_status tt_cuda_start(tt_device *device, bool aside, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, start(cuda, aside, error));
}

static tutti_status finish(tt_cuda *cuda, tt_error *error)
{
    const tt_cuda_draft *draft = &cuda->draft;
    for (size_t i = 0; i < draft->streams.count; i++)
        if (draft->streams.items[i].handle != draft->stream.handle)
            TT_CU(StreamWaitEvent, draft->streams.items[i].handle,
                  draft->graph ? cuda->order.captured : cuda->order.last, CU_EVENT_WAIT_DEFAULT);
    if (draft->stages.count > 0)
        TT_TRY(tt_cuda_await_launches(cuda, false, error));
    for (size_t i = 0; i < draft->stages.count; i++)
        memcpy(draft->stages.items[i].home, draft->stages.items[i].pinned,
               draft->stages.items[i].bytes);
    return TUTTI_OK;
}

tutti_status tt_cuda_finish(tt_device *device, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    if (!has_other_streams(&cuda->draft) && cuda->draft.stages.count == 0)
        return TUTTI_OK;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, finish(cuda, error));
}

tutti_status tt_cuda_launch_copy(const tt_cuda *cuda, tt_cuda_copy copy, CUstream stream,
                                 tt_error *error)
{
    const tt_cuda_gpu *gpu = cuda->gpu;
    uint64_t bits = copy.to | copy.from | copy.to_pitch | copy.from_pitch | copy.row_bytes;
    copy.unit = bits % sizeof(tt_packet) == 0 ? sizeof(tt_packet) : bits % 4 == 0 ? 4 : 1;
    copy.spoilt = TT_CUDA_STATE(cuda->window.base, head.spoilt);
    size_t blocks = tt_divide_up(copy.rows * copy.row_bytes / copy.unit, gpu->threads);
    TT_CU(LaunchKernel, tt_cuda_function(cuda, TT_COPY_KERNEL, true),
          (unsigned)TT_MIN(blocks, 4 * (size_t)gpu->multiprocessors), 1, 1, gpu->threads, 1, 1, 0,
          stream, (void *[]){&copy}, NULL);
    return TUTTI_OK;
}

static tutti_status route(tt_cuda *cuda, const tt_row_job *job, CUstream stream, tt_error *error)
{
    const tt_cuda_gpu *gpu = cuda->gpu;
    const tt_expert_layout *layout = &job->layout;
    tt_cuda_routing routing = {*job, TT_CUDA_STATE(cuda->window.base, head.spoilt),
                               (uintptr_t)cuda->news->refusal};
    size_t items = job->task == TT_WEIGH_ROWS
                       ? job->ntokens * tt_divide_up(job->hidden * tt_dtype_bytes(job->dtype),
                                                     sizeof(tt_packet))
                       : (size_t)layout->max_tokens * layout->top_k;
    size_t blocks = job->task == TT_MAKE_LISTS ? layout->nlists + layout->local_experts
                                               : TT_MIN(tt_divide_up(items, gpu->threads),
                                                        4 * (size_t)gpu->multiprocessors);
    if (blocks > 0)
        TT_CU(LaunchKernel, tt_cuda_function(cuda, TT_ROUTING_KERNEL, true), (unsigned)blocks, 1, 1,
              gpu->threads, 1, 1, 0, stream, (void *[]){&routing}, NULL);
    return TUTTI_OK;
}

tutti_status tt_cuda_route(tt_device *device, const tt_row_job *job, void *stream, bool *captured,
                           tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    *captured = cuda->draft.graph != NULL;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, route(cuda, job, stream, error));
}
