/* Where a fused call's panels lie, and what the device does to each. The output stays untouched
 * until a collective has ended well, which shows that all ranks have one shape. */
#include "fused/fused.h"

static char *slot_of(const tutti_comm *comm, const tt_fused *f, size_t panel)
{
    return comm->pipeline.slots[panel % f->nslots].memory;
}

static size_t rows_of(const tt_fused *f, size_t panel)
{
    return tt_panel_rows(&f->panels, &f->given.shape, panel);
}

static bool gathers(const tt_fused *f)
{
    return f->given.shape.collective == TT_ALLGATHER && f->nslots > 0;
}

/* Whether a panel that has moved is still in its slot. */
static bool ends_in_slot(const tt_fused *f)
{
    return f->nslots > 0 && !f->panels.shakes_hands;
}

/* The user's `a` and `c`, from a panel's first row on. */
static tt_matrix a_at(const tt_fused *f, size_t panel)
{
    const tt_shape *s = &f->given.shape;
    size_t rows = s->m * (gathers(f) ? 1 : f->panels.strips);
    tt_matrix a =
        tt_matrix_of(f->given.a, rows, s->k, s->dtype, f->given.flags & TUTTI_TRANSPOSE_A);
    return tt_matrix_at(a, panel * f->panels.rows, 0);
}

static tt_matrix c_at(const tt_fused *f, size_t panel)
{
    const tt_shape *s = &f->given.shape;
    return tt_matrix_at(tt_matrix_of(f->given.c, s->m, s->n, s->dtype, false),
                        panel * f->panels.rows, 0);
}

/* This rank's strip of a slot. */
static char *own_strip(const tutti_comm *comm, const tt_fused *f, size_t panel)
{
    size_t strip = f->panels.strips > 1 ? (size_t)comm->rank : 0;
    return slot_of(comm, f, panel) + strip * rows_of(f, panel) * f->panels.row_bytes;
}

static tt_product product_of(const tutti_comm *comm, const tt_fused *f, size_t panel)
{
    const tt_shape *s = &f->given.shape;
    tt_product p = {
        .a = a_at(f, panel),
        .b = tt_matrix_of(f->given.b, s->k, s->n, s->dtype, f->given.flags & TUTTI_TRANSPOSE_B),
        .c = c_at(f, panel),
        .bias = gathers(f) || comm->rank == 0 ? f->given.bias : NULL,
        .strips = f->panels.strips,
        .rows = rows_of(f, panel),
        .n = s->n,
        .k = s->k};
    if (gathers(f)) {
        p.a = tt_matrix_of(slot_of(comm, f, panel), p.rows, s->k, s->dtype, p.a.transposed);
        p.a_step = p.rows * s->k;
        p.c_step = s->m * s->n;
        p.guarded = comm->device->ops->kernel != NULL;
    } else if (f->nslots > 0) {
        p.c.data = slot_of(comm, f, panel);
        p.a_step = p.a.transposed ? s->m : s->m * s->k;
        p.c_step = p.rows * s->n;
    }
    return p;
}

static tutti_status multiply(tutti_comm *comm, const tt_fused *f, size_t panel, tt_error *error)
{
    tt_product product = product_of(comm, f, panel);
    return tt_product_run(comm->device, &product, comm->pipeline.stage.memory, error);
}

static tutti_status make_ready(tutti_comm *comm, const tt_fused *f, size_t panel, tt_error *error)
{
    if (!gathers(f))
        return multiply(comm, f, panel, error);
    size_t rows = rows_of(f, panel), k = f->given.shape.k;
    tt_matrix a = a_at(f, panel);
    return tt_matrix_copy(comm->device,
                          tt_matrix_of(own_strip(comm, f, panel), rows, k, a.dtype, a.transposed),
                          a, rows, k, error);
}

static tutti_status take_up(tutti_comm *comm, const tt_fused *f, size_t panel, tt_error *error)
{
    if (gathers(f))
        return multiply(comm, f, panel, error);
    tt_matrix c = c_at(f, panel), result = c;
    result.data = own_strip(comm, f, panel);
    return tt_matrix_copy(comm->device, c, result, rows_of(f, panel), f->given.shape.n, error);
}

size_t tt_fused_steps(const tt_fused *f)
{
    return f->panels.count + (ends_in_slot(f) ? f->nslots : 0);
}

tutti_status tt_fused_step(tutti_comm *comm, const tt_fused *f, size_t step, void *stream,
                           tt_error *error)
{
    const tt_blas_ops *blas = comm->device->ops->blas;
    if (blas->begin)
        TT_TRY(blas->begin(comm->device, stream, f->panels.overlaps, error));
    tutti_status status = TUTTI_OK;
    if (ends_in_slot(f) && step >= f->nslots)
        status = take_up(comm, f, step - f->nslots, error);
    if (status == TUTTI_OK && step < f->panels.count)
        status = make_ready(comm, f, step, error);
    tt_error later;
    tutti_status ended =
        blas->end ? blas->end(comm->device, status == TUTTI_OK ? error : &later) : TUTTI_OK;
    return status == TUTTI_OK ? ended : status;
}

void tt_fused_call(const tt_operation *operation, size_t panel, tt_call *call)
{
    const tt_fused *f = tt_operation_fused(operation);
    *call = operation->call;
    /* Without extras a small call runs the plain executor. */
    if (call->extras->aliases[1].bytes == 0)
        call->extras = NULL;
    size_t rows = panel == TT_HANDSHAKE ? 0 : rows_of(f, panel);
    if (rows != f->panels.rows)
        call->tiling = tt_tiling_make(&operation->plan->plan->schedule, rows * f->panels.row_bytes,
                                      f->chunk_limit);
    panel = panel == TT_HANDSHAKE ? 0 : panel;
    call->output = c_at(f, panel).data;
    call->input = f->nslots > 0 ? slot_of(operation->comm, f, panel) : call->output;
    if (!ends_in_slot(f))
        return;
    char *own = own_strip(operation->comm, f, panel);
    call->output = gathers(f) ? (char *)call->input : own;
    call->input = gathers(f) ? own : call->input;
}

/* A kernel that is queued or in a graph may still use the old memory, so that stays until the
 * device closes. Doubling bounds how much of it there is. */
static tutti_status reserve(tutti_comm *comm, tt_workspace *space, size_t bytes, tt_error *error)
{
    if (bytes <= space->bytes)
        return TUTTI_OK;
    if (comm->device->ops->kernel)
        bytes = TT_MAX(bytes, 2 * space->bytes);
    else if (space->memory)
        tt_comm_release(comm, comm->device, space->memory);
    *space = (tt_workspace){0};
    TT_TRY(tt_comm_alloc(comm, comm->device, bytes, TT_COARSE, &space->memory, error));
    space->bytes = bytes;
    return TUTTI_OK;
}

tutti_status tt_fused_equip(tutti_comm *comm, const tt_fused *f, tt_error *error)
{
    tt_pipeline *pipeline = &comm->pipeline;
    size_t slot_bytes = f->panels.strips * f->panels.rows * f->panels.row_bytes;
    for (size_t i = 0; i < f->nslots; i++)
        TT_TRY(reserve(comm, &pipeline->slots[i], TT_MAX(slot_bytes, 1), error));
    /* A shorter last panel may be cut into taller blocks. */
    tt_product first = product_of(comm, f, 0);
    size_t bytes = tt_product_stage_bytes(comm->device->ops->blas, &first);
    if (f->panels.count > 1) {
        tt_product last = product_of(comm, f, f->panels.count - 1);
        size_t for_last = tt_product_stage_bytes(comm->device->ops->blas, &last);
        bytes = TT_MAX(bytes, for_last);
    }
    return reserve(comm, &pipeline->stage, bytes, error);
}
