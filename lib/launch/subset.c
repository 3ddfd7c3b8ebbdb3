#include "launch/subset.h"

#include "fault/failure.h"

#include <string.h>

#define REPEAT_SECONDS 0.2

typedef struct summons {
    uint64_t topic, subset;
    tutti_id id;
} summons;

static uint64_t name_subset(const int *ranks, int count)
{
    return tt_hash(TT_HASH_SEED, ranks, (size_t)count * sizeof *ranks) | 1;
}

/* A repeat of the last one may still be on its way when the same ranks call again. */
void tt_summons_answer(tutti_comm *comm, const tt_note *note)
{
    summons s;
    memcpy(&s, note, sizeof s);
    pthread_mutex_lock(&comm->lock);
    if (s.subset && s.subset == comm->summons.awaited &&
        memcmp(&s.id, &comm->summons.id, sizeof s.id) != 0)
        comm->summons = (tt_summons){.id = s.id};
    pthread_mutex_unlock(&comm->lock);
}

static tutti_status check_rank(tutti_comm *comm, int rank, tt_error *error)
{
    if (comm->aborted)
        return tt_fail(error, TUTTI_ERR_ABORTED, "rank %d aborted the communicator", comm->rank);
    tt_health health = tt_comm_health(comm, rank);
    if (tt_health_is_gone(health) && tt_now() > health.time + TT_GRACE_SECONDS)
        return tt_fail(error, TUTTI_ERR_PEER, "rank %d of the subset has died or left", rank);
    return TUTTI_OK;
}

/* Naps, and says whether it is time for more notes. The longer the wait, the rarer they get. */
static bool is_due(double start, double *sent)
{
    tt_doze(start);
    double now = tt_now();
    if (now < *sent + TT_MIN(*sent - start, REPEAT_SECONDS))
        return false;
    *sent = now;
    return true;
}

static tt_summons set_awaited(tutti_comm *comm, const uint64_t *subset)
{
    pthread_mutex_lock(&comm->lock);
    if (subset)
        comm->summons.awaited = *subset;
    tt_summons now = comm->summons;
    pthread_mutex_unlock(&comm->lock);
    return now;
}

tutti_status tt_summons_await(tutti_comm *comm, const int *ranks, int count, tutti_id *id,
                              tt_error *error)
{
    tutti_status status = TUTTI_OK;
    double start = tt_now(), sent = start;
    tt_summons heard = set_awaited(comm, &(uint64_t){name_subset(ranks, count)});
    for (; heard.awaited && status == TUTTI_OK; heard = set_awaited(comm, NULL)) {
        if (is_due(start, &sent) && !tt_health_is_gone(tt_comm_health(comm, *ranks)))
            tt_comm_post(comm, *ranks, &(uint64_t){TT_ON_SUBSET}, sizeof(uint64_t));
        status = check_rank(comm, *ranks, error);
        if (status == TUTTI_OK && tt_now() > start + comm->settings.timeout)
            status = tt_fail(error, TUTTI_ERR_TIMEOUT,
                             "timed out after %g s: rank %d has not asked for the same subset",
                             comm->settings.timeout, *ranks);
    }
    set_awaited(comm, &(uint64_t){0});
    *id = heard.id;
    return status;
}

tutti_status tt_summons_issue(tutti_comm *comm, const int *ranks, int count, const tutti_id *id,
                              const tutti_comm *child, tt_error *error)
{
    summons s = {TT_ON_SUBSET, name_subset(ranks, count), *id};
    double start = tt_now(), sent = start;
    while (!child->connected && !tt_comm_failed(child)) {
        bool due = is_due(start, &sent);
        for (int i = 1; i < count && !child->connected; i++) {
            TT_TRY(check_rank(comm, ranks[i], error));
            if (due && !tt_health_is_gone(tt_comm_health(comm, ranks[i])))
                tt_comm_post(comm, ranks[i], &s, sizeof s);
        }
    }
    return TUTTI_OK;
}
