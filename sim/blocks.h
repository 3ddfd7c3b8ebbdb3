/* The sizes of a simulated call's blocks, which per-rank counts make differ. */
#pragma once

#include "ports/call.h"
#include "sim/request.h"

typedef struct tt_blocks {
    const tt_sim_request *request;
    int nranks;
    size_t most_bytes, least_bytes;
} tt_blocks;

tt_blocks tt_measure_blocks(const tt_sim_request *request, int nranks);

/* For per-rank counts: gives a rank's call its extras, which the caller frees. The call's tiling is
 * that of the largest block, and a shortened run scales all others alike. */
tutti_status tt_list_blocks(const tt_blocks *blocks, int rank, tt_call *call, tt_error *error);
