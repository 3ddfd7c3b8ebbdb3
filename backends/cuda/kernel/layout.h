/* What the host and the kernel both know: programs, launches, and the memory that ranks and the
 * proxy share. Global memory is named by integers, so that neither side can dereference it. */
#pragma once

#include "ports/rows.h"

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t tt_address;

enum {
    TT_CUDA_THREADS = 512,    /* in a block */
    TT_CUDA_MAX_STRIPES = 32, /* blocks of a kernel that has links */
    TT_CUDA_MAX_CALLS = 512,  /* in a launch */
    TT_CUDA_MAX_PEERS = 64,   /* that can map a GPU's memory */
    TT_CUDA_DEPTH = 2,        /* messages in a queue */
    TT_CUDA_PAGE = 4096,
    TT_CUDA_BANK_BYTES = 384 << 10,  /* a running block's slots and scratch, from the GPU's pool */
    TT_CUDA_SHARED_BYTES = 46 << 10, /* of a block's workspace */
    TT_CUDA_DIRECT_BYTES = 8192      /* larger messages of a relay may lie in device memory */
};

#define TT_CUDA_NONE UINT32_MAX

typedef struct tt_packet {
    uint32_t words[4];
} __attribute__((aligned(16))) tt_packet;

/* ---- Queues. Block b of one rank talks only to block b of another, on their own stripe.
 *
 * A small message is pushed into a cell of its receiver, with a flag beside each 4 bytes. Any other
 * stays with its sender, in a slot or in the call's own buffer, and its header says where. ---- */

/* Each word of a header holds 32 bits of it under the low half of the message's number, so a reader
 * knows that it is whole without a fence. */
enum {
    TT_HEADER_COUNT = 0, /* two words, as are the next two */
    TT_HEADER_CALL = 2,
    TT_HEADER_WHERE = 4, /* an address of the receiver's; towards a proxy, an offset in the relay */
    TT_HEADER_BYTES = 6,
    TT_HEADER_FORM = 7, /* the weight, under the flags below */
    TT_HEADER_WORDS = 8
};

enum {
    TT_FORM_FLAGGED = 1 << 16,
    TT_FORM_LAST = 1 << 17 /* no higher stripe has this message in this round */
};

/* One rank's end of a stripe, in memory that it polls. The other end writes all but the counts. */
typedef struct tt_cuda_end {
    uint64_t headers[TT_CUDA_DEPTH][TT_HEADER_WORDS];
    uint64_t released; /* how many of this end's messages have been read */
    uint64_t revoked;  /* the other end has taken back what its messages point to */
    /* At the proxy's end, flagged as a header is: the next message's bytes, and its offset in the
     * relay with 1 added for TT_FORM_LAST. */
    uint64_t wanted[2];
    uint64_t counts[2]; /* messages received and sent, by earlier calls */
    uint64_t padding[10];
} tt_cuda_end;

/* A communicator's constants, and what lasts from one launch to the next. That is on the device,
 * since a graph freezes arguments. */
typedef struct tt_cuda_head {
    tt_address news, rows;
    tt_address pool; /* a page of words that say which banks are taken, and then the banks */
    uint32_t banks, stripes;
    uint32_t cell_bytes, relay_bytes; /* the second for one message on all stripes */
    uint64_t calls, launches;
    uint64_t spoilt; /* a kernel gave up, and the queues mean nothing any more */
} __attribute__((aligned(16))) tt_cuda_head;

typedef struct tt_cuda_state {
    tt_cuda_head head;
    uint64_t blocks_over;
    uint64_t blocks_past[TT_CUDA_MAX_CALLS];
    uint64_t stamp, stamps[TT_CUDA_MAX_PEERS]; /* known data, for the trial of peer access */
} tt_cuda_state;

/* ---- Pinned memory ---- */

/* What each peer adds to an address of one exported allocation, with the lowest bit set. It is 0
 * until that peer has mapped it. */
typedef struct tt_cuda_row {
    uint64_t shifts[TT_CUDA_MAX_PEERS];
} tt_cuda_row;

enum { TT_CUDA_JOURNAL = 64, TT_CUDA_AWAITED = 8 };

/* Why a block does not move. */
typedef struct tt_cuda_stall {
    uint64_t version;  /* odd while it is being written */
    uint64_t position; /* 0 once it has moved; else changes with each step */
    uint64_t count, call, collective;
    uint64_t npeers, peers[TT_CUDA_AWAITED];
    uint64_t disagrees, their_count, their_call; /* about peers[0] */
} tt_cuda_stall;

/* What a block that stalls is to do. */
enum { TT_ORDER_WAIT, TT_ORDER_HOLD, TT_ORDER_QUIT, TT_ORDER_TRAP };

typedef struct tt_cuda_news {
    uint64_t order;
    uint64_t has_quit;     /* a launch in one of the user's streams has */
    uint64_t begun, ended; /* launches, in graphs or not */
    uint64_t finished;     /* the number of the last launch that was not in a graph */
    uint64_t refusal[3];   /* of a choice: the number of experts, or 0; the token; and its expert */
    /* Recent collectives by number: count, call, and a check that these two belong together. */
    uint64_t journal[TT_CUDA_JOURNAL][3];
    tt_cuda_stall stalls[TT_CUDA_MAX_STRIPES];
} tt_cuda_news;

#define TT_JOURNAL_CHECK(count, call) ((count)*UINT64_C(0x9e3779b97f4a7c15) + (call) + 1)

/* ---- Programs: schedules bound to queues. They know no buffer, count or type. ---- */

enum { TT_IN_INPUT, TT_IN_OUTPUT, TT_IN_SCRATCH, TT_IN_LINK };

typedef struct tt_cuda_operand {
    uint32_t space;
    uint32_t index; /* its block, its first chunk of scratch, or its link */
    uint32_t step;
    /* Of a local one, the step that wrote it last; of a link, its next operand there. */
    uint32_t other;
    uint32_t ordinal; /* among a tile's messages on its link, from 1 */
} tt_cuda_operand;

typedef struct tt_cuda_step {
    uint32_t lane, next;
    uint32_t lent,
        sized; /* operands: one that peers may read, and one whose block gives the size */
    uint32_t first_operand, nsources, noperands;
    uint32_t first_local, end_local; /* its local operands lie between these */
    uint32_t first_wait, nwaits;
    uint32_t position, chunks;
    uint16_t strand;  /* in a small program, steps that touch the same chunks have the same */
    bool overwritten; /* a later step waits for its loan to end */
} tt_cuda_step;

typedef struct tt_cuda_wait {
    uint32_t step, settled;
} tt_cuda_wait;

/* One direction of a link. Addresses are those of the first stripe. */
typedef struct tt_cuda_link {
    tt_address own, far; /* the ends */
    tt_address cells;    /* the receiver's, or 0 */
    tt_address slots[2]; /* a relay's: pinned, and on the device or 0 */
    uint64_t shift;      /* as in the pool's row */
    uint32_t peer, first_operand;
    uint32_t per_tile, widest; /* its messages, and the most chunks in one */
    uint16_t slot;  /* its pair among the call's. Links that always send together share one */
    uint8_t column; /* of its peer in a row */
    uint8_t phase;  /* in a small program, its headers move after those of earlier phases */
    bool sends;
} tt_cuda_link;

/* The arrays that it gives the offsets of follow it. */
typedef struct tt_cuda_program {
    uint32_t nranks, chunks_per_block, widest, scratch_chunks;
    uint32_t nsteps, noperands, nlanes, nlinks, nslots, nphases;
    uint32_t links, steps, operands, waits, lanes;
    uint32_t order; /* the steps of a small program, as one thread may run them */
} tt_cuda_program;

/* ---- Launches ---- */

enum {
    TT_CALL_PAIRWISE = 1 << 0,
    TT_CALL_MULTIPLIED = 1 << 1,
    TT_CALL_FACTOR_AT = 1 << 2, /* `factor` is an address */
    TT_CALL_FOLLOWED = 1 << 3,  /* another has it as its `after` */
    TT_CALL_BLOCKS =
        1 << 4,             /* on the first: the caller waits for the launch, which holds nothing */
    TT_CALL_ROUTED = 1 << 5 /* its table is the spans at `factor`, and a tt_row_maps follows that */
};

typedef struct tt_cuda_block {
    uint64_t offset, bytes;
} tt_cuda_block;

typedef struct tt_cuda_call {
    tt_address program, buffers[2];
    uint64_t count, block_bytes, slice_bytes, factor;
    uint32_t call; /* with `count`, the signature without its number */
    uint32_t tiles, chunk_bytes, program_bytes;
    uint32_t workspace, memory; /* where its parts of those begin */
    uint32_t blocks; /* for per-rank counts, a table's offset from `elsewhere`; otherwise 0 */
    uint32_t first_lane, first_link;
    uint16_t rows[2]; /* of its buffers, or 0 */
    uint16_t after;   /* 1 + the call that has its links before it, or 0 */
    uint16_t ordinal; /* among the launch's collectives, from 1; 0 for a send or receive */
    uint8_t collective, dtype, op, flags;
} tt_cuda_call;

typedef struct tt_cuda_launch {
    tt_address state;
    tt_address elsewhere; /* pinned memory with the calls, if the arguments do not have them */
    tt_address annex;     /* the blocks' memory, if a bank is too small for them */
    uint32_t number;      /* 0 in a graph */
    uint32_t nlanes, nlinks;
    uint32_t workspace_bytes; /* if shared memory is too small, it ends a block's memory */
    uint16_t ncalls, ncollectives;
    uint16_t annex_row;
    uint16_t pages; /* of memory that a block needs */
} tt_cuda_launch;

typedef struct tt_cuda_arguments {
    tt_cuda_launch launch;
    tt_cuda_call calls[2];
} tt_cuda_arguments;

/* The argument of the kernel that copies. Sizes are in bytes. */
typedef struct tt_cuda_copy {
    tt_address to, from; /* the second is 0 for zeros */
    tt_address spoilt;   /* of the state */
    uint64_t to_pitch, from_pitch, rows, row_bytes;
    uint64_t unit; /* 16, 4 or 1, which divides every address and size */
} tt_cuda_copy;

/* The argument of the kernel that routes. */
typedef struct tt_cuda_routing {
    tt_row_job job;
    tt_address spoilt, refusal; /* of the state, and of the news */
} tt_cuda_routing;
