/* What the host and the kernel both know: the program of a launch, and the memory that ranks and
 * the proxy share. Global memory is named by integers, so that neither side can dereference it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t tt_address;

enum {
    TT_CUDA_THREADS = 512,     /* in a block, at most */
    TT_CUDA_MAX_STRIPES = 32,  /* blocks of a kernel that has links */
    TT_CUDA_MAX_CALLS = 512,   /* in a launch */
    TT_CUDA_MAX_LANES = 1024,  /* in a launch */
    TT_CUDA_MAX_FAN = 512,     /* operands of a step */
    TT_CUDA_DEPTH = 2,         /* messages in a queue */
    TT_CUDA_SMALL_BYTES = 2048 /* messages up to this size carry their flags beside their data */
};

#define TT_CUDA_NONE UINT32_MAX

/* ---- Queues. Block b of one rank talks only to block b of another, on their own stripe. ---- */

/* Each word of a header holds 32 bits of it under the low half of the message's number, so a reader
 * knows that it is whole without a fence. */
enum {
    TT_HEADER_COUNT = 0, /* two words, as are the next two */
    TT_HEADER_CALL = 2,
    TT_HEADER_LENT = 4, /* where the data lies, if it is lent */
    TT_HEADER_BYTES = 6,
    TT_HEADER_FORM = 7, /* the weight, under TT_FLAGGED or TT_LENT << 16 */
    TT_HEADER_WORDS = 8
};

/* One rank's end of a stripe, in memory that it polls. The other end writes all but the last two.
 */
typedef struct tt_cuda_end {
    uint64_t headers[TT_CUDA_DEPTH][TT_HEADER_WORDS];
    uint64_t released; /* how many of this end's messages have been read */
    uint64_t revoked;  /* the other end has taken back what it lent */
    uint64_t wanted;   /* at the proxy's end: the next message's number << 32 | its bytes */
    uint64_t apart[13];
    uint64_t posted, received;
    uint64_t padding[14];
} tt_cuda_end;

/* In a window, each end is followed by its cells for small messages, of two bytes a byte. */
#define TT_CUDA_END_BYTES (sizeof(tt_cuda_end) + (uint64_t)TT_CUDA_DEPTH * 2 * TT_CUDA_SMALL_BYTES)

/* What lasts from one launch to the next. It is on the device, since a graph freezes arguments. */
typedef struct tt_cuda_state {
    uint64_t calls, launches;
    uint64_t spoilt; /* a kernel gave up, and the queues mean nothing any more */
    uint64_t blocks_over;
    uint64_t blocks_past[TT_CUDA_MAX_CALLS];
} tt_cuda_state;

/* ---- Pinned memory, for the proxy ---- */

enum { TT_CUDA_JOURNAL = 64, TT_CUDA_AWAITED = 8 };

/* Why a block does not move. */
typedef struct tt_cuda_stall {
    uint64_t version;  /* odd while it is being written */
    uint64_t position; /* 0 once it has moved; else changes with each step */
    uint64_t count, call, collective;
    uint64_t npeers, peers[TT_CUDA_AWAITED];
    uint64_t disagrees, their_count, their_call; /* about peers[0] */
} tt_cuda_stall;

typedef struct tt_cuda_news {
    uint64_t abort;
    uint64_t finished; /* the `launch` of the last program that was not in a graph */
    /* Recent collectives by number: count, call, and a check that these two belong together. */
    uint64_t journal[TT_CUDA_JOURNAL][3];
    tt_cuda_stall stalls[TT_CUDA_MAX_STRIPES];
} tt_cuda_news;

#define TT_JOURNAL_CHECK(count, call) ((count)*UINT64_C(0x9e3779b97f4a7c15) + (call) + 1)

/* ---- Programs: schedules bound to one launch's buffers and queues ---- */

enum {
    TT_IN_SCRATCH = 1 << 0,
    TT_IS_LINK = 1 << 1,
    TT_PROXIED = 1 << 2,
    TT_MAY_LEND = 1 << 3, /* the peer can read the step's `lent` operand */
    TT_DRAINS = 1 << 4,   /* the call lasts until this link's messages are released */
    TT_MULTIPLIED = 1 << 5,
    /* These are decided as a step runs. */
    TT_FLAGGED = 1 << 6,
    TT_LENT = 1 << 7
};

typedef struct tt_cuda_operand {
    tt_address address; /* its block, its first chunk of scratch as a number, or this rank's end */
    tt_address far;     /* the other end */
    tt_address slots;   /* the receiver's */
    tt_address origin;  /* what the addresses of lent messages count from */
    uint32_t other;     /* the peer, or the step that wrote it last */
    uint32_t flags;
} tt_cuda_operand;

/* Indices count through the whole program. */
typedef struct tt_cuda_step {
    uint64_t block_bytes;
    uint32_t lane, next, lent;
    uint32_t first_operand, nsources, noperands;
    uint32_t first_wait, nwaits;
    uint32_t position, chunks;
} tt_cuda_step;

typedef struct tt_cuda_call {
    uint64_t count, call; /* the signature, without its number */
    uint64_t tiles, slice_bytes, chunk_bytes, block_bytes, factor;
    uint32_t scratch_bytes; /* for one tile */
    uint32_t chunks_per_block, nranks;
    uint32_t first_lane, nlanes, first_operand, noperands;
    uint32_t after;   /* the call that has its links before it */
    uint16_t ordinal; /* among the program's collectives, from 1; 0 for a send or receive */
    uint8_t collective, dtype, op, log2_bytes;
    bool pairwise, has_successor;
} tt_cuda_call;

/* The calls follow it, then the arrays that it gives the offsets of. */
typedef struct tt_cuda_program {
    tt_address state, news, scratch;
    uint64_t launch;                                    /* 0 in a graph */
    uint32_t slot_bytes, stripe_scratch_bytes, weights; /* the last is an offset in that scratch */
    uint32_t stripes, ncalls, ncollectives, nlanes;
    uint32_t steps, operands, waits, lanes, padding;
} tt_cuda_program;

typedef struct tt_packet {
    uint32_t words[4];
} __attribute__((aligned(16))) tt_packet;

/* The argument of the second kernel. Sizes are in bytes. */
typedef struct tt_cuda_copy {
    tt_address to, from; /* the second is 0 for zeros */
    tt_address spoilt;   /* of the state */
    uint64_t to_pitch, from_pitch, rows, row_bytes;
    uint64_t unit; /* 16, 4 or 1, which divides every address and size */
} tt_cuda_copy;

/* A program that is too large for the kernel's arguments lies in pinned memory. */
typedef struct tt_cuda_arguments {
    tt_address elsewhere;
    uint64_t bytes;
    tt_packet program[254]; /* arguments take 4 KiB at most */
} tt_cuda_arguments;
