/* A process that is one rank, for the programs that do not follow nccl-tests. */
#pragma once

#include "adapters/adapter.h"
#include "perf/processes.h"

typedef struct tt_member {
    tt_processes processes;
    tt_session *session;
    tutti_config config;
    tutti_comm *comm;
    void *stream; /* NULL on the host */
} tt_member;

tt_member tt_member_join(const char *device, int timeout);
void tt_member_leave(tt_member *member);

/* It sorts them. */
double tt_perf_median(double *values, size_t count);
