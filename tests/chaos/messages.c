#include "chaos/messages.h"

#include "base/error.h"
#include "chaos/episode.h"
#include "support/random.h"

#include <stdlib.h>

/* A round's tags, counted from its first. Those below ANY_TAG are received from a named rank. */
enum { ANY_TAG = 3, CANCEL_TAG, TAGS };
/* A burst is more than a receiver holds early, so some of it waits at the sender. */
enum { BURST = 160, BURST_COUNT = 8000, MOST_MESSAGES = 4 * MAX_RANKS + BURST };
enum { LONGEST = 150000, UNTOUCHED = -1 };

typedef struct message {
    int from, to, tag;
    size_t count;
    bool arrived;
} message;

typedef struct transfer {
    tutti_request *request;
    int32_t *data;
    int peer, tag;
    size_t count;
    bool sends;
} transfer;

struct message_round {
    const tt_rank *rank;
    uint64_t seed, own; /* the second is this rank's random state */
    int first_tag, nmessages, ntransfers;
    size_t cancelled_count;
    message messages[MOST_MESSAGES];
    transfer transfers[2 * MOST_MESSAGES + 5];
};

static void draw_messages(message_round *r)
{
    /* 8192 is the longest that goes without an offer. */
    static const size_t counts[] = {0, 1, 40, 3000, 8192, 8193, LONGEST};
    uint64_t random = r->seed, n = (uint64_t)r->rank->nranks;
    /* A fast rank's next round must not match this one's receives from any rank. */
    r->first_tag = TAGS * (int)tt_draw(&random, INT32_MAX / TAGS);
    r->cancelled_count = 1 + TT_PICK(&random, counts);
    int few = 4 * (int)n, burst = tt_draw(&random, 8) == 0 ? BURST : 0;
    for (; r->nmessages < few + burst; r->nmessages++) {
        message *m = &r->messages[r->nmessages];
        m->from = r->nmessages > few ? m[-1].from : (int)tt_draw(&random, n);
        m->to = r->nmessages > few ? m[-1].to : (int)tt_draw(&random, n);
        m->tag = (int)tt_draw(&random, ANY_TAG + 1);
        m->count = r->nmessages >= few ? BURST_COUNT : TT_PICK(&random, counts);
    }
}

/* The message that may be cancelled has the number after the last. */
static int32_t element(const message_round *r, int number, size_t i)
{
    return (int32_t)((r->seed + (uint64_t)number * 1000003 + i) & INT32_MAX);
}

/* A receive's buffer has an element to spare, which shows an overrun. */
static transfer *prepare(message_round *r, bool sends, int peer, int tag, size_t count)
{
    transfer *t = &r->transfers[r->ntransfers++];
    *t = (transfer){NULL, malloc((count + 1) * sizeof *t->data), peer, tag, count, sends};
    TT_CHECK(t->data);
    for (size_t i = 0; !sends && i <= count; i++)
        t->data[i] = UNTOUCHED;
    return t;
}

static tutti_status start_send(message_round *r, int peer, int tag, size_t count, int number)
{
    transfer *t = prepare(r, true, peer, tag, count);
    for (size_t i = 0; i < count; i++)
        t->data[i] = element(r, number, i);
    return tutti_isend(t->data, count, TUTTI_INT32, peer, r->first_tag + tag, r->rank->comm,
                       &t->request);
}

static tutti_status start_receive(message_round *r, int peer, int tag, size_t count)
{
    transfer *t = prepare(r, false, peer, tag, count);
    return tutti_irecv(t->data, count, TUTTI_INT32, peer, r->first_tag + tag, r->rank->comm,
                       &t->request);
}

static transfer *newest(message_round *r)
{
    return &r->transfers[r->ntransfers - 1];
}

/* The buffer is spoilt first, so that a peer that still reads it gets a wrong result. */
static void release(transfer *t)
{
    TT_OK(tutti_request_cancel(t->request));
    for (size_t i = 0; t->data && t->sends && i < t->count; i += 256)
        ((volatile int32_t *)t->data)[i] = UNTOUCHED;
    free(t->data);
    *t = (transfer){0};
}

/* Sometimes a poll or a short wait comes first, whose end must leave the request usable. */
static tutti_status await(message_round *r, transfer *t, tutti_message_info *info)
{
    static const double first_waits[] = {-1, 0, 1e-4};
    double seconds = TT_PICK(&r->own, first_waits);
    tt_doing("%s of %zu with peer %d and tag %d, as rank %d of %d", t->sends ? "isend" : "irecv",
             t->count, t->peer, r->first_tag + t->tag, r->rank->rank, r->rank->nranks);
    tutti_status status = tutti_request_wait(t->request, seconds, info);
    if (status == TUTTI_ERR_TIMEOUT && seconds >= 0)
        status = tutti_request_wait(t->request, -1, info);
    t->request = NULL;
    TT_TRY(status);
    TT_CHECK(info->tag == r->first_tag + t->tag);
    TT_CHECK(info->peer == t->peer || t->peer == TUTTI_ANY_PEER);
    return TUTTI_OK;
}

static void check_contents(const message_round *r, const transfer *t, int number, size_t count)
{
    for (size_t i = 0; i <= t->count; i++)
        TT_CHECKF(t->data[i] == (i < count ? element(r, number, i) : UNTOUCHED),
                  "element %zu of message %d, of %zu elements, is %d", i, number, count,
                  t->data[i]);
}

/* Receives are checked in the order of their start, so each has its peer's oldest with that tag. */
static void check_arrival(message_round *r, const transfer *t, tutti_message_info info)
{
    message *m = r->messages, *end = m + r->nmessages;
    while (m < end &&
           (m->arrived || m->from != info.peer || m->to != r->rank->rank || m->tag != t->tag))
        m++;
    TT_CHECKF(m < end, "rank %d sent no further message with tag %d", info.peer, info.tag);
    TT_CHECKF(info.count == m->count, "%zu elements came in place of %zu", info.count, m->count);
    check_contents(r, t, (int)(m - r->messages), m->count);
    m->arrived = true;
}

/* An empty message follows, so that the next rank learns whether the cancelled one comes. */
static tutti_status send_and_cancel(message_round *r)
{
    int next = (r->rank->rank + 1) % r->rank->nranks;
    TT_TRY(start_send(r, next, CANCEL_TAG, r->cancelled_count, r->nmessages));
    if (tt_draw(&r->own, 2))
        tt_sleep(1e-4);
    release(newest(r));
    return start_send(r, next, CANCEL_TAG, 0, 0);
}

static tutti_status receive_whole_or_not_at_all(message_round *r)
{
    int previous = (r->rank->rank + r->rank->nranks - 1) % r->rank->nranks;
    tutti_message_info info = {.count = 1};
    for (int arrivals = 0; info.count > 0; arrivals++) {
        TT_TRY(start_receive(r, previous, CANCEL_TAG, r->cancelled_count));
        TT_TRY(await(r, newest(r), &info));
        TT_CHECK(info.count == 0 || (arrivals == 0 && info.count == r->cancelled_count));
        check_contents(r, newest(r), r->nmessages, info.count);
    }
    return TUTTI_OK;
}

/* By tag, from a random one on, and so not in the order of the sends. */
static tutti_status start_receives(message_round *r)
{
    int first = (int)tt_draw(&r->own, ANY_TAG + 1);
    size_t longest = 0;
    for (const message *m = r->messages; m < r->messages + r->nmessages; m++)
        if (m->to == r->rank->rank && m->tag == ANY_TAG && m->count > longest)
            longest = m->count;
    for (int i = 0; i <= ANY_TAG; i++) {
        int tag = (first + i) % (ANY_TAG + 1);
        for (const message *m = r->messages; m < r->messages + r->nmessages; m++) {
            if (m->to != r->rank->rank || m->tag != tag)
                continue;
            if (tag == ANY_TAG)
                TT_TRY(start_receive(r, TUTTI_ANY_PEER, tag, longest));
            else
                TT_TRY(start_receive(r, m->from, tag, m->count + tt_draw(&r->own, 3)));
        }
    }
    return TUTTI_OK;
}

tutti_status messages_start(const tt_rank *rank, uint64_t seed, message_round **made)
{
    message_round *r = *made = calloc(1, sizeof *r);
    TT_CHECK(r);
    r->rank = rank;
    r->seed = seed;
    r->own = seed + 1 + (uint64_t)rank->rank;
    draw_messages(r);
    tt_doing("starting messages as rank %d of %d", rank->rank, rank->nranks);
    /* Whatever this receive has matched by its cancel must go to a later one. */
    TT_TRY(start_receive(r, TUTTI_ANY_PEER, (int)tt_draw(&r->own, ANY_TAG + 1), LONGEST));
    transfer *cancelled = newest(r);
    for (const message *m = r->messages; m < r->messages + r->nmessages; m++)
        if (m->from == rank->rank)
            TT_TRY(start_send(r, m->to, m->tag, m->count, (int)(m - r->messages)));
    TT_TRY(send_and_cancel(r));
    release(cancelled);
    return start_receives(r);
}

static tutti_status complete(message_round *r)
{
    TT_TRY(receive_whole_or_not_at_all(r));
    for (transfer *t = r->transfers; t < r->transfers + r->ntransfers; t++) {
        tutti_message_info info;
        if (!t->request)
            continue;
        TT_TRY(await(r, t, &info));
        if (t->sends)
            TT_CHECK(info.count == t->count);
        else
            check_arrival(r, t, info);
        release(t);
    }
    return TUTTI_OK;
}

tutti_status messages_finish(message_round *r, tutti_status status)
{
    if (status == TUTTI_OK)
        status = complete(r);
    for (int i = 0; i < r->ntransfers; i++)
        release(&r->transfers[i]);
    free(r);
    return status;
}
