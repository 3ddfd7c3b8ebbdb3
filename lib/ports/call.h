/* What one run of a plan works on. */
#pragma once

#include "ports/rows.h"
#include "ports/transport.h"
#include "schedule/tiling.h"

/* One rank's part of a buffer, in bytes. */
typedef struct tt_block {
    size_t offset, bytes;
} tt_block;

/* What only some calls have. Arrays go by space: input, then output. */
typedef struct tt_call_extras {
    /* With per-rank counts, where each block lies. The tiling is then the largest block's, and a
     * step sits out the tiles past the end of its own. */
    bool uneven;
    bool pairwise; /* ranks know only their own blocks' counts, so messages carry those */
    const tt_block *blocks[2];
    bool premultiplied; /* by `factor`, wherever the input is first read */
    _Alignas(8) unsigned char factor[8];
    const void *factor_at;        /* NULL, or where in the device's memory it is instead */
    const struct tt_fused *fused; /* NULL, or in `storage` the matmul whose panels are the calls */
    const struct tt_routed *routed; /* NULL, or there the dispatch or combine that it is part of */
    /* For a kernel: the buffers are rows that these name, in place of `blocks`. The tiling is that
     * of the largest block that there can be. */
    const tt_row_maps *rows;
    tt_block storage[];
} tt_call_extras;

typedef struct tt_call {
    tt_signature signature;
    const void *input;
    void *output;
    char *scratch; /* of tt_call_scratch_bytes */
    tt_tiling tiling;
    tutti_dtype dtype;
    tutti_op op;
    bool streaming;         /* the output is too large to be worth caching */
    tt_call_extras *extras; /* or NULL */
} tt_call;

/* The schedule's own scratch for each tile in the window, then room for a premultiplied operand. */
static inline size_t tt_call_scratch_bytes(const tt_call *c)
{
    return c->tiling.window * c->tiling.scratch_bytes +
           (c->extras && c->extras->premultiplied ? c->tiling.full.slice_bytes : 0);
}
