/* How the survivors of a failure agree on one child: Paxos (Lamport, 1998) over the mail.
 *
 * The lowest rank that calls leads. Under a new ballot it
 *   1. takes a census, in which the callers promise to ignore lower ballots. They are its members;
 *   2. invites them to open a child, unless one of them has accepted a child before, in which case
 *      it takes up the latest;
 *   3. has all members accept that child, and
 *   4. declares it decided. Only then does any rank return it.
 * If a member fails meanwhile, or the leader, a higher ballot starts over.
 *
 * A ballot needs members that are more than half of all ranks, or half while another rank is known
 * to be dead, or all that are not known to be dead. So two ballots that get to step 3 share a
 * member, unless all members of one are dead. (Of two halves, each would have had to answer after
 * seeing one of the other dead.) The shared member tells the higher ballot what the lower may have
 * decided, so living ranks never hold different children. A majority of the living would not do:
 * ranks may die after they have gone on.
 *
 * Dead means that the rank's mailbox is proved to be gone, which is for good. A refused call is no
 * proof. A rank that went on without some that may live leaves the decision behind when it closes
 * its own mailbox. */
#pragma once

#include "comm/comm.h"

typedef enum tt_attendance { TT_NOT_CALLING, TT_CALLING, TT_WITHDRAWN } tt_attendance;

/* What a rank answers to every motion. A child is named by the ballot that invited to it. */
typedef struct tt_voter {
    uint64_t topic;
    uint64_t promised;
    uint64_t accepted, proposal; /* a ballot, and its child; an invitation counts as one for none */
    uint64_t made, spoilt;       /* the child that it holds, and the last that it gave up */
    uint64_t decided;
    uint32_t pages; /* of the list of members that it has, from the invitation that it accepted */
    uint32_t attendance;
    uint32_t left_out; /* the decision was made without ranks that may live */
} tt_voter;

typedef enum tt_motion_kind {
    TT_INQUIRE,
    TT_PREPARE,
    TT_INVITE,
    TT_ACCEPT,
    TT_DECIDE,
    TT_GIVE_UP,
} tt_motion_kind;

enum { TT_PAGE_RANKS = 4096 };

typedef struct tt_motion {
    uint64_t topic, ballot, child;
    uint32_t kind, left_out;
    int32_t sender;
    uint32_t impatient; /* the receiver's calls are to fail, so that it comes too */
    union {
        tt_error verdict; /* of TT_GIVE_UP */
        struct {
            uint32_t page;
            uint8_t members[TT_PAGE_RANKS / 8]; /* a bit for each rank of that page */
        };
    };
} tt_motion;

/* What is known of another rank. */
typedef struct tt_view {
    tt_voter voter;
    double heard;   /* when it last answered, or 0 */
    bool answered;  /* since the last note */
    int unanswered; /* reminders in a row */
} tt_view;

/* One rank's part, under its communicator's lock. */
typedef struct tt_vote {
    tt_voter own;
    uint64_t invited; /* the child of the last invitation */
    uint8_t *members; /* its list, in whole pages, while this rank calls */
    tt_error verdict;
    tt_view *views; /* by rank, while this one calls */
    bool used;      /* it has returned the child */
} tt_vote;

/* A member's side, on the control thread. */
void tt_vote_answer(tutti_comm *comm, tt_vote *vote, const tt_note *note, tt_note *reply);
void tt_vote_hear(tutti_comm *comm, tt_vote *vote, int rank, const tt_note *note);
/* Whether there is one. */
bool tt_vote_last_word(tutti_comm *comm, tt_vote *vote, tt_note *note);
/* Fails this rank's calls, because `rank` has begun to shrink. */
void tt_vote_convene(tutti_comm *comm, int rank);

static inline uint32_t tt_vote_pages(const tutti_comm *comm)
{
    return (uint32_t)tt_divide_up((size_t)comm->nranks, TT_PAGE_RANKS);
}
