/* An exchange of a dispatch or combine: a copy in which a buffer is the rows of a list. */
#pragma once

#include "cuda/kernel/fold.h"

enum { TT_ROWS_AT_ONCE = 8 };

/* Where a piece starts, or 0 for no row. */
TT_INLINE tt_address tt_row_at(const tt_row_maps *maps, uint32_t side, uint64_t at,
                               tt_row_piece piece, uint32_t j)
{
    const tt_row_map *map = &maps->sides[side];
    uint32_t item = tt_load_word(maps->items + 4 * (at / maps->pitch));
    uint32_t row = map->places ? tt_load_word(map->places + 4 * ((uint64_t)item * map->fan + j))
                               : item - map->first_item;
    if (row == TT_NO_ROW)
        return 0;
    return map->parts[piece.part] + (uint64_t)row * maps->bytes[piece.part] + piece.offset;
}

TT_INLINE void tt_copy_piece(const tt_cuda_run *run, uint32_t *dealt)
{
    bool easy = run->bytes % 16 == 0;
    TT_EACH (i, 0, run->nplaces, 1)
        easy &= !(run->places[i].form & TT_PLACE_FLAGGED) && run->places[i].address % 16 == 0;
    tt_copy(run, easy, dealt);
}

/* The job has one source and one destination. A local one's address is its offset in the rows. */
TT_INLINE void tt_move_rows(const tt_cuda_shared *shared, const tt_cuda_job *job, uint32_t *dealt)
{
    const tt_row_maps *maps = tt_maps_of(job->call, job->program);
    tt_cuda_place from = job->places[0], to = job->places[1], places[1 + TT_ROWS_AT_ONCE];
    bool gathers = from.space != TT_IN_LINK, scatters = to.space != TT_IN_LINK;
    uint32_t bytes = (uint32_t)job->slice_bytes;
    tt_cuda_run run = {shared, job->call, places, 0, 0, 0, 0, 1, 1, 1, false};
    TT_ROLLED
    for (uint32_t at = 0; at < bytes;) {
        tt_row_piece piece = tt_row_piece_at(maps, (scatters ? to : from).address + at, bytes - at);
        places[0] = from;
        places[0].address =
            gathers ? tt_row_at(maps, 0, from.address + at, piece, 0) : from.address + at;
        run.bytes = piece.bytes;
        uint32_t fan = !places[0].address ? 0 : scatters ? maps->sides[1].fan : 1;
        TT_EACH (j, 0, fan, 1) {
            tt_cuda_place *place = &places[run.nplaces];
            *place = to;
            place->address =
                scatters ? tt_row_at(maps, 1, to.address + at, piece, j) : to.address + at;
            run.nplaces += place->address != 0;
            if (run.nplaces > TT_ROWS_AT_ONCE || (j + 1 == fan && run.nplaces > 1)) {
                tt_copy_piece(&run, dealt);
                run.nplaces = 1;
            }
        }
        at += piece.padded_bytes;
    }
}
