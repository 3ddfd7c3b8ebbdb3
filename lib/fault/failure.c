#include "fault/failure.h"

#include "fault/history.h"
#include "launch/subset.h"
#include "ports/platform.h"

#include <string.h>

#define ANNOUNCE_SECONDS 0.3
#define WATCH_SECONDS 0.5

/* Questions, answers and notices are all this. */
typedef struct report {
    uint64_t topic;
    int32_t killed; /* as in the communicator */
    uint32_t calls;
    tt_signature call; /* the asker's latest collective, and in an answer that of the same number */
    uint32_t has_call;
    tt_error failure; /* as the peers should see it */
} report;

_Static_assert(sizeof(report) <= sizeof(tt_note), "a report fits in a note");

static bool stick(tutti_comm *comm, const tt_error *error, bool *connected)
{
    pthread_mutex_lock(&comm->lock);
    bool first = !comm->failed;
    if (first) {
        comm->failure = *error;
        comm->failed_at = tt_now();
        comm->failed = true;
    }
    *connected = comm->connected;
    pthread_mutex_unlock(&comm->lock);
    if (!*connected)
        return first;
    if (first && comm->settings.log_level >= TT_LOG_WARN)
        tt_history_log(comm);
    tt_bell_ring(comm->bell);
    return first;
}

bool tt_comm_stick(tutti_comm *comm, const tt_error *error)
{
    return stick(comm, error, &(bool){false});
}

/* The call is written before its count and read after it, so a newer call's count is noticed. */
bool tt_comm_recall(const tutti_comm *comm, uint32_t number, tt_signature *signature)
{
    if (comm->calls - number >= TT_RECENT_CALLS)
        return false;
    signature->count = comm->recent[number % TT_RECENT_CALLS].count;
    signature->call = comm->recent[number % TT_RECENT_CALLS].call;
    return number != 0 && tt_signature_number(*signature) == number;
}

static void write_report(const tutti_comm *comm, uint32_t number, tt_note *note)
{
    report r;
    memset(&r, 0, sizeof r);
    r.topic = TT_ON_HEALTH;
    r.killed = comm->killed;
    r.calls = comm->calls;
    r.has_call = tt_comm_recall(comm, number, &r.call);
    tutti_status status = tt_comm_failed(comm) ? comm->failure.status : TUTTI_OK;
    if (status == TUTTI_ERR_SYSTEM || status == TUTTI_ERR_DEVICE)
        tt_error_set(&r.failure, TUTTI_ERR_PEER, "rank %d failed: %s", comm->rank,
                     comm->failure.text);
    else if (status != TUTTI_OK)
        tt_error_set(&r.failure, status == TUTTI_ERR_ABORTED ? TUTTI_ERR_PEER : status, "%s",
                     comm->failure.text);
    memset(note, 0, sizeof *note);
    memcpy(note, &r, sizeof r);
}

static void keep_health(tutti_comm *comm, int rank, tt_health health)
{
    pthread_mutex_lock(&comm->lock);
    comm->remotes[rank].health = health;
    pthread_mutex_unlock(&comm->lock);
    if (health.delivery != TT_ANSWERED || health.disagrees)
        tt_bell_ring(comm->bell);
}

/* Only the control thread calls this. Returns whether it is news. */
static bool note_death(tutti_comm *comm, int rank)
{
    if (comm->killed >= 0 || rank < 0 || rank >= comm->nranks)
        return false;
    comm->killed_at = tt_now();
    comm->killed = rank;
    keep_health(comm, rank, (tt_health){.time = tt_now(), .delivery = TT_PROCESS_KILLED});
    return true;
}

tutti_status tt_comm_check_deaths(const tutti_comm *comm, double now, tt_error *error)
{
    if (comm->killed < 0 || now < comm->killed_at + TT_GRACE_SECONDS)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_PEER, "rank %d died", comm->killed);
}

static report read_report(tutti_comm *comm, const tt_note *note)
{
    report r;
    memcpy(&r, note, sizeof r);
    r.failure.text[sizeof r.failure.text - 1] = '\0';
    if ((unsigned)r.failure.status > TUTTI_ERR_SYSTEM)
        r.failure.status = TUTTI_ERR_PEER;
    note_death(comm, r.killed);
    if (r.failure.status != TUTTI_OK)
        tt_comm_stick(comm, &r.failure);
    return r;
}

static uint64_t topic_of(const tt_note *note)
{
    uint64_t topic;
    memcpy(&topic, note, sizeof topic);
    return topic;
}

static void answer(void *context, const tt_note *note, tt_note *reply)
{
    uint64_t topic = topic_of(note);
    if (topic == TT_ON_HEALTH)
        write_report(context, tt_signature_number(read_report(context, note).call), reply);
    else if (topic == TT_ON_HISTORY)
        tt_history_answer(context, reply);
    else if (topic == TT_ON_SHRINKING)
        tt_vote_answer(context, note, reply);
    else if (topic == TT_ON_SUBSET)
        tt_summons_answer(context, note);
    memcpy(reply, &topic, sizeof topic);
}

static void ask_all(tutti_comm *comm)
{
    for (int peer = 0; peer < comm->nranks; peer++)
        if (peer != comm->rank)
            tt_comm_ask(comm, peer);
}

static void sight(tutti_comm *comm, int rank, tt_delivery delivery, const tt_note *note)
{
    tt_health health = {.time = tt_now(), .delivery = delivery};
    if (note) {
        report r = read_report(comm, note);
        tt_signature mine;
        health.calls = r.calls;
        health.call = r.call;
        health.disagrees = r.has_call && tt_comm_recall(comm, tt_signature_number(r.call), &mine) &&
                           (mine.call != r.call.call || mine.count != r.call.count);
        if (health.disagrees)
            health.own_call = mine;
    }
    keep_health(comm, rank, health);
}

static void hear(void *context, int rank, tt_delivery delivery, const tt_note *note)
{
    uint64_t topic = note ? topic_of(note) : TT_ON_HEALTH;
    if (topic == TT_ON_HEALTH)
        sight(context, rank, delivery, note);
    else if (topic == TT_ON_HISTORY)
        tt_history_hear(context, rank, note);
    else if (topic == TT_ON_SHRINKING)
        tt_vote_hear(context, rank, note);
    if (delivery == TT_PROCESS_KILLED && note_death(context, rank) && !tt_comm_failed(context))
        ask_all(context);
}

const tt_mail_handler tt_comm_mail = {answer, hear};

void tt_comm_post(tutti_comm *comm, int peer, const void *contents, size_t bytes)
{
    tt_note note = {0};
    memcpy(&note, contents, bytes);
    tt_mailbox_post(comm->mailbox, peer, &comm->remotes[peer].contact, &note);
}

void tt_comm_ask(tutti_comm *comm, int peer)
{
    tt_note note;
    write_report(comm, comm->calls, &note);
    tt_comm_post(comm, peer, &note, sizeof note);
}

/* It waits for the answer, or a death just after init would look like any other end. */
void tt_comm_watch_neighbour(tutti_comm *comm)
{
    int next = (comm->rank + 1) % comm->nranks;
    const tt_contact *contact = &comm->remotes[next].contact;
    if (memcmp(contact, &comm->remotes[comm->rank].contact, sizeof *contact) == 0)
        return;
    tt_note note;
    write_report(comm, 0, &note);
    tt_mailbox_watch(comm->mailbox, next, contact, &note);
    double start = tt_now();
    while (tt_comm_health(comm, next).time == 0 && tt_now() < start + WATCH_SECONDS)
        tt_nap(1e-4 + (tt_now() - start) / 4);
}

tt_health tt_comm_health(tutti_comm *comm, int peer)
{
    pthread_mutex_lock(&comm->lock);
    tt_health health = comm->remotes[peer].health;
    pthread_mutex_unlock(&comm->lock);
    return health;
}

static void announce(tutti_comm *comm)
{
    ask_all(comm);
    tt_mailbox_flush(comm->mailbox, tt_now() + ANNOUNCE_SECONDS);
}

void tt_comm_fail(tutti_comm *comm, const tt_error *error)
{
    comm->announcers++;
    bool connected;
    if (stick(comm, error, &connected) && connected)
        announce(comm);
    comm->announcers--;
}

void tt_comm_conclude_init(tutti_comm *comm, const tt_error *error)
{
    if (error->status != TUTTI_OK)
        tt_comm_stick(comm, error);
    pthread_mutex_lock(&comm->lock);
    comm->connected = error->status == TUTTI_OK;
    bool failed = comm->failed;
    pthread_mutex_unlock(&comm->lock);
    if (failed)
        tt_log(comm, TT_LOG_WARN, "%s", comm->failure.text);
    /* An abort that came too late for the meeting. */
    if (failed && comm->connected && comm->aborted)
        announce(comm);
}

void tt_comm_fail_mismatch(tutti_comm *comm, tt_signature mine, int peer, tt_signature theirs)
{
    /* A message left over from an earlier call shows that the ranks parted there. */
    tt_signature then;
    if (tt_comm_recall(comm, tt_signature_number(theirs), &then) &&
        (then.call != theirs.call || then.count != theirs.count))
        mine = then;
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_MISMATCH, "ranks disagree: rank %d made %s, but rank %d made %s",
                 peer, tt_signature_describe(theirs, false).text, comm->rank,
                 tt_signature_describe(mine, true).text);
    tt_comm_fail(comm, &error);
}

void tt_comm_fail_after(tutti_comm *comm, const tt_error *earlier)
{
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_ABORTED,
                 "rank %d gave up a call that was queued behind one that failed: %s", comm->rank,
                 earlier->text);
    tt_comm_fail(comm, &error);
}
