#include "families/scenarios.h"
#include "messages/parcel.h"
#include "streams/chain.h"

#include <stdatomic.h>

#define I32 TUTTI_INT32

enum { HUGE_COUNT = 6 << 20 }; /* more than a socket and a link's window hold */

/* Uses its links in each way that there is. */
static void exercise(tutti_comm *comm)
{
    int rank = tutti_comm_rank(comm), n = tutti_comm_size(comm);
    tt_check_allreduce(comm, 10);
    tt_check_allreduce(comm, 100000);
    tutti_stream *stream = tt_new_stream();
    TT_OK(tutti_barrier(comm, stream));
    tt_parcel out = tt_parcel_send(comm, TT_LONG, (rank + 1) % n, 0, 1);
    tt_parcel_receive(comm, TT_LONG, (rank + n - 1) % n, 0, 1);
    tt_parcel_sent(out);
    TT_OK(tutti_stream_destroy(stream));
}

void a_failure_with_messages_half_sent_spares_the_siblings(tt_rank *self)
{
    tutti_comm *sound = tt_duplicate(self);
    for (int culprit = 0; culprit < 2; culprit++) {
        tutti_comm *doomed = tt_duplicate(self);
        tutti_stream *stream = tt_new_stream();
        int *data = calloc(HUGE_COUNT, sizeof(int));
        tt_check_allreduce(doomed, 100000);
        if (self->rank == 0)
            TT_OK(tutti_send(data, HUGE_COUNT, I32, 1, doomed, stream));
        tt_check_allreduce(sound, 10);
        tt_sleep(0.02);
        tt_meet(self);
        if (self->rank == culprit)
            TT_OK(tutti_comm_abort(doomed));
        TT_CHECK((tutti_stream_destroy(stream) != TUTTI_OK) == (self->rank == 0));
        free(data);
        exercise(sound);
        TT_CHECK(tutti_barrier(doomed, NULL) != TUTTI_OK);
        TT_OK(tutti_comm_destroy(doomed));
        exercise(self->comm);
    }
    TT_OK(tutti_comm_destroy(sound));
}

void a_full_queue_holds_up_no_sibling(tt_rank *self)
{
    tutti_comm *full = tt_duplicate(self);
    tutti_stream *stream = tt_new_stream();
    int *data = calloc(HUGE_COUNT, sizeof(int));
    for (int i = 0; self->rank == 0 && i < HUGE_COUNT; i += 1000)
        data[i] = i;
    if (self->rank == 0)
        TT_OK(tutti_send(data, HUGE_COUNT, I32, 1, full, stream));
    tt_sleep(0.02);
    exercise(self->comm);
    if (self->rank == 1)
        TT_OK(tutti_recv(data, HUGE_COUNT, I32, 0, full, NULL));
    TT_OK(tutti_stream_destroy(stream));
    for (int i = 0; self->rank == 1 && i < HUGE_COUNT; i += 1000)
        TT_CHECK(data[i] == i);
    free(data);
    TT_OK(tutti_comm_destroy(full));
}

enum { ENTERED = 1, RELEASED };

static void block(tutti_status status, void *context)
{
    _Atomic int *stage = context;
    TT_CHECK(status == TUTTI_OK);
    for (*stage = ENTERED; *stage != RELEASED;)
        tt_sleep(1e-3);
}

void a_blocked_callback_holds_up_no_sibling(tt_rank *self)
{
    enum { BLOCKED = 6 };
    tutti_comm *comms[BLOCKED];
    tutti_stream *streams[BLOCKED];
    _Atomic int stages[BLOCKED] = {0};
    for (int i = 0; i < BLOCKED; i++) {
        comms[i] = tt_duplicate(self);
        streams[i] = tt_new_stream();
        /* On an empty stream it would run at once, on this thread. */
        if (self->rank != i % 3)
            tt_meet(self);
        TT_OK(tutti_barrier(comms[i], streams[i]));
        if (self->rank != i % 3)
            continue;
        TT_OK(tutti_stream_callback(streams[i], block, &stages[i]));
        tt_meet(self);
        while (stages[i] != ENTERED)
            tt_sleep(1e-3);
    }
    exercise(self->comm);
    for (int i = 0; i < BLOCKED; i++) {
        stages[i] = RELEASED;
        TT_OK(tutti_stream_destroy(streams[i]));
        TT_OK(tutti_comm_destroy(comms[i]));
    }
}

static void *live_and_breed(void *comm)
{
    for (int i = 0; i < 4; i++) {
        tutti_comm *child;
        TT_OK(tutti_comm_split(comm, 0, i % 2 ? -tutti_comm_rank(comm) : 0, &child));
        exercise(child);
        TT_OK(tutti_comm_destroy(child));
    }
    TT_OK(tutti_comm_destroy(comm));
    return NULL;
}

void siblings_work_on_threads_of_their_own(tt_rank *self)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        TT_CHECK(pthread_create(&threads[i], NULL, live_and_breed, tt_duplicate(self)) == 0);
    exercise(self->comm);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

void children_outlive_their_parent(tt_rank *self)
{
    tutti_comm *twins[2] = {tt_duplicate(self), tt_duplicate(self)}, *pair = NULL;
    if (self->rank > 0)
        TT_OK(tutti_comm_subset(self->comm, (int[]){2, 1}, 2, &pair));
    TT_OK(tutti_comm_destroy(self->comm));
    self->comm = twins[0];
    /* The same peer and tag, received in the other order. */
    tt_parcel out[2];
    for (int i = 0; i < 2; i++)
        out[i] = tt_parcel_send(twins[i], TT_SHORT, tt_next(self), 0, i);
    for (int i = 2; i-- > 0;)
        tt_parcel_receive(twins[i], TT_SHORT, tt_previous(self), 0, i);
    for (int i = 0; i < 2; i++)
        tt_parcel_sent(out[i]);
    exercise(twins[1]);
    TT_OK(tutti_comm_destroy(twins[1]));
    if (pair) {
        exercise(pair);
        TT_OK(tutti_comm_destroy(pair));
    }
}
