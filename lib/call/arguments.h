/* What the user gives a call, and what its checked buffers come to. */
#pragma once

#include "comm/comm.h"
#include "ports/rows.h"

/* One buffer of a call with per-rank counts. */
typedef struct tt_counts {
    const size_t *counts, *offsets; /* for a buffer with a block a rank; NULL offsets pack them */
    size_t count;                   /* for one with this rank's block alone */
} tt_counts;

typedef struct tt_arguments {
    tt_collective collective;
    const void *send;
    void *recv;
    size_t count;
    tutti_dtype dtype;
    tutti_op op;             /* TUTTI_SUM where the call has none */
    int root;                /* or the peer; 0 where the call has neither */
    const tt_counts *uneven; /* NULL, or those of `send` and `recv`, in place of `count` */
} tt_arguments;

/* The allgather of a dispatch, beside its hops. */
#define TT_CHOICES TT_HOPS

typedef struct tt_routed_arguments {
    bool combines;
    const void *from[2]; /* rows, and any scales */
    void *to[2];
    const void *given; /* the choices, or the weights */
    void *counts;
    size_t ntokens, nscales;
    tutti_dtype dtype;
} tt_routed_arguments;

/* Lies in the extras of its operation. */
typedef struct tt_routed {
    tt_routed_arguments given;
    uintptr_t handle; /* of its experts, which may be gone by the time that a graph is launched */
    tt_hop hop;
    size_t chunk_limit;
    /* In the workspace. A device that the host cannot read has the last two in host memory too. */
    char *rows;
    char *given_copy, *result_copy;
} tt_routed;

/* The text starts with the call's name, as its user knows it. */
#define tt_fail_call(error, status, arguments, format, ...)                                        \
    tt_fail(error, status, "%s%s: " format, tt_collectives[(arguments)->collective].name,          \
            (arguments)->uneven ? "v" : "", __VA_ARGS__)
#define tt_refuse_call(error, ...) tt_fail_call(error, TUTTI_ERR_ARGUMENT, __VA_ARGS__)

typedef struct tt_range {
    uintptr_t address;
    size_t bytes;
} tt_range;

typedef struct tt_buffers {
    tt_range in, out;   /* from the first byte that is used to the last */
    size_t block_bytes; /* of the largest block */
    size_t known_bytes; /* of the larger buffer if all ranks know it, else 0 */
    bool in_place;
} tt_buffers;
