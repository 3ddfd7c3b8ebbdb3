/* The user's buffers: making them, checking them, and knowing which of them peers can read. */
#include "cuda/internal.h"

enum { ALIGNMENT = 512 };

static CUresult ask_driver(size_t bytes, tt_memory_kind kind, CUdeviceptr *address)
{
    if (kind == TT_COARSE)
        return tt_cu.MemAlloc(address, bytes);
    if (kind == TT_FINE)
        return tt_cu.MemAllocManaged(address, bytes, CU_MEM_ATTACH_GLOBAL);
    void *pinned = NULL;
    CUresult result =
        tt_cu.MemHostAlloc(&pinned, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    *address = (uintptr_t)pinned;
    return result;
}

tutti_status tt_cuda_allocate(const tt_cuda *cuda, size_t bytes, tt_memory_kind kind,
                              tt_address *address, tt_error *error)
{
    static const char *const names[] = {"device", "managed", "pinned"};
    CUdeviceptr made = 0;
    CUresult result = ask_driver(bytes, kind, &made);
    *address = result == CUDA_SUCCESS ? made : 0;
    if (result == CUDA_SUCCESS)
        return TUTTI_OK;
    char what[100];
    snprintf(what, sizeof what, "allocating %zu bytes of %s memory on cuda:%d", bytes, names[kind],
             cuda->ordinal);
    tt_cuda_explain(result, what, error);
    return TUTTI_ERR_DEVICE;
}

static void give_back(tt_cuda_buffer buffer)
{
    if (buffer.source == TT_FROM_DRIVER && buffer.kind == TT_ON_HOST)
        tt_cu.MemFreeHost((void *)(uintptr_t)buffer.address);
    else if (buffer.source == TT_FROM_DRIVER)
        tt_cu.MemFree(buffer.address);
}

/* A free waits for the GPU's kernels, so it is made without the lock, which launches take. */
void tt_cuda_free_buffers(tt_cuda *cuda, bool only_spares)
{
    pthread_mutex_lock(&cuda->lock);
    for (size_t i = 0; i < cuda->buffers.count; i++) {
        tt_cuda_buffer buffer = cuda->buffers.items[i];
        if (only_spares && !buffer.spare)
            continue;
        cuda->buffers.items[i--] = cuda->buffers.items[--cuda->buffers.count];
        pthread_mutex_unlock(&cuda->lock);
        give_back(buffer);
        pthread_mutex_lock(&cuda->lock);
    }
    pthread_mutex_unlock(&cuda->lock);
}

/* The lowest gap of the arena that is large enough, or 0. */
static tt_address find_gap(const tt_cuda *cuda, size_t bytes)
{
    tt_address start = cuda->window.base + cuda->window.arena, at = start;
    for (size_t i = 0; i < cuda->buffers.count; i++) {
        const tt_cuda_buffer *taken = &cuda->buffers.items[i];
        if (taken->source == TT_FROM_ARENA && tt_overlap(at, bytes, taken->address, taken->bytes)) {
            at = tt_align_up(taken->address + taken->bytes, ALIGNMENT);
            i = SIZE_MAX;
        }
    }
    return at + bytes <= start + cuda->window.arena_bytes ? at : 0;
}

static tt_address take_without_driver(tt_cuda *cuda, size_t bytes, tt_memory_kind kind)
{
    tt_address gap =
        kind == TT_COARSE && bytes <= cuda->window.arena_bytes ? find_gap(cuda, bytes) : 0;
    if (gap && TT_PUSH(cuda->buffers, (tt_cuda_buffer){gap, bytes, TT_FROM_ARENA, kind, false}))
        return gap;
    for (size_t i = 0; i < cuda->buffers.count; i++) {
        tt_cuda_buffer *buffer = &cuda->buffers.items[i];
        if (buffer->spare && buffer->kind == kind && buffer->bytes >= bytes &&
            buffer->bytes / 2 <= bytes) {
            buffer->spare = false;
            return buffer->address;
        }
    }
    return 0;
}

static tutti_status take_from_driver(tt_cuda *cuda, size_t bytes, tt_memory_kind kind,
                                     void **memory, tt_error *error)
{
    tt_cuda_buffer buffer = {0, bytes, TT_FROM_DRIVER, kind, false};
    TT_TRY(tt_cuda_allocate(cuda, bytes, kind, &buffer.address, error));
    pthread_mutex_lock(&cuda->lock);
    bool noted = TT_PUSH(cuda->buffers, buffer);
    pthread_mutex_unlock(&cuda->lock);
    if (!noted) {
        give_back(buffer);
        return tt_fail_memory(error);
    }
    *memory = (void *)(uintptr_t)buffer.address;
    return TUTTI_OK;
}

tutti_status tt_cuda_alloc(tt_device *device, size_t bytes, tt_memory_kind kind, void **memory,
                           tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    pthread_mutex_lock(&cuda->lock);
    *memory = (void *)(uintptr_t)take_without_driver(cuda, bytes, kind);
    pthread_mutex_unlock(&cuda->lock);
    if (*memory)
        return TUTTI_OK;
    TT_CUDA_RETURN_INSIDE(cuda, take_from_driver(cuda, bytes, kind, memory, error));
}

static bool forget(tt_cuda *cuda, const void *memory)
{
    bool found = false;
    pthread_mutex_lock(&cuda->lock);
    for (size_t i = 0; i < cuda->buffers.count && !found; i++) {
        tt_cuda_buffer *buffer = &cuda->buffers.items[i];
        found = buffer->address == (uintptr_t)memory && !buffer->spare;
        if (found && buffer->source == TT_FROM_DRIVER)
            buffer->spare = true;
        else if (found)
            *buffer = cuda->buffers.items[--cuda->buffers.count];
    }
    pthread_mutex_unlock(&cuda->lock);
    return found;
}

/* Where ranks share a GPU, the driver's free would wait for a kernel that waits for this rank. */
bool tt_cuda_free(tt_device *device, const void *memory)
{
    tt_cuda *cuda = (tt_cuda *)device;
    CUstreamCaptureMode saved;
    if (!forget(cuda, memory))
        return false;
    if (!cuda->shares_gpu && tt_cuda_enter(cuda, &saved, &(tt_error){0}) == TUTTI_OK) {
        tt_cuda_free_buffers(cuda, true);
        tt_cuda_leave(saved);
    }
    return true;
}

/* What the driver knows of an address. Flags get a whole word, whatever width it writes. */
typedef struct facts {
    uint64_t type, managed, plain;
    int ordinal;
    CUcontext context;
    CUdeviceptr on_device, start;
    size_t bytes;
} facts;

static tutti_status ask_about(const void *address, facts *f, tt_error *error)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *places[] = {&f->type,    &f->managed,   &f->plain, &f->ordinal,
                      &f->context, &f->on_device, &f->start, &f->bytes};
    *f = (facts){0};
    TT_CU(PointerGetAttributes, TT_LENGTH(names), names, places, (uintptr_t)address);
    return TUTTI_OK;
}

static tutti_status learn(const tt_cuda *cuda, const void *address, facts *f, tt_error *error)
{
    TT_CUDA_RETURN_INSIDE(cuda, ask_about(address, f, error));
}

/* The driver knows the arena only as a whole. */
static void narrow_to_arena(tt_cuda *cuda, tt_address at, facts *f)
{
    f->bytes = 0;
    pthread_mutex_lock(&cuda->lock);
    for (size_t i = 0; i < cuda->buffers.count; i++) {
        const tt_cuda_buffer *buffer = &cuda->buffers.items[i];
        if (buffer->source == TT_FROM_ARENA && at - buffer->address < buffer->bytes) {
            f->start = buffer->address;
            f->bytes = buffer->bytes;
        }
    }
    pthread_mutex_unlock(&cuda->lock);
}

tutti_status tt_cuda_check(tt_device *device, const void *address, size_t bytes, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    tt_address at = (uintptr_t)address;
    facts f;
    TT_TRY(learn(cuda, address, &f, error));
    if (f.type && f.start == cuda->window.base)
        narrow_to_arena(cuda, at, &f);
    bool is_on_gpu = f.type == CU_MEMORYTYPE_DEVICE && !f.managed;
    if (is_on_gpu && f.ordinal != cuda->ordinal)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "is on cuda:%d, but the communicator is on cuda:%d", f.ordinal,
                       cuda->ordinal);
    if (!f.type || !f.bytes || f.on_device != at)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "is not device, managed or pinned memory that cuda:%d can use",
                       cuda->ordinal);
    if (bytes > f.start + f.bytes - at)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "needs %zu bytes, which is past the end of its allocation by %zu", bytes,
                       bytes - (size_t)(f.start + f.bytes - at));
    return TUTTI_OK;
}

/* Another process can read only the window, which it mapped at init. Peer access inside this one
 * covers what cuMemAlloc gives, but not pools or mapped ranges. */
tt_reach tt_cuda_reach(tt_device *device, const void *address)
{
    tt_cuda *cuda = (tt_cuda *)device;
    if ((uintptr_t)address - (cuda->window.base + cuda->window.arena) < cuda->window.arena_bytes)
        return TT_FOR_PROCESSES;
    facts f;
    bool plain = learn(cuda, address, &f, &(tt_error){0}) == TUTTI_OK && f.plain && !f.managed &&
                 f.type == CU_MEMORYTYPE_DEVICE && f.context == cuda->context;
    return plain ? TT_FOR_THREADS : TT_FOR_NOBODY;
}
