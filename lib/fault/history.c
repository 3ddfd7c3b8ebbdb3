#include "fault/history.h"

#define STALL_SECONDS 0.6 /* a rank that still waits has been seen to within this time */

enum { SHOWN = TT_RECENT_TRANSFERS };

bool tt_history_recall(const tt_history *history, uint32_t number, tt_signature *signature)
{
    if (history->calls - number >= TT_RECENT_CALLS)
        return false;
    signature->count = history->recent[number % TT_RECENT_CALLS].count;
    signature->call = history->recent[number % TT_RECENT_CALLS].call;
    return number != 0 && tt_signature_number(*signature) == number;
}

static void describe_state(tutti_comm *comm, char *text)
{
    const tt_history *h = &comm->history;
    pthread_mutex_lock(&comm->lock);
    double when = comm->failed ? comm->failed_at : tt_now();
    bool waits = h->stall.seen > 0 && when < h->stall.seen + STALL_SECONDS &&
                 h->stall.begun == h->calls + h->transfers;
    if (comm->failed)
        tt_append(text, TT_HISTORY_TEXT_BYTES, "failed%s", waits ? " while waiting" : "");
    else
        tt_append(text, TT_HISTORY_TEXT_BYTES, "%swaiting", waits ? "" : "not ");
    if (waits && h->stall.peer >= 0)
        tt_append(text, TT_HISTORY_TEXT_BYTES, " for rank %d", h->stall.peer);
    if (waits)
        tt_append(text, TT_HISTORY_TEXT_BYTES, " in %s",
                  tt_signature_describe(h->stall.call, h->stall.receiving).text);
    pthread_mutex_unlock(&comm->lock);
}

static tt_call_text describe_transfer(const tt_history *h, size_t at)
{
    int peer = h->recent_transfers[at].peer;
    tt_call_text line = tt_signature_describe(
        (tt_signature){h->recent_transfers[at].count, h->recent_transfers[at].call}, peer < 0);
    tt_append(line.text, sizeof line.text, " %s rank %d", peer < 0 ? "from" : "to",
              peer < 0 ? ~peer : peer);
    return line;
}

void tt_history_describe(tutti_comm *comm, char text[TT_HISTORY_TEXT_BYTES])
{
    const tt_history *h = &comm->history;
    *text = '\0';
    describe_state(comm, text);
    uint32_t transfers = h->transfers, calls = h->calls;
    for (int shown = 0; shown < SHOWN; shown++) {
        size_t at = (transfers - 1) % TT_RECENT_TRANSFERS;
        tt_signature call = {.call = h->recent_transfers[at].call};
        tt_call_text line;
        if (transfers > 0 && (int32_t)(tt_signature_number(call) - calls) >= 0) {
            line = describe_transfer(h, at);
            transfers--;
        } else if (tt_history_recall(h, calls--, &call)) {
            line = tt_signature_describe(call, false);
        } else {
            break;
        }
        if (strlen(text) + strlen(line.text) + 6 > TT_HISTORY_TEXT_BYTES)
            break;
        tt_append(text, TT_HISTORY_TEXT_BYTES, "\n    %s", line.text);
    }
}

void tt_history_log(tutti_comm *comm)
{
    tt_log_print(comm->rank, comm->nranks, "%s", comm->failure.text);
    char text[TT_HISTORY_TEXT_BYTES];
    tt_history_describe(comm, text);
    for (char *rest, *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        tt_log_print(comm->rank, comm->nranks, "%s", line);
}
