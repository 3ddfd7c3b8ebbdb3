/* The rows of a dispatch or combine, as the host and a kernel both see them.
 *
 * All ranks learn all choices, and each makes the lists of what it sends and receives. An exchange
 * is then an alltoall whose buffers do not exist: block p is the rows that list p names, one after
 * another. Memory is named by integers, since it may be a device's. */
#pragma once

#include <stdint.h>

#define TT_NO_ROW UINT32_MAX

/* A dispatch among nodes takes the first two, and any other only the second. */
typedef enum tt_hop { TT_TO_NODES, TT_TO_RANKS, TT_BACK, TT_HOPS } tt_hop;

enum { TT_MAX_TOP_K = 256 };

/* Sources have seats, in which those that one rank relays are neighbours. A token is numbered
 * seat * max_tokens + its own number, and a choice is token * top_k + its own. */
typedef enum tt_list_kind {
    TT_TOKENS_FOR_NODE,
    TT_TOKENS_FOR_RANK,
    TT_CHOICES_OF_RANK
} tt_list_kind;

typedef struct tt_row_list {
    uint32_t kind, target;
    uint32_t first_seat, nseats;
    uint32_t start, capacity; /* among the routing's items */
} tt_row_list;

typedef struct tt_row_span {
    uint64_t start, count;
} tt_row_span;

/* What the lists are made from, which never changes. */
typedef struct tt_expert_layout {
    uint32_t nranks, rank, local_experts, top_k, max_tokens;
    uint32_t nlists;
    uint64_t lists;               /* by hop, then sent before received, then by peer */
    uint64_t ranks, seats, nodes; /* words: by seat, by rank and by rank */
} tt_expert_layout;

/* What one dispatch comes to. */
typedef struct tt_routing_tables {
    uint64_t spans;   /* for each list */
    uint64_t choices; /* int32 [rank][max_tokens][top_k] */
    uint64_t places;  /* by choice: its row of this rank's output, or TT_NO_ROW */
    uint64_t items;   /* all the lists */
} tt_routing_tables;

/* One buffer of an exchange. A row has two parts: the token, and any scales. */
typedef struct tt_row_map {
    uint64_t parts[2];
    uint64_t places; /* an item stands for its `fan` words there. If 0, for item - first_item */
    uint32_t fan, first_item;
} tt_row_map;

typedef struct tt_row_maps {
    tt_row_map sides[2]; /* sent and received */
    uint64_t items, spans;
    uint32_t bytes[2];      /* of the parts */
    uint32_t second, pitch; /* in a message, where each part starts at a multiple of 16 */
} __attribute__((aligned(16))) tt_row_maps;

/* As much of one part of one row as lies in a range of a buffer. */
typedef struct tt_row_piece {
    uint32_t item; /* its place among the routing's */
    uint32_t part, offset, bytes;
    uint32_t padded_bytes;
} tt_row_piece;

#ifdef __CUDACC__
__device__
#endif
    static inline tt_row_piece
    tt_row_piece_at(const tt_row_maps *maps, uint64_t at, uint32_t left)
{
    uint32_t within = (uint32_t)(at % maps->pitch), part = within >= maps->second;
    uint32_t room = (part ? maps->pitch : maps->second) - within;
    tt_row_piece piece = {(uint32_t)(at / maps->pitch), part, within - part * maps->second, 0,
                          room < left ? room : left};
    piece.bytes = maps->bytes[part] - piece.offset;
    if (piece.bytes > piece.padded_bytes)
        piece.bytes = piece.padded_bytes;
    return piece;
}

typedef struct tt_bad_choice {
    uint64_t token;
    int64_t expert;
    uint64_t nexperts;
} tt_bad_choice;

typedef enum tt_row_task {
    TT_CHECK_CHOICES, /* copies `given` to this rank's part of the table, and fills that with -1 */
    TT_MAKE_LISTS,    /* and writes each expert's count to `result` */
    TT_WEIGH_ROWS     /* `rows` has one for each choice, and `given` their weights */
} tt_row_task;

/* What a device with a kernel port does around the exchanges. */
typedef struct tt_row_job {
    tt_expert_layout layout;
    tt_routing_tables tables;
    uint64_t given, rows, result;
    uint32_t task, ntokens, hidden, dtype;
} tt_row_job;
