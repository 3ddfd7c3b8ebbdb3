/* Opens and closes a GPU. It works in the user's context or the primary one, and makes none. */
#include "cuda/internal.h"
#include "posix/descriptor.h"

#include <string.h>

extern const unsigned char tt_cuda_image[];

/* Closed devices whose windows a peer may still touch. The next open or close looks again. */
static struct {
    pthread_mutex_t lock;
    tt_cuda *first;
} closed = {.lock = PTHREAD_MUTEX_INITIALIZER};

tutti_status tt_cuda_enter(const tt_cuda *cuda, CUstreamCaptureMode *saved, tt_error *error)
{
    *saved = CU_STREAM_CAPTURE_MODE_RELAXED;
    TT_CU(CtxPushCurrent, cuda->context);
    tt_cu.ThreadExchangeStreamCaptureMode(saved);
    return TUTTI_OK;
}

void tt_cuda_leave(CUstreamCaptureMode saved)
{
    tt_cu.ThreadExchangeStreamCaptureMode(&saved);
    tt_cu.CtxPopCurrent(&(CUcontext){NULL});
}

static void list(tt_device_found *found, void *context)
{
    int count = 0;
    if (tt_cuda_load(&(tt_error){0}) != TUTTI_OK || tt_cu.DeviceGetCount(&count) != CUDA_SUCCESS)
        return;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char name[24], description[128];
        CUdevice gpu;
        snprintf(name, sizeof name, "cuda:%d", ordinal);
        if (tt_cu.DeviceGet(&gpu, ordinal) == CUDA_SUCCESS &&
            tt_cu.DeviceGetName(description, sizeof description, gpu) == CUDA_SUCCESS)
            found(context, name, description);
    }
}

static void release_resources(tt_cuda *cuda)
{
    tt_cuda_blas_free(cuda);
    tt_cuda_free_buffers(cuda, false);
    if (cuda->window.base)
        tt_cu.MemFree(cuda->window.base);
    if (cuda->scratch)
        tt_cu.MemFree(cuda->scratch);
    if (cuda->news)
        tt_cu.MemFreeHost(cuda->news);
    CUevent events[] = {cuda->last, cuda->captured, cuda->handover};
    for (size_t i = 0; i < TT_LENGTH(events); i++)
        if (events[i])
            tt_cu.EventDestroy(events[i]);
    if (cuda->own_stream)
        tt_cu.StreamDestroy(cuda->own_stream);
    if (cuda->module)
        tt_cu.ModuleUnload(cuda->module);
}

static void destroy(tt_cuda *cuda, bool with_resources)
{
    CUstreamCaptureMode saved;
    if (with_resources && tt_cuda_enter(cuda, &saved, &(tt_error){0}) == TUTTI_OK) {
        release_resources(cuda);
        tt_cuda_leave(saved);
    }
    if (cuda->retained)
        tt_cu.DevicePrimaryCtxRelease(cuda->gpu);
    for (int rank = 0; cuda->relay_places && rank < cuda->params.nranks; rank++)
        free(cuda->relay_places[rank]);
    free(cuda->relay_places);
    free(cuda->relays);
    free(cuda->buffers.items);
    free(cuda->launch.streams.items);
    free(cuda->launch.stages.items);
    pthread_mutex_destroy(&cuda->lock);
    free(cuda);
}

static bool is_needed(const tt_cuda *cuda)
{
    for (int i = 0; i < cuda->nneighbours; i++)
        if (tt_cuda_is_present(cuda->params.secret, cuda->neighbours[i].rank))
            return true;
    return false;
}

/* A free waits for the GPU's kernels, so it is made without the lock. */
static void destroy_closed(void)
{
    tt_cuda *unneeded = NULL;
    pthread_mutex_lock(&closed.lock);
    for (tt_cuda **link = &closed.first, *cuda; (cuda = *link);) {
        if (is_needed(cuda)) {
            link = &cuda->next_closed;
            continue;
        }
        *link = cuda->next_closed;
        cuda->next_closed = unneeded;
        unneeded = cuda;
    }
    pthread_mutex_unlock(&closed.lock);
    for (tt_cuda *cuda; (cuda = unneeded);) {
        unneeded = cuda->next_closed;
        destroy(cuda, true);
    }
}

static void close_device(tt_device *device)
{
    tt_cuda *cuda = (tt_cuda *)device;
    CUstreamCaptureMode saved;
    if (cuda->context && tt_cuda_enter(cuda, &saved, &(tt_error){0}) == TUTTI_OK) {
        for (int i = 0; i < cuda->nneighbours; i++)
            if (cuda->neighbours[i].window && !cuda->neighbours[i].nearby)
                tt_cu.IpcCloseMemHandle(cuda->neighbours[i].window);
        tt_cuda_leave(saved);
    }
    tt_descriptor_close(&cuda->presence);
    /* The user's context may be gone by the next look, and then takes its memory with it. */
    if (!cuda->retained) {
        destroy(cuda, cuda->context && !is_needed(cuda));
        return;
    }
    pthread_mutex_lock(&closed.lock);
    cuda->next_closed = closed.first;
    closed.first = cuda;
    pthread_mutex_unlock(&closed.lock);
    destroy_closed();
}

static tutti_status ordinal_of(CUcontext context, int count, int *ordinal, tt_error *error)
{
    CUdevice own, gpu;
    TT_CU(CtxPushCurrent, context);
    CUresult result = tt_cu.CtxGetDevice(&own);
    tt_cu.CtxPopCurrent(&context);
    for (*ordinal = 0; result == CUDA_SUCCESS && *ordinal < count; ++*ordinal)
        if (tt_cu.DeviceGet(&gpu, *ordinal) == CUDA_SUCCESS && gpu == own)
            return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "config.context is not a CUDA context");
}

/* If the driver fails, `open` will say so. */
static void settle_place(tt_device_params *params)
{
    int count, ordinal;
    CUcontext context = NULL;
    if (!*params->place && !params->context && tt_cuda_load(&(tt_error){0}) == TUTTI_OK &&
        tt_cu.DeviceGetCount(&count) == CUDA_SUCCESS &&
        tt_cu.CtxGetCurrent(&context) == CUDA_SUCCESS && context &&
        ordinal_of(context, count, &ordinal, &(tt_error){0}) == TUTTI_OK)
        snprintf(params->place, sizeof params->place, "%d", ordinal);
}

/* With no index, it is the GPU of the given context, or the rank's turn. */
static tutti_status choose(tt_cuda *cuda, const tt_device_params *params, tt_error *error)
{
    int count, of_context = 0;
    CUcontext context = params->context;
    TT_CU(DeviceGetCount, &count);
    if (context)
        TT_TRY(ordinal_of(context, count, &of_context, error));
    char *end;
    long index = strtol(params->place, &end, 10);
    if (*end || index < 0 || index >= count)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "there is no device \"cuda:%s\": the CUDA driver has %d", params->place,
                       count);
    cuda->ordinal = *params->place ? (int)index
                    : context      ? of_context
                                   : (int)(params->turn % (unsigned)count);
    if (params->context && cuda->ordinal != of_context)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "config.context is of cuda:%d, not of cuda:%d",
                       of_context, cuda->ordinal);
    TT_CU(DeviceGet, &cuda->gpu, cuda->ordinal);
    cuda->context = params->context;
    if (!cuda->context)
        TT_CU(DevicePrimaryCtxRetain, &cuda->context, cuda->gpu);
    cuda->retained = !params->context;
    return TUTTI_OK;
}

static tutti_status equip(tt_cuda *cuda, tt_error *error)
{
    int major, threads, urgent;
    TT_CU(DeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, cuda->gpu);
    if (major < 8)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "cuda:%d has compute capability %d, but Tutti needs 8 or more",
                       cuda->ordinal, major);
    TT_CU(DeviceGetAttribute, &cuda->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
          cuda->gpu);
    TT_CU(ModuleLoadData, &cuda->module, tt_cuda_image);
    TT_CU(ModuleGetFunction, &cuda->kernel, cuda->module, "tutti_kernel");
    TT_CU(FuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, cuda->kernel);
    cuda->threads = (unsigned)TT_MIN(threads, TT_CUDA_THREADS);
    /* Asking about a kernel also loads it, which must not wait until another spins. */
    TT_CU(ModuleGetFunction, &cuda->copy, cuda->module, "tutti_copy");
    TT_CU(FuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, cuda->copy);
    /* A panel's collective gets its multiprocessors before the gemm that starts with it. */
    TT_CU(CtxGetStreamPriorityRange, &(int){0}, &urgent);
    TT_CU(StreamCreateWithPriority, &cuda->own_stream, CU_STREAM_NON_BLOCKING, urgent);
    TT_CU(EventCreate, &cuda->last, CU_EVENT_DISABLE_TIMING);
    TT_CU(EventCreate, &cuda->captured, CU_EVENT_DISABLE_TIMING);
    TT_CU(EventCreate, &cuda->handover, CU_EVENT_DISABLE_TIMING);
    return TUTTI_OK;
}

static tutti_status set_up(tt_cuda *cuda, const tt_device_params *params, tt_error *error)
{
    TT_TRY(choose(cuda, params, error));
    TT_CUDA_RETURN_INSIDE(cuda, equip(cuda, error));
}

static tutti_status open_device(tt_device **device, const tt_device_params *params, tt_error *error)
{
    TT_TRY(tt_cuda_load(error));
    destroy_closed();
    tt_cuda *cuda = aligned_alloc(_Alignof(tt_cuda), sizeof *cuda);
    if (!cuda)
        return tt_fail_memory(error);
    *cuda = (tt_cuda){.base = {.ops = &tt_cuda_device, .opaque = true},
                      .memory = params->memory,
                      .presence = -1,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    tutti_status status = set_up(cuda, params, error);
    if (status == TUTTI_OK)
        *device = &cuda->base;
    else
        close_device(&cuda->base);
    return status;
}

static void drain(tt_device *device)
{
    tt_cuda *cuda = (tt_cuda *)device;
    CUstreamCaptureMode saved;
    if (tt_cuda_enter(cuda, &saved, &(tt_error){0}) != TUTTI_OK)
        return;
    tt_cu.EventSynchronize(cuda->last);
    tt_cuda_leave(saved);
}

static const tt_kernel_ops kernel_ops = {
    .locate = tt_cuda_locate,
    .meet = tt_cuda_meet,
    .prepare = tt_cuda_prepare,
    .launch = tt_cuda_start,
    .finish = tt_cuda_finish,
    .take_turn = tt_cuda_take_turn,
    .drain = drain,
    .relay = tt_cuda_relay_at,
    .outgoing = tt_cuda_outgoing,
    .credit = tt_cuda_credit,
    .wanted = tt_cuda_wanted,
    .deliver = tt_cuda_deliver,
    .is_busy = tt_cuda_is_busy,
    .call_after = tt_cuda_call_after,
    .stalled = tt_cuda_stalled,
    .abort = tt_cuda_abort,
};

const tt_device_ops tt_cuda_device = {
    .name = "cuda",
    .reads_factors = true,
    .list = list,
    .settle_place = settle_place,
    .open = open_device,
    .close = close_device,
    .alloc = tt_cuda_alloc,
    .free = tt_cuda_free,
    .check = tt_cuda_check,
    .reach = tt_cuda_reach,
    .check_stream = tt_cuda_check_stream,
    .kernel = &kernel_ops,
    .blas = &tt_cuda_blas,
};
