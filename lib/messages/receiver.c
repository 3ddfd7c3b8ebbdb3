#include "messages/receiver.h"

#include "fault/failure.h"
#include "messages/sender.h"
#include "messages/target.h"

enum { FRAMES_A_PASS = 16 };

static void enter_table(tt_messages *messages, tt_entry *entry, tt_queue_name name, int rank,
                        uint32_t number, uint64_t order)
{
    tt_table_add(&messages->table, entry, tt_queue_key(name, rank, number), order);
}

/* The message has left this rank's memory, or never needed it. */
static void repay(tt_messages *messages, const tt_early *message)
{
    tt_partner *p = messages->partners[message->source];
    if (!p->out) {
        p->credit += (int64_t)message->cost;
    } else if ((int64_t)(p->owed += message->cost) >= tt_full_credit(messages) / 4) {
        tt_partner_tell(messages, p, TT_CREDIT, p->owed, 0);
        p->owed = 0;
    }
}

static void keep_early(tt_messages *messages, tt_early *early, uint64_t order)
{
    uint32_t tag = (uint32_t)early->tag;
    enter_table(messages, &early->by_source, TT_EARLY_MESSAGES, early->source, tag, order);
    enter_table(messages, &early->by_tag, TT_EARLY_MESSAGES, TUTTI_ANY_PEER, tag, order);
    if (early->is_offer)
        enter_table(messages, &early->by_offer, TT_EARLY_OFFERS, early->source, early->offer,
                    order);
}

/* With room for the data of one that is no offer. NULL if memory ran out. */
static tt_early *copy_early(tt_messages *messages, const tt_early *message)
{
    tt_early *early = malloc(sizeof *early + (message->is_offer ? 0 : message->bytes));
    if (early)
        *early = *message;
    else
        tt_messages_lack_memory(messages);
    return early;
}

static void free_early(tt_messages *messages, tt_early *early)
{
    tt_table_remove(&messages->table, &early->by_source);
    tt_table_remove(&messages->table, &early->by_tag);
    tt_table_remove(&messages->table, &early->by_offer);
    free(early);
}

static void drop_offer(tt_messages *messages, int source, uint32_t offer)
{
    tt_entry *entry =
        tt_table_first(&messages->table, tt_queue_key(TT_EARLY_OFFERS, source, offer));
    if (entry) {
        repay(messages, TT_CONTAINER(entry, tt_early, by_offer));
        free_early(messages, TT_CONTAINER(entry, tt_early, by_offer));
    }
}

static void copy_bytes(void *to, const void *from, size_t bytes)
{
    if (bytes > 0)
        memmove(to, from, bytes);
}

static size_t *count_of_posted(const tutti_request *receive)
{
    tt_messages *messages = receive->messages;
    return receive->peer == TUTTI_ANY_PEER ? &messages->posted_for_any
                                           : &messages->partners[receive->peer]->posted;
}

static void fail_mismatch(const tutti_request *receive, const tt_early *message)
{
    tutti_comm *comm = receive->messages->comm;
    tutti_request send = {.dtype = message->dtype, .tag = message->tag, .capacity = message->bytes};
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_MISMATCH,
                 "the message %s its receive: rank %d made %s, but rank %d made %s",
                 message->dtype == receive->dtype ? "is longer than" : "has another type than",
                 message->source, tt_signature_describe(tt_request_signature(&send), false).text,
                 comm->rank, tt_signature_describe(tt_request_signature(receive), true).text);
    tt_comm_fail(comm, &error);
}

/* False if it does not fit. Else the receive is moving, and the caller brings any short data. */
static bool match(tutti_request *receive, const tt_early *message, uint64_t arrival)
{
    tt_messages *messages = receive->messages;
    if (message->bytes > receive->capacity || message->dtype != receive->dtype) {
        fail_mismatch(receive, message);
        return false;
    }
    if (receive->entry.node.next)
        --*count_of_posted(receive);
    tt_request_enter(receive, TT_MOVING);
    receive->source = message->source;
    receive->arrival = arrival;
    receive->transfer.bytes = message->bytes;
    repay(messages, message);
    if (message->send) {
        copy_bytes(receive->transfer.data, message->send->transfer.data, message->bytes);
        tt_request_enter(message->send, TT_DONE);
        tt_request_enter(receive, TT_DONE);
    } else if (message->is_offer) {
        tt_partner *p = messages->partners[message->source];
        receive->offer = message->offer;
        enter_table(messages, &receive->entry, TT_GRANTED_RECEIVES, p->rank, message->offer,
                    ++messages->clock);
        tt_dlist_insert(&p->awaited, &receive->queue);
        tt_partner_tell(messages, p, TT_GRANT, message->offer, 0);
    }
    return true;
}

static void ask_for(const tutti_request *receive, int rank)
{
    tt_partner *p = tt_partner_engage(receive->messages, rank);
    if (p && p->holds)
        tt_partner_tell(receive->messages, p, TT_WANT, 0, receive->tag);
}

void tt_receiver_start(tutti_request *receive)
{
    tt_messages *messages = receive->messages;
    uint32_t tag = (uint32_t)receive->tag;
    bool any = receive->peer == TUTTI_ANY_PEER;
    tt_request_enter(receive, TT_POSTED);
    tt_entry *entry =
        tt_table_first(&messages->table, tt_queue_key(TT_EARLY_MESSAGES, receive->peer, tag));
    if (entry) {
        tt_early *early =
            any ? TT_CONTAINER(entry, tt_early, by_tag) : TT_CONTAINER(entry, tt_early, by_source);
        if (match(receive, early, entry->order) && !early->is_offer) {
            copy_bytes(receive->transfer.data, early->data, early->bytes);
            tt_request_enter(receive, TT_DONE);
        }
        free_early(messages, early);
        return;
    }
    int end = any ? messages->comm->nranks : receive->peer + 1;
    for (int rank = any ? 0 : receive->peer; rank < end; rank++)
        ask_for(receive, rank);
    if (tt_comm_failed(messages->comm))
        return;
    enter_table(messages, &receive->entry, TT_POSTED_RECEIVES, receive->peer, tag, receive->order);
    ++*count_of_posted(receive);
}

/* The older of those for this source and for any, or NULL. */
static tutti_request *find_posted(const tt_messages *messages, int source, int tag)
{
    tutti_request *own = tt_request_find(messages, TT_POSTED_RECEIVES, source, (uint32_t)tag);
    if (messages->posted_for_any == 0)
        return own;
    tutti_request *any =
        tt_request_find(messages, TT_POSTED_RECEIVES, TUTTI_ANY_PEER, (uint32_t)tag);
    return !own || (any && any->order < own->order) ? any : own;
}

/* Gives a message to its receive, or keeps it. Its data, unless it is an offer, is `*shown` on the
 * link, or without a link in this rank's memory. */
static void arrive(tt_messages *messages, const tt_early *message, uint64_t order, tt_link *link,
                   const tt_message *shown)
{
    tutti_request *receive = find_posted(messages, message->source, message->tag);
    tt_early *early = receive ? NULL : copy_early(messages, message);
    if (receive ? !match(receive, message, order) : !early)
        return;
    char *place = receive ? receive->transfer.data : early->data;
    bool whole = true;
    if (link)
        whole = tt_link_receive(link, messages->comm->context->host, shown, place, false);
    else if (!message->is_offer)
        copy_bytes(place, shown->data, message->bytes);
    if (early && whole)
        keep_early(messages, early, order);
    else if (early)
        free(early);
    else if (whole && !message->is_offer)
        tt_request_enter(receive, TT_DONE);
}

static void hear_hold(tt_messages *messages, tt_partner *p, bool holds)
{
    p->holds = holds;
    TT_EACH_NODE (node, &messages->live) {
        const tutti_request *r = TT_CONTAINER(node, tutti_request, node);
        if (holds && r->state == TT_POSTED && (r->peer == p->rank || r->peer == TUTTI_ANY_PEER))
            ask_for(r, p->rank);
    }
}

/* No data of a withdrawn offer has come, so a receive that had it can look for another. */
static void hear_withdrawal(tt_messages *messages, const tt_partner *p, uint32_t offer)
{
    tutti_request *receive = tt_request_find(messages, TT_GRANTED_RECEIVES, p->rank, offer);
    if (receive)
        tt_receiver_start(receive);
    else
        drop_offer(messages, p->rank, offer);
}

static bool take_data(tt_messages *messages, tt_partner *p)
{
    tutti_request *receive = tt_queue_first(&p->awaited);
    if (!receive)
        return tt_link_break(p->in, EPROTO);
    tt_fault fault = {0};
    if (!tt_transfer_receive(&receive->transfer, tt_frame_make(TT_DATA, receive->offer, 0, 0),
                             p->in, messages->comm, &fault))
        return fault.kind != TT_NO_FAULT && tt_link_break(p->in, EPROTO);
    p->data_frames++;
    if (tt_transfer_is_through(&receive->transfer))
        tt_request_enter(receive, TT_DONE);
    return true;
}

/* `shown` is what a peek for no bytes has just given, if anything. */
static bool take_frame(tt_messages *messages, tt_partner *p, tt_message *shown)
{
    tt_frame_type type = (uint8_t)p->frame.call;
    tutti_dtype dtype = (uint8_t)(p->frame.call >> 8);
    uint64_t number = p->frame.count;
    int tag = (int)(p->frame.call >> 32);
    if (type == TT_DATA)
        return take_data(messages, p);
    if (type >= TT_PUT && type <= TT_SIGNAL)
        return tt_target_take(messages, p, type);
    bool eager = type == TT_EAGER;
    if (type > TT_WANT || (unsigned)dtype >= TT_DTYPES || p->frame_bytes != (eager ? number : 0) ||
        p->frame_bytes > TT_EAGER_BYTES)
        return tt_link_break(p->in, EPROTO);
    if (p->frame_bytes > 0 && !p->in->ops->peek(p->in, p->frame_bytes, NULL, shown))
        return false;
    if (eager || type == TT_OFFER) {
        tt_early message = {.source = p->rank,
                            .tag = tag,
                            .dtype = dtype,
                            .bytes = number,
                            .cost = tt_early_cost(number),
                            .is_offer = !eager,
                            .offer = eager ? 0 : p->offers_seen++};
        arrive(messages, &message, ++messages->clock, p->in, shown);
        /* The sender keeps one want for a tag, and may have spent it on this. */
        if (p->holds && find_posted(messages, p->rank, tag))
            tt_partner_tell(messages, p, TT_WANT, 0, tag);
        return !tt_comm_failed(messages->comm);
    }
    p->in->ops->release(p->in);
    if (type == TT_HOLD)
        hear_hold(messages, p, number != 0);
    else if (type == TT_WITHDRAW)
        hear_withdrawal(messages, p, (uint32_t)number);
    else
        tt_sender_hear(messages, p, type, number, tag);
    return true;
}

bool tt_receiver_pull(tt_messages *messages, tt_partner *p)
{
    int taken = 0;
    for (tt_message shown = {0}; taken < FRAMES_A_PASS && !p->in->failure; taken++) {
        if (!p->has_frame) {
            if (!(p->has_frame = p->in->ops->peek(p->in, 0, NULL, &shown)))
                break;
            p->frame = shown.signature;
            p->frame_bytes = shown.bytes;
        }
        if (!take_frame(messages, p, &shown))
            break;
        p->has_frame = false;
    }
    return taken > 0;
}

static tt_early describe_own(const tutti_request *request, int source)
{
    return (tt_early){.source = source,
                      .tag = request->tag,
                      .dtype = request->dtype,
                      .bytes = request->transfer.bytes};
}

void tt_receiver_withdraw(tutti_request *receive)
{
    if (receive->state == TT_DONE) {
        tt_early message = describe_own(receive, receive->source);
        arrive(receive->messages, &message, receive->arrival, NULL,
               &(tt_message){.data = receive->transfer.data});
    } else if (receive->entry.node.next) {
        --*count_of_posted(receive);
    }
    tt_request_enter(receive, TT_DONE);
}

void tt_receiver_take_own(tt_partner *self, tutti_request *send)
{
    tt_early message = describe_own(send, self->rank);
    int64_t cost = (int64_t)tt_early_cost(message.bytes);
    if (message.bytes <= TT_EAGER_BYTES && cost <= self->credit) {
        self->credit -= cost;
        message.cost = (size_t)cost;
    } else {
        message.is_offer = true;
        message.offer = send->offer = self->offers_sent++;
        message.send = send;
    }
    send->state = message.is_offer ? TT_OFFERED : TT_DONE;
    arrive(send->messages, &message, ++send->messages->clock, NULL,
           &(tt_message){.data = send->transfer.data});
}

void tt_receiver_withdraw_own(tt_partner *self, tutti_request *send)
{
    drop_offer(send->messages, self->rank, send->offer);
    send->state = TT_DONE;
}

void tt_receiver_free_early(tt_messages *messages)
{
    const tt_table *table = &messages->table;
    for (size_t i = 0; table->count > 0 && i < (size_t)1 << table->bits; i++) {
        while (!tt_dlist_is_empty(&table->buckets[i])) {
            tt_entry *entry = (tt_entry *)table->buckets[i].next;
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed entry has left its bucket
            if (entry->key >> 32 == tt_queue_key(TT_EARLY_MESSAGES, TUTTI_ANY_PEER, 0) >> 32)
                free_early(messages, TT_CONTAINER(entry, tt_early, by_tag));
            else
                tt_table_remove(&messages->table, entry);
        }
    }
}
