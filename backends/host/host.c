#include "host/host.h"

#include "base/util.h"
#include "host/blas.h"
#include "host/float_mode.h"
#include "host/memory.h"
#include "host/path.h"

#include <string.h>

/* The C library is best at short copies. For long ones it may pick `rep movsb`, which on some CPUs
 * is several times slower at certain distances between the buffers. */
enum { SHORT_COPY_BYTES = 1024 };

typedef struct host_device {
    tt_device base;
    tt_host_kernels kernels; /* a copy, which saves each fold a load */
} host_device;

tutti_status tt_host_open_path(const tt_host_path *path, tt_device **device, tt_error *error)
{
    host_device *host = malloc(sizeof *host);
    if (!host)
        return tt_fail_memory(error);
    *host = (host_device){{.ops = &tt_host_device}, *path->kernels};
    *device = &host->base;
    return TUTTI_OK;
}

static const tt_host_path *best_path(void)
{
    const tt_host_path *path = tt_host_paths;
    while (!path->usable())
        path++;
    return path;
}

static tutti_status host_open(tt_device **device, const tt_device_params *params, tt_error *error)
{
    (void)params;
    return tt_host_open_path(best_path(), device, error);
}

static void host_close(tt_device *device)
{
    free(device);
}

static void host_list(tt_device_found *found, void *context)
{
    found(context, "host", best_path()->description);
}

static __attribute__((noinline)) tt_ticket run_in_default_mode(tt_host_kernel *kernel,
                                                               const tt_fold *fold)
{
    tt_float_mode callers = tt_float_mode_get();
    tt_float_mode_set(TT_FLOAT_MODE_DEFAULT);
    kernel(fold);
    tt_float_mode_set(callers);
    return TT_TICKET_DONE;
}

static inline tt_ticket compute(tt_host_kernel *kernel, const tt_fold *fold)
{
    if (TT_UNLIKELY(!tt_float_mode_is_default()))
        return run_in_default_mode(kernel, fold);
    return kernel(fold);
}

/* Out of line, so that host_fold needs no stack frame. */
static __attribute__((noinline)) tt_ticket copy_short(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
    return TT_TICKET_DONE;
}

static tt_ticket host_fold(tt_device *device, const tt_fold *fold)
{
    const tt_host_kernels *kernels = &((const host_device *)device)->kernels;
    if (fold->nsources > 1)
        return compute(kernels->fold[fold->dtype][fold->op], fold);
    /* One source never meets the operator, and only the sums know how to multiply and divide. */
    if (TT_UNLIKELY(fold->divisor > 1 || fold->factor || fold->scales))
        return compute(
            kernels->fold[fold->dtype][fold->op == TT_WEIGHTED ? TT_WEIGHTED : TUTTI_SUM], fold);
    size_t bytes = fold->count << tt_dtypes[fold->dtype].log2_bytes;
    if (fold->ndestinations > 1 || bytes - 1 >= SHORT_COPY_BYTES)
        return kernels->copy(fold);
    return copy_short(fold->destinations[0], fold->sources[0], bytes);
}

static bool host_done(tt_device *device, tt_ticket ticket)
{
    (void)device;
    (void)ticket;
    return true;
}

const tt_device_ops tt_host_device = {
    .name = "host",
    .open = host_open,
    .close = host_close,
    .list = host_list,
    .blas = &tt_host_blas,
    .map = tt_host_map,
    .adopt = tt_host_adopt,
    .unmap = tt_host_unmap,
    .commit = tt_host_commit,
    .discard = tt_host_discard,
    .fold = host_fold,
    .done = host_done,
};
