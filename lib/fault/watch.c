#include "fault/watch.h"

#include "fault/failure.h"

#define FIRST_QUESTION_SECONDS 0.05
#define QUESTION_SECONDS 0.25
#define ANSWER_SECONDS 0.4
#define LOOK_SECONDS 2e-3 /* between two looks for an answer */
/* What a peer sent before it went, be it data or the reason, gets this long to arrive. */
#define ARRIVAL_SECONDS 0.05
/* The same over a connection that siblings keep open, where a lost packet may have to go twice. */
#define RETRANSMISSION_SECONDS 1.0

enum { FEW_RANKS = 16 };

/* One look at one call. */
typedef struct look {
    tutti_comm *comm;
    tt_watch *watch;
    const tt_stall *stall;
    double now;
} look;

void tt_stall_await(tt_stall *stall, int rank, bool watched)
{
    for (unsigned i = 0; i < stall->count; i++)
        if (stall->awaited[i].rank == rank)
            return;
    if (stall->count == TT_MAX_AWAITED)
        return;
    stall->awaited[stall->count].rank = rank;
    stall->awaited[stall->count++].watched = watched;
}

static tt_call_text describe(const look *l)
{
    return tt_signature_describe(l->stall->call, l->stall->receiving);
}

static void blame(const look *l, int rank, tt_health health)
{
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_PEER, "rank %d %s while rank %d needed it for %s", rank,
                 tt_health_fate(health, "lost its connection"), l->comm->rank, describe(l).text);
    /* All have had that news, and many may be about to tell it again. */
    if (l->comm->killed == rank && l->comm->nranks > FEW_RANKS)
        tt_comm_stick(l->comm, &error);
    else
        tt_comm_fail(l->comm, &error);
}

/* Whether `seconds` have passed since a look first came here. So the links get another try. */
static bool has_missed_for(const look *l, double seconds)
{
    if (l->watch->missed == 0)
        l->watch->missed = l->now;
    return l->now >= l->watch->missed + seconds;
}

/* A link also breaks when its peer fails for a reason that lies elsewhere, so ask first. */
static void explain_lost_link(const look *l, int rank)
{
    tt_health health = tt_comm_health(l->comm, rank);
    if (!tt_health_is_gone(health) && l->now < l->watch->faulted + ANSWER_SECONDS)
        tt_comm_ask(l->comm, rank, l->now - 0.01);
    else if (has_missed_for(l, ARRIVAL_SECONDS))
        blame(l, rank, health);
}

/* Asks a rank if it has not been since `start`. Says whether its answer is in, or overdue. */
static bool has_answered(const look *l, int rank, double start)
{
    tt_comm_ask(l->comm, rank, start);
    tt_health health = tt_comm_health(l->comm, rank);
    return health.time >= start || tt_health_is_gone(health) || l->now >= start + ANSWER_SECONDS;
}

/* A peer that only sends can be calls ahead, so ask what it made in place of this one. */
static void explain_other_call(const look *l, const tt_fault *fault)
{
    tt_signature theirs = fault->received;
    if ((int32_t)(tt_signature_number(theirs) - tt_signature_number(fault->own)) > 0) {
        tt_health health = tt_comm_health(l->comm, fault->peer);
        /* An answer may be to an earlier question, and say nothing of this call. */
        bool knows = health.disagrees || tt_health_is_gone(health) ||
                     (int32_t)(health.calls - tt_signature_number(fault->own)) >= TT_RECENT_CALLS;
        if (!knows && l->now < l->watch->faulted + ANSWER_SECONDS) {
            tt_comm_ask(l->comm, fault->peer, TT_MAX(l->watch->faulted, health.time));
            return;
        }
        /* One that has gone may have found the cause itself, and sent it. */
        if (!health.disagrees && tt_health_is_gone(health) && !has_missed_for(l, ARRIVAL_SECONDS))
            return;
        if (health.disagrees)
            theirs = health.call;
    }
    tt_comm_fail_mismatch(l->comm, fault->own, fault->peer, theirs);
}

static void explain_fault(const look *l, const tt_fault *fault)
{
    tutti_comm *comm = l->comm;
    tt_error error;
    if (l->watch->faulted == 0)
        l->watch->faulted = l->now;
    if (fault->kind == TT_DEVICE_FAILED) {
        tt_comm_fail_device(comm, describe(l).text, comm->device->failure);
    } else if (fault->kind == TT_OTHER_CALL) {
        explain_other_call(l, fault);
    } else if (!fault->failure) {
        explain_lost_link(l, fault->peer);
    } else {
        errno = fault->failure;
        tt_error_set_errno(&error, "the link from rank %d to rank %d failed in %s", comm->rank,
                           fault->peer, describe(l).text);
        tt_comm_fail(comm, &error);
    }
}

/* NULL for a rank that is in the call too. */
static const char *describe_absence(const look *l, tt_health health)
{
    if (tt_health_is_gone(health))
        return "has left";
    if (health.time < l->watch->surveyed)
        return "does not answer";
    bool behind = (int32_t)(health.calls - l->comm->history.calls) < 0;
    return l->stall->collective && behind ? "has not made this call" : NULL;
}

/* The rank that this one waits for may only be waiting too, so look at all who take part. */
static void time_out(const look *l, int awaited)
{
    tutti_comm *comm = l->comm;
    int first = l->stall->collective ? 0 : TT_MAX(awaited, 0);
    int end = l->stall->collective ? comm->nranks : awaited + 1;
    if (l->watch->surveyed == 0)
        l->watch->surveyed = l->now;
    bool answered = true;
    for (int rank = first; rank < end; rank++)
        answered &= rank == comm->rank || has_answered(l, rank, l->watch->surveyed);
    if (!answered)
        return;
    char absent[300] = "";
    for (int rank = first; rank < end; rank++) {
        tt_health health = tt_comm_health(comm, rank);
        if (health.disagrees)
            tt_comm_fail_mismatch(comm, health.own_call, rank, health.call);
        const char *state = rank == comm->rank ? NULL : describe_absence(l, health);
        if (state)
            tt_append(absent, sizeof absent, "%srank %d %s", *absent ? "; " : "", rank, state);
    }
    if (!*absent && awaited >= 0)
        tt_append(absent, sizeof absent, "it waits for rank %d", awaited);
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_TIMEOUT,
                 "timed out after %g s: rank %d made no progress in %s%s%s", tt_comm_timeout(comm),
                 comm->rank, describe(l).text, *absent ? ": " : "", absent);
    tt_comm_fail(comm, &error);
}

/* Returns when to look at this rank again. */
static double examine(const look *l, int rank, bool watched)
{
    tt_health health = tt_comm_health(l->comm, rank);
    if (health.disagrees)
        tt_comm_fail_mismatch(l->comm, health.own_call, rank, health.call);
    /* A watched link breaks by itself, once all that a dead rank sent on it has been read. */
    if (!tt_health_is_gone(health) || (watched && health.delivery != TT_MAILBOX_CLOSED))
        return l->now + QUESTION_SECONDS;
    if (has_missed_for(l, watched ? RETRANSMISSION_SECONDS : ARRIVAL_SECONDS))
        blame(l, rank, health);
    return l->now + ARRIVAL_SECONDS;
}

static void note_stall(const look *l, int awaited)
{
    tt_history *history = &l->comm->history;
    pthread_mutex_lock(&l->comm->lock);
    history->stall.seen = l->now;
    history->stall.begun = history->calls + history->transfers;
    history->stall.peer = awaited;
    history->stall.receiving = l->stall->receiving;
    history->stall.call = l->stall->call;
    pthread_mutex_unlock(&l->comm->lock);
}

static void ask_interrupt(const look *l)
{
    tutti_comm *comm = l->comm;
    if (!comm->interrupt || !comm->interrupt(comm->interrupt_context))
        return;
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_ABORTED, "rank %d was interrupted in %s", comm->rank,
                 describe(l).text);
    tt_comm_fail(comm, &error);
}

/* The cause of a long stall may lie with a rank that this one does not wait for. It may have been
 * killed, or have made another call while both wait for a third. */
static void look_further(const look *l)
{
    tutti_comm *comm = l->comm;
    tt_error error;
    if (tt_comm_check_deaths(comm, l->now, &error) != TUTTI_OK) {
        tt_append(error.text, sizeof error.text, " while rank %d was in %s", comm->rank,
                  describe(l).text);
        /* The news has gone to all ranks. */
        tt_comm_stick(comm, &error);
    }
    int next = (comm->rank + 1) % comm->nranks;
    tt_health health = tt_comm_health(comm, next);
    if (health.disagrees)
        tt_comm_fail_mismatch(comm, health.own_call, next, health.call);
    bool agrees =
        health.time > l->watch->since && (int32_t)(health.calls - comm->history.calls) >= 0;
    if (next != comm->rank && l->stall->collective && !agrees)
        tt_comm_ask(comm, next, l->now - 2 * QUESTION_SECONDS);
}

double tt_watch_stall(tutti_comm *comm, tt_watch *watch, const tt_stall *stall, double now)
{
    const look l = {comm, watch, stall, now};
    if (watch->moved && watch->faulted == 0)
        *watch = (tt_watch){.since = now, .looked = now};
    double stopped = tt_time_stopped(watch->looked, now);
    watch->since += stopped;
    watch->surveyed = stopped > 0 ? 0 : watch->surveyed;
    watch->looked = now;
    if (stall->fault.kind != TT_NO_FAULT) {
        explain_fault(&l, &stall->fault);
        return now + LOOK_SECONDS;
    }
    double next = now + QUESTION_SECONDS;
    if (watch->faulted > 0)
        return next;
    for (unsigned i = 0; i < stall->count; i++) {
        double again = examine(&l, stall->awaited[i].rank, stall->awaited[i].watched);
        next = TT_MIN(next, again);
    }
    int awaited = stall->count > 0 ? stall->awaited[0].rank : -1;
    if (now >= watch->since + QUESTION_SECONDS)
        look_further(&l);
    double deadline = watch->since + tt_comm_timeout(comm);
    if (!stall->patient && now >= deadline)
        time_out(&l, awaited);
    if (!stall->patient)
        next = TT_MIN(next, TT_MAX(deadline, now + LOOK_SECONDS));
    if (now < watch->since + FIRST_QUESTION_SECONDS)
        return TT_MIN(next, watch->since + FIRST_QUESTION_SECONDS);
    note_stall(&l, awaited);
    if (!stall->patient)
        ask_interrupt(&l);
    /* One at a time, so that many stalled ranks raise no storm. */
    for (unsigned i = 0; i < stall->count; i++)
        if (tt_comm_ask(comm, stall->awaited[i].rank, now - QUESTION_SECONDS))
            return TT_MIN(next, now + 0.01);
    return next;
}
