#include "fault/failure.h"

#include "fault/history.h"

#include <string.h>

#define ANNOUNCE_SECONDS 0.3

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

static bool stick(tutti_comm *comm, const tt_error *error, bool *placed)
{
    pthread_mutex_lock(&comm->lock);
    bool first = !comm->failed;
    if (first) {
        comm->failure = *error;
        comm->failed_at = tt_now();
        comm->failed = true;
    }
    *placed = comm->placed;
    bool logs = first && comm->made && !comm->destroyed && comm->log_level >= TT_LOG_WARN;
    pthread_mutex_unlock(&comm->lock);
    if (logs)
        tt_history_log(comm);
    if (first)
        tt_alarm_ring(&comm->context->alarm);
    return first;
}

bool tt_comm_stick(tutti_comm *comm, const tt_error *error)
{
    return stick(comm, error, &(bool){false});
}

static void write_report(const tutti_comm *comm, uint32_t number, tt_note *note)
{
    report r;
    memset(&r, 0, sizeof r);
    r.topic = TT_ON_HEALTH;
    r.killed = comm->killed;
    r.calls = comm->history.calls;
    r.has_call = tt_history_recall(&comm->history, number, &r.call);
    tutti_status status = tt_comm_failed(comm) ? comm->failure.status : TUTTI_OK;
    if (status == TUTTI_ERR_SYSTEM || status == TUTTI_ERR_DEVICE || status == TUTTI_ERR_ARGUMENT)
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
    if (health.delivery == TT_CALL_REFUSED && tt_comm_peer(comm, rank)->ended)
        health.delivery = TT_PROCESS_GONE;
    if (health.delivery != TT_CALL_REFUSED || !tt_health_is_dead(comm->members[rank].health))
        comm->members[rank].health = health;
    pthread_mutex_unlock(&comm->lock);
    if (health.delivery != TT_ANSWERED || health.disagrees)
        tt_alarm_ring(&comm->context->alarm);
}

void tt_comm_note_death(tutti_comm *comm, int rank)
{
    pthread_mutex_lock(&comm->lock);
    bool news = comm->members && comm->killed < 0 && rank >= 0 && rank < comm->nranks;
    if (news) {
        comm->killed_at = tt_now();
        comm->killed = rank;
    }
    pthread_mutex_unlock(&comm->lock);
    if (news)
        keep_health(comm, rank, (tt_health){.time = tt_now(), .delivery = TT_PROCESS_KILLED});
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
    tt_comm_note_death(comm, r.killed);
    if (r.failure.status != TUTTI_OK)
        tt_comm_stick(comm, &r.failure);
    return r;
}

void tt_health_answer(tutti_comm *comm, const tt_note *note, tt_note *reply)
{
    write_report(comm, tt_signature_number(read_report(comm, note).call), reply);
}

void tt_health_hear(tutti_comm *comm, int rank, tt_delivery delivery, const tt_note *note)
{
    tt_health health = {.time = tt_now(), .delivery = delivery};
    if (note) {
        report r = read_report(comm, note);
        tt_signature mine;
        health.calls = r.calls;
        health.call = r.call;
        health.disagrees = r.has_call &&
                           tt_history_recall(&comm->history, tt_signature_number(r.call), &mine) &&
                           (mine.call != r.call.call || mine.count != r.call.count);
        if (health.disagrees)
            health.own_call = mine;
    }
    keep_health(comm, rank, health);
}

void tt_comm_post(tutti_comm *comm, int rank, const void *contents, size_t bytes)
{
    tt_note note = {0};
    memcpy(&note, contents, bytes);
    tt_mailbox_post(comm->mailbox, comm->members[rank].peer, &tt_comm_peer(comm, rank)->contact,
                    &note);
}

static void post_report(tutti_comm *comm, int rank)
{
    tt_note note;
    write_report(comm, comm->history.calls, &note);
    tt_comm_post(comm, rank, &note, sizeof note);
}

bool tt_comm_ask(tutti_comm *comm, int rank, double since)
{
    tt_comm_member *member = &comm->members[rank];
    pthread_mutex_lock(&comm->lock);
    bool due = member->asked < since && !tt_health_is_gone(member->health);
    if (due)
        member->asked = tt_now();
    pthread_mutex_unlock(&comm->lock);
    if (due)
        post_report(comm, rank);
    return due;
}

tt_health tt_comm_health(tutti_comm *comm, int rank)
{
    pthread_mutex_lock(&comm->lock);
    tt_health health = comm->members[rank].health;
    pthread_mutex_unlock(&comm->lock);
    return health;
}

static void announce(tutti_comm *comm)
{
    for (int rank = 0; rank < comm->nranks; rank++)
        if (rank != comm->rank)
            post_report(comm, rank);
}

void tt_comm_fail(tutti_comm *comm, const tt_error *error)
{
    comm->visitors++;
    bool placed;
    if (stick(comm, error, &placed) && placed)
        announce(comm);
    comm->visitors--;
}

bool tt_comm_has_announced(tutti_comm *comm, bool wait)
{
    tt_assert(tt_comm_failed(comm));
    double deadline = comm->failed_at + ANNOUNCE_SECONDS;
    return !comm->placed || tt_now() >= deadline ||
           tt_mailbox_flush(comm->mailbox, wait ? deadline : 0);
}

void tt_comm_conclude_init(tutti_comm *comm, const tt_error *error)
{
    if (error->status != TUTTI_OK)
        tt_comm_fail(comm, error);
    pthread_mutex_lock(&comm->lock);
    comm->made = error->status == TUTTI_OK;
    comm->placed |= comm->made;
    bool failed = comm->failed;
    pthread_mutex_unlock(&comm->lock);
    if (failed)
        tt_log(comm, TT_LOG_WARN, "%s", comm->failure.text);
    /* An abort that came too late for the meeting, or too early for the mail. */
    if (failed && comm->placed && comm->aborted)
        announce(comm);
}

void tt_comm_fail_device(tutti_comm *comm, const char *call, const tt_error *cause)
{
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_DEVICE, "the device of rank %d failed in %s: %s", comm->rank,
                 call, cause->text);
    tt_comm_fail(comm, &error);
}

void tt_comm_fail_mismatch(tutti_comm *comm, tt_signature mine, int rank, tt_signature theirs)
{
    /* A message left over from an earlier call shows that the ranks parted there. */
    tt_signature then;
    if (tt_history_recall(&comm->history, tt_signature_number(theirs), &then) &&
        (then.call != theirs.call || then.count != theirs.count))
        mine = then;
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_MISMATCH, "ranks disagree: rank %d made %s, but rank %d made %s",
                 rank, tt_signature_describe(theirs, false).text, comm->rank,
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
