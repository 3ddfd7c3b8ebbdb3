/* Per-rank counts. Each rank tells its own, and those of a team's call become its pattern. */
#pragma once

#include "sim/workload/workload.h"

/* The bytes that a rank has for each place in an alltoall, or else those of its one block. */
typedef struct tt_block_list {
    int rank, place;
    size_t step; /* in the rank's program */
    size_t first, count;
    uint32_t group, turn;
} tt_block_list;

typedef struct tt_block_lists {
    TT_VECTOR(tt_block_list) lists;
    TT_VECTOR(size_t) bytes;
} tt_block_lists;

/* A rank's lists come together, in the order of its steps. Its groups must list their members. */
tutti_status tt_block_list_begin(tt_block_lists *all, int rank, size_t step, tt_error *error);
tutti_status tt_block_list_add(tt_block_lists *all, size_t bytes, tt_error *error);

/* Gives a pattern to each uneven call for which all its ranks have a list. */
tutti_status tt_block_lists_apply(tt_block_lists *all, tt_workload *workload, tt_error *error);
void tt_block_lists_free(tt_block_lists *all);
