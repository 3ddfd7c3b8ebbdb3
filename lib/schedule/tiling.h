/* Cuts a call into tiles. A tile is the same contiguous slice of every block, and the schedule's
 * chunks divide that slice, so neighbouring chunks of a block are neighbours in memory. */
#pragma once

#include "base/util.h"
#include "schedule/schedule.h"

enum { TT_MAX_WINDOW = 8 };

/* The size of one tile's slice of a block, and of the chunks in it. The last may be short or empty.
 */
typedef struct tt_cut_sizes {
    size_t slice_bytes, chunk_bytes;
} tt_cut_sizes;

typedef struct tt_tiling {
    size_t block_bytes;
    size_t tiles;
    tt_cut_sizes full, last;
    size_t window;        /* tiles in progress at once: a power of two, and local to a rank */
    size_t scratch_bytes; /* for one of them */
} tt_tiling;

static inline tt_cut_sizes tt_cut_slice(size_t slice_bytes, size_t chunks)
{
    size_t share = chunks == 1 ? slice_bytes : tt_divide_up(slice_bytes, chunks);
    return (tt_cut_sizes){slice_bytes, tt_align_up(share, TT_CACHE_LINE)};
}

/* The most bytes of a chunk in one tile, where that many fit a message and tiles are then halved.
 */
static inline size_t tt_halved(size_t chunk_limit, int halvings)
{
    return tt_align_up(chunk_limit >> halvings, TT_CACHE_LINE);
}

static inline size_t tt_chunk_limit(size_t message_bytes, size_t widest)
{
    return message_bytes / widest & ~(size_t)(TT_CACHE_LINE - 1);
}

/* Scratch is held to a few dozen messages' worth. */
static inline size_t tt_window_of(const tt_schedule *schedule)
{
    size_t window = TT_MAX_WINDOW;
    while (window > 2 && window * schedule->scratch_chunks > 32 * (size_t)schedule->widest)
        window /= 2;
    return window;
}

/* `chunk_limit` is a multiple of TT_CACHE_LINE. */
static inline tt_tiling tt_tiling_make(const tt_schedule *schedule, size_t block_bytes,
                                       size_t chunk_limit)
{
    size_t chunks = schedule->chunks_per_block;
    tt_tiling tiling = {.block_bytes = block_bytes, .tiles = 1, .window = 1};
    tiling.full = (tt_cut_sizes){chunks * chunk_limit, chunk_limit};
    size_t rest = block_bytes;
    if (block_bytes > tiling.full.slice_bytes) {
        tiling.tiles = tt_divide_up(block_bytes, tiling.full.slice_bytes);
        tiling.window = tt_window_of(schedule);
        rest -= (tiling.tiles - 1) * tiling.full.slice_bytes;
    }
    tiling.last = tt_cut_slice(rest, chunks);
    if (tiling.tiles == 1)
        tiling.full = tiling.last;
    tiling.scratch_bytes = schedule->scratch_chunks * tiling.full.chunk_bytes;
    return tiling;
}

typedef struct tt_span {
    size_t offset, bytes;
} tt_span;

/* Where `chunks` chunks from `position` on lie in a tile's slice of a block. */
static inline tt_span tt_span_of(tt_cut_sizes sizes, uint32_t position, uint32_t chunks)
{
    size_t begin = TT_MIN(position * sizes.chunk_bytes, sizes.slice_bytes);
    size_t end = TT_MIN((position + chunks) * sizes.chunk_bytes, sizes.slice_bytes);
    return (tt_span){begin, end - begin};
}
