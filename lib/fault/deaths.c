#include "fault/deaths.h"

#include "fault/failure.h"

#define WATCH_SECONDS 0.5

/* Up to this size a rank watches all on other hosts, so that any survivors can prove who is dead.
 */
enum { MAX_WATCHING_ALL = 32 };

static tt_note make_note(int32_t killed)
{
    tt_note note = {0};
    memcpy(&note, &killed, sizeof killed);
    return note;
}

/* Returns whether it is news. */
static bool note_death(tt_context *context, int peer)
{
    pthread_mutex_lock(&context->lock);
    bool news = peer >= 0 && peer < context->nranks && !context->peers[peer].killed;
    if (news) {
        context->peers[peer].killed = true;
        context->peers[peer].ended = true;
        TT_EACH_NODE (node, &context->comms) {
            tutti_comm *comm = TT_CONTAINER(node, tutti_comm, node);
            tt_comm_note_death(comm, tt_comm_rank_of(comm, peer));
        }
    }
    pthread_mutex_unlock(&context->lock);
    return news;
}

static void answer(void *context, const tt_note *note, tt_note *reply)
{
    (void)reply;
    int32_t killed;
    memcpy(&killed, note, sizeof killed);
    note_death(context, killed);
}

static void hear(void *argument, int peer, tt_delivery delivery, const tt_note *reply)
{
    (void)reply;
    tt_context *context = argument;
    context->peers[peer].heard = true;
    if (delivery > TT_CALL_REFUSED)
        context->peers[peer].ended = true;
    if (delivery != TT_PROCESS_KILLED)
        return;
    if (!note_death(context, peer) || !context->peers[peer].follows)
        return;
    tt_note note = make_note(peer);
    for (int other = 0; other < context->nranks; other++)
        if (other != context->rank && other != peer)
            tt_mailbox_post(context->mailbox, other, &context->peers[other].contact, &note);
}

tutti_status tt_deaths_listen(tt_context *context, tt_error *error)
{
    static const tt_mail_handler handler = {answer, hear};
    return tt_mailbox_open(&context->mailbox, tt_secret_for(context->secret, "deaths"),
                           context->rank, &handler, context, error);
}

void tt_deaths_join(tutti_comm *comm)
{
    tt_context *context = comm->context;
    pthread_mutex_lock(&context->lock);
    tt_dlist_insert(&context->comms, &comm->node);
    for (int rank = 0; rank < comm->nranks; rank++)
        if (tt_comm_peer(comm, rank)->killed)
            tt_comm_note_death(comm, rank);
    pthread_mutex_unlock(&context->lock);
}

void tt_deaths_leave(tutti_comm *comm)
{
    pthread_mutex_lock(&comm->context->lock);
    tt_dlist_remove(&comm->node);
    pthread_mutex_unlock(&comm->context->lock);
}

static void watch(tt_context *context, int peer, bool follows)
{
    tt_remote *remote = &context->peers[peer];
    tt_distance distance =
        tt_contact_distance(&context->peers[context->rank].contact, &remote->contact);
    if (distance == TT_SAME_PROCESS || (distance == TT_SAME_HOST && !follows))
        return;
    if (follows)
        remote->follows = true;
    tt_note note = make_note(-1);
    if (!atomic_exchange(&remote->watched, true))
        tt_mailbox_watch(context->mailbox, peer, &remote->contact, &note);
}

/* It waits for the answers, or a death just afterwards would look like any other end. */
void tt_deaths_watch(tutti_comm *comm)
{
    int count = comm->nranks <= MAX_WATCHING_ALL ? comm->nranks - 1 : 1;
    for (int i = 1; i <= count; i++)
        watch(comm->context, comm->members[(comm->rank + i) % comm->nranks].peer, i == 1);
    double start = tt_now();
    for (int i = 1; i <= count; i++) {
        tt_remote *peer =
            &comm->context->peers[comm->members[(comm->rank + i) % comm->nranks].peer];
        while (peer->watched && !peer->heard && tt_now() < start + WATCH_SECONDS)
            tt_doze(start);
        /* No later child waits again for one that is silent. */
        peer->heard = peer->watched;
    }
}
