/* What each kind of call reads and writes, as data, so that no layer switches on the kind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TT_MAX_RANKS = 32768,
    TT_CHANNELS = 33,    /* links between one pair of ranks */
    TT_P2P_CHANNEL = 32, /* send and recv keep out of the collectives' way */
};

typedef enum tt_collective {
    TT_ALLREDUCE,
    TT_REDUCE,
    TT_BROADCAST,
    TT_ALLGATHER,
    TT_REDUCE_SCATTER,
    TT_ALLTOALL,
    TT_GATHER,
    TT_SCATTER,
    TT_BARRIER, /* runs as an allreduce of no elements */
    TT_SEND,    /* for these two, the root is the peer */
    TT_RECV,
    TT_COLLECTIVES
} tt_collective;

/* A block is `count` elements. A buffer holds one, or one for each rank. */
typedef struct tt_buffer_info {
    bool present, per_rank, root_only;
} tt_buffer_info;

typedef struct tt_collective_info {
    const char *name;
    bool reduces, rooted;
    tt_buffer_info input, output;
} tt_collective_info;

extern const tt_collective_info tt_collectives[TT_COLLECTIVES];

static inline bool tt_collective_is_paired(tt_collective collective)
{
    return collective == TT_SEND || collective == TT_RECV;
}

/* The blocks in one rank's buffer; 0 where it has none. */
static inline uint32_t tt_buffer_blocks(tt_buffer_info buffer, int rank, int nranks, int root)
{
    if (!buffer.present || (buffer.root_only && rank != root))
        return 0;
    return buffer.per_rank ? (uint32_t)nranks : 1;
}

/* The blocks in the largest buffer of any rank. */
static inline uint32_t tt_collective_blocks(tt_collective collective, int nranks)
{
    const tt_collective_info *info = &tt_collectives[collective];
    return info->input.per_rank || info->output.per_rank ? (uint32_t)nranks : 1;
}

/* Returns TT_COLLECTIVES for an unknown name. */
tt_collective tt_collective_find(const char *name);
