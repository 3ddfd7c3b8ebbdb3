/* An alltoall as paths, one for each chunk that a rank has for another. */
#pragma once

#include "algorithms/algorithm.h"
#include "sim/synth/ways.h"

enum { TT_PATH_HOPS = 3 }; /* enough to go round a bad link at each end */

/* The path of one chunk. */
typedef struct tt_trip {
    uint8_t hops;
    uint8_t channels[TT_PATH_HOPS];
    uint16_t ranks[TT_PATH_HOPS + 1]; /* from the sender to the receiver */
    uint32_t ways[TT_PATH_HOPS];
} tt_trip;

typedef struct tt_paths {
    tt_algorithm algorithm; /* set by tt_paths_finish; valid while the paths stay where they are */
    int nranks;
    int chunks, widest; /* as for tt_cut */
    tt_trip *paths;     /* in the order that they set out */
} tt_paths;

static inline size_t tt_paths_count(const tt_paths *paths)
{
    return (size_t)paths->chunks * (size_t)paths->nranks * (size_t)(paths->nranks - 1);
}

#define TT_EACH_PATH(path, all)                                                                    \
    for (tt_trip * (path) = (all)->paths; (path) < (all)->paths + tt_paths_count(all); (path)++)

/* Lays out every path as one hop, with no way yet. The caller frees them, also after a failure. */
tutti_status tt_paths_open(tt_paths *paths, int nranks, int chunks, tt_error *error);

/* How many pass through another rank. */
int tt_paths_relayed(const tt_paths *paths);

/* Gives the hops their channels, and makes the paths an algorithm. */
void tt_paths_finish(tt_paths *paths, const tt_ways *ways);

void tt_paths_free(tt_paths *paths);
