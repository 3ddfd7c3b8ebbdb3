/* A dispatch or a combine, as the kernels and the calls that the library makes of it. */
#pragma once

#include "sim/workload/workload.h"

typedef struct tt_expert_question {
    bool combines;
    size_t nexperts, top_k, hidden, ntokens, nscales; /* none is 0 but the last */
    tutti_dtype dtype;
    double skew; /* how many times as popular rank 0's experts are */
} tt_expert_question;

/* Of a token with its scales, as it travels. */
size_t tt_expert_row_bytes(const tt_expert_question *question);

/* By all ranks of the topology. Each pair carries the bytes that are expected when every token
 * draws its experts at random. Free the workload after a failure too. */
tutti_status tt_workload_of_experts(tt_workload *workload, const tt_topology *topology,
                                    const tt_expert_question *question, tt_error *error);
