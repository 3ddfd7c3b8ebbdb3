/* What a chunk holds, as a tree of folds over inputs. Equal trees have the same number. */
#pragma once

#include "base/util.h"
#include "schedule/schedule.h"

typedef struct tt_expression {
    uint32_t first;  /* a fold's first entry in `terms`, or an input's rank */
    uint32_t nterms; /* 0 for an input */
    uint32_t chunk;  /* which chunk of input it is, or its leftmost input is */
    uint32_t weight; /* how many inputs it holds; stops at UINT32_MAX */
} tt_expression;

typedef struct tt_expressions {
    TT_VECTOR(tt_expression) all;
    TT_VECTOR(uint32_t) terms;
    uint32_t *table; /* of folds, by hash */
    size_t table_size, nfolds;
} tt_expressions;

/* Both return TT_NONE if memory ran out. Inputs come first, and each is made only once. */
uint32_t tt_expression_input(tt_expressions *expressions, int rank, uint32_t chunk);
uint32_t tt_expression_fold(tt_expressions *expressions, const uint32_t *terms, uint32_t nterms);

const tt_expression *tt_expression_at(const tt_expressions *expressions, uint32_t number);

void tt_expressions_free(tt_expressions *expressions);
