/* Shows the executor the buffers of an exchange, which do not exist, as a device's. Its folds
 * gather rows into messages and scatter messages into rows, by the folds of the real device. */
#pragma once

#include "ports/device.h"
#include "ports/rows.h"

/* Where the executor takes the two buffers to be. */
#define TT_SENT_ROWS ((char *)TT_FOREIGN_ADDRESSES)
#define TT_RECEIVED_ROWS ((char *)(TT_FOREIGN_ADDRESSES | TT_FOREIGN_ADDRESSES >> 1))

typedef struct tt_row_device {
    tt_device base;
    tt_device *real;
    tt_row_maps maps;
    bool streaming; /* what it scatters is too large to be worth caching */
} tt_row_device;

extern const tt_device_ops tt_row_device_ops;

/* At most one of the two is in host memory. */
tt_ticket tt_rows_move(const tt_row_device *device, char *to, const char *from, size_t bytes);

/* The j-th row that an item stands for, or TT_NO_ROW. */
static inline uint32_t tt_row_of(const tt_row_map *map, uint32_t item, uint32_t j)
{
    return map->places ? ((uint32_t *)map->places)[(size_t)item * map->fan + j]
                       : item - map->first_item;
}
