#include "windows/scenarios.h"

#include "windows/pane.h"

void a_signal_follows_puts_of_every_size(tt_rank *self)
{
    static const size_t counts[] = {0, 1, 280, 281, 8192, 16385, 100000, 600001};
    enum { MOST = 600001 };
    tt_pane pane = tt_pane_create(self->comm, MOST);
    for (int i = 0; i < (int)(sizeof counts / sizeof *counts); i++) {
        size_t at = MOST - counts[i];
        tt_pane_put(pane, tt_next(self), at, counts[i], 10 * i + self->rank);
        TT_OK(tutti_signal(tt_next(self), self->comm, NULL));
        TT_OK(tutti_wait_signal(tt_previous(self), 1, self->comm, NULL));
        tt_check_mark(pane.data + at, counts[i], 10 * i + tt_previous(self));
        tt_pane_get(pane, tt_next(self), at, counts[i], 10 * i + self->rank);
        TT_OK(tutti_barrier(self->comm, NULL));
    }
    tt_pane_destroy(pane);
}

/* The others wait outside the library, the second time after it has gone to sleep. */
void the_target_need_not_be_in_a_call(tt_rank *self)
{
    for (int round = 0; round < 2; round++) {
        tt_pane pane = tt_pane_create(self->comm, self->rank ? TT_LONG : 0);
        for (int peer = 1; self->rank == 0 && peer < self->nranks; peer++) {
            tt_pane_put(pane, peer, 0, TT_SHORT, -1);
            tt_sleep(round && peer == 1 ? 0.15 : 0);
            tt_pane_put(pane, peer, 0, TT_LONG, peer + round);
            tt_pane_get(pane, peer, 0, TT_LONG, peer + round);
        }
        tt_meet(self);
        tt_pane_destroy(pane);
    }
}

/* Each rank's window has another size, and is one of its own targets. */
void all_ranks_write_and_read_all_windows(tt_rank *self)
{
    const size_t part = 30000, own = (size_t)self->rank;
    int n = self->nranks;
    tt_pane first = tt_pane_create(self->comm, (size_t)n * part + own);
    tt_pane second = tt_pane_create(self->comm, (size_t)n);
    for (int peer = 0; peer < n; peer++) {
        tt_pane_put(first, peer, own * part + (size_t)peer, part, self->rank * n + peer);
        tt_pane_put(second, peer, own, 1, self->rank);
        TT_OK(tutti_signal(peer, self->comm, NULL));
    }
    for (int peer = 0; peer < n; peer++)
        TT_OK(tutti_wait_signal(peer, 1, self->comm, NULL));
    for (int peer = 0; peer < n; peer++)
        tt_check_mark(second.data + peer, 1, peer);
    tt_pane_destroy(second);
    for (int peer = 0; peer < n; peer++)
        for (int writer = 0; writer < n; writer++)
            tt_pane_get(first, peer, (size_t)writer * part + (size_t)peer, part, writer * n + peer);
    tt_pane_destroy(first);
}

void the_end_of_a_window_completes_its_puts(tt_rank *self)
{
    for (int round = 0; round < 6; round++) {
        size_t count = round % 2 ? TT_LONG : 1;
        tt_pane pane = tt_pane_create(self->comm, count);
        tt_pane_put(pane, tt_next(self), 0, count, round + self->rank);
        TT_OK(tutti_window_destroy(pane.window));
        tt_check_mark(pane.data, count, round + tt_previous(self));
        tt_pane_free(pane);
    }
}

/* More than a link holds are sent before anybody waits. */
void signals_are_counted_and_need_no_window(tt_rank *self)
{
    for (int i = 0; i < 100; i++)
        TT_OK(tutti_signal(tt_next(self), self->comm, NULL));
    tt_meet(self);
    for (size_t count = 0; count <= 13; count++) /* 91 in all */
        TT_OK(tutti_wait_signal(tt_previous(self), count, self->comm, NULL));
    tutti_stream *stream;
    int done;
    TT_OK(tutti_stream_create(&stream));
    TT_OK(tutti_wait_signal(tt_previous(self), 10, self->comm, stream));
    tt_sleep(0.02);
    TT_OK(tutti_stream_query(stream, &done));
    TT_CHECK(!done);
    tt_meet(self);
    TT_OK(tutti_signal(tt_next(self), self->comm, NULL));
    TT_OK(tutti_stream_destroy(stream));
}

/* Each step passes a rank's data on to the next, so a call that ran early spoils all later ones. */
void accesses_run_in_streams_and_graphs(tt_rank *self)
{
    enum { COUNT = 50000, STEPS = 7 };
    static _Thread_local int held[COUNT];
    tutti_comm *comm = self->comm;
    tt_pane pane = tt_pane_create(comm, COUNT);
    tutti_stream *stream;
    tutti_graph *graph;
    TT_OK(tutti_stream_create(&stream));
    tt_mark(held, COUNT, self->rank);
    for (int captures = 0; captures < 2; captures++) {
        if (captures)
            TT_OK(tutti_graph_begin());
        TT_OK(tutti_group_start());
        TT_OK(tutti_wait_signal(tt_previous(self), 1, comm, stream));
        TT_OK(tutti_put(held, COUNT, TUTTI_INT32, tt_next(self), pane.window, 0, comm, stream));
        TT_OK(tutti_signal(tt_next(self), comm, stream));
        TT_OK(tutti_group_end());
        TT_OK(tutti_get(held, COUNT, TUTTI_INT32, self->rank, pane.window, 0, comm, stream));
        TT_OK(tutti_barrier(comm, stream));
    }
    TT_OK(tutti_graph_end(&graph));
    for (int step = 1; step < STEPS; step++) {
        if (step % 3 == 0)
            TT_OK(tutti_stream_wait(stream));
        TT_OK(tutti_graph_launch(graph, step % 3 ? stream : NULL));
    }
    TT_OK(tutti_stream_destroy(stream));
    tt_check_mark(held, COUNT, (self->rank + STEPS * (self->nranks - 1)) % self->nranks);
    TT_OK(tutti_graph_destroy(graph));
    tt_pane_destroy(pane);
}

void accesses_run_beside_messages_and_collectives(tt_rank *self)
{
    tt_pane pane = tt_pane_create(self->comm, TT_LONG);
    for (int round = 0; round < 3; round++) {
        tt_parcel sent = tt_parcel_send(self->comm, TT_LONG, tt_next(self), 0, round);
        tt_parcel expected = tt_parcel_expect(self->comm, TT_LONG, tt_previous(self), 0);
        tt_pane_put(pane, tt_next(self), 0, TT_LONG, round + 10);
        tt_pane_get(pane, tt_next(self), 0, TT_LONG, round + 10);
        tt_check_allreduce(self->comm, TT_SHORT);
        tt_parcel_received(expected, TT_LONG, round);
        tt_parcel_sent(sent);
    }
    tt_pane_destroy(pane);
}
