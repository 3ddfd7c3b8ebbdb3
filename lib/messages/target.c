#include "messages/target.h"

#include "messages/bounce.h"
#include "messages/window.h"

/* False unless the frame's window has so many bytes at its offset. */
static bool locate(const tt_messages *messages, tt_signature frame, size_t bytes, char **place)
{
    const tt_window *window = tt_window_find(messages, (uint32_t)(frame.call >> 32));
    if (!window || frame.count > window->bytes || bytes > window->bytes - frame.count)
        return false;
    *place = bytes > 0 ? window->base + frame.count : NULL;
    return true;
}

static bool receive(tt_messages *messages, tt_partner *p, void *place, bool lands, bool streaming)
{
    tt_message shown;
    return p->in->ops->peek(p->in, p->frame_bytes, lands ? place : NULL, &shown) &&
           tt_link_receive(p->in, messages->comm->context->host, &shown, place, streaming);
}

static bool take_put(tt_messages *messages, tt_partner *p, bool streaming)
{
    char *place;
    if (!locate(messages, p->frame, p->frame_bytes, &place))
        return tt_link_break(p->in, EPROTO);
    if (tt_comm_is_on_host(messages->comm))
        return receive(messages, p, place, true, streaming);
    tt_bounce *bounce = p->accesses.at_window;
    if (p->frame_bytes > bounce->capacity)
        return tt_link_break(p->in, EPROTO);
    if (!receive(messages, p, bounce->data, true, false))
        return false;
    tt_bounce_drain(bounce, place, p->frame_bytes);
    return true;
}

static bool take_get(tt_messages *messages, tt_partner *p)
{
    tt_transfer reply = {0};
    if (p->frame_bytes != sizeof reply.bytes || p->accesses.replies)
        return tt_link_break(p->in, EPROTO);
    if (!receive(messages, p, &reply.bytes, false, false))
        return false;
    tt_bounce *bounce = p->accesses.at_window;
    if (!locate(messages, p->frame, reply.bytes, &reply.data) ||
        (bounce && reply.bytes > bounce->capacity))
        return tt_link_break(p->in, EPROTO);
    if (bounce) {
        tt_bounce_fill(bounce, reply.data, reply.bytes);
        reply.data = bounce->data;
    }
    p->accesses.reply = reply;
    p->accesses.replied_from = (uint32_t)(p->frame.call >> 32);
    return p->accesses.replies = p->accesses.served = true;
}

static bool take_answer(tt_messages *messages, tt_partner *p)
{
    tt_fault fault = {0};
    if (!p->accesses.awaits_answer)
        return tt_link_break(p->in, EPROTO);
    if (!tt_transfer_receive(&p->accesses.answer, tt_frame_make(TT_GOT, 0, 0, 0), p->in,
                             messages->comm, &fault))
        return fault.kind != TT_NO_FAULT && tt_link_break(p->in, EPROTO);
    p->accesses.awaits_answer = !tt_transfer_is_through(&p->accesses.answer);
    return p->accesses.welcome = true;
}

static bool take_signal(tt_partner *p)
{
    if (p->frame_bytes > 0)
        return tt_link_break(p->in, EPROTO);
    p->in->ops->release(p->in);
    p->accesses.signals++;
    return true;
}

bool tt_target_take(tt_messages *messages, tt_partner *p, tt_frame_type type)
{
    /* What follows a put waits until that is in the device. */
    if (!tt_comm_is_on_host(messages->comm) && !tt_bounce_take(messages, &p->accesses.at_window))
        return false;
    bool taken = type == TT_SIGNAL ? take_signal(p)
                 : type == TT_GET  ? take_get(messages, p)
                 : type == TT_GOT  ? take_answer(messages, p)
                                   : take_put(messages, p, type == TT_BULK_PUT);
    p->data_frames += taken;
    p->accesses.written += taken && type != TT_GET && type != TT_GOT;
    return taken;
}

bool tt_target_answer(tt_messages *messages, tt_partner *p)
{
    if (!p->accesses.replies || tt_bounce_is_busy(p->accesses.at_window) ||
        !tt_transfer_send(&p->accesses.reply, tt_frame_make(TT_GOT, 0, 0, 0), p->out,
                          messages->links, messages->comm))
        return false;
    p->accesses.replies = !tt_transfer_is_through(&p->accesses.reply);
    return true;
}
