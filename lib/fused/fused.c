#include "fused/fused.h"

#include "ports/blas.h"

#include <limits.h>

#define refuse(error, arguments, format, ...)                                                      \
    tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: " format,                                              \
            tt_fused_name((arguments)->shape.collective), __VA_ARGS__)

typedef struct buffer {
    const char *name;
    uintptr_t address;
    size_t rows, columns;
} buffer;

enum { A, B, BIAS, C, BUFFERS };

static tutti_status check_scalars(const tutti_comm *comm, const tt_fused_arguments *a,
                                  tt_error *error)
{
    const tt_shape *s = &a->shape;
    size_t blocks = tt_collective_blocks(s->collective, comm->nranks);
    if ((unsigned)s->dtype >= TT_DTYPES)
        return refuse(error, a, "unknown data type %d", (int)s->dtype);
    if (!tt_multiplies(s->dtype))
        return refuse(error, a, "type %s is not one of float16, bfloat16, float32 and float64",
                      tt_dtypes[s->dtype].name);
    if (a->flags & ~(unsigned)(TUTTI_TRANSPOSE_A | TUTTI_TRANSPOSE_B))
        return refuse(error, a, "unknown flags %#x", a->flags);
    if (s->m > INT_MAX || s->m * blocks > INT_MAX || s->n > INT_MAX || s->k > INT_MAX)
        return refuse(error, a, "m %zu, n %zu, k %zu overflows the %d rows or columns of a matrix",
                      s->m, s->n, s->k, INT_MAX);
    if (comm->device->lacks >> s->dtype & 1)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "%s: the %s device of rank %d cannot sum %s%s",
                       tt_fused_name(s->collective), comm->device->ops->name, comm->rank,
                       tt_dtypes[s->dtype].name,
                       comm->selector.reproducible ? " with reproducible bits" : "");
    return TUTTI_OK;
}

static tutti_status check_buffer(const tutti_comm *comm, const tt_fused_arguments *a,
                                 const buffer *b, bool writes, tt_error *error)
{
    const tt_blas_ops *blas = comm->device->ops->blas;
    size_t element = tt_dtype_bytes(a->shape.dtype), elements = b->rows * b->columns;
    if (elements == 0)
        return TUTTI_OK;
    if (!b->address)
        return refuse(error, a, "%s is NULL, but has %zu x %zu elements", b->name, b->rows,
                      b->columns);
    if (b->address & (element - 1))
        return refuse(error, a, "%s is not aligned for %s", b->name,
                      tt_dtypes[a->shape.dtype].name);
    if (b->address + elements * element < b->address)
        return refuse(error, a, "%s overflows the end of memory", b->name);
    tt_error reason;
    const void *address = (const void *)b->address;
    if (tt_comm_check_buffer(comm, address, elements * element, &reason) == TUTTI_OK &&
        (!blas->check || blas->check(address, elements, element, writes, &reason) == TUTTI_OK))
        return TUTTI_OK;
    return tt_fail(error, reason.status, "%s: %s %s", tt_fused_name(a->shape.collective), b->name,
                   reason.text);
}

static tutti_status check_buffers(const tutti_comm *comm, const tt_fused_arguments *a,
                                  tt_error *error)
{
    const tt_shape *s = &a->shape;
    size_t all = s->m * (size_t)comm->nranks, bytes[BUFFERS];
    const buffer buffers[BUFFERS] = {
        [A] = {"a", (uintptr_t)a->a, s->collective == TT_REDUCE_SCATTER ? all : s->m, s->k},
        [B] = {"b", (uintptr_t)a->b, s->k, s->n},
        [BIAS] = {"bias", (uintptr_t)a->bias, a->bias != NULL, s->n},
        [C] = {"c", (uintptr_t)a->c, s->collective == TT_ALLGATHER ? all : s->m, s->n}};
    /* Also of what is communicated, which has all ranks' rows. */
    size_t most_rows = TT_MAX(buffers[A].rows, buffers[C].rows);
    size_t largest = TT_MAX(most_rows * TT_MAX(s->n, s->k), s->k * s->n);
    if (largest > (size_t)PTRDIFF_MAX >> tt_dtypes[s->dtype].log2_bytes)
        return refuse(error, a, "m %zu, n %zu, k %zu of %s overflows the size of a buffer", s->m,
                      s->n, s->k, tt_dtypes[s->dtype].name);
    for (int i = 0; i < BUFFERS; i++) {
        bytes[i] = buffers[i].rows * buffers[i].columns * tt_dtype_bytes(s->dtype);
        TT_TRY(check_buffer(comm, a, &buffers[i], i == C, error));
    }
    for (int i = 0; i < C; i++)
        if (tt_overlap(buffers[i].address, bytes[i], buffers[C].address, bytes[C]))
            return refuse(error, a, "the output c overlaps the input %s", buffers[i].name);
    return TUTTI_OK;
}

static tutti_status load_library(const tutti_comm *comm, const tt_shape *s, tt_error *error)
{
    tt_error reason;
    const tt_blas_ops *blas = comm->device->ops->blas;
    if (blas && blas->load(comm->device, &reason) == TUTTI_OK)
        return TUTTI_OK;
    return tt_fail(error, blas ? reason.status : TUTTI_ERR_UNSUPPORTED, "%s on rank %d: %s",
                   tt_fused_name(s->collective), comm->rank,
                   blas ? reason.text : "this build has no matrix library for the device");
}

/* After a handshake an allreduce may work in the output, but not if its runner runs ahead, so that
 * nobody waits to see how the handshake ends, nor where two queues would write one buffer. */
static size_t count_slots(const tt_fused *f)
{
    bool in_output = f->given.shape.collective == TT_ALLREDUCE && f->panels.shakes_hands &&
                     !f->runs_ahead && !(f->comm->device->opaque && f->panels.overlaps);
    return in_output || f->comm->nranks == 1 ? 0 : tt_panel_slots(&f->panels);
}

tutti_status tt_fused_check(tt_fused *f, tt_error *error)
{
    const tutti_comm *comm = f->comm;
    TT_TRY(check_scalars(comm, &f->given, error));
    if (tt_fused_is_empty(f))
        return TUTTI_OK;
    TT_TRY(load_library(comm, &f->given.shape, error));
    TT_TRY(check_buffers(comm, &f->given, error));
    f->panels = tt_panels_cut(&comm->panel_costs, &f->given.shape, comm->nranks);
    f->nslots = count_slots(f);
    return TUTTI_OK;
}
