#pragma once

#include "base/element.h"
#include "base/util.h"
#include "opencl/driver.h"
#include "ports/blas.h"

typedef struct tt_cl_kernel {
    cl_kernel handle;
    size_t step;  /* elements for each work item */
    size_t group; /* work items. It is fixed, since some drivers compile anew for each */
    bool has_run;
} tt_cl_kernel;

/* An unfinished command. Each has a ticket. */
typedef struct tt_cl_command {
    cl_event event;
    bool ends_fold;
} tt_cl_command;

/* A buffer that every fold uses afresh, and that only grows. */
typedef struct tt_cl_space {
    cl_mem memory;
    size_t bytes;
} tt_cl_space;

typedef struct tt_opencl {
    tt_device base;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;      /* in order */
    cl_command_queue copy_queue; /* made by the first copy. They come one at a time */
    bool is_cpu;
    bool divides_exactly;

    tt_cl_kernel general, special[TT_DTYPES][TT_OPS];
    size_t folded[TT_DTYPES][TT_OPS]; /* elements, by the general kernel */

    tt_cl_space staging, scales;
    TT_VECTOR(tt_cl_command) commands;
    tt_ticket completed;
    tt_error failure;

    /* For matmuls, whose thread may be another. Both are made on first use. */
    cl_command_queue blas_queue;
    tt_cl_kernel copy;
} tt_opencl;

#define tt_cl_fail(error, code, doing)                                                             \
    tt_fail(error, TUTTI_ERR_DEVICE, "cannot %s: %s (OpenCL error %d)", doing,                     \
            tt_cl_explain(code), code)

/* ---- release.c ---- */

typedef enum tt_cl_kind {
    TT_CL_BUFFER,
    TT_CL_PROGRAM,
    TT_CL_KERNEL,
    TT_CL_QUEUE,
    TT_CL_CONTEXT
} tt_cl_kind;

/* In place of the driver's functions. `handle` may be NULL. */
void tt_cl_release(tt_cl_kind kind, void *handle);
/* These come before a user event is made, and after it is set. */
void tt_cl_defer_releases(void);
void tt_cl_resume_releases(void);

/* ---- buffers.c: the addresses that stand for buffers, one table a process. ---- */

enum {
    TT_CL_HOST_CANNOT_READ = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY,
    TT_CL_HOST_CANNOT_WRITE = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY,
};

typedef struct tt_cl_buffer {
    uintptr_t address;
    size_t bytes;
    cl_mem memory;
    cl_context context;
    cl_mem_flags flags;
    const tt_device *owner; /* NULL for the user's own */
} tt_cl_buffer;

/* False if no buffer holds this address, or ends at it. */
bool tt_cl_buffer_at(const void *address, tt_cl_buffer *buffer);
tutti_status tt_cl_import(void *native, void **address, tt_error *error);
tutti_status tt_cl_export(const void *address, void **native, size_t *offset, tt_error *error);
tutti_status tt_cl_alloc(tt_device *device, size_t bytes, tt_memory_kind kind, void **memory,
                         tt_error *error);
bool tt_cl_free(tt_device *device, const void *memory);
void tt_cl_free_all(const tt_device *device);
tutti_status tt_cl_check(tt_device *device, const void *address, size_t bytes, tt_error *error);

/* ---- commands.c ---- */

/* Says whether `code` is a success, and if not fails the device. */
bool tt_cl_ok(tt_opencl *cl, cl_int code, const char *doing);
/* Follows an enqueue that returned `code` and was to set `*event`. */
void tt_cl_track(tt_opencl *cl, cl_int code, const cl_event *event, const char *doing);
/* Waits for a command that is not tracked, and releases its event. */
cl_int tt_cl_await(cl_event event);
/* Starts the commands so far, and returns their ticket. */
tt_ticket tt_cl_submit(tt_opencl *cl);
bool tt_cl_done(tt_device *device, tt_ticket ticket);
bool tt_cl_wait(tt_device *device);

/* ---- kernels.c ---- */

tutti_status tt_cl_build(const tt_opencl *cl, tt_cl_kernel *kernel, const char *name,
                         const char *definitions, tt_error *error);
/* NULL if it does not build, which fails the device. */
tt_cl_kernel *tt_cl_kernel_for(tt_opencl *cl, tutti_dtype dtype, tutti_op op, size_t count);
void tt_cl_kernels_free(tt_opencl *cl);

/* ---- fold.c ---- */

tt_ticket tt_cl_fold(tt_device *device, const tt_fold *fold);

/* ---- copy.c ---- */

tutti_status tt_cl_copy(tt_device *device, void *to, const void *from, size_t bytes,
                        tt_error *error);

/* ---- blas.c ---- */

extern const tt_blas_ops tt_cl_blas;

/* ---- fence.c ---- */

tutti_status tt_cl_check_stream(tt_device *device, void *stream, tt_error *error);
tutti_status tt_cl_enter(tt_device *device, void *stream, tt_fence **fence, tt_error *error);
