#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a right schedule may or may not also give. Both hold where nothing is reduced. */
typedef struct tt_verdict {
    bool same_bits;  /* ranks that get the same chunk get it by the same tree of folds */
    bool rank_order; /* each reduced chunk is one fold of all inputs, in rank order */
    uint32_t rounds; /* the most messages that must follow one another, out of place if it can */
} tt_verdict;
