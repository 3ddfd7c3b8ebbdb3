#include "launch/invitation.h"

_Static_assert(sizeof(tt_invitation) <= sizeof(tt_note), "an invitation fits in a note");

static tt_invitation_stage consider(tt_invitations *state, const tt_invitation *got)
{
    tt_invitation *own = &state->own;
    uint64_t *latest = &state->latest[got->leader];
    if (got->stage == TT_OPENED && got->subset == own->subset && got->number > *latest &&
        own->stage < TT_CONFIRMED) {
        own->number = *latest = got->number;
        own->stage = TT_INVITED;
    }
    if (got->number > *latest)
        return TT_UNINVITED;
    if (own->subset != got->subset || own->number != got->number)
        return TT_DECLINED;
    if (got->stage >= TT_CONFIRMED && own->stage < TT_CONFIRMED) {
        own->stage = got->stage;
        tt_error_set(&own->verdict,
                     got->verdict.status == TUTTI_ERR_TIMEOUT ? TUTTI_ERR_TIMEOUT : TUTTI_ERR_PEER,
                     "%.*s", TT_ERROR_TEXT_BYTES - 1, got->verdict.text);
    }
    return own->stage;
}

void tt_invitation_answer(tutti_comm *comm, tt_invitations *state, const tt_note *note,
                          tt_note *reply)
{
    tt_invitation got;
    memcpy(&got, note, sizeof got);
    pthread_mutex_lock(&comm->lock);
    bool valid = state->latest && got.number > 0 && got.leader >= 0 && got.leader < comm->nranks;
    got.stage = valid ? consider(state, &got) : TT_UNINVITED;
    pthread_mutex_unlock(&comm->lock);
    memcpy(reply, &got, sizeof got);
}

/* Answers may overtake each other, and stages only go up. */
void tt_invitation_hear(tutti_comm *comm, tt_invitations *state, int rank, const tt_note *note)
{
    tt_invitation got;
    memcpy(&got, note, sizeof got);
    pthread_mutex_lock(&comm->lock);
    if (state->stages && got.number == state->led && got.stage <= TT_DECLINED)
        state->stages[rank] = (uint8_t)TT_MAX(state->stages[rank], got.stage);
    pthread_mutex_unlock(&comm->lock);
}
