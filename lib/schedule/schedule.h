/* A schedule is one rank's part in a collective: flat data that knows no count, type or address.
 *
 * Each block of the input and output is cut into `chunks_per_block` chunks, numbered through the
 * buffer. Chunks at the same position in their blocks are equally long; others need not be. */
#pragma once

#include "base/collective.h"
#include "base/error.h"

#include <stdio.h>

typedef enum tt_space { TT_NOWHERE, TT_INPUT, TT_OUTPUT, TT_SCRATCH, TT_LINK, TT_SPACES } tt_space;

#define TT_NONE UINT32_MAX

enum { TT_MAX_CHUNKS = 1 << 24 }; /* in one space */

typedef struct tt_operand {
    uint32_t space;
    uint32_t index;  /* the first chunk, or for a link its place in `links` */
    uint32_t writer; /* local source: the step that wrote it last; TT_NONE for untouched input */
} tt_operand;

/* Folds its sources in order, and delivers the result to all its destinations. A link among the
 * sources takes one message; a link among the destinations sends one. */
typedef struct tt_step {
    uint32_t lane;
    uint32_t next;          /* the lane's next step, or TT_NONE */
    uint32_t first_operand; /* sources, then destinations */
    uint32_t nsources, ndestinations;
    uint32_t first_wait, nwaits;
    uint32_t chunks; /* the length of every operand */
    uint32_t shape;  /* the data is cut like the larger buffer's chunks from this one on */
    uint32_t lent;   /* the local operand that its messages may pin until released, or TT_NONE */
    uint32_t final;  /* 1 if its first destination is output that no later step touches */
    uint32_t line;   /* where its author wrote it; 0 in a built-in algorithm */
} tt_step;

/* A step starts after its lane's previous step, and after each of its waits. */
typedef struct tt_wait {
    uint32_t step;
    uint32_t settled; /* 1: also until the messages that pin that step's operand are released */
} tt_wait;

typedef struct tt_link_name {
    int32_t peer;
    uint32_t channel;
} tt_link_name;

/* A run of chunks in one space. */
typedef struct tt_extent {
    uint32_t space, first, chunks;
} tt_extent;

typedef struct tt_schedule {
    tt_collective collective;
    int rank, nranks, root;
    bool in_place;
    bool
        sparse; /* an alltoall that is only for calls whose blocks are empty where it has no link */
    uint32_t chunks_per_block; /* the same on all ranks */
    uint32_t widest;           /* the most chunks in any rank's message; the same on all ranks */
    uint32_t scratch_chunks;
    /* Where the call's buffers are. In place, the smaller one lies in the other's space. */
    tt_extent input, output;

    uint32_t nsteps, noperands, nwaits, nlanes, nlinks;
    tt_step *steps;
    tt_operand *operands;
    tt_wait *waits;
    uint32_t *lanes; /* their first steps. One has all of a link's sends; one its receives */
    tt_link_name *links;
} tt_schedule;

void tt_schedule_free(tt_schedule *schedule);

/* How many chunks a local space has. */
uint32_t tt_space_chunks(const tt_schedule *schedule, tt_space space);

const char *tt_space_name(tt_space space);

/* Appends "input[2]" or "output[0..3]". For a link, `index` and `chunks` are peer and channel. */
void tt_place_describe(tt_space space, uint32_t index, uint32_t chunks, char *text,
                       size_t capacity);

/* Writes a step as text, such as "step 3: rank 1 + input[2] -> output[2], rank 3". A step that has
 * a line starts with that instead. */
void tt_step_describe(const tt_schedule *schedule, uint32_t step, char *text, size_t capacity);
