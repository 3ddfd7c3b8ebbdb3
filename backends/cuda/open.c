/* Opens and closes a GPU. It works in the user's context or the primary one, and makes none. */
#include "cuda/internal.h"

#include <string.h>

#define SPILL_BYTES (4 * TT_MIB)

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

/* On the sweeper's thread, or in the GPU's last close. */
static void destroy(tt_cuda_gpu *gpu, tt_cuda_garbage *garbage)
{
    tt_cuda *cuda = TT_CONTAINER(garbage, tt_cuda, garbage);
    tt_cuda_blas_free(cuda);
    for (size_t i = 0; i < cuda->pinned.count; i++)
        tt_cuda_pinned_give(gpu, &cuda->pinned.items[i]);
    CUevent events[] = {cuda->order.last, cuda->order.captured, cuda->order.handover};
    for (size_t i = 0; i < TT_LENGTH(events); i++)
        if (events[i])
            tt_cu.EventDestroy(events[i]);
    CUstream streams[] = {cuda->own_stream, cuda->side_stream, cuda->copy_stream};
    for (size_t i = 0; i < TT_LENGTH(streams); i++)
        if (streams[i])
            tt_cu.StreamDestroy(streams[i]);
    for (tt_relay *relay = cuda->relays, *next; relay; relay = next) {
        next = relay->next;
        free(relay);
    }
    for (tt_cuda_compiled *program = cuda->programs, *next; program; program = next) {
        next = program->next;
        free(program);
    }
    free(cuda->exports.items);
    free(cuda->imports.items);
    free(cuda->pinned.items);
    free(cuda->draft.streams.items);
    free(cuda->draft.stages.items);
    free(cuda->draft.uploads.items);
    free(cuda->draft.loans.items);
    free(cuda);
}

/* Peers that still use its memory have mappings of their own, which keep that alive. */
static void close_device(tt_device *device)
{
    tt_cuda *cuda = (tt_cuda *)device;
    tt_cuda_gpu *gpu = cuda->gpu;
    tt_cuda_graphs_detach(cuda);
    tt_cuda_draft_release(cuda);
    tt_cuda_free_buffers(cuda);
    for (size_t i = 0; i < cuda->exports.count; i++)
        tt_cuda_export_release(gpu, cuda->exports.items[i]);
    pthread_mutex_lock(&gpu->lock);
    for (size_t i = 0; i < cuda->imports.count; i++)
        tt_cuda_import_release(gpu, cuda->imports.items[i]);
    for (int i = 0; i < cuda->nneighbours; i++)
        if (cuda->neighbours[i].peer >= 0)
            tt_cuda_exchange_disconnect(gpu, cuda->neighbours[i].peer);
    tt_dlist_remove(&cuda->user.node);
    tt_cuda_discard(gpu, &cuda->garbage);
    pthread_mutex_unlock(&gpu->lock);
    tt_cuda_gpu_close(gpu);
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
static tutti_status choose(const tt_device_params *params, int *ordinal, tt_error *error)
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
    *ordinal = *params->place ? (int)index
               : context      ? of_context
                              : (int)(params->turn % (unsigned)count);
    if (params->context && *ordinal != of_context)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "config.context is of cuda:%d, not of cuda:%d",
                       of_context, *ordinal);
    return TUTTI_OK;
}

static tutti_status equip(tt_cuda *cuda, tt_error *error)
{
    int urgent;
    /* A panel's collective gets its multiprocessors before the gemm that starts with it. */
    TT_CU(CtxGetStreamPriorityRange, &(int){0}, &urgent);
    TT_CU(StreamCreateWithPriority, &cuda->own_stream, CU_STREAM_NON_BLOCKING, urgent);
    TT_CU(StreamCreateWithPriority, &cuda->side_stream, CU_STREAM_NON_BLOCKING, urgent);
    TT_CU(StreamCreateWithPriority, &cuda->copy_stream, CU_STREAM_NON_BLOCKING, urgent);
    TT_CU(EventCreate, &cuda->order.last, CU_EVENT_DISABLE_TIMING);
    TT_CU(EventCreate, &cuda->order.captured, CU_EVENT_DISABLE_TIMING);
    TT_CU(EventCreate, &cuda->order.handover, CU_EVENT_DISABLE_TIMING);
    size_t news_bytes = tt_align_up(sizeof *cuda->news, TT_CUDA_PAGE);
    void *pinned;
    TT_TRY(tt_cuda_take_pinned(cuda, news_bytes + SPILL_BYTES, &pinned, error));
    cuda->user.news = cuda->news = memset(pinned, 0, sizeof *cuda->news);
    cuda->spill = cuda->spill_room = (char *)pinned + news_bytes;
    cuda->spill_end = cuda->spill + SPILL_BYTES;
    pthread_mutex_lock(&cuda->gpu->lock);
    tt_dlist_insert(&cuda->gpu->users, &cuda->user.node);
    pthread_mutex_unlock(&cuda->gpu->lock);
    return TUTTI_OK;
}

static tutti_status set_up(tt_cuda *cuda, tt_error *error)
{
    TT_CUDA_RETURN_INSIDE(cuda->gpu, equip(cuda, error));
}

static tutti_status open_device(tt_device **device, const tt_device_params *params, tt_error *error)
{
    int ordinal;
    TT_TRY(tt_cuda_load(error));
    TT_TRY(choose(params, &ordinal, error));
    tt_cuda *cuda = aligned_alloc(_Alignof(tt_cuda), sizeof *cuda);
    if (!cuda)
        return tt_fail_memory(error);
    *cuda = (tt_cuda){.base = {.ops = &tt_cuda_device, .opaque = true},
                      .garbage.clear = destroy,
                      .settings = *params,
                      .relays_end = &cuda->relays};
    tt_dlist_init(&cuda->user.node);
    tt_dlist_init(&cuda->order.holds);
    tt_dlist_init(&cuda->buffers);
    if (tt_cuda_gpu_open(&cuda->gpu, ordinal, params->context, error) != TUTTI_OK) {
        free(cuda);
        return error->status;
    }
    tutti_status status = set_up(cuda, error);
    if (status == TUTTI_OK)
        *device = &cuda->base;
    else
        close_device(&cuda->base);
    return status;
}

static tt_kernel_shape shape(const tt_device *device)
{
    return ((const tt_cuda *)device)->shape;
}

static const tt_kernel_ops kernel_ops = {
    .locate = tt_cuda_locate,
    .meet = tt_cuda_meet,
    .shape = shape,
    .send_bytes = tt_cuda_send_bytes,
    .prepare = tt_cuda_prepare,
    .launch = tt_cuda_start,
    .finish = tt_cuda_finish,
    .take_turn = tt_cuda_take_turn,
    .route = tt_cuda_route,
    .drain = tt_cuda_drain,
    .relays = tt_cuda_relays,
    .outgoing = tt_cuda_outgoing,
    .sent = tt_cuda_sent,
    .credit = tt_cuda_credit,
    .wanted = tt_cuda_wanted,
    .deliver = tt_cuda_deliver,
    .is_busy = tt_cuda_is_busy,
    .call_after = tt_cuda_call_after,
    .stalled = tt_cuda_stalled,
    .refused = tt_cuda_refused,
    .has_quit = tt_cuda_has_quit,
    .order = tt_cuda_give_order,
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
    .copy = tt_cuda_copy_now,
    .share = tt_cuda_share,
    .unshare = tt_cuda_unshare,
    .check_stream = tt_cuda_check_stream,
    .kernel = &kernel_ops,
    .blas = &tt_cuda_blas,
};
