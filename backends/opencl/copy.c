/* Copies between a buffer and the host, in a queue of their own, so that none waits behind a fold.
 */
#include "opencl/internal.h"

static cl_int transfer(cl_command_queue queue, cl_mem memory, size_t offset, bool reads, void *host,
                       size_t bytes)
{
    if (reads)
        return tt_cl.EnqueueReadBuffer(queue, memory, CL_TRUE, offset, bytes, host, 0, NULL, NULL);
    cl_event event;
    /* A blocking write may return before the data is in the buffer. */
    cl_int code =
        tt_cl.EnqueueWriteBuffer(queue, memory, CL_FALSE, offset, bytes, host, 0, NULL, &event);
    return code == CL_SUCCESS ? tt_cl_await(event) : code;
}

/* For a buffer that the host may not access. */
static cl_int transfer_by_way_of_another(const tt_opencl *cl, cl_mem memory, size_t offset,
                                         bool reads, void *host, size_t bytes)
{
    cl_int code;
    cl_event event;
    cl_mem other = tt_cl.CreateBuffer(cl->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (other && !reads)
        code = transfer(cl->copy_queue, other, 0, false, host, bytes);
    if (code == CL_SUCCESS)
        code =
            tt_cl.EnqueueCopyBuffer(cl->copy_queue, reads ? memory : other, reads ? other : memory,
                                    reads ? offset : 0, reads ? 0 : offset, bytes, 0, NULL, &event);
    if (code == CL_SUCCESS && (code = tt_cl_await(event)) == CL_SUCCESS && reads)
        code = transfer(cl->copy_queue, other, 0, true, host, bytes);
    tt_cl_release(TT_CL_BUFFER, other);
    return code;
}

tutti_status tt_cl_copy(tt_device *device, void *to, const void *from, size_t bytes,
                        tt_error *error)
{
    tt_opencl *cl = (tt_opencl *)device;
    bool reads = (uintptr_t)from >= TT_FOREIGN_ADDRESSES;
    const void *address = reads ? from : to;
    void *host = reads ? to : (void *)from;
    tt_cl_buffer buffer;
    if (!tt_cl_buffer_at(address, &buffer))
        return tt_fail(error, TUTTI_ERR_DEVICE, "a buffer was released while it was in use");
    cl_int code = CL_SUCCESS;
    if (!cl->copy_queue)
        cl->copy_queue = tt_cl.CreateCommandQueue(cl->context, cl->id, 0, &code);
    size_t offset = (uintptr_t)address - buffer.address;
    if (code == CL_SUCCESS)
        code = buffer.flags & (reads ? TT_CL_HOST_CANNOT_READ : TT_CL_HOST_CANNOT_WRITE)
                   ? transfer_by_way_of_another(cl, buffer.memory, offset, reads, host, bytes)
                   : transfer(cl->copy_queue, buffer.memory, offset, reads, host, bytes);
    return code == CL_SUCCESS ? TUTTI_OK : tt_cl_fail(error, code, "copy a buffer");
}
