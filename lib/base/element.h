/* Facts about element types and operators. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <tutti.h>

enum { TT_DTYPES = TUTTI_UINT16 + 1, TT_OPS = TUTTI_BXOR + 1 };

typedef struct tt_dtype_info {
    const char *name;
    uint8_t log2_bytes;
    uint8_t ops;       /* a bit for each operator that has a meaning */
    bool narrow_range; /* a sum of ordinary values can overflow it */
} tt_dtype_info;

extern const tt_dtype_info tt_dtypes[TT_DTYPES];
extern const char *const tt_op_names[TT_OPS];

/* By its own name or a common one, such as bf16 or half. TT_DTYPES if there is none. */
int tt_dtype_find(const char *name);

static inline size_t tt_dtype_bytes(tutti_dtype dtype)
{
    return (size_t)1 << tt_dtypes[dtype].log2_bytes;
}

static inline bool tt_op_applies(tutti_op op, tutti_dtype dtype)
{
    return tt_dtypes[dtype].ops >> op & 1;
}

static inline bool tt_dtype_is_float(tutti_dtype dtype)
{
    return !tt_op_applies(TUTTI_BAND, dtype);
}
