#include "messages/sender.h"

#include "messages/target.h"

void tt_sender_start(tt_partner *p, tutti_request *send)
{
    tt_table *table = &send->messages->table;
    uint32_t tag = (uint32_t)send->tag;
    send->state = TT_HELD;
    tt_entry *want =
        p->holding ? tt_table_first(table, tt_queue_key(TT_WANTS, p->rank, tag)) : NULL;
    if (want) {
        tt_want_free(send->messages, (tt_want *)want);
        tt_dlist_insert(&p->wanted, &send->queue);
    } else {
        tt_table_add(table, &send->entry, tt_queue_key(TT_HELD_SENDS, p->rank, tag), send->order);
        tt_dlist_insert(&p->backlog, &send->queue);
    }
}

static void hear_want(tt_messages *messages, tt_partner *p, int tag)
{
    tutti_request *send = tt_request_find(messages, TT_HELD_SENDS, p->rank, (uint32_t)tag);
    if (send) {
        tt_request_enter(send, TT_HELD);
        tt_dlist_insert(&p->wanted, &send->queue);
        return;
    }
    /* Its receive may be cancelled and posted again without end. */
    uint64_t key = tt_queue_key(TT_WANTS, p->rank, (uint32_t)tag);
    if (tt_table_first(&messages->table, key))
        return;
    tt_want *want = malloc(sizeof *want);
    if (!want) {
        tt_messages_lack_memory(messages);
        return;
    }
    tt_dlist_insert(&p->wants, &want->node);
    tt_table_add(&messages->table, &want->entry, key, ++messages->clock);
}

/* A want after the hold is over is stale, and so is the grant of an offer that was withdrawn. */
void tt_sender_hear(tt_messages *messages, tt_partner *p, tt_frame_type type, uint64_t number,
                    int tag)
{
    tutti_request *send;
    if (type == TT_CREDIT) {
        p->credit += (int64_t)number;
    } else if (type == TT_WANT) {
        if (p->holding)
            hear_want(messages, p, tag);
    } else if ((send = tt_request_find(messages, TT_OFFERED_SENDS, p->rank, (uint32_t)number))) {
        p->offered--;
        tt_request_enter(send, TT_MOVING);
        tt_dlist_insert(&p->granted, &send->queue);
    }
}

static void settle_later(tt_partner *p, tutti_request *send)
{
    bool settled = p->out->settled >= send->transfer.pinned;
    tt_request_enter(send, settled ? TT_DONE : TT_SETTLING);
    if (!settled)
        tt_dlist_insert(&p->settling, &send->queue);
}

/* A short message is lent only to a link that pushes it out without the receiver. */
static bool post_envelope(tt_messages *messages, tt_partner *p, tutti_request *send)
{
    size_t bytes = send->transfer.bytes;
    bool eager = bytes <= TT_EAGER_BYTES;
    tt_message message = {tt_frame_make(eager ? TT_EAGER : TT_OFFER, bytes, send->tag, send->dtype),
                          send->transfer.data, .bytes = eager ? bytes : 0};
    if (!tt_link_send(p->out, &messages->links->pool, messages->comm->context->host, &message,
                      p->out->pushes ? bytes : 0))
        return false;
    p->credit -= (int64_t)tt_early_cost(bytes);
    if (eager) {
        send->transfer.pinned = tt_link_pins(p->out, &message) ? p->out->posted : 0;
        settle_later(p, send);
        return true;
    }
    p->offered++;
    send->offer = p->offers_sent++;
    tt_request_enter(send, TT_OFFERED);
    tt_table_add(&messages->table, &send->entry,
                 tt_queue_key(TT_OFFERED_SENDS, p->rank, send->offer), ++messages->clock);
    return true;
}

static bool post_frame(tt_messages *messages, tt_partner *p)
{
    tt_message message = {.signature = p->frames.items[p->next_frame]};
    if (!tt_link_send(p->out, &messages->links->pool, messages->comm->context->host, &message, 0))
        return false;
    if (++p->next_frame == p->frames.count)
        p->next_frame = p->frames.count = 0;
    return true;
}

static bool post_data(tt_messages *messages, tt_partner *p, tutti_request *send)
{
    if (!tt_transfer_send(&send->transfer, tt_frame_make(TT_DATA, send->offer, 0, 0), p->out,
                          messages->links, messages->comm))
        return false;
    if (tt_transfer_is_through(&send->transfer))
        settle_later(p, send);
    return true;
}

/* A hold ends only with credit to spare, since each new one makes the receiver list its receives.
 */
static bool change_hold(tt_messages *messages, tt_partner *p, const tutti_request *next)
{
    if (p->holding ? next || p->credit < tt_full_credit(messages) / 2 : !next)
        return false;
    p->holding = !p->holding;
    tt_partner_tell(messages, p, TT_HOLD, p->holding, 0);
    tt_partner_forget_wants(messages, p);
    tt_log(messages->comm, TT_LOG_INFO, "%s its messages for rank %d",
           p->holding ? "is out of credit, and holds" : "no longer holds", p->rank);
    return true;
}

static bool post_next(tt_messages *messages, tt_partner *p)
{
    if (p->frames.count > 0)
        return post_frame(messages, p);
    tutti_request *send = tt_queue_first(&p->wanted);
    if (send)
        return post_envelope(messages, p, send);
    send = tt_queue_first(&p->backlog);
    if (send && p->credit >= (int64_t)tt_early_cost(send->transfer.bytes))
        return post_envelope(messages, p, send);
    if (change_hold(messages, p, send))
        return !tt_comm_failed(messages->comm);
    return tt_target_answer(messages, p) ||
           ((send = tt_queue_first(&p->granted)) && post_data(messages, p, send));
}

bool tt_sender_push(tt_messages *messages, tt_partner *p)
{
    bool moved = false;
    for (uint32_t posted = 0; posted < p->out->depth && post_next(messages, p); posted++)
        moved = true;
    for (tutti_request *send;
         (send = tt_queue_first(&p->settling)) && tt_link_settled(p->out, send->transfer.pinned);) {
        tt_request_enter(send, TT_DONE);
        moved = true;
    }
    if (p->out->pushes)
        tt_link_settled(p->out, p->out->posted);
    return moved;
}

/* A wanted send passes its want on, or the receive that asked would wait for good. */
void tt_sender_withdraw(tt_partner *p, tutti_request *send)
{
    bool offered = send->state == TT_OFFERED, wanted = !offered && !send->entry.node.next;
    tt_request_enter(send, TT_DONE);
    if (offered) {
        p->offered--;
        tt_partner_tell(send->messages, p, TT_WITHDRAW, send->offer, 0);
    } else if (wanted && p->holding) {
        hear_want(send->messages, p, send->tag);
    }
}
