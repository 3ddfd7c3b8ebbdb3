/* How the ranks of a subset find each other, without the parent's links. The first of them leads.
 * It numbers the child and invites the others until all have opened it, and then confirms it. */
#pragma once

#include "comm/comm.h"

typedef enum tt_invitation_stage {
    TT_UNINVITED,
    TT_INVITED,
    TT_OPENED,
    TT_CONFIRMED,
    TT_DECLINED
} tt_invitation_stage;

typedef struct tt_invitation {
    uint64_t topic;
    uint64_t subset; /* a hash of its ranks */
    /* Rises with each subset of its leader, and is odd if the parent has failed. */
    uint64_t number;
    int32_t leader;
    uint32_t stage;   /* that the receiver is to reach, and in an answer has */
    tt_error verdict; /* with TT_DECLINED, why the leader has given up */
} tt_invitation;

/* One rank's part, under its communicator's lock. */
typedef struct tt_invitations {
    tt_invitation own; /* of the call that it is in, or was last. `subset` is 0 between calls */
    uint64_t *latest;  /* by leader: the last number that it took up. None is taken up twice */
    uint8_t *stages;   /* by rank, while it leads */
    uint64_t led;
} tt_invitations;

/* On the control thread. */
void tt_invitation_answer(tutti_comm *comm, tt_invitations *state, const tt_note *note,
                          tt_note *reply);
void tt_invitation_hear(tutti_comm *comm, tt_invitations *state, int rank, const tt_note *note);
