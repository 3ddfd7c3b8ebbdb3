#include "messages/partner.h"

#include "fault/failure.h"

#define FIRST_NUDGE_SECONDS 1e-3
#define LAST_NUDGE_SECONDS 0.25

void tt_messages_lack_memory(tt_messages *messages)
{
    tt_error error;
    (void)tt_fail_memory(&error);
    tt_comm_fail(messages->comm, &error);
}

static tutti_status connect_links(tt_messages *messages, tt_partner *partner, tt_error *error)
{
    const tutti_comm *comm = messages->comm;
    /* In the context's order, since siblings that order their ranks otherwise share the sockets. */
    bool upward = comm->context->rank < comm->members[partner->rank].peer;
    TT_TRY(tt_comm_connect_link(comm, messages->links, partner->rank, TT_CHANNELS + upward,
                                &partner->out, error));
    return tt_comm_connect_link(comm, messages->links, partner->rank, TT_CHANNELS + !upward,
                                &partner->in, error);
}

static tt_partner *make_partner(tt_messages *messages, int rank)
{
    tutti_comm *comm = messages->comm;
    if (!messages->partners)
        messages->partners = calloc((size_t)comm->nranks, sizeof(tt_partner *));
    tt_partner *p =
        messages->partners && tt_table_open(&messages->table) ? malloc(sizeof *p) : NULL;
    if (!p) {
        tt_messages_lack_memory(messages);
        return NULL;
    }
    *p = (tt_partner){rank, .credit = tt_full_credit(messages)};
    tt_dlist *lists[] = {&p->node,     &p->wanted, &p->backlog, &p->granted,
                         &p->settling, &p->wants,  &p->awaited};
    for (size_t i = 0; i < TT_LENGTH(lists); i++)
        tt_dlist_init(lists[i]);
    tt_error error;
    if (rank == comm->rank || connect_links(messages, p, &error) == TUTTI_OK)
        return messages->partners[rank] = p;
    free(p);
    tt_comm_fail(comm, &error);
    return NULL;
}

tt_partner *tt_partner_engage(tt_messages *messages, int rank)
{
    tt_partner *p = messages->partners ? messages->partners[rank] : NULL;
    if (TT_UNLIKELY(!p) && !(p = make_partner(messages, rank)))
        return NULL;
    if (p->out && tt_dlist_is_empty(&p->node))
        tt_dlist_insert(&messages->engaged, &p->node);
    return p;
}

bool tt_partner_is_idle(const tt_messages *messages, const tt_partner *p)
{
    bool sends = p->frames.count > 0 || p->offered > 0 || !tt_dlist_is_empty(&p->wanted) ||
                 !tt_dlist_is_empty(&p->backlog) || !tt_dlist_is_empty(&p->granted) ||
                 !tt_dlist_is_empty(&p->settling) ||
                 (p->out->pushes && p->out->settled < p->out->posted && !p->out->broken);
    bool receives = p->posted > 0 || messages->posted_for_any > 0 ||
                    !tt_dlist_is_empty(&p->awaited) || p->nudged_until > 0;
    bool serves = p->accesses.served && !p->in->broken;
    return !sends && !receives && !serves && !p->accesses.awaits_answer;
}

void tt_partner_tell(tt_messages *messages, tt_partner *partner, tt_frame_type type,
                     uint64_t number, int tag)
{
    tt_partner_engage(messages, partner->rank);
    if (!TT_PUSH(partner->frames, tt_frame_make(type, number, tag, 0)))
        tt_messages_lack_memory(messages);
}

void tt_partner_await(const tt_partner *p, bool sends, tt_stall *stall)
{
    tt_stall_await(stall, p->rank, p->in->watched);
    if (p->in->broken || p->out->failure)
        stall->fault = tt_link_fault(p->out->failure ? p->out : p->in);
    else if (p->out->broken && sends)
        stall->fault = tt_link_fault(p->out);
}

double tt_partner_nudge(tutti_comm *comm, tt_partner *p, double since, double now)
{
    double pause = TT_MIN(FIRST_NUDGE_SECONDS + (now - since), LAST_NUDGE_SECONDS);
    double due = TT_MAX(since + FIRST_NUDGE_SECONDS, p->nudged + pause / 2);
    if (now < due)
        return due;
    tt_comm_post(comm, p->rank, (uint64_t[]){TT_ON_MESSAGES, (uint64_t)comm->rank},
                 2 * sizeof(uint64_t));
    p->nudged = now;
    return now + pause;
}

void tt_want_free(tt_messages *messages, tt_want *want)
{
    tt_table_remove(&messages->table, &want->entry);
    tt_dlist_remove(&want->node);
    free(want);
}

void tt_partner_forget_wants(tt_messages *messages, tt_partner *partner)
{
    TT_EACH_NODE (node, &partner->wants)
        tt_want_free(messages, TT_CONTAINER(node, tt_want, node));
}

void tt_partner_free(tt_messages *messages, tt_partner *partner)
{
    tt_partner_forget_wants(messages, partner);
    free(partner->accesses.at_window);
    free(partner->accesses.at_buffer);
    free(partner->frames.items);
    free(partner);
}

tt_signature tt_request_signature(const tutti_request *request)
{
    tt_signature signature = tt_signature_make(
        TT_SEND, request->capacity / tt_dtype_bytes(request->dtype), request->dtype, TT_TAGGED, 0);
    tt_signature_set_number(&signature, (uint32_t)request->tag);
    return signature;
}
