#include "messages/scenarios.h"
#include "messages/parcel.h"
#include "support/random.h"

#include <limits.h>
#include <math.h>

#define I32 TUTTI_INT32

static const size_t both_kinds[] = {TT_SHORT, TT_LONG};

void every_size_arrives_whether_early_or_awaited(tt_rank *self)
{
    static const size_t counts[] = {0, 1, 14, 255, 1025, 8191, 8192, 8193, 65537, 1200001};
    for (int way = 0; way < 4; way++) {
        int to = way < 2 ? tt_next(self) : self->rank;
        int from = way < 2 ? tt_previous(self) : self->rank;
        for (int i = 0; i < (int)(sizeof counts / sizeof *counts); i++) {
            tt_doing("way %d, %zu elements", way, counts[i]);
            tt_parcel in = {0};
            if (way % 2)
                in = tt_parcel_expect(self->comm, counts[i] + 5, from, INT_MAX);
            tt_meet(self);
            tt_parcel out = tt_parcel_send(self->comm, counts[i], to, INT_MAX, self->rank + i);
            tt_meet(self);
            if (way % 2 == 0)
                in = tt_parcel_expect(self->comm, counts[i] + 5, from, INT_MAX);
            tt_parcel_sent(out);
            tutti_message_info info = tt_parcel_received(in, counts[i], from + i);
            TT_CHECK(info.peer == from && info.tag == INT_MAX);
        }
    }
}

void tags_match_in_any_order_and_each_keeps_its_own(tt_rank *self)
{
    enum { TAGS = 5, EACH = 8 };
    tt_parcel out[TAGS * EACH];
    for (int i = 0; i < TAGS * EACH; i++)
        out[i] = tt_parcel_send(self->comm, i % 3 ? 10 : 20000, tt_next(self), i % TAGS, i);
    for (int tag = TAGS; tag-- > 0;)
        for (int i = tag; i < TAGS * EACH; i += TAGS)
            tt_parcel_receive(self->comm, i % 3 ? 10 : 20000, tt_previous(self), tag, i);
    for (int i = 0; i < TAGS * EACH; i++)
        tt_parcel_sent(out[i]);
}

void a_receive_from_any_rank_says_what_came(tt_rank *self)
{
    enum { EACH = 10 };
    tt_parcel out[EACH];
    for (int i = 0; i < EACH; i++)
        out[i] = tt_parcel_send(self->comm, both_kinds[i % 2], 0, 4, self->rank * EACH + i);
    int next[3] = {0};
    for (int i = 0; self->rank == 0 && i < 3 * EACH; i++) {
        tt_parcel in = tt_parcel_expect(self->comm, TT_LONG, TUTTI_ANY_PEER, 4);
        tutti_message_info info;
        TT_OK(tutti_request_wait(in.request, -1, &info));
        TT_CHECK(info.tag == 4 && info.peer >= 0 && info.peer < 3);
        TT_CHECK(info.count == both_kinds[next[info.peer] % 2]);
        tt_parcel_check(in, info.count, info.peer * EACH + next[info.peer]++);
        tt_parcel_free(in);
    }
    for (int i = 0; i < EACH; i++)
        tt_parcel_sent(out[i]);

    /* Of two receives that could have a message, the older gets it. */
    int peers[] = {TUTTI_ANY_PEER, tt_previous(self), TUTTI_ANY_PEER};
    tt_parcel in[3];
    for (int i = 0; i < 3; i++)
        in[i] = tt_parcel_expect(self->comm, 1, peers[i], 5);
    tt_meet(self);
    for (int i = 0; i < 3; i++)
        tt_parcel_sent(tt_parcel_send(self->comm, 1, tt_next(self), 5, i));
    for (int i = 0; i < 3; i++)
        TT_CHECK(tt_parcel_received(in[i], 1, i).peer == tt_previous(self));
}

void messages_never_match_send_and_recv(tt_rank *self)
{
    tt_parcel out = tt_parcel_send(self->comm, 1, tt_next(self), 0, 1);
    int sent = 77, received = 0;
    TT_OK(tutti_group_start());
    TT_OK(tutti_send(&sent, 1, I32, tt_next(self), self->comm, NULL));
    TT_OK(tutti_recv(&received, 1, I32, tt_previous(self), self->comm, NULL));
    /* A message does not wait for the end of a group. */
    tt_parcel_receive(self->comm, 1, tt_previous(self), 0, 1);
    TT_OK(tutti_group_end());
    TT_CHECK(received == sent);
    tt_parcel_sent(out);
}

void a_late_tag_matches_past_more_than_can_be_held(tt_rank *self)
{
    enum { COUNT = 8000, FLOOD = 400 };
    if (self->rank == 1) {
        tt_parcel late[3];
        for (int i = 0; i < 3; i++)
            late[i] = tt_parcel_expect(self->comm, COUNT, 0, 4);
        tt_parcel_receive(self->comm, COUNT, 0, 2, -1);
        for (int i = 0; i < 3; i++)
            tt_parcel_received(late[i], COUNT, i);
        tt_parcel_received(tt_parcel_expect(self->comm, TT_LONG, TUTTI_ANY_PEER, 3), TT_LONG, -2);
        tt_meet(self);
        for (int i = 0; i < FLOOD; i++)
            tt_parcel_receive(self->comm, COUNT, 0, 1, i);
    } else if (self->rank == 0) {
        tt_parcel out[FLOOD];
        for (int i = 0; i < FLOOD; i++)
            out[i] = tt_parcel_send(self->comm, COUNT, 1, 1, i);
        tt_parcel_sent(tt_parcel_send(self->comm, COUNT, 1, 2, -1));
        for (int i = 0; i < 3; i++)
            tt_parcel_sent(tt_parcel_send(self->comm, COUNT, 1, 4, i));
        tt_parcel_sent(tt_parcel_send(self->comm, TT_LONG, 1, 3, -2));
        /* A sender may have 4 MiB at its receiver. */
        TT_FAILS(tutti_request_wait(out[(4 << 20) / sizeof(int[COUNT])].request, 0.05, NULL),
                 TUTTI_ERR_TIMEOUT, "to rank 1");
        tt_meet(self);
        for (int i = 0; i < FLOOD; i++)
            tt_parcel_sent(out[i]);
    } else {
        tt_meet(self);
    }
}

void requests_move_while_their_owner_is_away(tt_rank *self)
{
    enum { COUNT = 3000000, SHORT_ONES = 2000 };
    tt_parcel out = {0}, in = {0};
    if (self->rank == 0) {
        out = tt_parcel_send(self->comm, COUNT, 1, 0, 1);
        in = tt_parcel_expect(self->comm, COUNT, 1, 0);
    } else if (self->rank == 1) {
        tt_parcel_receive(self->comm, COUNT, 0, 0, 1);
        tt_parcel_sent(tt_parcel_send(self->comm, COUNT, 0, 0, 2));
        /* More than a link holds, to a rank that has never made a request. */
        for (int i = 0; i < SHORT_ONES; i++)
            tt_parcel_sent(tt_parcel_send(self->comm, TT_SHORT, 2, 0, i));
    }
    tt_meet(self);
    if (self->rank == 0) {
        tt_parcel_sent(out);
        tt_parcel_received(in, COUNT, 2);
    }
    for (int i = 0; self->rank == 2 && i < SHORT_ONES; i++)
        tt_parcel_receive(self->comm, TT_SHORT, 1, 0, i);
}

typedef struct talker {
    const tt_rank *self;
    int tag;
    pthread_t thread;
} talker;

static void *talk(void *argument)
{
    const talker *t = argument;
    uint64_t seed = (uint64_t)t->tag;
    for (int i = 0; i < 60; i++) {
        size_t count = (size_t)1 << tt_draw(&seed, 17);
        int peer = i % 2 ? tt_previous(t->self) : TUTTI_ANY_PEER, mark = t->tag * 100 + i;
        tt_parcel in = tt_parcel_expect(t->self->comm, count, peer, t->tag);
        tt_parcel_sent(tt_parcel_send(t->self->comm, count, tt_next(t->self), t->tag, mark));
        tt_parcel_received(in, count, mark);
    }
    return NULL;
}

void threads_exchange_messages_beside_a_collective(tt_rank *self)
{
    talker talkers[3];
    for (int i = 0; i < 3; i++) {
        talkers[i] = (talker){self, .tag = i};
        TT_CHECK(pthread_create(&talkers[i].thread, NULL, talk, &talkers[i]) == 0);
    }
    for (size_t i = 0; i < 20; i++)
        tt_check_allreduce(self->comm, i % 2 ? 10 : 50000);
    for (int i = 0; i < 3; i++)
        pthread_join(talkers[i].thread, NULL);
}

void running_out_of_time_leaves_the_request_usable(tt_rank *self)
{
    tt_parcel in = tt_parcel_expect(self->comm, TT_LONG, TUTTI_ANY_PEER, 9);
    TT_FAILS(tutti_request_wait(in.request, 0, NULL), TUTTI_ERR_TIMEOUT, "tag 9", "any rank");
    double start = tt_seconds();
    TT_FAILS(tutti_request_wait(in.request, 0.03, NULL), TUTTI_ERR_TIMEOUT, "0.03 s");
    TT_CHECK(tt_seconds() - start >= 0.03);
    tt_check_allreduce(self->comm, 10);
    tt_parcel out = tt_parcel_send(self->comm, TT_LONG, tt_next(self), 9, 1);
    tutti_status status;
    while ((status = tutti_request_wait(in.request, 0, NULL)) == TUTTI_ERR_TIMEOUT)
        tt_sleep(1e-4);
    TT_OK(status);
    tt_parcel_check(in, TT_LONG, 1);
    tt_parcel_free(in);
    TT_OK(tutti_request_wait(out.request, INFINITY, NULL));
    tt_parcel_free(out);
}

/* The cancel comes before the message, while it moves, and after it. */
void a_cancelled_receive_passes_its_message_on(tt_rank *self)
{
    for (int round = 0; round < 12; round++) {
        size_t count = both_kinds[round % 2];
        tt_parcel first = tt_parcel_expect(self->comm, count, tt_previous(self), 0), out[2];
        tt_meet(self);
        for (int i = 0; i < 2; i++)
            out[i] = tt_parcel_send(self->comm, count, tt_next(self), 0, round + i);
        tt_sleep(2e-5 * round * round);
        tt_parcel_cancel(first);
        for (int i = 0; i < 2; i++)
            tt_parcel_receive(self->comm, count, tt_previous(self), 0, round + i);
        for (int i = 0; i < 2; i++)
            tt_parcel_sent(out[i]);
    }
}

void a_cancelled_send_arrives_whole_or_not_at_all(tt_rank *self)
{
    for (int round = 0; round < 16; round++) {
        size_t count = both_kinds[round % 2];
        bool awaited = round >= 2;
        tt_parcel in = {0};
        if (awaited)
            in = tt_parcel_expect(self->comm, count, tt_previous(self), 0);
        tt_meet(self);
        tt_parcel out = tt_parcel_send(self->comm, count, tt_next(self), 0, round);
        if (round % 4 >= 2)
            tt_sleep(1e-5 * round * round);
        tt_parcel_cancel(out);
        tt_parcel last = tt_parcel_send(self->comm, 1, tt_next(self), 0, -1);
        tt_meet(self);
        if (!awaited)
            in = tt_parcel_expect(self->comm, count, tt_previous(self), 0);
        tutti_message_info info;
        TT_OK(tutti_request_wait(in.request, -1, &info));
        TT_CHECKF(awaited || count == TT_SHORT || info.count == 1, "a withdrawn message came");
        tt_parcel_check(in, info.count == 1 ? 1 : count, info.count == 1 ? -1 : round);
        tt_parcel_free(in);
        if (info.count != 1)
            tt_parcel_receive(self->comm, 1, tt_previous(self), 0, -1);
        tt_parcel_sent(last);
    }
}

void a_message_that_does_not_fit_fails_both_ranks(tt_rank *self)
{
    for (int round = 0; round < 3; round++) {
        tutti_comm *comm;
        TT_OK(tutti_comm_split(self->comm, 0, 0, &comm));
        tt_check_allreduce(comm, 10);
        tt_meet(self);
        size_t count = both_kinds[round % 2];
        const char *words = round < 2 ? "longer than its receive" : "another type";
        float other = 1;
        tt_parcel p = {0};
        if (self->rank == 1) {
            p = tt_parcel_expect(comm, count - 1, 0, 6);
            TT_FAILS(tutti_request_wait(p.request, -1, NULL), TUTTI_ERR_MISMATCH, words, "tag 6");
            tt_parcel_check(p, 0, 0);
        } else if (self->rank == 0) {
            if (round < 2)
                p = tt_parcel_send(comm, count, 1, 6, 1);
            else
                TT_OK(tutti_isend(&other, 1, TUTTI_FLOAT32, 1, 6, comm, &p.request));
            while (tutti_comm_query(comm, NULL) == TUTTI_OK)
                tt_sleep(1e-3);
            TT_FAILS(tutti_barrier(comm, NULL), TUTTI_ERR_MISMATCH, words);
            TT_OK(tutti_request_cancel(p.request));
        }
        tt_parcel_free(p);
        tt_meet(self);
        TT_OK(tutti_comm_destroy(comm));
    }
}

void a_request_that_outlives_its_communicator_is_refused(tt_rank *self)
{
    tt_parcel in = tt_parcel_expect(self->comm, TT_LONG, tt_previous(self), 1);
    tt_parcel other = tt_parcel_expect(self->comm, 1, TUTTI_ANY_PEER, 2);
    tt_parcel out = tt_parcel_send(self->comm, TT_LONG, tt_next(self), 3, 1);
    tt_check_allreduce(self->comm, 10);
    tt_meet(self);
    TT_OK(tutti_comm_destroy(self->comm));
    self->comm = NULL;
    tt_parcel_free(out);
    TT_FAILS(tutti_request_wait(in.request, -1, NULL), TUTTI_ERR_USAGE, "outlived");
    TT_FAILS(tutti_request_wait(out.request, 0, NULL), TUTTI_ERR_USAGE, "outlived");
    tt_parcel_cancel(other);
    tt_parcel_free(in);
}

void an_abort_ends_a_wait(tt_rank *self)
{
    tt_parcel in = tt_parcel_expect(self->comm, 1, self->rank ? TUTTI_ANY_PEER : 1, 0);
    tt_check_allreduce(self->comm, 10);
    tt_meet(self);
    pthread_t thread = self->rank == 0 ? tt_abort_shortly(self->comm) : pthread_self();
    TT_FAILS(tutti_request_wait(in.request, -1, NULL),
             self->rank == 0 ? TUTTI_ERR_ABORTED : TUTTI_ERR_PEER, "abort");
    if (self->rank == 0)
        pthread_join(thread, NULL);
    TT_CHECK(tutti_isend(in.data, 1, I32, 0, 0, self->comm, &in.request) != TUTTI_OK);
    tt_parcel_free(in);
}

void misuse_of_messages_is_named(tt_rank *self)
{
    tutti_comm *comm = self->comm;
    tutti_request *r;
    int *data;
    TT_OK(tutti_mem_alloc(comm, 4096, (void **)&data));
    TT_FAILS(tutti_isend(data, 1, I32, 0, -1, comm, &r), TUTTI_ERR_ARGUMENT, "tag -1");
    TT_FAILS(tutti_irecv(data, 1, I32, 0, INT_MIN, comm, &r), TUTTI_ERR_ARGUMENT, "negative");
    TT_FAILS(tutti_isend(data, 1, I32, TUTTI_ANY_PEER, 0, comm, &r), TUTTI_ERR_ARGUMENT, "rank -1");
    TT_FAILS(tutti_irecv(data, 1, I32, 3, 0, comm, &r), TUTTI_ERR_ARGUMENT, "rank 3");
    TT_FAILS(tutti_irecv(NULL, 1, I32, 0, 0, comm, &r), TUTTI_ERR_ARGUMENT, "NULL");
    TT_FAILS(tutti_irecv(data, SIZE_MAX / 2, I32, 0, 0, comm, &r), TUTTI_ERR_ARGUMENT, "overflows");
    TT_FAILS(tutti_irecv(data, 1, (tutti_dtype)99, 0, 0, comm, &r), TUTTI_ERR_ARGUMENT, "type 99");
    TT_FAILS(tutti_irecv(data, 1, I32, 0, 0, NULL, &r), TUTTI_ERR_ARGUMENT, "NULL");
    TT_FAILS(tutti_irecv(data, 1, I32, 0, 0, comm, NULL), TUTTI_ERR_ARGUMENT, "request");
    TT_FAILS(tutti_request_wait(NULL, 0, NULL), TUTTI_ERR_ARGUMENT, "NULL");
    TT_CHECK(!r);

    TT_OK(tutti_irecv(data + 8, 1, I32, 0, 0, comm, &r));
    TT_FAILS(tutti_mem_free(comm, data), TUTTI_ERR_USAGE, "a request uses");
    TT_FAILS(tutti_request_wait(r, NAN, NULL), TUTTI_ERR_ARGUMENT, "not a number");
    TT_FAILS(tutti_request_wait(r, 0, NULL), TUTTI_ERR_USAGE, "has been freed");
    TT_FAILS(tutti_request_cancel(r), TUTTI_ERR_USAGE, "has been freed");
    TT_OK(tutti_mem_free(comm, data));
    tt_check_allreduce(comm, 10);
}
