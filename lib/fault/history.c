#include "fault/history.h"

#include "fault/failure.h"

#include <string.h>

#define ANSWER_SECONDS 0.8
#define STALL_SECONDS 0.6 /* a rank that still waits has been seen to within this time */

enum { SHOWN = TT_RECENT_TRANSFERS };

/* A line for its state, and one for each call, the latest first. */
typedef struct history {
    uint64_t topic;
    char text[sizeof(tt_note) - sizeof(uint64_t)];
} history;

static void describe_state(tutti_comm *comm, history *h)
{
    pthread_mutex_lock(&comm->lock);
    tt_stall stall = comm->stall;
    bool failed = comm->failed;
    double when = failed ? comm->failed_at : tt_now();
    pthread_mutex_unlock(&comm->lock);
    bool waits = stall.seen > 0 && when < stall.seen + STALL_SECONDS &&
                 stall.begun == comm->calls + comm->transfers;
    tt_append(h->text, sizeof h->text, "%s",
              failed  ? waits ? "failed while waiting" : "failed"
              : waits ? "waiting"
                      : "not waiting");
    if (waits && stall.peer >= 0)
        tt_append(h->text, sizeof h->text, " for rank %d", stall.peer);
    if (waits)
        tt_append(h->text, sizeof h->text, " in %s",
                  tt_signature_describe(stall.call, stall.receiving).text);
}

static tt_call_text describe_transfer(const tutti_comm *comm, size_t at)
{
    const tt_turns *turns = comm->recent_transfers[at].turns;
    size_t peer = (size_t)((const char *)turns - (const char *)comm->remotes) / sizeof(tt_remote);
    bool receiving = turns == &comm->remotes[peer].receives;
    tt_call_text line = tt_signature_describe(
        (tt_signature){comm->recent_transfers[at].count, comm->recent_transfers[at].call},
        receiving);
    tt_append(line.text, sizeof line.text, " %s rank %zu", receiving ? "from" : "to", peer);
    return line;
}

static history recount(tutti_comm *comm)
{
    history h = {.topic = TT_ON_HISTORY};
    describe_state(comm, &h);
    uint32_t transfers = comm->transfers, calls = comm->calls;
    for (int shown = 0; shown < SHOWN; shown++) {
        size_t at = (transfers - 1) % TT_RECENT_TRANSFERS;
        tt_signature call = {.call = comm->recent_transfers[at].call};
        tt_call_text line;
        if (transfers > 0 && (int32_t)(tt_signature_number(call) - calls) >= 0) {
            line = describe_transfer(comm, at);
            transfers--;
        } else if (tt_comm_recall(comm, calls--, &call)) {
            line = tt_signature_describe(call, false);
        } else {
            break;
        }
        if (strlen(h.text) + strlen(line.text) + 6 > sizeof h.text)
            break;
        tt_append(h.text, sizeof h.text, "\n    %s", line.text);
    }
    return h;
}

void tt_history_log(tutti_comm *comm)
{
    tt_comm_print(comm, "%s", comm->failure.text);
    history h = recount(comm);
    for (char *rest, *line = strtok_r(h.text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        tt_comm_print(comm, "%s", line);
}

void tt_history_answer(tutti_comm *comm, tt_note *reply)
{
    history h = recount(comm);
    memcpy(reply, &h, sizeof h);
}

void tt_history_hear(tutti_comm *comm, int rank, const tt_note *note)
{
    pthread_mutex_lock(&comm->lock);
    if (comm->histories)
        comm->histories[rank] = *note;
    pthread_mutex_unlock(&comm->lock);
}

/* False for a rank that may yet answer. */
static bool find_history(tutti_comm *comm, int rank, history *h)
{
    pthread_mutex_lock(&comm->lock);
    memcpy(h, &comm->histories[rank], sizeof *h);
    tt_health health = comm->remotes[rank].health;
    pthread_mutex_unlock(&comm->lock);
    h->text[sizeof h->text - 1] = '\0';
    if (h->topic == TT_ON_HISTORY)
        return true;
    tt_append(h->text, sizeof h->text, "%s", tt_health_fate(health, "does not answer"));
    return tt_health_is_gone(health);
}

/* One dump runs at a time. */
static bool claim(tutti_comm *comm, tt_note *histories)
{
    pthread_mutex_lock(&comm->lock);
    bool claimed = !histories || !comm->histories;
    if (claimed)
        comm->histories = histories;
    pthread_mutex_unlock(&comm->lock);
    return claimed;
}

static void collect(tutti_comm *comm)
{
    double deadline = tt_now() + ANSWER_SECONDS;
    tt_note own;
    tt_history_answer(comm, &own);
    tt_history_hear(comm, comm->rank, &own);
    /* Twice, since a note that has not left gives way to a stalled call's. */
    for (int round = 1; round >= 0; round--) {
        history h;
        for (int rank = 0; rank < comm->nranks; rank++)
            if (!find_history(comm, rank, &h))
                tt_comm_post(comm, rank, &(uint64_t){TT_ON_HISTORY}, sizeof(uint64_t));
        for (int rank = 0; rank < comm->nranks; rank++)
            while (!find_history(comm, rank, &h) &&
                   tt_now() < deadline - round * ANSWER_SECONDS / 2)
                tt_nap(1e-3);
    }
}

/* Neighbours with the same history share an entry. */
static void write_all(tutti_comm *comm, char *text, size_t capacity)
{
    for (int first = 0, end; first < comm->nranks; first = end) {
        history h, next;
        find_history(comm, first, &h);
        for (end = first + 1; end < comm->nranks; end++) {
            find_history(comm, end, &next);
            if (strcmp(h.text, next.text) != 0)
                break;
        }
        tt_append(text, capacity, "rank %d", first);
        if (end > first + 1)
            tt_append(text, capacity, " to rank %d", end - 1);
        tt_append(text, capacity, ": %s\n", h.text);
        capacity -= strlen(text);
        text += strlen(text);
    }
}

tutti_status tt_history_dump(tutti_comm *comm, char *text, size_t capacity, tt_error *error)
{
    if (!comm->connected) {
        tt_append(text, capacity, "init %s\n", tt_comm_failed(comm) ? "failed" : "is not over");
        return TUTTI_OK;
    }
    tt_note *histories = calloc((size_t)comm->nranks, sizeof *histories);
    if (!histories)
        return tt_fail_memory(error);
    while (!claim(comm, histories))
        tt_nap(1e-3);
    collect(comm);
    write_all(comm, text, capacity);
    claim(comm, NULL);
    free(histories);
    return TUTTI_OK;
}
