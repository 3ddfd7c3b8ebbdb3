#include "fused/panels.h"

#include "fused/product.h"

static char *slot_of(const tt_fused *f, size_t panel)
{
    return f->space->slots[panel % f->nslots].memory;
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
static char *own_strip(const tt_fused *f, size_t panel)
{
    size_t strip = f->panels.strips > 1 ? (size_t)f->comm->rank : 0;
    return slot_of(f, panel) + strip * rows_of(f, panel) * f->panels.row_bytes;
}

static tt_product product_of(const tt_fused *f, size_t panel)
{
    const tt_shape *s = &f->given.shape;
    tt_product p = {
        .a = a_at(f, panel),
        .b = tt_matrix_of(f->given.b, s->k, s->n, s->dtype, f->given.flags & TUTTI_TRANSPOSE_B),
        .c = c_at(f, panel),
        .bias = gathers(f) || f->comm->rank == 0 ? f->given.bias : NULL,
        .strips = f->panels.strips,
        .rows = rows_of(f, panel),
        .n = s->n,
        .k = s->k};
    if (gathers(f)) {
        p.a = tt_matrix_of(slot_of(f, panel), p.rows, s->k, s->dtype, p.a.transposed);
        p.a_step = p.rows * s->k;
        p.c_step = s->m * s->n;
        p.guarded = f->runs_ahead;
    } else if (f->nslots > 0) {
        p.c.data = slot_of(f, panel);
        p.a_step = p.a.transposed ? s->m : s->m * s->k;
        p.c_step = p.rows * s->n;
    }
    return p;
}

static tutti_status multiply(const tt_fused *f, size_t panel, tt_error *error)
{
    tt_product product = product_of(f, panel);
    return tt_product_run(f->comm->device, &product, f->space->stage.memory, error);
}

static tutti_status make_ready(const tt_fused *f, size_t panel, tt_error *error)
{
    if (!gathers(f))
        return multiply(f, panel, error);
    size_t rows = rows_of(f, panel), k = f->given.shape.k;
    tt_matrix a = a_at(f, panel);
    return tt_matrix_copy(f->comm->device,
                          tt_matrix_of(own_strip(f, panel), rows, k, a.dtype, a.transposed), a,
                          rows, k, error);
}

static tutti_status take_up(const tt_fused *f, size_t panel, tt_error *error)
{
    if (gathers(f))
        return multiply(f, panel, error);
    tt_matrix c = c_at(f, panel), result = c;
    result.data = own_strip(f, panel);
    return tt_matrix_copy(f->comm->device, c, result, rows_of(f, panel), f->given.shape.n, error);
}

size_t tt_fused_steps(const tt_fused *f)
{
    return f->panels.count + (ends_in_slot(f) ? f->nslots : 0);
}

tutti_status tt_fused_step(const tt_fused *f, size_t step, void *stream, tt_error *error)
{
    const tt_blas_ops *blas = f->comm->device->ops->blas;
    if (blas->begin)
        TT_TRY(blas->begin(f->comm->device, stream, f->panels.overlaps, error));
    tutti_status status = TUTTI_OK;
    if (ends_in_slot(f) && step >= f->nslots)
        status = take_up(f, step - f->nslots, error);
    if (status == TUTTI_OK && step < f->panels.count)
        status = make_ready(f, step, error);
    tt_error later;
    tutti_status ended =
        blas->end ? blas->end(f->comm->device, status == TUTTI_OK ? error : &later) : TUTTI_OK;
    return status == TUTTI_OK ? ended : status;
}

void tt_fused_call(const tt_fused *f, size_t panel, const tt_call *whole,
                   const tt_schedule *schedule, tt_call *call)
{
    *call = *whole;
    call->extras = NULL;
    size_t rows = panel == TT_HANDSHAKE ? 0 : rows_of(f, panel);
    if (rows != f->panels.rows)
        call->tiling = tt_tiling_make(schedule, rows * f->panels.row_bytes, f->chunk_limit);
    panel = panel == TT_HANDSHAKE ? 0 : panel;
    call->output = c_at(f, panel).data;
    call->input = f->nslots > 0 ? slot_of(f, panel) : call->output;
    if (!ends_in_slot(f))
        return;
    char *own = own_strip(f, panel);
    call->output = gathers(f) ? (char *)call->input : own;
    call->input = gathers(f) ? own : call->input;
}

/* Calls that have run ahead may still use the old memory, so that stays. Doubling bounds how much
 * of it there is. */
static tutti_status reserve(const tt_fused *f, tt_workspace *space, size_t bytes, tt_error *error)
{
    if (bytes <= space->bytes)
        return TUTTI_OK;
    if (f->runs_ahead)
        bytes = TT_MAX(bytes, 2 * space->bytes);
    return tt_workspace_grow(space, &f->comm->claims, f->comm->device, bytes, f->runs_ahead, error);
}

tutti_status tt_fused_equip(const tt_fused *f, tt_error *error)
{
    size_t slot_bytes = f->panels.strips * f->panels.rows * f->panels.row_bytes;
    for (size_t i = 0; i < f->nslots; i++)
        TT_TRY(reserve(f, &f->space->slots[i], TT_MAX(slot_bytes, 1), error));
    /* A shorter last panel may be cut into taller blocks. */
    tt_product first = product_of(f, 0);
    size_t bytes = tt_product_stage_bytes(f->comm->device->ops->blas, &first);
    if (f->panels.count > 1) {
        tt_product last = product_of(f, f->panels.count - 1);
        size_t for_last = tt_product_stage_bytes(f->comm->device->ops->blas, &last);
        bytes = TT_MAX(bytes, for_last);
    }
    return reserve(f, &f->space->stage, bytes, error);
}
