/* What a choice is made from, and what it holds. */
#pragma once

#include "estimate/estimator.h"

/* The algorithm that the user forced for each collective, or NULL. */
typedef struct tt_forced {
    const tt_algorithm *algorithm[TT_COLLECTIVES];
} tt_forced;

typedef struct tt_choice {
    const tt_algorithm *algorithm;
    int channels;
    int halvings; /* for tt_halved */
} tt_choice;

/* Whether one schedule serves both. */
static inline bool tt_same_choice(tt_choice a, tt_choice b)
{
    return a.algorithm == b.algorithm && a.channels == b.channels;
}

/* What is known of a call. It must be the same on all ranks. */
typedef struct tt_query {
    tt_collective collective;
    size_t bytes; /* of the larger buffer; 0 if ranks do not all know it */
    bool uneven;  /* it has per-rank counts */
} tt_query;

enum { TT_SIZE_CLASSES = 128, TT_MOST_HALVINGS = 6 };

/* What a tuning table calls each tt_choice.halvings. */
extern const char *const tt_tile_names[TT_MOST_HALVINGS + 1];

/* In a choice that is asked for: the model picks this figure. */
enum { TT_ANY = -1 };

/* One row of a tuning table. It takes the size classes of `from` and `to` and those between. */
typedef struct tt_tuned {
    int nranks, nnodes; /* the second may be TT_ANY */
    tt_collective collective;
    size_t from, to;
    tt_choice choice;
    size_t line;
} tt_tuned;

/* Choices that replace the model's. No two rows take the same call. */
typedef struct tt_tuning {
    TT_VECTOR(tt_tuned) rows;
    uint64_t hash; /* of what the rows mean, for ranks to compare */
} tt_tuning;

/* Set the first group of fields and zero the rest, then call tt_selector_init. */
typedef struct tt_selector {
    size_t message_bytes; /* no message may be larger */
    bool reproducible;    /* every reduction must be one fold in rank order */
    tt_forced forced;
    const tt_tuning *tuning;                            /* optional */
    void (*announce)(void *listener, const char *text); /* optional: hears of each new choice */
    void *listener;
    const tt_algorithm *const *plugins; /* optional: they compete too. Ends with NULL */

    tt_node_layout layout;
    tt_figures figures;
    tt_estimator *estimator;
    tt_choice (*choices)[TT_COLLECTIVES][TT_SIZE_CLASSES]; /* even, uneven; filled on first use */
} tt_selector;

/* Sizes share a choice in classes that end at 96, 128, 192, 256 and so on. */
static inline unsigned tt_size_class(size_t bytes)
{
    size_t below = bytes > 64 ? bytes - 1 : 64;
    unsigned log2 = 63 - (unsigned)__builtin_clzll(below);
    return 2 * log2 + (below >> (log2 - 1) & 1);
}

static inline size_t tt_class_end(unsigned class)
{
    class = TT_MIN(class, TT_SIZE_CLASSES - 2);
    return (size_t)(3 + class % 2) << (class / 2 - 1);
}

/* On one node, a hierarchical algorithm is only a flat one again. */
static inline bool tt_is_candidate(const tt_algorithm *algorithm, tt_collective collective,
                                   int nnodes)
{
    return tt_algorithm_serves(algorithm, collective) &&
           (algorithm->arrangement != &tt_by_column || nnodes > 1);
}
