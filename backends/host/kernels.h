/* Makes a path's table of kernels. The path's file defines TT_VECTOR_BYTES and the table's name,
 * TT_KERNELS. With TT_X86 it also brings load_float16, pack_float16 and stream; with
 * TT_FINDS_NANS, unordered and any_lane; with TT_PACKS_BFLOAT16, pack_bfloat16. */
#pragma once

#include "host/loops.h"
#include "host/path.h"

/* Below this size a fold is bound by its setting up: it is neither aligned nor streamed. */
enum { LONG_BYTES = 2048 };

typedef void body_loop(const tt_fold *fold, bool streaming, size_t begin, size_t end);
typedef tt_ticket edge_loop(const tt_fold *fold, size_t begin, size_t end);

/* Splits a fold into a body of whole steps, and an edge at either end. */
static __attribute__((noinline)) tt_ticket fold_in_three(const tt_fold *fold, size_t bytes,
                                                         size_t step_bytes, body_loop *body,
                                                         edge_loop *edge)
{
    bool is_long = bytes >= LONG_BYTES, streaming = is_long && fold->streaming;
    size_t begin = is_long ? -(uintptr_t)fold->destinations[0] % TT_CACHE_LINE : 0;
    size_t end = bytes - ((bytes - begin) & (step_bytes - 1));

    /* The body first, whose cache misses overlap. An edge waits for each of its own. */
    if (begin < end)
        body(fold, streaming, begin, end);
    if (begin > 0)
        edge(fold, 0, begin);
    if (end < bytes)
        edge(fold, end, bytes);
    if (streaming)
        end_streaming();
    return TT_TICKET_DONE;
}

TT_INLINE tt_ticket fold_any(const tt_fold *fold, tutti_dtype dtype, size_t bytes, body_loop *body,
                             edge_loop *edge)
{
    size_t step_bytes = long_step_vectors(dtype) * TT_VECTOR_BYTES;
    if (bytes < step_bytes)
        return edge(fold, 0, bytes);
    return fold_in_three(fold, bytes, step_bytes, body, edge);
}

TT_INLINE bool is_short_pair(const tt_fold *fold, tutti_dtype dtype, tutti_op op, size_t bytes)
{
    /* One test says that it is whole steps and not long. */
    return op != COPY && op != TT_WEIGHTED &&
           !(bytes & ~(size_t)(LONG_BYTES - SHORT_STEP_VECTORS * TT_VECTOR_BYTES)) &&
           fold->nsources == 2 && fold->ndestinations == 1 &&
           (op != TUTTI_SUM || (fold->divisor <= 1 && !(tt_is_minifloat(dtype) && fold->scales)));
}

/* A copy and the bitwise operators see bytes, so one kernel serves types of every size. */
TT_INLINE size_t bytes_of(const tt_fold *fold, tutti_dtype dtype, tutti_op op)
{
    bool bytewise = dtype == TUTTI_UINT8 && (op == COPY || op >= TUTTI_BAND);
    return fold->count * (bytewise ? tt_dtype_bytes(fold->dtype) : tt_element_bytes(dtype));
}

#define KERNEL(name, dtype, op)                                                                    \
    static void name##_body(const tt_fold *fold, bool streaming, size_t begin, size_t end)         \
    {                                                                                              \
        fold_body(job_of(fold, dtype, op), streaming, begin, end);                                 \
    }                                                                                              \
    static __attribute__((noinline))                                                               \
    tt_ticket name##_edge(const tt_fold *fold, size_t begin, size_t end)                           \
    {                                                                                              \
        fold_edge(job_of(fold, dtype, op), begin, end);                                            \
        return TT_TICKET_DONE;                                                                     \
    }                                                                                              \
    static tt_ticket name(const tt_fold *fold)                                                     \
    {                                                                                              \
        size_t bytes = bytes_of(fold, dtype, op);                                                  \
        if (TT_UNLIKELY(!is_short_pair(fold, dtype, op, bytes)))                                   \
            return fold_any(fold, dtype, bytes, name##_body, name##_edge);                         \
        fold_pair(fold, dtype, op, bytes);                                                         \
        return TT_TICKET_DONE;                                                                     \
    }

// clang-format off
#define ORDERED_KERNELS(name, dtype) \
    KERNEL(sum_##name, dtype, TUTTI_SUM) \
    KERNEL(max_##name, dtype, TUTTI_MAX) \
    KERNEL(min_##name, dtype, TUTTI_MIN)
#define ARITHMETIC_KERNELS(name, dtype) \
    ORDERED_KERNELS(name, dtype) \
    KERNEL(prod_##name, dtype, TUTTI_PROD)
#define FLOAT_KERNELS(name, dtype) \
    ARITHMETIC_KERNELS(name, dtype) \
    KERNEL(weigh_##name, dtype, TT_WEIGHTED)

KERNEL(copy_bytes, TUTTI_UINT8, COPY)
KERNEL(and_bytes, TUTTI_UINT8, TUTTI_BAND)
KERNEL(or_bytes, TUTTI_UINT8, TUTTI_BOR)
KERNEL(xor_bytes, TUTTI_UINT8, TUTTI_BXOR)
KERNEL(or_bool, TUTTI_BOOL, TUTTI_SUM)
KERNEL(and_bool, TUTTI_BOOL, TUTTI_BAND)
KERNEL(xor_bool, TUTTI_BOOL, TUTTI_BXOR)
ORDERED_KERNELS(int8, TUTTI_INT8)
ORDERED_KERNELS(int16, TUTTI_INT16)
ORDERED_KERNELS(int32, TUTTI_INT32)
ORDERED_KERNELS(int64, TUTTI_INT64)
ARITHMETIC_KERNELS(uint8, TUTTI_UINT8)
ARITHMETIC_KERNELS(uint16, TUTTI_UINT16)
ARITHMETIC_KERNELS(uint32, TUTTI_UINT32)
ARITHMETIC_KERNELS(uint64, TUTTI_UINT64)
FLOAT_KERNELS(e4m3, TUTTI_FLOAT8_E4M3)
FLOAT_KERNELS(e5m2, TUTTI_FLOAT8_E5M2)
FLOAT_KERNELS(float16, TUTTI_FLOAT16)
FLOAT_KERNELS(bfloat16, TUTTI_BFLOAT16)
FLOAT_KERNELS(float32, TUTTI_FLOAT32)
FLOAT_KERNELS(float64, TUTTI_FLOAT64)
// clang-format on

/* Rows in the order of tutti_op. A wrapping product is the same with and without a sign. */
#define FLOAT_ROW(name)                                                                            \
    sum_##name, prod_##name, max_##name, min_##name, [TT_WEIGHTED] = weigh_##name
#define INTEGER_ROW(name, unsigned_name)                                                           \
    sum_##name, prod_##unsigned_name, max_##name, min_##name, NULL, and_bytes, or_bytes, xor_bytes

const tt_host_kernels TT_KERNELS = {
    .copy = copy_bytes,
    .fold[TUTTI_INT8] = {INTEGER_ROW(int8, uint8)},
    .fold[TUTTI_UINT8] = {INTEGER_ROW(uint8, uint8)},
    .fold[TUTTI_INT16] = {INTEGER_ROW(int16, uint16)},
    .fold[TUTTI_UINT16] = {INTEGER_ROW(uint16, uint16)},
    .fold[TUTTI_INT32] = {INTEGER_ROW(int32, uint32)},
    .fold[TUTTI_UINT32] = {INTEGER_ROW(uint32, uint32)},
    .fold[TUTTI_INT64] = {INTEGER_ROW(int64, uint64)},
    .fold[TUTTI_UINT64] = {INTEGER_ROW(uint64, uint64)},
    .fold[TUTTI_FLOAT8_E4M3] = {FLOAT_ROW(e4m3)},
    .fold[TUTTI_FLOAT8_E5M2] = {FLOAT_ROW(e5m2)},
    .fold[TUTTI_FLOAT16] = {FLOAT_ROW(float16)},
    .fold[TUTTI_BFLOAT16] = {FLOAT_ROW(bfloat16)},
    .fold[TUTTI_FLOAT32] = {FLOAT_ROW(float32)},
    .fold[TUTTI_FLOAT64] = {FLOAT_ROW(float64)},
    .fold[TUTTI_BOOL] = {or_bool, and_bool, or_bool, and_bool, NULL, and_bool, or_bool, xor_bool},
};
