/* The steps of a communicator's life, which the first of a family and its children share. */
#pragma once

#include "call/runner.h"

/* Opens its links and its mailbox. This comes before the rank does anything from which a peer could
 * conclude that the communicator exists, so mail for an unknown one is for one that has ended. */
tutti_status tt_comm_listen(tutti_comm *comm, tt_secret key, tt_error *error);
/* Gives it its members, in order: these ranks of the parent, or without one all peers. */
tutti_status tt_comm_place(tutti_comm *comm, const tutti_comm *parent, const int *ranks, int count,
                           tt_error *error);
tutti_status tt_comm_open_device(tutti_comm *comm, tt_error *error);
/* Makes it ready for calls. It waits for the other members only if any of them has a kernel. */
tutti_status tt_comm_equip(tutti_comm *comm, tt_gather *gather, void *context, tt_error *error);
/* At any step. Waits for its queued calls, and frees all but the structure itself, which goes with
 * its last reference. */
void tt_comm_close(tutti_comm *comm);

/* A child takes no meeting: each member opens it, places it and finishes it by itself. They give
 * it the same name, which no other child of the parent has. */
typedef struct tt_child_name {
    enum { TT_BY_SPLIT, TT_BY_SUBSET, TT_BY_SHRINK } way;
    int32_t leader;
    uint64_t number;
} tt_child_name;

/* All give the same `afresh`, which keeps the child off connections that may have broken. */
tutti_status tt_child_open(tutti_comm **child, const tutti_comm *parent, tt_child_name name,
                           bool afresh, tt_error *error);
/* Once all members have opened it. Ends its init; an error also sticks to it. */
tutti_status tt_child_finish(tutti_comm *child, tt_error *error);
