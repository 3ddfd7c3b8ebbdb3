#include "messages/wait.h"

#include "fault/failure.h"
#include "messages/driving.h"
#include "messages/partner.h"

#include <math.h>

typedef struct waiter {
    tt_task task;
    tutti_request *request;
    double deadline; /* 0 for the communicator's timeout */
    unsigned armed;
} waiter;

static bool is_over(const tutti_request *request)
{
    return request->state == TT_DONE || request->messages->closed ||
           tt_comm_failed(request->messages->comm);
}

/* A rank takes frames only while it has a request, so one without must be asked to. */
static double nudge(const tutti_request *send, tt_partner *p, double now)
{
    if (!send->sends || send->state == TT_OFFERED || (send->state == TT_HELD && p->holding))
        return INFINITY;
    return tt_partner_nudge(send->messages->comm, p, send->watch.since, now);
}

/* A rank that has left fails a receive from any rank only if it is the last. One that was killed
 * fails the communicator anyway. */
static void await_any(tt_stall *stall, const tutti_request *request)
{
    const tt_messages *messages = request->messages;
    const tt_partner *awaited = NULL;
    bool is_gone = true;
    for (int rank = 0; rank < messages->comm->nranks; rank++) {
        const tt_partner *p = messages->partners[rank];
        if (!p->in)
            continue;
        if (p->in->failure || p->out->failure) {
            awaited = p;
            break;
        }
        if (is_gone) {
            awaited = p;
            is_gone = p->in->broken || tt_health_is_gone(tt_comm_health(messages->comm, rank));
        }
    }
    if (awaited)
        tt_partner_await(awaited, request->sends, stall);
}

/* With the lock. Returns when to look again. */
static double look(tutti_request *request, bool patient, double now)
{
    tt_messages *messages = request->messages;
    tt_stall stall = {tt_request_signature(request), .receiving = !request->sends,
                      .patient = patient};
    int rank = request->state == TT_POSTED ? request->peer : request->source;
    tt_partner *p = rank == TUTTI_ANY_PEER ? NULL : messages->partners[rank];
    if (!p)
        await_any(&stall, request);
    else if (p->in)
        tt_partner_await(p, request->sends, &stall);
    /* A request deep in a queue is not stalled while that moves. */
    uint64_t frames = p && p->in ? p->out->settled + p->data_frames : 0;
    request->watch.moved |= request->state != TT_POSTED && frames != request->frames_seen;
    request->frames_seen = frames;
    double next = tt_watch_stall(messages->comm, &request->watch, &stall, now);
    double due = p && p->out ? nudge(request, p, now) : next;
    return TT_MIN(next, due);
}

static tt_progress advance(tt_task *task)
{
    const waiter *w = (waiter *)task;
    tt_messages *messages = w->request->messages;
    pthread_mutex_lock(&messages->lock);
    bool moved = !is_over(w->request) && tt_messages_progress(messages), over = is_over(w->request);
    pthread_mutex_unlock(&messages->lock);
    if (over || (w->deadline > 0 && tt_now() >= w->deadline))
        return TT_FINISHED;
    return moved ? TT_MOVED : TT_STALLED;
}

static double watch(tt_task *task, double now, tt_wait_set *set)
{
    waiter *w = (waiter *)task;
    tt_messages *messages = w->request->messages;
    pthread_mutex_lock(&messages->lock);
    double next = is_over(w->request) ? now : look(w->request, w->deadline > 0, now);
    if (set)
        w->armed = tt_messages_arm(messages, set);
    pthread_mutex_unlock(&messages->lock);
    return w->deadline > 0 ? TT_MIN(next, w->deadline) : next;
}

static void disarm(tt_task *task)
{
    const waiter *w = (waiter *)task;
    tt_messages_disarm(w->request->messages, w->armed, false);
}

static void drive(tutti_request *request, double seconds)
{
    static const tt_task_ops ops = {advance, watch, .disarm = disarm};
    tt_messages *messages = request->messages;
    waiter w = {{&ops, messages->task.alarm, .manner = tt_comm_manner(messages->comm)},
                request,
                .deadline = seconds > 0 ? tt_now() + seconds : 0};
    /* The communicator's timeout counts from the start of the wait. */
    request->watch.moved |= seconds < 0;
    pthread_mutex_unlock(&messages->lock);
    tt_driver_run(&(tt_driver){.live = &w.task});
    pthread_mutex_lock(&messages->lock);
}

void tt_request_await(tutti_request *request, double seconds)
{
    tt_messages *messages = request->messages;
    if (messages->closed || request->state == TT_DONE)
        return;
    tt_messages_take_over(messages);
    messages->waiters++;
    tt_messages_progress(messages);
    if (seconds != 0 && !is_over(request))
        drive(request, seconds);
    if (!is_over(request))
        look(request, true, tt_now());
    if (request->state != TT_DONE && tt_comm_failed(messages->comm))
        tt_comm_has_announced(messages->comm, true);
    messages->waiters--;
}
