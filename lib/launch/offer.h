/* How the members of a communicator that grows get the id of the larger one. It goes by mail, so
 * that a grow which fails leaves their links as they were. */
#pragma once

#include "comm/comm.h"

typedef struct tt_offer {
    uint64_t topic;
    uint64_t number; /* random; 0 for none */
    tutti_id id;     /* masked */
} tt_offer;

/* One rank's part, under its communicator's lock. */
typedef struct tt_growth {
    bool waits;     /* it is in a grow, and has no id yet */
    tt_offer offer; /* the latest that it has made or taken. None is taken twice */
    bool *has_it;   /* by rank, while the offer is its own */
} tt_growth;

/* On the control thread. */
void tt_growth_answer(tutti_comm *comm, tt_growth *growth, const tt_note *note, tt_note *reply);
void tt_growth_hear(tutti_comm *comm, tt_growth *growth, int rank, const tt_note *note);
