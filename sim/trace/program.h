/* One rank's profile, as the steps of a workload. */
#pragma once

#include "sim/trace/rank.h"
#include "sim/workload/blocks.h"

/* What the ranks of a traced job share. */
typedef struct tt_traced_job {
    tt_workload *workload;
    bool partial;  /* some ranks have no trace */
    json_t *known; /* the numbers of the workload's groups, by what identifies them */
    tt_block_lists blocks;
    size_t steps;
    size_t unpaired; /* calls left out, since their other ranks are unknown */
    bool guessed;    /* a call without a group was given to all ranks, though there are others */
} tt_traced_job;

/* groups.c: the workload's group for a call, or -1 if the call cannot be replayed. */
tutti_status tt_traced_group(tt_traced_job *job, const tt_traced_rank *profile,
                             const tt_traced_call *call, int *group);

/* program.c */
tutti_status tt_traced_program(tt_traced_job *job, tt_traced_rank *profile, tt_program *program);
