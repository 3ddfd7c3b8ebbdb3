/* The larger communicator is made by an ordinary init, and so starts a family of its own. */
#include "launch/grow.h"

#include "fault/failure.h"
#include "launch/children.h"
#include "launch/init.h"
#include "launch/life.h"

#define REPEAT_SECONDS 0.2

typedef struct attempt {
    tutti_comm *comm;
    tt_growth *growth;
    double start, sent;
} attempt;

static void mask(const tutti_comm *comm, tt_offer *offer)
{
    tt_mask(&offer->id, sizeof offer->id, tt_sign(comm->key, &offer->number, sizeof offer->number));
}

/* The meeting would wait for a dead member until its timeout. */
static tutti_status check_members(const attempt *a, tt_error *error)
{
    if (tt_comm_failed(a->comm))
        return (*error = a->comm->failure).status;
    return tt_comm_check_deaths(a->comm, tt_now(), error);
}

/* Repeats this rank's offer, if it has one, to those who lack it: the longer the wait, the rarer.
 */
static tutti_status tend(void *context, tt_error *error)
{
    attempt *a = context;
    tutti_comm *comm = a->comm;
    double now = tt_now();
    if (!a->growth->has_it || now < a->sent + TT_MIN(a->sent - a->start, REPEAT_SECONDS))
        return check_members(a, error);
    a->sent = now;
    for (int rank = 0; rank < comm->nranks; rank++) {
        pthread_mutex_lock(&comm->lock);
        bool lacks = rank != comm->rank && !a->growth->has_it[rank];
        pthread_mutex_unlock(&comm->lock);
        if (lacks && tt_health_is_gone(tt_comm_health(comm, rank)))
            return tt_fail(error, TUTTI_ERR_PEER, "rank %d has died or left, and cannot grow",
                           rank);
        if (lacks)
            tt_comm_post(comm, rank, &a->growth->offer, sizeof(tt_offer));
    }
    return check_members(a, error);
}

static tutti_status make_offer(attempt *a, const tutti_id *id, tt_error *error)
{
    tutti_id fresh;
    TT_TRY(tt_meeting_make_id(&fresh, error));
    tt_offer offer = {TT_ON_GROWING, (uint64_t)tt_sign(0, &fresh, sizeof fresh) | 1, *id};
    mask(a->comm, &offer);
    bool *has_it = calloc((size_t)a->comm->nranks, sizeof *has_it);
    if (!has_it)
        return tt_fail_memory(error);
    pthread_mutex_lock(&a->comm->lock);
    *a->growth = (tt_growth){false, offer, has_it};
    pthread_mutex_unlock(&a->comm->lock);
    return tend(a, error);
}

static tutti_status take_offer(attempt *a, tutti_id *id, tt_error *error)
{
    tutti_comm *comm = a->comm;
    pthread_mutex_lock(&comm->lock);
    a->growth->waits = true;
    pthread_mutex_unlock(&comm->lock);
    for (double looked = a->start, asked = 0;; tt_doze(a->start)) {
        pthread_mutex_lock(&comm->lock);
        tt_growth growth = *a->growth;
        pthread_mutex_unlock(&comm->lock);
        if (!growth.waits) {
            mask(comm, &growth.offer);
            *id = growth.offer.id;
            return TUTTI_OK;
        }
        TT_TRY(check_members(a, error));
        if (tt_health_is_gone(tt_comm_health(comm, 0)))
            return tt_fail(error, TUTTI_ERR_PEER, "rank 0 has died or left, and cannot grow");
        double now = tt_now();
        a->start += tt_time_stopped(looked, now);
        looked = now;
        if (now > a->start + tt_comm_timeout(comm))
            return tt_fail(error, TUTTI_ERR_TIMEOUT,
                           "timed out after %g s: rank 0 has not come to grow with an id",
                           tt_comm_timeout(comm));
        if (comm->rank != 0 && now > asked + REPEAT_SECONDS) {
            tt_comm_post(comm, 0, &(uint64_t){TT_ON_GROWING}, sizeof(uint64_t));
            asked = now;
        }
    }
}

static tutti_status meet(attempt *a, const tutti_id *id, tutti_comm *made, tt_error *error)
{
    tt_venue venue = {.id = id, .interrupt = tend, .context = a};
    error->status = tt_init_connect(made, &venue, error);
    tt_comm_conclude_init(made, error);
    for (int rank = 0; error->status == TUTTI_OK && rank < a->comm->nranks; rank++)
        made->members[rank].parent_rank = rank;
    return error->status;
}

tutti_status tt_grow(tutti_comm *comm, const tutti_id *id, int nranks, const tt_settings *settings,
                     tutti_comm **child, tt_error *error)
{
    tutti_comm *made = tt_init_begin(nranks, comm->rank, settings);
    if (!made)
        return tt_fail_memory(error);
    double now = tt_now();
    attempt a = {comm, &comm->children->growth, now, now};
    tutti_id taken;
    tutti_status status = id ? make_offer(&a, id, error) : take_offer(&a, &taken, error);
    if (status == TUTTI_OK)
        status = meet(&a, id ? id : &taken, made, error);
    pthread_mutex_lock(&comm->lock);
    free(a.growth->has_it);
    *a.growth = (tt_growth){.offer = a.growth->offer};
    pthread_mutex_unlock(&comm->lock);
    if (status == TUTTI_OK)
        *child = made;
    else
        tt_comm_close(made);
    return status;
}
