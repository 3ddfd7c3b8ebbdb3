#include "launch/life.h"

#include "call/open.h"
#include "call/record.h"
#include "comm/placement.h"
#include "fault/deaths.h"
#include "fault/dump.h"
#include "fault/failure.h"
#include "launch/children.h"
#include "launch/launcher.h"
#include "messages/driving.h"
#include "messages/messages.h"

static uint64_t word_of(const tt_note *note, size_t place)
{
    uint64_t word;
    memcpy(&word, note->bytes + place * sizeof word, sizeof word);
    return word;
}

static void answer(void *context, const tt_note *note, tt_note *reply)
{
    tutti_comm *comm = context;
    uint64_t topic = word_of(note, 0);
    if (topic == TT_ON_HEALTH)
        tt_health_answer(comm, note, reply);
    else if (topic == TT_ON_HISTORY)
        tt_dump_answer(comm, reply);
    else if (topic == TT_ON_SHRINKING)
        tt_vote_answer(comm, &comm->children->vote, note, reply);
    else if (topic == TT_ON_SUBSET)
        tt_invitation_answer(comm, &comm->children->subsets, note, reply);
    else if (topic == TT_ON_GROWING)
        tt_growth_answer(comm, &comm->children->growth, note, reply);
    else if (topic == TT_ON_MESSAGES)
        tt_messages_hear_nudge(comm, (int)word_of(note, 1));
    memcpy(reply, &topic, sizeof topic);
}

static void hear(void *context, int peer, tt_delivery delivery, const tt_note *note)
{
    tutti_comm *comm = context;
    int rank = tt_comm_rank_of(comm, peer);
    uint64_t topic = note ? word_of(note, 0) : TT_ON_HEALTH;
    if (topic == TT_ON_HEALTH)
        tt_health_hear(comm, rank, delivery, note);
    else if (topic == TT_ON_HISTORY)
        tt_dump_hear(comm, rank, note);
    else if (topic == TT_ON_SHRINKING)
        tt_vote_hear(comm, &comm->children->vote, rank, note);
    else if (topic == TT_ON_SUBSET)
        tt_invitation_hear(comm, &comm->children->subsets, rank, note);
    else if (topic == TT_ON_GROWING)
        tt_growth_hear(comm, &comm->children->growth, rank, note);
}

tutti_status tt_comm_listen(tutti_comm *comm, tt_secret key, tt_error *error)
{
    static const tt_mail_handler handler = {answer, hear};
    comm->key = key;
    if (!(comm->children = calloc(1, sizeof(tt_children))))
        return tt_fail_memory(error);
    TT_TRY(tt_comm_open_links(comm, &comm->links, "calls", tt_comm_trim, comm, error));
    TT_TRY(tt_messages_open(comm, error));
    return tt_mailbox_open(&comm->mailbox, key, comm->context->rank, &handler, comm, error);
}

tutti_status tt_comm_place(tutti_comm *comm, const tutti_comm *parent, const int *ranks, int count,
                           tt_error *error)
{
    tt_comm_member *members = calloc((size_t)count, sizeof *members);
    if (!members)
        return tt_fail_memory(error);
    pthread_mutex_lock(&comm->lock);
    for (int rank = 0; rank < count; rank++) {
        members[rank].peer = parent ? parent->members[ranks[rank]].peer : rank;
        members[rank].parent_rank = parent ? ranks[rank] : -1;
        if (parent && ranks[rank] == parent->rank)
            comm->rank = rank;
    }
    if (parent)
        comm->nranks = count;
    tt_assert(comm->rank >= 0 && members[comm->rank].peer == comm->context->rank);
    comm->members = members;
    /* Until its meeting is over, that tells the first of a family of any failure. */
    comm->placed = parent != NULL;
    pthread_mutex_unlock(&comm->lock);
    tt_deaths_join(comm);
    TT_TRY(tt_comm_survey(comm, error));
    comm->links->nranks = count;
    comm->links->slot_bytes = comm->selector.message_bytes;
    tt_messages_place(comm);
    return TUTTI_OK;
}

tutti_status tt_comm_open_device(tutti_comm *comm, tt_error *error)
{
    const tt_settings *settings = &comm->context->settings;
    comm->device = comm->context->host;
    if (settings->device == tt_devices[0])
        return TUTTI_OK;
    return settings->device->open(&comm->device, &settings->device_params, error);
}

/* -1 unless a launcher has started a process for each rank. */
static int launched_rank(const tutti_comm *comm)
{
    tt_launch launch;
    bool knows = tt_setting("TUTTI_RECORD") && tt_launch_read(&launch, &(tt_error){0}) == TUTTI_OK;
    return knows && launch.nranks >= comm->nranks ? launch.rank : -1;
}

tutti_status tt_comm_equip(tutti_comm *comm, tt_gather *gather, void *context, tt_error *error)
{
    TT_TRY(tt_calls_open(comm, gather, context, error));
    TT_TRY(tt_record_join(comm, launched_rank(comm), error));
    tt_deaths_watch(comm);
    return TUTTI_OK;
}

static void close_mailbox(tutti_comm *comm)
{
    /* An abort from another thread may be what ended the queued calls, and must finish too. */
    for (double start = tt_now(); comm->visitors > 0;)
        tt_doze(start);
    if (tt_comm_failed(comm))
        tt_comm_has_announced(comm, true);
    tt_note last_word;
    bool has_one = tt_vote_last_word(comm, &comm->children->vote, &last_word);
    tt_mailbox_close(comm->mailbox, has_one ? &last_word : NULL);
}

void tt_comm_close(tutti_comm *comm)
{
    tt_context *context = comm->context;
    tt_calls_drain(comm);
    tt_messages_close(comm);
    if (comm->mailbox)
        close_mailbox(comm);
    tt_deaths_leave(comm);
    if (comm->links && tt_comm_failed(comm))
        tt_links_revoke(comm->links);
    tt_links_close(comm->links);

    pthread_mutex_lock(&comm->lock);
    comm->destroyed = true;
    tt_calls_free(comm);
    pthread_mutex_unlock(&comm->lock);
    tt_error gone;
    tt_error_set(&gone, TUTTI_ERR_USAGE, "the communicator of rank %d has been destroyed",
                 comm->rank);
    tt_comm_stick(comm, &gone);

    tt_claims_release_all(&comm->claims);
    if (comm->device && comm->device != context->host)
        comm->device->ops->close(comm->device);
    tt_selector_free(&comm->selector);
    if (comm->children)
        free(comm->children->subsets.latest);
    free(comm->children);
    free(comm->members);
    tt_comm_unreference(comm);
    tt_context_unreference(context);
}

tutti_status tt_child_open(tutti_comm **child, const tutti_comm *parent, tt_child_name name,
                           bool afresh, tt_error *error)
{
    _Static_assert(sizeof name == 16, "it has no padding to sign");
    if (!(*child = tt_comm_new(parent->context)))
        return tt_fail_memory(error);
    (*child)->timeout = tt_comm_timeout(parent);
    tt_secret key = tt_sign(parent->key, &name, sizeof name);
    (*child)->generation = afresh ? (uint64_t)tt_secret_for(key, "generation") : parent->generation;
    tutti_status status = tt_comm_listen(*child, key, error);
    if (status != TUTTI_OK) {
        tt_comm_close(*child);
        *child = NULL;
    }
    return status;
}

static tutti_status gather_by_messages(void *comm, const void *mine, size_t bytes, void *all,
                                       tt_error *error)
{
    return tt_messages_gather(comm, mine, bytes, all, error);
}

/* One that has lost a member meanwhile is made all the same, so that it can be shrunk. */
tutti_status tt_child_finish(tutti_comm *child, tt_error *error)
{
    tt_log(child, TT_LOG_INFO, "is a child, and shares the transports of rank %d of %d",
           child->context->rank, child->context->nranks);
    error->status = tt_comm_open_device(child, error);
    if (error->status == TUTTI_OK)
        error->status = tt_comm_equip(child, gather_by_messages, child, error);
    bool by_another = error->status == TUTTI_ERR_PEER || error->status == TUTTI_ERR_TIMEOUT;
    if (by_another && tt_comm_failed(child))
        error->status = TUTTI_OK;
    tt_comm_conclude_init(child, error);
    return error->status;
}
