/* One panel's matmul, as gemms and copies. What the library cannot use where it lies goes through a
 * stage, a block at a time: 16-bit elements, and rows that are not evenly spaced. */
#pragma once

#include "base/element.h"
#include "ports/blas.h"

/* c = a x b + bias. The rows of `a` and `c` come in strips, one for each rank of a panel. */
typedef struct tt_product {
    tt_matrix a, b, c;
    const void *bias;      /* a row, or NULL */
    size_t strips, rows;   /* in each */
    size_t a_step, c_step; /* elements from one strip to the next */
    size_t n, k;
    bool guarded; /* only copies may write c */
} tt_product;

size_t tt_product_stage_bytes(const tt_blas_ops *blas, const tt_product *product);
tutti_status tt_product_run(tt_device *device, const tt_product *product, void *stage,
                            tt_error *error);

/* The part of a matrix from this element on. */
static inline tt_matrix tt_matrix_at(tt_matrix matrix, size_t row, size_t column)
{
    size_t offset = matrix.transposed ? column * matrix.pitch + row : row * matrix.pitch + column;
    matrix.data = (char *)((uintptr_t)matrix.data + offset * tt_dtype_bytes(matrix.dtype));
    return matrix;
}

/* A matrix without gaps. */
static inline tt_matrix tt_matrix_of(const void *data, size_t rows, size_t columns,
                                     tutti_dtype dtype, bool transposed)
{
    return (tt_matrix){(char *)data, transposed ? rows : columns, dtype, transposed};
}

/* Both are transposed, or neither. */
tutti_status tt_matrix_copy(tt_device *device, tt_matrix to, tt_matrix from, size_t rows,
                            size_t columns, tt_error *error);
