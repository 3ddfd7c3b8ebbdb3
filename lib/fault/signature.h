/* What ranks must agree on about a call, packed into the two words that each message carries. */
#pragma once

#include "ports/transport.h"
#include "select/panels.h"

/* The operator of a premultiplied sum, in a signature. */
#define TT_MULSUM ((tutti_op)(TUTTI_BXOR + 1))
/* That of a fused matmul, whose count and root hold its shape. */
#define TT_FUSED ((tutti_op)(TUTTI_BXOR + 2))
/* That of a tagged message, whose number is its tag. */
#define TT_TAGGED ((tutti_op)(TUTTI_BXOR + 3))
/* That of a one-sided call, whose root is its kind. */
#define TT_ONE_SIDED ((tutti_op)(TUTTI_BXOR + 4))
/* That of a dispatch or combine, whose root is tt_routed_root. */
#define TT_ROUTED ((tutti_op)(TUTTI_BXOR + 5))

typedef enum tt_access_kind {
    TT_PUTS,
    TT_GETS,
    TT_SIGNALS,
    TT_AWAITS_SIGNALS,
    TT_ACCESS_KINDS
} tt_access_kind;

extern const char *const tt_access_names[TT_ACCESS_KINDS];

/* Flags in `call`, for per-rank counts. */
enum {
    TT_SIGNED_UNEVEN = 1 << 7,
    TT_SIGNED_TOTAL = 1 << 6, /* `count` is the counts' total, under a hash of them all */
    TT_TOTAL_BITS = 44,
};

/* Stands for counts that differ from pair to pair. */
#define TT_NO_COUNT UINT64_MAX

/* A send and its receive both give the send's, with no peer in it. */
static inline tt_signature tt_signature_make(tt_collective collective, size_t count,
                                             tutti_dtype dtype, tutti_op op, int root)
{
    bool paired = tt_collective_is_paired(collective);
    return (tt_signature){count, (paired ? TT_SEND : collective | (uint64_t)root << 16) |
                                     (uint64_t)dtype << 8 | (uint64_t)op << 12};
}

/* `by_columns` says that peers get `a` transposed. */
tt_signature tt_fused_signature(const tt_shape *shape, bool by_columns);

static inline tutti_dtype tt_signature_dtype(tt_signature signature)
{
    return (tutti_dtype)(signature.call >> 8 & 0xf);
}

static inline bool tt_signature_is_one_sided(tt_signature signature)
{
    return (signature.call >> 12 & 0xf) == TT_ONE_SIDED;
}

static inline bool tt_signature_is_routed(tt_signature signature)
{
    return (signature.call >> 12 & 0xf) == TT_ROUTED;
}

/* `experts` is the object's number in its communicator. */
static inline int tt_routed_root(uint32_t experts, bool combines)
{
    return (int)(experts << 1 & 0xffff) | combines;
}

/* Collectives are numbered from 1, modulo 2^32. Sends are not. */
static inline uint32_t tt_signature_number(tt_signature signature)
{
    return (uint32_t)(signature.call >> 32);
}

static inline void tt_signature_set_number(tt_signature *signature, uint32_t number)
{
    signature->call = (uint32_t)signature->call | (uint64_t)number << 32;
}

typedef struct tt_call_text {
    char text[144];
} tt_call_text;

/* Such as "call 7, reduce(count 16, float32, sum, root 2)". It trusts nothing in the signature.
 * `receiving` words a send's signature as its receive. */
tt_call_text tt_signature_describe(tt_signature signature, bool receiving);
