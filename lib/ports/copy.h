#pragma once

#include "ports/device.h"

/* A fold that only copies. With `streaming` it bypasses the cache. */
static inline tt_ticket tt_device_copy(tt_device *device, void *to, const void *from, size_t bytes,
                                       bool streaming)
{
    if (bytes == 0 || to == from)
        return TT_TICKET_DONE;
    return device->ops->fold(device, &(tt_fold){.sources = &from,
                                                .destinations = &to,
                                                .nsources = 1,
                                                .ndestinations = 1,
                                                .count = bytes,
                                                .dtype = TUTTI_UINT8,
                                                .divisor = 1,
                                                .streaming = streaming});
}
