/* This rank's side of one-sided calls, which travel on the links of the tagged messages.
 *
 * A put is PUT frames that each say where they go, and a signal is a frame behind them. A get is a
 * GET, which GOT frames answer. A rank's accesses to one peer run one at a time.
 *
 * A rank listens only to peers that it has dealings with, so that a window costs no connections.
 * Before its first put, the origin therefore nudges the target until an empty get is answered. The
 * target then listens until its last window ends. */
#pragma once

#include "fault/signature.h"
#include "fault/watch.h"
#include "messages/transfer.h"

typedef struct tt_access {
    tt_transfer transfer; /* the origin's buffer. Zero the rest but for the next four */
    size_t offset;        /* in the window; for a wait, how many signals it takes */
    uint32_t window;
    int peer;
    uint8_t kind; /* a tt_access_kind */
    bool asked;   /* its GET has gone */
    /* Where an end is on a device, it goes in pieces, and these two are about the present one. */
    uint8_t phase;
    tt_transfer piece;
    uint64_t frames_seen;
    double stalled; /* when it first was, or 0 */
} tt_access;

/* Moves all of the communicator's messages, and sets `*busy` if any did. The result is that of the
 * access alone. A fault shows in its stall. */
tt_progress tt_access_advance(tutti_comm *comm, tt_access *access, bool *busy);
/* Adds whom it waits for, and returns when to look again. */
double tt_access_stall(tutti_comm *comm, tt_access *access, tt_stall *stall, double now);
/* After a failure. It gives the buffers of all accesses back. */
void tt_accesses_abort(tutti_comm *comm);

/* A sleep of the thread that runs accesses. The messages last until it is over. */
typedef struct tt_access_sleep {
    struct tt_messages *messages; /* NULL between two */
    unsigned armed;
} tt_access_sleep;

tt_access_sleep tt_accesses_arm(tutti_comm *comm, tt_wait_set *set);
void tt_accesses_disarm(tt_access_sleep *sleep);
