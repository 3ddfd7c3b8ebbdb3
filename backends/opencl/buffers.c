/* An OpenCL buffer has no address, so each gets a range that no memory has. Ranges are never used
 * again and have gaps between them, so a stale or stray pointer is seen for what it is.
 *
 * The driver calls back into this file, so nothing here calls the driver under the lock. */
#include "opencl/internal.h"

#include <pthread.h>
#include <string.h>

#define GAP (64 * TT_MIB)

static struct {
    pthread_mutex_t lock;
    TT_VECTOR(tt_cl_buffer) buffers; /* by address */
    uintptr_t next;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER, .next = TT_FOREIGN_ADDRESSES + GAP};

static tt_cl_buffer *find(uintptr_t address)
{
    size_t low = 0, high = table.buffers.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        tt_cl_buffer *buffer = &table.buffers.items[middle];
        if (address < buffer->address)
            high = middle;
        else if (address - buffer->address > buffer->bytes)
            low = middle + 1;
        else
            return buffer;
    }
    return NULL;
}

bool tt_cl_buffer_at(const void *address, tt_cl_buffer *buffer)
{
    pthread_mutex_lock(&table.lock);
    const tt_cl_buffer *found = find((uintptr_t)address);
    if (found)
        *buffer = *found;
    pthread_mutex_unlock(&table.lock);
    return found != NULL;
}

/* Sets the buffer's address, which is the old one if it is listed, and 0 without memory. Says
 * whether it is new. */
static bool add(tt_cl_buffer *buffer)
{
    pthread_mutex_lock(&table.lock);
    size_t i = 0;
    while (i < table.buffers.count && table.buffers.items[i].memory != buffer->memory)
        i++;
    bool is_new = i == table.buffers.count;
    size_t span = tt_align_up(buffer->bytes, GAP) + GAP;
    buffer->address = is_new ? table.next : table.buffers.items[i].address;
    if (is_new && span < UINTPTR_MAX - table.next && TT_PUSH(table.buffers, *buffer))
        table.next += span;
    else if (is_new)
        buffer->address = 0;
    pthread_mutex_unlock(&table.lock);
    return is_new && buffer->address;
}

/* Takes out the owner's buffer that starts at `address`, or for 0 any of its buffers. */
static cl_mem take_out(const tt_device *owner, uintptr_t address)
{
    pthread_mutex_lock(&table.lock);
    tt_cl_buffer *buffers = table.buffers.items;
    size_t i = 0;
    while (i < table.buffers.count &&
           (buffers[i].owner != owner || (address && buffers[i].address != address)))
        i++;
    cl_mem memory = i < table.buffers.count ? buffers[i].memory : NULL;
    if (memory)
        memmove(buffers + i, buffers + i + 1, (--table.buffers.count - i) * sizeof *buffers);
    pthread_mutex_unlock(&table.lock);
    return memory;
}

static void CL_CALLBACK forget(cl_mem memory, void *address)
{
    (void)memory;
    take_out(NULL, (uintptr_t)address);
}

static bool query(cl_mem memory, cl_mem_info what, size_t bytes, void *answer)
{
    return tt_cl.GetMemObjectInfo(memory, what, bytes, answer, NULL) == CL_SUCCESS;
}

tutti_status tt_cl_import(void *native, void **address, tt_error *error)
{
    const char *problem = tt_cl_load();
    if (problem)
        return tt_fail(error, TUTTI_ERR_DEVICE, "%s", problem);
    tt_cl_buffer buffer = {.memory = native};
    cl_mem_object_type type;
    if (!query(native, CL_MEM_TYPE, sizeof type, &type) || type != CL_MEM_OBJECT_BUFFER ||
        !query(native, CL_MEM_SIZE, sizeof buffer.bytes, &buffer.bytes) ||
        !query(native, CL_MEM_FLAGS, sizeof buffer.flags, &buffer.flags) ||
        !query(native, CL_MEM_CONTEXT, sizeof(cl_context), &buffer.context))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the cl_mem is not an OpenCL buffer");
    cl_int code = CL_SUCCESS;
    if (add(&buffer))
        code = tt_cl.SetMemObjectDestructorCallback(native, forget, (void *)buffer.address);
    if (code != CL_SUCCESS) {
        take_out(NULL, buffer.address);
        return tt_cl_fail(error, code, "import the buffer");
    }
    *address = (void *)buffer.address;
    return buffer.address ? TUTTI_OK : tt_fail_memory(error);
}

tutti_status tt_cl_export(const void *address, void **native, size_t *offset, tt_error *error)
{
    tt_cl_buffer buffer;
    if (!tt_cl_buffer_at(address, &buffer))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "%p is in no OpenCL buffer", address);
    *native = buffer.memory;
    *offset = (uintptr_t)address - buffer.address;
    return TUTTI_OK;
}

/* Most drivers find the memory only when a command first needs it. */
static cl_int commit(const tt_opencl *cl, cl_mem memory)
{
    cl_event event;
    cl_int code = tt_cl.EnqueueMigrateMemObjects(
        cl->queue, 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, &event);
    if (code != CL_SUCCESS)
        return code;
    return tt_cl_await(event) == CL_SUCCESS ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

tutti_status tt_cl_alloc(tt_device *device, size_t bytes, tt_memory_kind kind, void **memory,
                         tt_error *error)
{
    const tt_opencl *cl = (tt_opencl *)device;
    tt_cl_buffer buffer = {.bytes = bytes, .context = cl->context, .owner = device};
    buffer.flags = CL_MEM_READ_WRITE | (kind == TT_COARSE ? 0 : CL_MEM_ALLOC_HOST_PTR);
    cl_int code;
    buffer.memory = tt_cl.CreateBuffer(cl->context, buffer.flags, bytes, NULL, &code);
    if (buffer.memory && (code = commit(cl, buffer.memory)) == CL_SUCCESS && add(&buffer)) {
        *memory = (void *)buffer.address;
        return TUTTI_OK;
    }
    tt_cl_release(TT_CL_BUFFER, buffer.memory);
    if (code == CL_SUCCESS)
        return tt_fail_memory(error);
    return tt_fail(error, TUTTI_ERR_DEVICE, "cannot allocate %zu bytes: %s (OpenCL error %d)",
                   bytes, tt_cl_explain(code), code);
}

bool tt_cl_free(tt_device *device, const void *memory)
{
    cl_mem taken = memory ? take_out(device, (uintptr_t)memory) : NULL;
    tt_cl_release(TT_CL_BUFFER, taken);
    return taken != NULL;
}

void tt_cl_free_all(const tt_device *device)
{
    for (cl_mem memory; (memory = take_out(device, 0));)
        tt_cl_release(TT_CL_BUFFER, memory);
}

tutti_status tt_cl_check(tt_device *device, const void *address, size_t bytes, tt_error *error)
{
    tt_cl_buffer buffer;
    if ((uintptr_t)address < TT_FOREIGN_ADDRESSES)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "is not OpenCL memory: use tutti_opencl_import or tutti_mem_alloc");
    if (!tt_cl_buffer_at(address, &buffer))
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "lies outside every OpenCL buffer, or in one that was released");
    if (buffer.context != ((tt_opencl *)device)->context)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "is of another OpenCL context than the communicator's (config.context)");
    size_t room = buffer.address + buffer.bytes - (uintptr_t)address;
    if (bytes > room)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "runs %zu bytes past the end of its OpenCL buffer of %zu bytes",
                       bytes - room, buffer.bytes);
    return TUTTI_OK;
}
