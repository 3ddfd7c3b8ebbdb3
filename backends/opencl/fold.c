/* Turns a fold into commands. Operands in host memory are the transports' messages and slots. They
 * go through one staging buffer, which the queue's order lets every fold use afresh.
 *
 * No buffer wraps them, even where the device shares the host's memory. A driver may write to what
 * it wraps, whatever the flags, and a peer's memory is mapped read-only. Nor could a wrapper be
 * released during a call in a queue: see release.c. */
#include "opencl/internal.h"

#include <string.h>

enum { DIRECT_SOURCES = 8 }; /* as in fold.cl */

/* An operand: in a buffer, or in host memory. */
typedef struct place {
    cl_mem memory;
    size_t offset;
    cl_mem_flags flags;
    void *host;
} place;

typedef struct work {
    tt_opencl *cl;
    const tt_fold *fold;
    size_t bytes, stride;
} work;

static bool failed(const work *w)
{
    return w->cl->base.failure != NULL;
}

static place resolve(const work *w, const void *address)
{
    tt_cl_buffer buffer;
    if ((uintptr_t)address < TT_FOREIGN_ADDRESSES)
        return (place){.host = (void *)address};
    if (tt_cl_buffer_at(address, &buffer))
        return (place){buffer.memory, (uintptr_t)address - buffer.address, buffer.flags, NULL};
    if (!failed(w))
        tt_error_set(&w->cl->failure, TUTTI_ERR_DEVICE,
                     "a buffer was released before its call was over");
    w->cl->base.failure = &w->cl->failure;
    return (place){0};
}

static cl_mem reserve(const work *w, tt_cl_space *space, size_t bytes)
{
    if (bytes > space->bytes && !failed(w)) {
        /* The driver keeps a released buffer until its commands are over. */
        tt_cl_release(TT_CL_BUFFER, space->memory);
        cl_int code;
        space->bytes = (size_t)1 << tt_log2_up(bytes);
        space->memory =
            tt_cl.CreateBuffer(w->cl->context, CL_MEM_READ_WRITE, space->bytes, NULL, &code);
        tt_cl_ok(w->cl, code, "allocate a staging buffer");
    }
    return space->memory;
}

/* Source i has place i of the staging buffer, and the result the one after the last source's. */
static place staged(const work *w, size_t index)
{
    cl_mem memory = reserve(w, &w->cl->staging, (w->fold->nsources + 1) * w->stride);
    return (place){memory, index * w->stride, CL_MEM_READ_WRITE, NULL};
}

/* A fill takes its pattern at once. A write would read the fold's array after that has gone. */
static cl_mem stage_scales(const work *w)
{
    float pattern[16] = {0};
    size_t bytes = w->fold->nsources * sizeof *pattern;
    cl_mem memory = reserve(w, &w->cl->scales, tt_align_up(bytes, sizeof pattern));
    for (size_t at = 0; at < bytes && !failed(w); at += sizeof pattern) {
        memcpy(pattern, (const char *)w->fold->scales + at, TT_MIN(bytes - at, sizeof pattern));
        cl_event event;
        cl_int code = tt_cl.EnqueueFillBuffer(w->cl->queue, memory, pattern, sizeof pattern, at,
                                              sizeof pattern, 0, NULL, &event);
        tt_cl_track(w->cl, code, &event, "fill a buffer");
    }
    return memory;
}

/* One command, for places whose flags allow it. */
static void move(const work *w, place to, place from)
{
    if (failed(w) || (to.memory == from.memory && to.offset == from.offset && to.memory))
        return;
    cl_command_queue queue = w->cl->queue;
    cl_event event;
    cl_int code;
    if (!to.memory)
        code = tt_cl.EnqueueReadBuffer(queue, from.memory, CL_FALSE, from.offset, w->bytes, to.host,
                                       0, NULL, &event);
    else if (!from.memory)
        code = tt_cl.EnqueueWriteBuffer(queue, to.memory, CL_FALSE, to.offset, w->bytes, from.host,
                                        0, NULL, &event);
    else
        code = tt_cl.EnqueueCopyBuffer(queue, from.memory, to.memory, from.offset, to.offset,
                                       w->bytes, 0, NULL, &event);
    tt_cl_track(w->cl, code, &event, "copy a buffer");
}

/* Between any two places, by way of a buffer that the host may access if need be. `spare` is the
 * place of the staging buffer that is free for that. */
static void copy(const work *w, place to, place from, size_t spare)
{
    bool barred = (!to.memory && from.flags & TT_CL_HOST_CANNOT_READ) ||
                  (!from.memory && to.flags & TT_CL_HOST_CANNOT_WRITE);
    if (failed(w))
        return;
    if (!to.memory && !from.memory) {
        /* No command has any business with either. */
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a place has one of the two */
        memmove(to.host, from.host, w->bytes);
    } else if (!barred) {
        move(w, to, from);
    } else {
        move(w, staged(w, spare), from);
        move(w, to, staged(w, spare));
    }
}

/* Where the kernel reads source i. */
static place present(const work *w, size_t i)
{
    place source = resolve(w, w->fold->sources[i]);
    if (i < DIRECT_SOURCES && source.memory && !(source.flags & CL_MEM_WRITE_ONLY))
        return source;
    move(w, staged(w, i), source);
    return staged(w, i);
}

static void launch(const work *w, tt_cl_kernel *kernel, place result)
{
    const tt_fold *fold = w->fold;
    cl_mem sources[DIRECT_SOURCES] = {0}, rest = NULL, scales = NULL;
    cl_ulong8 offsets = {{0}};
    for (size_t i = 0; i < fold->nsources; i++) {
        place source = present(w, i);
        *(i < DIRECT_SOURCES ? &sources[i] : &rest) = source.memory;
        if (i < DIRECT_SOURCES)
            offsets.s[i] = source.offset;
    }
    if (fold->scales)
        scales = stage_scales(w);
    cl_ulong factor = 0;
    if (fold->factor)
        memcpy(&factor, fold->factor, tt_dtype_bytes(fold->dtype));
        /* clang-format off */
#define ARGUMENT(type, value) {sizeof(type), &(type){value}}
    /* clang-format on */
    const struct {
        size_t bytes;
        const void *value;
    } others[] = {
        {sizeof offsets, &offsets},
        ARGUMENT(cl_mem, rest),
        ARGUMENT(cl_ulong, w->stride),
        ARGUMENT(cl_uint, fold->nsources),
        ARGUMENT(cl_mem, result.memory),
        ARGUMENT(cl_ulong, result.offset),
        ARGUMENT(cl_ulong, fold->count),
        ARGUMENT(cl_int, (cl_int)fold->dtype),
        ARGUMENT(cl_int, (cl_int)fold->op),
        ARGUMENT(cl_uint, fold->divisor),
        ARGUMENT(cl_int, scales != NULL),
        ARGUMENT(cl_mem, scales),
        ARGUMENT(cl_int, fold->factor != NULL),
        ARGUMENT(cl_ulong, factor),
    };
    cl_int code = CL_SUCCESS;
    for (cl_uint i = 0; i < DIRECT_SOURCES && code == CL_SUCCESS; i++)
        code = tt_cl.SetKernelArg(kernel->handle, i, sizeof(cl_mem), &sources[i]);
    for (cl_uint i = 0; i < TT_LENGTH(others) && code == CL_SUCCESS; i++)
        code = tt_cl.SetKernelArg(kernel->handle, DIRECT_SOURCES + i, others[i].bytes,
                                  others[i].value);
    if (!tt_cl_ok(w->cl, code, "set a kernel's arguments") || failed(w))
        return;
    size_t items = tt_divide_up(fold->count, kernel->step * kernel->group) * kernel->group;
    /* PoCL 5 aborts if one queue's grid is the kernel's widest yet while another's is running. */
    if (w->cl->is_cpu && !kernel->has_run)
        items = TT_MAX(items, 4096);
    kernel->has_run = true;
    cl_event event;
    code = tt_cl.EnqueueNDRangeKernel(w->cl->queue, kernel->handle, 1, NULL, &items, &kernel->group,
                                      0, NULL, &event);
    tt_cl_track(w->cl, code, &event, "launch a kernel");
}

/* The kernel writes one destination, and the others are copied from that. */
static void reduce(const work *w)
{
    const tt_fold *fold = w->fold;
    tt_cl_kernel *kernel =
        failed(w) ? NULL : tt_cl_kernel_for(w->cl, fold->dtype, fold->op, fold->count);
    if (!kernel)
        return;
    place result = resolve(w, fold->destinations[0]);
    size_t delivered = 1;
    if (result.host || result.flags & CL_MEM_READ_ONLY) {
        result = staged(w, fold->nsources);
        delivered = 0;
    }
    launch(w, kernel, result);
    for (size_t i = delivered; i < fold->ndestinations; i++)
        copy(w, resolve(w, fold->destinations[i]), result, 0);
}

tt_ticket tt_cl_fold(tt_device *device, const tt_fold *fold)
{
    work w = {(tt_opencl *)device, fold, .bytes = fold->count * tt_dtype_bytes(fold->dtype)};
    w.stride = tt_align_up(w.bytes, 256);
    if (fold->nsources > 1 || fold->divisor > 1 || fold->factor || fold->scales)
        reduce(&w);
    else
        for (size_t i = 0; i < fold->ndestinations; i++)
            copy(&w, resolve(&w, fold->destinations[i]), resolve(&w, fold->sources[0]), 0);
    return tt_cl_submit(w.cl);
}
