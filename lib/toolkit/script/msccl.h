/* What the two halves of the MSCCL reader share. */
#pragma once

#include "toolkit/script/script.h"

/* What MSCCL says of a step beyond a script's terms. Its lane is its thread block. */
typedef struct tt_msccl_step {
    int rank;
    uint32_t number;  /* in its thread block */
    uint32_t awaited; /* the script's step that it depends on, or TT_NONE */
} tt_msccl_step;

/* Takes a checked script that lists each rank's steps block by block, with steps that only wait
 * among them. Proves that the dependencies have no cycle and leave no race, and then puts the steps
 * in an order that implies those that matter. */
tutti_status tt_msccl_order(tt_script *script, const tt_msccl_step *details, tt_error *error);
