/* One-sided calls of a device with a kernel port. The kernel sends each to its own proxy, which
 * makes the access from host memory, so they are in streams and graphs like any send.
 *
 * An access is an empty send, whose signature says what it is. A put's data follows as another
 * send, and a get's as a receive. The proxy lets a send go once it has done its part. */
#pragma once

#include "call/operation.h"
#include "ports/kernel.h"

/* Checks and plans the two operations, of which `*count` are needed. */
tutti_status tt_relayed_access_prepare(tt_operation operations[2], size_t *count, tutti_comm *comm,
                                       const tt_access *access, tt_error *error);
/* As the user would know it. */
tt_signature tt_relayed_access_signature(tt_signature signature);

/* The proxy's state for one peer, and for either its accesses or its waits. */
typedef struct tt_relayed_access {
    tt_signature signature; /* of the latest */
    size_t offset;          /* of its next piece */
    tt_access piece;
    const tt_relay *moving; /* whose message that is, while it is under way */
    uint64_t sent;
} tt_relayed_access;

static inline bool tt_relay_has_accesses(const tt_relay *relay)
{
    return relay->name.channel >= TT_CHANNELS;
}

/* Says whether the access moved, and sets `*busy` if any of the communicator's messages did. */
bool tt_relayed_access_advance(tutti_comm *comm, tt_relay *relay, tt_relayed_access *state,
                               bool *busy);
