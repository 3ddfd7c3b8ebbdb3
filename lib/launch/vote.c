#include "launch/vote.h"

#include "fault/failure.h"

#include <string.h>

_Static_assert(sizeof(tt_motion) <= sizeof(tt_note), "a motion fits in a note");

void tt_vote_convene(tutti_comm *comm, int rank)
{
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_PEER, "rank %d is shrinking the communicator", rank);
    if (comm->killed >= 0)
        tt_append(error.text, sizeof error.text, "; rank %d died", comm->killed);
    tt_comm_stick(comm, &error);
}

static void learn(tt_voter *own, uint64_t decided, uint32_t left_out)
{
    own->decided = own->decided ? own->decided : decided;
    own->left_out |= left_out;
}

static void consider(const tutti_comm *comm, tt_vote *vote, const tt_motion *motion)
{
    tt_voter *own = &vote->own;
    if (motion->kind == TT_DECIDE)
        learn(own, motion->child, motion->left_out);
    if (own->decided || motion->ballot < own->promised)
        return;
    own->promised = motion->ballot;
    if (motion->kind == TT_INVITE) {
        if (own->accepted < motion->ballot) {
            own->accepted = vote->invited = motion->ballot;
            own->proposal = own->pages = 0;
        }
        if (vote->members && vote->invited == motion->ballot && motion->page == own->pages &&
            own->pages < tt_vote_pages(comm))
            memcpy(vote->members + own->pages++ * sizeof motion->members, motion->members,
                   sizeof motion->members);
    } else if (motion->kind == TT_ACCEPT) {
        own->accepted = motion->ballot;
        own->proposal = motion->child;
    } else if (motion->kind == TT_GIVE_UP) {
        tt_error_set(&vote->verdict, TUTTI_ERR_TIMEOUT, "%.*s", TT_ERROR_TEXT_BYTES - 1,
                     motion->verdict.text);
    }
}

static void write_voter(tt_vote *vote, tt_note *note)
{
    *note = (tt_note){0};
    vote->own.topic = TT_ON_SHRINKING;
    memcpy(note, &vote->own, sizeof(tt_voter));
}

void tt_vote_answer(tutti_comm *comm, tt_vote *vote, const tt_note *note, tt_note *reply)
{
    tt_motion motion;
    memcpy(&motion, note, sizeof motion);
    pthread_mutex_lock(&comm->lock);
    consider(comm, vote, &motion);
    write_voter(vote, reply);
    pthread_mutex_unlock(&comm->lock);
    if (motion.impatient || motion.kind == TT_DECIDE)
        tt_vote_convene(comm, motion.sender);
}

/* A last word is the answer to notes on any topic. */
void tt_vote_hear(tutti_comm *comm, tt_vote *vote, int rank, const tt_note *note)
{
    tt_view view = {.heard = tt_now(), .answered = true};
    memcpy(&view.voter, note, sizeof view.voter);
    pthread_mutex_lock(&comm->lock);
    learn(&vote->own, view.voter.decided, view.voter.left_out);
    if (vote->views)
        vote->views[rank] = view;
    pthread_mutex_unlock(&comm->lock);
    if (!view.voter.decided)
        return;
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_PEER, "rank %d has gone on in a shrunk communicator", rank);
    tt_comm_stick(comm, &error);
}

bool tt_vote_last_word(tutti_comm *comm, tt_vote *vote, tt_note *note)
{
    pthread_mutex_lock(&comm->lock);
    write_voter(vote, note);
    bool has_one = vote->own.decided && vote->own.left_out;
    pthread_mutex_unlock(&comm->lock);
    return has_one;
}
