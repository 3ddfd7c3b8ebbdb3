#include "messages/access.h"

#include "fault/failure.h"
#include "messages/driving.h"
#include "messages/partner.h"
#include "messages/window.h"

#include <math.h>

static tt_progress take_signals(tt_partner *p, const tt_access *wait)
{
    if (p->accesses.signals < wait->offset)
        return TT_STALLED;
    p->accesses.signals -= wait->offset;
    return TT_FINISHED;
}

static tt_progress access_own(tt_partner *self, const tt_window *window, const tt_access *a)
{
    const tt_transfer *buffer = &a->transfer;
    if (a->kind == TT_SIGNALS)
        self->accesses.signals++;
    else if (buffer->bytes > 0 && a->kind == TT_PUTS)
        memmove(window->base + a->offset, buffer->data, buffer->bytes);
    else if (buffer->bytes > 0)
        memmove(buffer->data, window->base + a->offset, buffer->bytes);
    return TT_FINISHED;
}

static tt_progress get(tt_messages *messages, tt_partner *p, tt_access *a, size_t bytes)
{
    if (a->asked)
        return p->accesses.awaits_answer ? TT_STALLED : TT_FINISHED;
    /* A link may read a message after it was posted. */
    p->accesses.answer = (tt_transfer){a->transfer.data, .bytes = bytes};
    tt_message question = {tt_frame_make(TT_GET, a->offset, (int)a->window, 0),
                           &p->accesses.answer.bytes, .bytes = sizeof bytes};
    if (!tt_link_send(p->out, &messages->links->pool, messages->comm->context->host, &question, 0))
        return TT_STALLED;
    a->asked = p->accesses.awaits_answer = true;
    return TT_MOVED;
}

static tt_progress put(tt_messages *messages, tt_partner *p, tt_access *a)
{
    tt_transfer *transfer = &a->transfer;
    tt_frame_type type = a->kind == TT_SIGNALS                                        ? TT_SIGNAL
                         : transfer->bytes > messages->comm->context->cacheable_bytes ? TT_BULK_PUT
                                                                                      : TT_PUT;
    bool moved = !tt_transfer_is_through(transfer) &&
                 tt_transfer_send(
                     transfer, tt_frame_make(type, a->offset + transfer->done, (int)a->window, 0),
                     p->out, messages->links, messages->comm);
    if (tt_transfer_is_through(transfer) && tt_link_settled(p->out, transfer->pinned))
        return TT_FINISHED;
    return moved ? TT_MOVED : TT_STALLED;
}

static tt_progress step(tt_messages *messages, tt_partner *p, tt_access *a)
{
    if (a->kind == TT_AWAITS_SIGNALS)
        return take_signals(p, a);
    const tt_window *window = tt_window_find(messages, a->window);
    if (!window && a->kind != TT_SIGNALS) {
        tt_error error;
        tt_error_set(&error, TUTTI_ERR_USAGE, "rank %d launched a graph whose window was destroyed",
                     messages->comm->rank);
        tt_comm_fail(messages->comm, &error);
        return TT_STALLED;
    }
    if (!p->out)
        return access_own(p, window, a);
    if (a->kind == TT_GETS)
        return get(messages, p, a, a->transfer.bytes);
    if (a->kind == TT_PUTS && !p->accesses.welcome)
        return get(messages, p, a, 0);
    return put(messages, p, a);
}

static tt_progress advance(tt_messages *messages, tt_access *a, bool *busy)
{
    tt_partner *p = tt_comm_failed(messages->comm) ? NULL : tt_partner_engage(messages, a->peer);
    if (!p)
        return TT_STALLED;
    tt_progress progress = step(messages, p, a);
    if (progress == TT_FINISHED)
        return progress;
    tt_messages_take_over(messages);
    *busy |= tt_messages_progress(messages);
    if (tt_comm_failed(messages->comm))
        return TT_STALLED;
    if (progress == TT_STALLED)
        progress = step(messages, p, a);
    uint64_t frames =
        a->kind == TT_AWAITS_SIGNALS ? p->accesses.written : p->out->settled + p->data_frames;
    bool heard = frames != a->frames_seen;
    a->frames_seen = frames;
    return progress == TT_STALLED && heard ? TT_MOVED : progress;
}

tt_progress tt_access_advance(tutti_comm *comm, tt_access *access, bool *busy)
{
    tt_messages *messages = comm->messages;
    pthread_mutex_lock(&messages->lock);
    tt_progress progress = advance(messages, access, busy);
    if (progress == TT_FINISHED)
        tt_messages_hand_over(messages);
    pthread_mutex_unlock(&messages->lock);
    return progress;
}

double tt_access_stall(tutti_comm *comm, tt_access *access, tt_stall *stall, double now)
{
    tt_messages *messages = comm->messages;
    double next = INFINITY;
    if (access->stalled == 0)
        access->stalled = now;
    pthread_mutex_lock(&messages->lock);
    tt_partner *p = messages->partners ? messages->partners[access->peer] : NULL;
    if (p && p->out) {
        bool sends = access->kind != TT_AWAITS_SIGNALS;
        tt_partner_await(p, sends, stall);
        if (sends && !p->accesses.welcome)
            next = tt_partner_nudge(comm, p, access->stalled, now);
    }
    pthread_mutex_unlock(&messages->lock);
    return next;
}

void tt_accesses_abort(tutti_comm *comm)
{
    pthread_mutex_lock(&comm->messages->lock);
    tt_links_revoke(comm->messages->links);
    pthread_mutex_unlock(&comm->messages->lock);
}

tt_access_sleep tt_accesses_arm(tutti_comm *comm, tt_wait_set *set)
{
    tt_messages *messages = comm->messages;
    pthread_mutex_lock(&messages->lock);
    messages->sleepers++;
    tt_access_sleep sleep = {messages, tt_links_arm(messages->links, set)};
    pthread_mutex_unlock(&messages->lock);
    return sleep;
}

void tt_accesses_disarm(tt_access_sleep *sleep)
{
    tt_messages *messages = sleep->messages;
    tt_links_disarm(messages->links, sleep->armed);
    pthread_mutex_lock(&messages->lock);
    messages->sleepers--;
    tt_messages_hand_over(messages);
    pthread_mutex_unlock(&messages->lock);
    sleep->messages = NULL;
}
