#include "fault/dump.h"

#include "fault/failure.h"
#include "fault/history.h"

#define ANSWER_SECONDS 0.8

typedef struct history {
    uint64_t topic;
    char text[TT_HISTORY_TEXT_BYTES];
} history;

void tt_dump_answer(tutti_comm *comm, tt_note *reply)
{
    history h = {.topic = TT_ON_HISTORY};
    tt_history_describe(comm, h.text);
    memcpy(reply, &h, sizeof h);
}

void tt_dump_hear(tutti_comm *comm, int rank, const tt_note *note)
{
    pthread_mutex_lock(&comm->lock);
    if (comm->history.answers)
        comm->history.answers[rank] = *note;
    pthread_mutex_unlock(&comm->lock);
}

/* False for a rank that may yet answer. */
static bool find_history(tutti_comm *comm, int rank, history *h)
{
    pthread_mutex_lock(&comm->lock);
    memcpy(h, &comm->history.answers[rank], sizeof *h);
    tt_health health = comm->members[rank].health;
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
    bool claimed = !histories || !comm->history.answers;
    if (claimed)
        comm->history.answers = histories;
    pthread_mutex_unlock(&comm->lock);
    return claimed;
}

static void collect(tutti_comm *comm)
{
    double deadline = tt_now() + ANSWER_SECONDS;
    tt_note own;
    tt_dump_answer(comm, &own);
    tt_dump_hear(comm, comm->rank, &own);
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

tutti_status tt_dump(tutti_comm *comm, char *text, size_t capacity, tt_error *error)
{
    if (!comm->made) {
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
