/* Loading and unloading may wait for a context's kernels. So they happen only for its first and
 * last communicator, under one lock, when none of those can be Tutti's. */
#include "cuda/gpu.h"

#include "posix/identity.h"

#include <string.h>

extern const unsigned char tt_cuda_image[];

static struct {
    pthread_mutex_t lock;
    tt_cuda_gpu *first;
    CUlibrary
        library; /* unlike a module's, its kernels also run in the streams of green contexts */
} opened = {.lock = PTHREAD_MUTEX_INITIALIZER};

static tutti_status load_kernels(tt_cuda_gpu *gpu, tt_error *error)
{
    static const char *const names[TT_CUDA_KERNELS] = {"tutti_small", "tutti_sum", "tutti_any",
                                                       "tutti_copy", "tutti_route"};
    if (!opened.library)
        TT_CU(LibraryLoadData, &opened.library, tt_cuda_image, NULL, NULL, 0, NULL, NULL, 0);
    for (size_t k = 0; k < TT_CUDA_KERNELS; k++) {
        int threads;
        TT_CU(LibraryGetKernel, &gpu->kernels[k], opened.library, names[k]);
        TT_CU(KernelGetFunction, &gpu->functions[k], gpu->kernels[k]);
        /* Asking about a kernel also loads it. */
        TT_CU(FuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
              gpu->functions[k]);
        gpu->threads = (unsigned)TT_MIN(threads, TT_CUDA_THREADS);
    }
    return TUTTI_OK;
}

/* 0 for one that the driver does not know. */
static int attribute(const tt_cuda_gpu *gpu, CUdevice_attribute name)
{
    int value = 0;
    return tt_cu.DeviceGetAttribute(&value, name, gpu->device) == CUDA_SUCCESS ? value : 0;
}

static tutti_status set_up(tt_cuda_gpu *gpu, tt_error *error)
{
    int major;
    TT_CU(DeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu->device);
    if (major < 8)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "cuda:%d has compute capability %d, but Tutti needs 8 or more", gpu->ordinal,
                       major);
    TT_CU(DeviceGetAttribute, &gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
          gpu->device);
    if (!attribute(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED))
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "cuda:%d lacks virtual memory management, which Tutti needs; a vGPU has it "
                       "only with unified memory enabled",
                       gpu->ordinal);
    gpu->orders_writes = attribute(gpu, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
                         CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    gpu->properties = (CUmemAllocationProp){
        CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu->ordinal}};
    if (attribute(gpu, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
        gpu->properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    gpu->properties.allocFlags.gpuDirectRDMACapable =
        attribute(gpu, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0;
    TT_CU(MemGetAllocationGranularity, &gpu->granule, &gpu->properties,
          CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    TT_TRY(load_kernels(gpu, error));
    size_t bytes = TT_CUDA_ROWS * sizeof(tt_cuda_row);
    tt_cuda_pinned rows;
    TT_TRY(tt_cuda_pinned_take(gpu, bytes, &rows, error));
    gpu->rows = memset(rows.memory, 0, bytes);
    return tt_cuda_sweeper_start(gpu, error);
}

static tutti_status start(tt_cuda_gpu *gpu, tt_error *error)
{
    gpu->exchange.contact = (tt_cuda_contact){tt_random() | 1, tt_random(), tt_process_id() | 1};
    gpu->exchange.socket = -1;
    pthread_mutex_init(&gpu->setup, NULL);
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_cond_init(&gpu->sweeper.fed, NULL);
    tt_dlist_init(&gpu->users);
    tt_dlist_init(&gpu->spare_buffers);
    for (tt_cuda_peer *peer = gpu->peers; peer < gpu->peers + TT_CUDA_MAX_PEERS; peer++) {
        peer->socket = -1;
        tt_dlist_init(&peer->imports);
        tt_dlist_init(&peer->outbox);
    }
    gpu->peers->contact = gpu->exchange.contact;
    TT_CUDA_RETURN_INSIDE(gpu, set_up(gpu, error));
}

static void destroy(tt_cuda_gpu *gpu)
{
    tt_cuda_visit visit;
    bool entered = tt_cuda_enter(gpu, &visit, &(tt_error){0}) == TUTTI_OK;
    tt_cuda_export_release(gpu, gpu->pool);
    tt_cuda_exchange_stop(gpu);
    tt_cuda_sweeper_stop(gpu);
    tt_cuda_free_slabs(gpu);
    tt_cuda_sweeper_stop(gpu);
    tt_cuda_pinned_free(gpu);
    if (opened.library && !opened.first) {
        tt_cu.LibraryUnload(opened.library);
        opened.library = NULL;
    }
    if (entered)
        tt_cuda_leave(&visit);
    if (gpu->retained)
        tt_cu.DevicePrimaryCtxRelease(gpu->device);
    pthread_cond_destroy(&gpu->sweeper.fed);
    pthread_mutex_destroy(&gpu->lock);
    pthread_mutex_destroy(&gpu->setup);
    free(gpu);
}

static tutti_status find_or_start(tt_cuda_gpu **found, int ordinal, CUcontext context,
                                  tt_error *error)
{
    CUdevice device;
    TT_CU(DeviceGet, &device, ordinal);
    bool retained = !context;
    if (retained)
        TT_CU(DevicePrimaryCtxRetain, &context, device);
    tt_cuda_gpu *gpu = opened.first;
    while (gpu && gpu->context != context)
        gpu = gpu->next;
    bool is_new = !gpu && (gpu = calloc(1, sizeof *gpu));
    if (retained && (!gpu || gpu->retained))
        tt_cu.DevicePrimaryCtxRelease(device);
    if (!gpu)
        return tt_fail_memory(error);
    gpu->retained |= retained;
    if (is_new) {
        gpu->device = device;
        gpu->ordinal = ordinal;
        gpu->context = context;
        if (start(gpu, error) != TUTTI_OK) {
            destroy(gpu);
            return error->status;
        }
        gpu->next = opened.first;
        opened.first = gpu;
    }
    gpu->references++;
    *found = gpu;
    return TUTTI_OK;
}

tutti_status tt_cuda_gpu_open(tt_cuda_gpu **gpu, int ordinal, CUcontext context, tt_error *error)
{
    pthread_mutex_lock(&opened.lock);
    tutti_status status = find_or_start(gpu, ordinal, context, error);
    pthread_mutex_unlock(&opened.lock);
    return status;
}

void tt_cuda_gpu_close(tt_cuda_gpu *gpu)
{
    pthread_mutex_lock(&opened.lock);
    if (--gpu->references == 0) {
        tt_cuda_gpu **link = &opened.first;
        while (*link != gpu)
            link = &(*link)->next;
        *link = gpu->next;
        destroy(gpu);
    }
    pthread_mutex_unlock(&opened.lock);
}

static tutti_status equip(tt_cuda_gpu *gpu, CUstream stream, tt_error *error)
{
    if (!gpu->exchange.started)
        TT_TRY(tt_cuda_exchange_start(gpu, error));
    if (gpu->pool)
        return TUTTI_OK;
    tt_cuda_export *pool;
    size_t bytes = TT_CUDA_PAGE + (size_t)gpu->multiprocessors * TT_CUDA_BANK_BYTES;
    TT_TRY(tt_cuda_export_new(gpu, bytes, &pool, error));
    CUresult result = tt_cu.MemsetD8Async(pool->segment.base, 0, TT_CUDA_PAGE, stream);
    if (result != CUDA_SUCCESS || (result = tt_cu.StreamSynchronize(stream)) != CUDA_SUCCESS) {
        tt_cuda_export_release(gpu, pool);
        tt_cuda_explain(result, "clearing the pool", error);
        return TUTTI_ERR_DEVICE;
    }
    gpu->pool = pool;
    return TUTTI_OK;
}

tutti_status tt_cuda_gpu_equip(tt_cuda_gpu *gpu, CUstream stream, tt_error *error)
{
    pthread_mutex_lock(&gpu->setup);
    tutti_status status = equip(gpu, stream, error);
    pthread_mutex_unlock(&gpu->setup);
    return status;
}
