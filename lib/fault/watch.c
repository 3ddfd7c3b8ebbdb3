/* Finds out why a call does not move, and says so in words that are true on every rank. */
#include "fault/watch.h"
#include "fault/failure.h"
#include "ports/platform.h"

#include <errno.h>

#define FIRST_QUESTION_SECONDS 0.05
#define QUESTION_SECONDS 0.25
/* What a peer sent before it went, be it data or the reason, gets this long to arrive. */
#define GRACE_SECONDS 0.05
#define ANSWER_SECONDS 0.4

enum { FEW_RANKS = 16 };

static tt_call_text describe(const tt_operation *operation)
{
    return tt_signature_describe(operation->call.signature, operation->collective == TT_RECV);
}

static void blame(tt_operation *operation, int peer, tt_health health)
{
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_PEER, "rank %d %s while rank %d needed it for %s", peer,
                 tt_health_fate(health, "lost its connection"), operation->comm->rank,
                 describe(operation).text);
    /* All have had that news, and many may be about to tell it again. */
    if (operation->comm->killed == peer && operation->comm->nranks > FEW_RANKS)
        tt_comm_stick(operation->comm, &error);
    else
        tt_comm_fail(operation->comm, &error);
}

/* A link also breaks when its peer fails for a reason that lies elsewhere, so ask first. */
static void explain_lost_link(tt_operation *operation, int peer)
{
    tutti_comm *comm = operation->comm;
    double deadline = tt_now() + ANSWER_SECONDS;
    while (!tt_comm_failed(comm) && !tt_health_is_gone(tt_comm_health(comm, peer)) &&
           tt_now() < deadline) {
        tt_comm_ask(comm, peer);
        tt_nap(0.01);
    }
    if (!tt_comm_failed(comm))
        tt_nap(GRACE_SECONDS);
    blame(operation, peer, tt_comm_health(comm, peer));
}

/* Asks the ranks from `first` to before `end`, and waits a little for their answers. */
static void survey(tutti_comm *comm, int first, int end, double now)
{
    for (int peer = first; peer < end; peer++)
        if (peer != comm->rank)
            tt_comm_ask(comm, peer);
    for (int peer = first; peer < end; peer++)
        while (peer != comm->rank && !tt_comm_failed(comm) &&
               tt_comm_health(comm, peer).time < now && tt_now() < now + ANSWER_SECONDS)
            tt_nap(1e-3);
}

/* A peer that only sends can be calls ahead, so ask what it made in place of this one. */
static void explain_other_call(tutti_comm *comm, tt_signature mine, int peer, tt_signature theirs)
{
    if ((int32_t)(tt_signature_number(theirs) - tt_signature_number(mine)) > 0) {
        survey(comm, peer, peer + 1, tt_now());
        tt_health health = tt_comm_health(comm, peer);
        if (health.disagrees)
            theirs = health.call;
    }
    tt_comm_fail_mismatch(comm, mine, peer, theirs);
}

void tt_watch_fault(tt_operation *operation)
{
    const tt_fault *fault = &operation->plan->plan->fault;
    tt_error error;
    if (fault->kind == TT_DEVICE_FAILED) {
        tt_error_set(&error, TUTTI_ERR_DEVICE, "the device of rank %d failed in %s: %s",
                     operation->comm->rank, describe(operation).text,
                     operation->plan->plan->device->failure->text);
        tt_comm_fail(operation->comm, &error);
    } else if (fault->kind == TT_OTHER_CALL) {
        explain_other_call(operation->comm, fault->own, fault->peer, fault->received);
    } else if (fault->kind == TT_LINK_LOST && !fault->failure) {
        explain_lost_link(operation, fault->peer);
    } else {
        errno = fault->kind == TT_NO_MEMORY ? ENOMEM : fault->failure;
        tt_error_set_errno(&error, "the link from rank %d to rank %d failed in %s",
                           operation->comm->rank, fault->peer, describe(operation).text);
        tt_comm_fail(operation->comm, &error);
    }
}

/* The rank that this one waits for may only be waiting too, so look at all who take part. */
static void time_out(tt_operation *operation, int awaited, double now)
{
    tutti_comm *comm = operation->comm;
    bool collective = operation->turns == &comm->collectives;
    int first = collective ? 0 : TT_MAX(awaited, 0), end = collective ? comm->nranks : awaited + 1;
    survey(comm, first, end, now);
    char absent[300] = "";
    for (int peer = first; peer < end; peer++) {
        tt_health health = tt_comm_health(comm, peer);
        bool behind = (int32_t)(health.calls - comm->calls) < 0;
        if (health.disagrees)
            tt_comm_fail_mismatch(comm, health.own_call, peer, health.call);
        const char *state = peer == comm->rank          ? NULL
                            : tt_health_is_gone(health) ? "has left"
                            : health.time < now         ? "does not answer"
                            : collective && behind      ? "has not made this call"
                                                        : NULL;
        if (state)
            tt_append(absent, sizeof absent, "%srank %d %s", *absent ? "; " : "", peer, state);
    }
    if (!*absent && awaited >= 0)
        tt_append(absent, sizeof absent, "it waits for rank %d", awaited);
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_TIMEOUT,
                 "timed out after %g s: rank %d made no progress in %s%s%s", comm->settings.timeout,
                 comm->rank, describe(operation).text, *absent ? ": " : "", absent);
    tt_comm_fail(comm, &error);
}

/* Returns when to look at this link again. */
static double examine(tt_operation *operation, const tt_link *link, double now)
{
    tutti_comm *comm = operation->comm;
    tt_remote *remote = &comm->remotes[link->peer];
    tt_health health = tt_comm_health(comm, link->peer);
    if (health.disagrees)
        tt_comm_fail_mismatch(comm, health.own_call, link->peer, health.call);
    /* A watched link breaks by itself, once all that was sent on it has been read. */
    if (!tt_health_is_gone(health) || link->watched)
        return now + QUESTION_SECONDS;
    if (remote->missed < comm->stalled_since)
        remote->missed = now;
    else if (now >= remote->missed + GRACE_SECONDS)
        blame(operation, link->peer, health);
    return remote->missed + GRACE_SECONDS;
}

static void note_stall(const tt_operation *operation, int peer, double now)
{
    tutti_comm *comm = operation->comm;
    pthread_mutex_lock(&comm->lock);
    comm->stall = (tt_stall){now, comm->calls + comm->transfers, peer,
                             operation->collective == TT_RECV, operation->call.signature};
    pthread_mutex_unlock(&comm->lock);
}

/* The cause of a long stall may lie with a rank that this one does not wait for. It may have been
 * killed, or have made another call while both wait for a third. */
static void look_further(tt_operation *operation, double now)
{
    tutti_comm *comm = operation->comm;
    tt_error error;
    if (tt_comm_check_deaths(comm, now, &error) != TUTTI_OK) {
        tt_append(error.text, sizeof error.text, " while rank %d was in %s", comm->rank,
                  describe(operation).text);
        /* The news has gone to all ranks. */
        tt_comm_stick(comm, &error);
    }
    int next = (comm->rank + 1) % comm->nranks;
    tt_health health = tt_comm_health(comm, next);
    if (health.disagrees)
        tt_comm_fail_mismatch(comm, health.own_call, next, health.call);
    bool agrees = health.time > comm->stalled_since && (int32_t)(health.calls - comm->calls) >= 0;
    if (next != comm->rank && operation->turns == &comm->collectives && !agrees &&
        now >= comm->remotes[next].asked + 2 * QUESTION_SECONDS) {
        tt_comm_ask(comm, next);
        comm->remotes[next].asked = now;
    }
}

double tt_watch(tt_operation *operation, double now)
{
    tutti_comm *comm = operation->comm;
    const tt_plan *plan = operation->plan->plan;
    if (comm->moved)
        comm->stalled_since = now;
    comm->moved = false;
    double next = TT_MIN(now + QUESTION_SECONDS, comm->stalled_since + comm->settings.timeout);
    int neglected = -1; /* the awaited peer that was asked longest ago */
    for (uint32_t i = 0; i <= plan->schedule.nlanes; i++) {
        const tt_link *link = tt_plan_awaited(plan, i);
        if (!link)
            continue;
        double again = examine(operation, link, now);
        next = TT_MIN(next, again);
        if (neglected < 0 || comm->remotes[link->peer].asked < comm->remotes[neglected].asked)
            neglected = link->peer;
    }
    if (now >= comm->stalled_since + QUESTION_SECONDS)
        look_further(operation, now);
    if (now >= comm->stalled_since + FIRST_QUESTION_SECONDS)
        note_stall(operation, neglected, now);
    if (now >= comm->stalled_since + comm->settings.timeout && !tt_comm_failed(comm))
        time_out(operation, neglected, now);
    if (neglected < 0)
        return next;
    double due = TT_MAX(comm->stalled_since + FIRST_QUESTION_SECONDS,
                        comm->remotes[neglected].asked + QUESTION_SECONDS);
    if (now >= due) {
        tt_comm_ask(comm, neglected);
        comm->remotes[neglected].asked = now;
        /* One at a time, so that many stalled ranks raise no storm. */
        due = now + 0.01;
    }
    return TT_MIN(next, due);
}
