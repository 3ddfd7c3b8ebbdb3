/* matmul_allreduce_perf: a fused call against the same library's matmul and a plain collective. */
#pragma once

#include "perf/member.h"

#include <stdint.h>

typedef enum tt_perf_fusion {
    TT_MATMUL_ALLREDUCE,
    TT_MATMUL_SCATTER,
    TT_GATHER_MATMUL
} tt_perf_fusion;

typedef struct tt_perf_matmul {
    size_t m, n, k;
    tt_perf_fusion fusion;
    tutti_dtype dtype;
    unsigned flags;
    int iterations, warmups;
} tt_perf_matmul;

typedef struct tt_matmul_rank {
    tt_member member;
    tutti_comm *alone; /* of one rank, on which a fused call is only the library's matmul */
} tt_matmul_rank;

enum { TT_MATMUL_ALONE, TT_COLLECTIVE_ALONE, TT_UNFUSED, TT_FUSED_CALL, TT_WAYS };

/* The same on all ranks. */
typedef struct tt_matmul_result {
    double seconds[TT_WAYS]; /* medians of the slowest rank's */
    double speedup;          /* the median over iterations */
    double error;            /* the largest relative one of the sampled elements */
    double extra_bytes;      /* of host memory, that the first fused call took */
} tt_matmul_result;

tt_matmul_result tt_matmul_measure(const tt_matmul_rank *rank, const tt_perf_matmul *what);
