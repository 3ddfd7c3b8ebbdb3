#include "experts/rows.h"

#include "ports/copy.h"

/* NULL for no row. */
static char *locate(const tt_row_maps *maps, bool received, uint32_t item, tt_row_piece piece,
                    uint32_t j)
{
    const tt_row_map *map = &maps->sides[received];
    uint32_t row = tt_row_of(map, ((uint32_t *)maps->items)[item], j);
    if (row == TT_NO_ROW)
        return NULL;
    return (char *)map->parts[piece.part] + (size_t)row * maps->bytes[piece.part] + piece.offset;
}

tt_ticket tt_rows_move(const tt_row_device *device, char *to, const char *from, size_t bytes)
{
    const tt_row_maps *maps = &device->maps;
    bool gathers = (uintptr_t)from >= TT_FOREIGN_ADDRESSES;
    bool scatters = (uintptr_t)to >= TT_FOREIGN_ADDRESSES;
    size_t sent = (uintptr_t)from - (uintptr_t)TT_SENT_ROWS;
    size_t received = (uintptr_t)to - (uintptr_t)TT_RECEIVED_ROWS;
    tt_ticket ticket = TT_TICKET_DONE;
    for (size_t at = 0; at < bytes;) {
        tt_row_piece piece =
            tt_row_piece_at(maps, (scatters ? received : sent) + at, (uint32_t)(bytes - at));
        const char *source =
            gathers ? locate(maps, false, (uint32_t)((sent + at) / maps->pitch), piece, 0)
                    : from + at;
        for (uint32_t j = 0; source && j < (scatters ? maps->sides[1].fan : 1); j++) {
            char *place = scatters ? locate(maps, true, piece.item, piece, j) : to + at;
            if (place)
                ticket =
                    tt_device_copy(device->real, place, source, piece.bytes, device->streaming);
        }
        at += piece.padded_bytes;
    }
    return ticket;
}

/* A step of an exchange has one source and one destination. */
static tt_ticket fold(tt_device *base, const tt_fold *f)
{
    tt_row_device device = *(tt_row_device *)base;
    if ((uintptr_t)f->destinations[0] < TT_FOREIGN_ADDRESSES)
        device.streaming = f->streaming;
    return tt_rows_move(&device, f->destinations[0], f->sources[0], f->count);
}

static bool done(tt_device *base, tt_ticket ticket)
{
    tt_device *real = ((tt_row_device *)base)->real;
    bool is_done = real->ops->done(real, ticket);
    base->failure = real->failure;
    return is_done;
}

const tt_device_ops tt_row_device_ops = {.name = "rows", .fold = fold, .done = done};
