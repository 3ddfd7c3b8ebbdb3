#include "schedule/tiling.h"

#include <criterion/criterion.h>

/* Whether the chunks of all tiles are aligned, within their limits, and fill the block in order. */
static bool covers(uint32_t chunks, size_t block_bytes, size_t limit)
{
    tt_schedule schedule = {.chunks_per_block = chunks, .widest = 1, .scratch_chunks = 3};
    tt_tiling tiling = tt_tiling_make(&schedule, block_bytes, limit);
    size_t covered = 0;
    for (size_t tile = 0; tile < tiling.tiles; tile++) {
        tt_cut_sizes sizes = tile + 1 == tiling.tiles ? tiling.last : tiling.full;
        if (sizes.chunk_bytes > limit || sizes.chunk_bytes % TT_CACHE_LINE != 0 ||
            3 * sizes.chunk_bytes > tiling.scratch_bytes ||
            (sizes.slice_bytes == 0 && block_bytes > 0) ||
            tt_span_of(sizes, 0, chunks).bytes != sizes.slice_bytes)
            return false;
        for (uint32_t chunk = 0; chunk < chunks; chunk++) {
            tt_span span = tt_span_of(sizes, chunk, 1);
            if (tile * tiling.full.slice_bytes + span.offset != covered ||
                span.bytes > sizes.chunk_bytes)
                return false;
            covered += span.bytes;
        }
    }
    return covered == block_bytes;
}

Test(tiling, every_byte_is_in_one_chunk)
{
    for (uint32_t chunks = 1; chunks <= 9; chunks++)
        for (size_t limit = 64; limit <= 256; limit += 64)
            for (size_t bytes = 0; bytes <= 5000; bytes++)
                if (!covers(chunks, bytes, limit))
                    cr_assert_fail("%u chunks, limit %zu, %zu bytes", chunks, limit, bytes);
}

Test(tiling, blocks_past_4_gib)
{
    cr_assert(covers(7, ((size_t)5 << 30) + 3, TT_MIB));
}

Test(tiling, an_empty_call_has_one_empty_tile)
{
    tt_tiling tiling = tt_tiling_make(&(tt_schedule){.chunks_per_block = 4, .widest = 1}, 0, 64);
    cr_assert(tiling.tiles == 1 && tiling.window == 1);
    cr_assert_eq(tt_span_of(tiling.last, 3, 1).bytes, 0);
}

Test(tiling, scratch_narrows_the_window_and_changes_no_tile)
{
    tt_schedule lean = {.chunks_per_block = 4, .widest = 1}, hungry = lean;
    hungry.scratch_chunks = 1000;
    tt_tiling a = tt_tiling_make(&lean, 100000, 128), b = tt_tiling_make(&hungry, 100000, 128);
    cr_assert(a.window == TT_MAX_WINDOW && b.window == 2);
    cr_assert(a.tiles == b.tiles && a.full.chunk_bytes == b.full.chunk_bytes &&
              a.last.chunk_bytes == b.last.chunk_bytes);
}
