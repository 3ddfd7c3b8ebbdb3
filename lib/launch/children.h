/* A communicator's part for making children. */
#pragma once

#include "launch/invitation.h"
#include "launch/offer.h"
#include "launch/vote.h"

typedef struct tt_children {
    uint64_t splits; /* so far */
    tt_vote vote;
    tt_invitations subsets;
    tt_growth growth;
} tt_children;
