/* One rank's side of an expert layer, on any device, held against plain scalar code. All data comes
 * from a seed, so each rank knows what the others send. */
#pragma once

#include "support/ranks.h"

typedef enum tt_skew {
    TT_EVENLY,
    TT_WITH_GAPS,    /* some choices are -1, and ranks have different numbers of tokens */
    TT_ALL_TO_FIRST, /* the first experts get everything */
    TT_IN_PHASES,    /* runs of tokens go to one rank after another */
    TT_SKEWS
} tt_skew;

typedef struct tt_layer_shape {
    size_t local_experts, top_k, hidden, max_tokens, nscales;
    tutti_dtype sent, returned;
    size_t misalignment; /* of the rows, in elements */
} tt_layer_shape;

typedef struct tt_batch {
    uint64_t seed;
    tt_skew skew;
} tt_batch;

typedef struct tt_layer {
    tt_rank *rank;
    tt_layer_shape shape;
    tutti_experts *experts;
    char *tokens, *scales, *choices, *rows, *row_scales, *counts, *results, *weights, *out;
} tt_layer;

tt_layer tt_layer_create(tt_rank *rank, tt_layer_shape shape);
void tt_layer_destroy(tt_layer *layer);

/* Fills the inputs of both calls, and poisons their outputs. */
void tt_layer_load(const tt_layer *layer, tt_batch batch);
tutti_status tt_layer_dispatch(const tt_layer *layer, tt_batch batch, void *stream);
tutti_status tt_layer_combine(const tt_layer *layer, void *stream);
void tt_layer_check_dispatch(const tt_layer *layer, tt_batch batch);
void tt_layer_check_combine(const tt_layer *layer, tt_batch batch);
/* All of that. */
void tt_layer_try(const tt_layer *layer, tt_batch batch, void *stream);

void tt_layer_upload(const tt_layer *layer, void *to, const void *from, size_t bytes);
void tt_layer_finish(const tt_layer *layer, void *stream);
