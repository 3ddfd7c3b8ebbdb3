#include "fused/product.h"

#include "base/util.h"

enum { STAGE_ALIGNMENT = 256, LEAST_STRIP = 128 };

typedef struct blocking {
    tutti_dtype dtype; /* of the gemms */
    bool a_is_even, c_is_even;
    bool stages_a, stages_b, stages_c;
    size_t m, n, k;           /* of a block, at most */
    size_t b_at, c_at, bytes; /* in the stage */
} blocking;

typedef struct run {
    tt_device *device;
    const tt_product *product;
    blocking blocks;
    char *stage;
    tt_error *error;
} run;

/* Whether the strips make one matrix. */
static bool is_even(const tt_product *p, tt_matrix matrix, size_t step)
{
    return p->strips == 1 ||
           (matrix.transposed ? step == p->rows && matrix.pitch >= p->strips * p->rows
                              : step == p->rows * matrix.pitch);
}

/* The size of the fewest equal parts that have no more than `most`. */
static size_t share(size_t whole, size_t most)
{
    return whole <= most ? whole : tt_divide_up(whole, tt_divide_up(whole, most));
}

static bool is_narrow(const tt_product *p)
{
    return tt_dtype_bytes(p->c.dtype) == 2;
}

static blocking block(const tt_blas_ops *blas, const tt_product *p)
{
    bool widens = is_narrow(p) && blas->lacks_16_bits;
    blocking b = {.dtype = widens ? TUTTI_FLOAT32 : p->c.dtype,
                  .a_is_even = is_even(p, p->a, p->a_step),
                  .c_is_even = is_even(p, p->c, p->c_step),
                  .stages_b = widens};
    b.stages_a = widens || !b.a_is_even;
    b.stages_c = widens || !b.c_is_even || p->guarded;
    b.m = share(p->strips * p->rows, b.stages_a || b.stages_c ? blas->block : SIZE_MAX);
    b.n = share(p->n, widens ? blas->block : SIZE_MAX);
    /* A sum that is kept in 16 bits must be made in one go. */
    b.k = share(p->k, b.stages_a && (widens || !is_narrow(p)) ? blas->depth : SIZE_MAX);
    size_t element = tt_dtype_bytes(b.dtype);
    b.b_at = tt_align_up(b.stages_a * b.m * b.k * element, STAGE_ALIGNMENT);
    b.c_at = tt_align_up(b.b_at + b.stages_b * b.k * b.n * element, STAGE_ALIGNMENT);
    b.bytes = b.c_at + b.stages_c * b.m * b.n * element;
    return b;
}

/* Tall strips are multiplied one by one, since reading b for each costs less than packing them. */
static tt_product first_part(const tt_blas_ops *blas, const tt_product *p)
{
    tt_product part = *p;
    bool packs_a = !is_even(p, p->a, p->a_step), packs_c = !is_even(p, p->c, p->c_step);
    if (!(is_narrow(p) && blas->lacks_16_bits) && !p->guarded && (packs_a || packs_c) &&
        p->rows >= LEAST_STRIP && 2 * p->rows >= (packs_a ? p->n : p->k))
        part.strips = 1;
    return part;
}

size_t tt_product_stage_bytes(const tt_blas_ops *blas, const tt_product *product)
{
    tt_product part = first_part(blas, product);
    return block(blas, &part).bytes;
}

tutti_status tt_matrix_copy(tt_device *device, tt_matrix to, tt_matrix from, size_t rows,
                            size_t columns, tt_error *error)
{
    if (rows == 0 || columns == 0)
        return TUTTI_OK;
    return device->ops->blas->copy(device, to, from, to.transposed ? columns : rows,
                                   to.transposed ? rows : columns, error);
}

/* Brings a block of `a` to the stage, or one of `c` from it. */
static tutti_status move_strips(const run *r, const tt_gemm *g, bool of_c, size_t row,
                                size_t column)
{
    const tt_product *p = r->product;
    tt_matrix whole = of_c ? p->c : p->a, staged = of_c ? g->c : g->a;
    size_t height = (of_c ? r->blocks.c_is_even : r->blocks.a_is_even) ? SIZE_MAX : p->rows;
    size_t step = (of_c ? p->c_step : p->a_step) * tt_dtype_bytes(whole.dtype);
    for (size_t done = 0, rows; done < g->m; done += rows) {
        size_t strip = (row + done) / height, within = (row + done) % height;
        tt_matrix home = tt_matrix_at(whole, within, column), here = tt_matrix_at(staged, done, 0);
        home.data += strip * step;
        rows = TT_MIN(height - within, g->m - done);
        TT_TRY(of_c ? tt_matrix_copy(r->device, home, here, rows, g->n, r->error)
                    : tt_matrix_copy(r->device, here, home, rows, g->k, r->error));
    }
    return TUTTI_OK;
}

static tutti_status run_block(const run *r, size_t row, size_t column)
{
    const tt_product *p = r->product;
    const blocking *b = &r->blocks;
    tt_gemm g = {.m = TT_MIN(b->m, p->strips * p->rows - row),
                 .n = TT_MIN(b->n, p->n - column),
                 .accumulates = p->bias || p->k == 0};
    g.c = b->stages_c ? tt_matrix_of(r->stage + b->c_at, g.m, g.n, b->dtype, false)
                      : tt_matrix_at(p->c, row, column);
    tt_matrix bias = {(char *)p->bias, 0, p->c.dtype, false};
    if (g.accumulates)
        TT_TRY(tt_matrix_copy(r->device, g.c, p->bias ? tt_matrix_at(bias, 0, column) : bias, g.m,
                              g.n, r->error));
    for (size_t depth = 0; depth < p->k; depth += g.k, g.accumulates = true) {
        g.k = TT_MIN(b->k, p->k - depth);
        g.a = tt_matrix_at(p->a, row, depth);
        g.b = tt_matrix_at(p->b, depth, column);
        if (b->stages_a) {
            g.a = tt_matrix_of(r->stage, g.m, g.k, b->dtype, p->a.transposed);
            TT_TRY(move_strips(r, &g, false, row, depth));
        }
        if (b->stages_b) {
            tt_matrix home = g.b;
            g.b = tt_matrix_of(r->stage + b->b_at, g.k, g.n, b->dtype, home.transposed);
            TT_TRY(tt_matrix_copy(r->device, g.b, home, g.k, g.n, r->error));
        }
        TT_TRY(r->device->ops->blas->gemm(r->device, &g, r->error));
    }
    return b->stages_c ? move_strips(r, &g, true, row, column) : TUTTI_OK;
}

tutti_status tt_product_run(tt_device *device, const tt_product *product, void *stage,
                            tt_error *error)
{
    tt_product part = first_part(device->ops->blas, product);
    run r = {device, &part, block(device->ops->blas, &part), stage, error};
    size_t width = tt_dtype_bytes(part.c.dtype);
    for (size_t strip = 0; strip < product->strips; strip += part.strips) {
        part.a.data = (char *)((uintptr_t)product->a.data + strip * part.a_step * width);
        part.c.data = product->c.data + strip * part.c_step * width;
        for (size_t row = 0; row < part.strips * part.rows; row += r.blocks.m)
            for (size_t column = 0; column < part.n; column += r.blocks.n)
                TT_TRY(run_block(&r, row, column));
    }
    return TUTTI_OK;
}
