#include "launch/subset.h"

#include "fault/failure.h"
#include "launch/children.h"
#include "launch/life.h"

#define REPEAT_SECONDS 0.2

typedef struct attempt {
    tutti_comm *comm, *child;
    tt_invitations *state;
    const int *ranks;
    int count;
    tt_invitation note;
    double start, sent;
} attempt;

static tutti_status open_child(attempt *a, uint64_t number, tt_error *error)
{
    if (a->child)
        tt_comm_close(a->child);
    TT_TRY(tt_child_open(&a->child, a->comm, (tt_child_name){TT_BY_SUBSET, *a->ranks, number},
                         number % 2, error));
    return tt_comm_place(a->child, a->comm, a->ranks, a->count, error);
}

/* Fails if there is no point in waiting for this rank. */
static tutti_status check_rank(const attempt *a, int rank, double seconds, tt_error *error)
{
    tutti_comm *comm = a->comm;
    if (comm->aborted)
        return tt_fail(error, TUTTI_ERR_ABORTED, "rank %d aborted the communicator", comm->rank);
    tt_health health = tt_comm_health(comm, rank);
    if (tt_health_is_gone(health) && tt_now() > health.time + TT_GRACE_SECONDS)
        return tt_fail(error, TUTTI_ERR_PEER, "rank %d of the subset has died or left", rank);
    if (tt_now() > a->start + seconds)
        return tt_fail(error, TUTTI_ERR_TIMEOUT,
                       "timed out after %g s: rank %d has not asked for the same subset",
                       tt_comm_timeout(comm), rank);
    return TUTTI_OK;
}

/* Whether it is time for more notes. The longer the wait, the rarer they get. */
static bool is_due(attempt *a)
{
    double now = tt_now();
    if (now < a->sent + TT_MIN(a->sent - a->start, REPEAT_SECONDS))
        return false;
    a->sent = now;
    return true;
}

static void post(const attempt *a, int rank)
{
    if (!tt_health_is_gone(tt_comm_health(a->comm, rank)))
        tt_comm_post(a->comm, rank, &a->note, sizeof a->note);
}

/* Once all have opened the child, one that gives up or goes is missed by the child. */
static tutti_status bring_all_to(attempt *a, tt_invitation_stage stage, tt_error *error)
{
    a->note.stage = stage;
    a->start = a->sent = tt_now();
    for (;; tt_doze(a->start)) {
        bool due = is_due(a), all = true;
        for (const int *rank = a->ranks + 1; rank < a->ranks + a->count; rank++) {
            pthread_mutex_lock(&a->comm->lock);
            tt_invitation_stage reached = a->state->stages[*rank];
            pthread_mutex_unlock(&a->comm->lock);
            if (stage == TT_OPENED && reached == TT_DECLINED)
                return tt_fail(error, TUTTI_ERR_PEER, "rank %d has given up on the subset", *rank);
            if (reached >= stage ||
                (stage == TT_CONFIRMED && tt_health_is_gone(tt_comm_health(a->comm, *rank))))
                continue;
            TT_TRY(check_rank(a, *rank, tt_comm_timeout(a->comm), error));
            all = false;
            if (due)
                post(a, *rank);
        }
        if (all)
            return TUTTI_OK;
    }
}

static tutti_status lead(attempt *a, tt_error *error)
{
    tutti_status status = open_child(a, a->note.number, error);
    if (status == TUTTI_OK)
        status = bring_all_to(a, TT_OPENED, error);
    if (status == TUTTI_OK)
        return bring_all_to(a, TT_CONFIRMED, error) == TUTTI_ERR_ABORTED ? error->status : TUTTI_OK;
    a->note.stage = TT_DECLINED;
    a->note.verdict = *error;
    for (int i = 1; i < a->count; i++)
        post(a, a->ranks[i]);
    tt_mailbox_flush(a->comm->mailbox, tt_now() + REPEAT_SECONDS);
    return status;
}

/* Its notes to the leader only show whether that is still there. Once invited, it waits longer, for
 * the leader to say who is missing. */
static tutti_status follow(attempt *a, tt_error *error)
{
    for (;; tt_doze(a->start)) {
        pthread_mutex_lock(&a->comm->lock);
        tt_invitation own = a->state->own;
        pthread_mutex_unlock(&a->comm->lock);
        if (own.stage == TT_CONFIRMED && a->child)
            return TUTTI_OK;
        if (own.stage >= TT_CONFIRMED)
            return (*error = own.verdict).status;
        if (own.stage == TT_INVITED) {
            TT_TRY(open_child(a, own.number, error));
            pthread_mutex_lock(&a->comm->lock);
            if (a->state->own.stage == TT_INVITED && a->state->own.number == own.number)
                a->state->own.stage = TT_OPENED;
            pthread_mutex_unlock(&a->comm->lock);
        }
        TT_TRY(check_rank(a, *a->ranks,
                          tt_comm_timeout(a->comm) * (a->child ? 2 : 1) + (a->child != NULL),
                          error));
        if (is_due(a))
            post(a, *a->ranks);
    }
}

tutti_status tt_subset(tutti_comm *comm, const int *ranks, int count, tutti_comm **child,
                       tt_error *error)
{
    tt_invitations *state = &comm->children->subsets;
    uint64_t subset = tt_hash(TT_HASH_SEED, ranks, (size_t)count * sizeof *ranks) | 1;
    attempt a = {comm,
                 NULL,
                 state,
                 ranks,
                 count,
                 {TT_ON_SUBSET, subset, .leader = *ranks},
                 .start = tt_now()};
    bool leads = *ranks == comm->rank;
    uint8_t *stages = calloc((size_t)comm->nranks, sizeof *stages);
    pthread_mutex_lock(&comm->lock);
    if (!state->latest)
        state->latest = calloc((size_t)comm->nranks, sizeof *state->latest);
    state->own = (tt_invitation){.subset = leads ? 0 : subset};
    state->stages = leads ? stages : NULL;
    if (leads)
        a.note.number = state->led = (state->led | 1) + 1 + tt_comm_failed(comm);
    pthread_mutex_unlock(&comm->lock);
    tutti_status status =
        stages && state->latest ? (leads ? lead : follow)(&a, error) : tt_fail_memory(error);
    pthread_mutex_lock(&comm->lock);
    state->own.subset = 0;
    state->stages = NULL;
    pthread_mutex_unlock(&comm->lock);
    free(stages);
    if (status == TUTTI_OK)
        status = tt_child_finish(a.child, error);
    if (status == TUTTI_OK)
        *child = a.child;
    else if (a.child)
        tt_comm_close(a.child);
    return status;
}
