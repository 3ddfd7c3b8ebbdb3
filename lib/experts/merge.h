/* The receiving end of a combine. Each peer's rows come in the order of the tokens, so a token is
 * weighed straight from the messages once all its rows are there, and a message is kept until it
 * has been used up. What cannot wait so long is spilt to its place among the staged rows. */
#pragma once

#include "experts/experts.h"
#include "experts/rows.h"

/* Offsets are in the buffer of received rows. */
typedef struct tt_inflow {
    size_t start, used, arrived;
    size_t held_from;
    const char *held; /* the latest message, or NULL */
} tt_inflow;

typedef struct tt_merge {
    tt_row_device rows;
    const tt_routing *routing;
    tt_device *host;
    const float *weights;
    char *out;
    tutti_dtype dtype;
    size_t ntokens, token; /* the second is the next */
    size_t slice_bytes;
    tt_inflow *inflows; /* by rank; NULL once all rows are staged */
    const tt_inflow *awaited;
} tt_merge;

/* For the `rows` of a merge with inflows, on the host. */
extern const tt_device_ops tt_merge_ops;

/* Weighs the tokens whose rows are all there. */
void tt_merge_advance(tt_merge *merge);
