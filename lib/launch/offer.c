#include "launch/offer.h"

_Static_assert(sizeof(tt_offer) <= sizeof(tt_note), "an offer fits in a note");

static void consider(tt_growth *growth, const tt_offer *offer)
{
    if (!growth->waits || offer->number == 0 || offer->number == growth->offer.number)
        return;
    growth->offer = *offer;
    growth->waits = false;
}

/* A note without an offer asks for this rank's own. Any other is answered with the one it has. */
void tt_growth_answer(tutti_comm *comm, tt_growth *growth, const tt_note *note, tt_note *reply)
{
    tt_offer got;
    memcpy(&got, note, sizeof got);
    *reply = (tt_note){0};
    pthread_mutex_lock(&comm->lock);
    consider(growth, &got);
    if (growth->has_it || (got.number && got.number == growth->offer.number))
        memcpy(reply, &growth->offer, sizeof growth->offer);
    pthread_mutex_unlock(&comm->lock);
}

void tt_growth_hear(tutti_comm *comm, tt_growth *growth, int rank, const tt_note *note)
{
    tt_offer got;
    memcpy(&got, note, sizeof got);
    pthread_mutex_lock(&comm->lock);
    consider(growth, &got);
    if (growth->has_it)
        growth->has_it[rank] |= got.number != 0;
    pthread_mutex_unlock(&comm->lock);
}
