/* What the parts of the workload reader share. */
#pragma once

#include "sim/workload/blocks.h"
#include "toolkit/yaml/figure.h"

typedef struct tt_workload_reader {
    tt_workload *workload;
    tt_workload_site site;
    int rank;          /* whose recording this is, or -1 */
    double efficiency; /* the share of a device's FLOP/s that compute reaches */
    size_t budget;     /* of steps left to read or unroll, in all files */
    tt_block_lists blocks;
    tt_document document;
} tt_workload_reader;

/* groups.c */
tutti_status tt_read_rank_groups(tt_workload_reader *reader, tt_field groups);
tutti_status tt_read_join(tt_workload_reader *reader, tt_field step);
tutti_status tt_read_group_name(tt_workload_reader *reader, tt_field field, uint32_t *group);

/* steps.c */
tutti_status tt_read_steps(tt_workload_reader *reader, tt_field steps, tt_program *program);
