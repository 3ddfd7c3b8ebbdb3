#include "messages/access.h"

#include "fault/failure.h"
#include "messages/bounce.h"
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

/* One piece of an access, or all of it, in host memory. */
typedef struct part {
    tt_transfer *buffer;
    size_t offset;
} part;

static tt_progress access_own(tt_messages *messages, tt_partner *self, char *place, tt_access *a,
                              const tt_transfer *buffer)
{
    bool puts = a->kind == TT_PUTS;
    if (tt_comm_is_on_host(messages->comm)) {
        memmove(puts ? place : buffer->data, puts ? buffer->data : place, buffer->bytes);
        return TT_FINISHED;
    }
    tt_bounce *bounce = tt_bounce_take(messages, &self->accesses.at_window);
    if (!bounce)
        return TT_STALLED;
    if (puts != a->asked)
        memcpy(puts ? bounce->data : buffer->data, puts ? buffer->data : bounce->data,
               buffer->bytes);
    if (a->asked)
        return TT_FINISHED;
    if (puts)
        tt_bounce_drain(bounce, place, buffer->bytes);
    else
        tt_bounce_fill(bounce, place, buffer->bytes);
    a->asked = true;
    return TT_MOVED;
}

static tt_progress get(tt_messages *messages, tt_partner *p, tt_access *a, part of)
{
    if (a->asked)
        return p->accesses.awaits_answer ? TT_STALLED : TT_FINISHED;
    /* A link may read a message after it was posted. */
    p->accesses.answer = (tt_transfer){of.buffer->data, .bytes = of.buffer->bytes};
    tt_message question = {tt_frame_make(TT_GET, of.offset, (int)a->window, 0),
                           &p->accesses.answer.bytes, .bytes = sizeof(size_t)};
    if (!tt_link_send(p->out, &messages->links->pool, messages->comm->context->host, &question, 0))
        return TT_STALLED;
    a->asked = p->accesses.awaits_answer = true;
    return TT_MOVED;
}

static tt_progress put(tt_messages *messages, tt_partner *p, tt_access *a, part of)
{
    tt_transfer *transfer = of.buffer;
    if (a->kind == TT_PUTS && !transfer->begun && (!p->accesses.welcome || a->asked)) {
        tt_progress greeting = get(messages, p, a, (part){&(tt_transfer){0}, of.offset});
        if (greeting != TT_FINISHED)
            return greeting;
    }
    tt_frame_type type = a->kind == TT_SIGNALS                                        ? TT_SIGNAL
                         : transfer->bytes > messages->comm->context->cacheable_bytes ? TT_BULK_PUT
                                                                                      : TT_PUT;
    bool moved = !tt_transfer_is_through(transfer) &&
                 tt_transfer_send(
                     transfer, tt_frame_make(type, of.offset + transfer->done, (int)a->window, 0),
                     p->out, messages->links, messages->comm);
    if (tt_transfer_is_through(transfer) && tt_link_settled(p->out, transfer->pinned))
        return TT_FINISHED;
    return moved ? TT_MOVED : TT_STALLED;
}

static tt_progress move(tt_messages *messages, tt_partner *p, tt_access *a, part of)
{
    const tt_window *window = tt_window_find(messages, a->window);
    if (!window) {
        tt_error error;
        tt_error_set(
            &error, TUTTI_ERR_USAGE,
            "the window of a queued call of rank %d, or of one in its graph, was destroyed",
            messages->comm->rank);
        tt_comm_fail(messages->comm, &error);
        return TT_STALLED;
    }
    if (p->out)
        return a->kind == TT_GETS ? get(messages, p, a, of) : put(messages, p, a, of);
    if (of.buffer->bytes == 0)
        return TT_FINISHED;
    return access_own(messages, p, window->base + of.offset, a, of.buffer);
}

enum { TO_BEGIN, TO_MOVE, TO_END };

/* A kernel's proxy has its pieces in host memory already. */
static tt_progress move_piece(tt_messages *messages, tt_partner *p, tt_access *a)
{
    const tt_device *device = messages->comm->device;
    tt_transfer *whole = &a->transfer;
    tt_bounce *bounce = NULL;
    if (device->opaque && !device->ops->kernel &&
        !(bounce = tt_bounce_take(messages, &p->accesses.at_buffer)))
        return TT_STALLED;
    char *place = whole->done ? whole->data + whole->done : whole->data;
    if (a->phase == TO_BEGIN) {
        a->piece = (tt_transfer){bounce ? bounce->data : place,
                                 .bytes = TT_MIN(whole->bytes - whole->done, TT_BOUNCE_BYTES)};
        a->asked = false;
        if (bounce && a->kind == TT_PUTS)
            tt_bounce_fill(bounce, place, a->piece.bytes);
    } else if (a->phase == TO_MOVE) {
        tt_progress progress = move(messages, p, a, (part){&a->piece, a->offset + whole->done});
        if (progress != TT_FINISHED)
            return progress;
        if (bounce && a->kind == TT_GETS)
            tt_bounce_drain(bounce, place, a->piece.bytes);
    } else if ((whole->done += a->piece.bytes) == whole->bytes) {
        return TT_FINISHED;
    }
    a->phase = (a->phase + 1) % (TO_END + 1);
    return TT_MOVED;
}

static tt_progress step(tt_messages *messages, tt_partner *p, tt_access *a)
{
    const tutti_comm *comm = messages->comm;
    part whole = {&a->transfer, a->offset};
    if (a->kind == TT_AWAITS_SIGNALS)
        return take_signals(p, a);
    if (a->kind == TT_SIGNALS && p->out)
        return put(messages, p, a, whole);
    if (a->kind == TT_SIGNALS) {
        p->accesses.signals++;
        return TT_FINISHED;
    }
    if (tt_comm_is_on_host(comm) && tt_comm_peer(comm, a->peer)->on_host)
        return move(messages, p, a, whole);
    return move_piece(messages, p, a);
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
    uint64_t frames = a->kind == TT_AWAITS_SIGNALS || !p->out ? p->accesses.written
                                                              : p->out->settled + p->data_frames;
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
    if (!comm->device->ops->kernel)
        tt_bounces_await(comm->messages);
}

tt_access_sleep tt_accesses_arm(tutti_comm *comm, tt_wait_set *set)
{
    tt_messages *messages = comm->messages;
    pthread_mutex_lock(&messages->lock);
    tt_access_sleep sleep = {messages, tt_messages_arm(messages, set)};
    pthread_mutex_unlock(&messages->lock);
    return sleep;
}

void tt_accesses_disarm(tt_access_sleep *sleep)
{
    tt_messages_disarm(sleep->messages, sleep->armed, true);
    sleep->messages = NULL;
}
