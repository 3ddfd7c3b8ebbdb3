/* Host memory between a link and a device that the host cannot address. A helper makes the copies,
 * since a driver may block. All but the last function need the lock. */
#pragma once

#include "messages/state.h"

/* Accesses that involve such a device go in pieces of this size at most. */
enum { TT_BOUNCE_BYTES = 1 << 20 };

typedef struct tt_bounce {
    tt_work work;
    tt_messages *messages;
    void *to;
    const void *from;
    size_t bytes, capacity;
    _Atomic bool busy;
    _Alignas(16) char data[];
} tt_bounce;

/* Makes it at first use. NULL while a copy is under way, or if the communicator has failed. */
tt_bounce *tt_bounce_take(tt_messages *messages, tt_bounce **bounce);
void tt_bounce_fill(tt_bounce *bounce, const void *from, size_t bytes);
void tt_bounce_drain(tt_bounce *bounce, void *to, size_t bytes);

/* A copy that fails stays busy. */
static inline bool tt_bounce_is_busy(const tt_bounce *bounce)
{
    return bounce && bounce->busy;
}

/* Waits for the copies that have begun. */
void tt_bounces_await(const tt_messages *messages);
