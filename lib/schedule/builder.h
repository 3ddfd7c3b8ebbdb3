/* What an algorithm sees. It lists one rank's steps in an order that would be right if they ran
 * one by one; the builder works out which of them must wait for which. Errors are sticky, so an
 * algorithm checks nothing. */
#pragma once

#include "schedule/schedule.h"

typedef struct tt_request {
    tt_collective collective;
    int rank, nranks, root;
    bool in_place; /* may differ between ranks, so it must not change what goes over the links */
    int channels;  /* how many parallel copies an algorithm may run; the same on all ranks */
    const struct tt_node_layout *layout;
    const struct tt_algorithm *algorithm; /* whose function this is; tt_algorithm_build sets it */
    bool reproducible;                    /* a reduction must be one fold in rank order */
    bool outline; /* the schedule gets no waits, and is only to be looked at */
} tt_request;

typedef struct tt_builder tt_builder;
typedef void tt_algorithm_fn(tt_builder *builder, const tt_request *request);

tutti_status tt_schedule_build(tt_schedule *schedule, tt_algorithm_fn *algorithm,
                               const tt_request *request, tt_error *error);

/* Local chunks, or a link. A step leaves out any place that is TT_NOTHING. */
typedef struct tt_place {
    tt_space space;
    uint32_t index;  /* the first chunk, or the peer */
    uint32_t chunks; /* or a link's channel */
    uint32_t shape;
} tt_place;

#define TT_NOTHING ((tt_place){TT_NOWHERE, 0, 0, 0})

/* Optional, and before all else: cuts each block into chunks, and says how many of them the largest
 * message of any rank has. Both are 1 by default. All ranks derive their tile size from these. */
void tt_cut(tt_builder *builder, int chunks_per_block, int widest);

tt_collective tt_building(const tt_builder *builder);

/* The call's whole buffers; TT_NOTHING where this rank has none. */
tt_place tt_input(tt_builder *builder);
tt_place tt_output(tt_builder *builder);
/* New temporary chunks, cut like `like`. */
tt_place tt_scratch(tt_builder *builder, tt_place like);

static inline tt_place tt_slice(tt_place whole, int first, int chunks)
{
    if (whole.space == TT_NOWHERE || chunks == 0)
        return TT_NOTHING;
    return (tt_place){whole.space, whole.index + (uint32_t)first, (uint32_t)chunks,
                      whole.shape + (uint32_t)first};
}

/* One of `parts` equal parts. */
static inline tt_place tt_part(tt_place whole, int part, int parts)
{
    int chunks = (int)whole.chunks / parts;
    return tt_slice(whole, part * chunks, chunks);
}

static inline tt_place tt_peer(int rank, int channel)
{
    return (tt_place){TT_LINK, (uint32_t)rank, (uint32_t)channel, 0};
}

static inline tt_place tt_when(bool condition, tt_place place)
{
    return condition ? place : TT_NOTHING;
}

static inline bool tt_same_place(tt_place a, tt_place b)
{
    return a.space == b.space && a.index == b.index && a.chunks == b.chunks;
}

/* A step is its sources, its destinations, then tt_emit. At least one place must be local. */
void tt_from(tt_builder *builder, tt_place source);
void tt_to(tt_builder *builder, tt_place destination);
/* The step's messages carry a copy, so that its operand can be overwritten before they are read. */
void tt_buffer(tt_builder *builder);
void tt_emit(tt_builder *builder);

/* The same in one line: TT_STEP(builder, (source, ...), (destination, ...)). */
#define TT_STEP(builder, sources, destinations)                                                    \
    tt_emit_lists(builder, TT_PLACES sources, TT_PLACES destinations)
#define TT_PLACES(...)                                                                             \
    (const tt_place[]){__VA_ARGS__}, sizeof((const tt_place[]){__VA_ARGS__}) / sizeof(tt_place)
void tt_emit_lists(tt_builder *builder, const tt_place *sources, size_t nsources,
                   const tt_place *destinations, size_t ndestinations);

/* Later steps go in a new lane, which advances on its own and may work on another tile. Lanes that
 * send on the same link, or receive on the same link, become one. */
void tt_new_lane(tt_builder *builder);
/* The same with a number, so that steps can return to a lane. The first is 0. Keep them small. */
void tt_in_lane(tt_builder *builder, uint32_t lane);

/* Later steps come from this line of a file. */
void tt_at_line(tt_builder *builder, uint32_t line);

/* Room for a list of ranks, until the schedule is built. NULL if memory ran out. */
int *tt_list(tt_builder *builder, int count);

/* Says why the algorithm cannot serve this request. */
__attribute__((format(printf, 2, 3))) void tt_refuse(tt_builder *builder, const char *format, ...);
/* Fails the schedule unless `allocated`. That is no refusal, which all ranks would share. */
void tt_check_memory(tt_builder *builder, bool allocated);
