#include "faults/prompt.h"
#include "faults/survivors.h"
#include "windows/devices.h"
#include "windows/pane.h"
#include "windows/scenarios.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <time.h>

#define WINDOW_TEST(name)                                                                          \
    Test(windows, name)                                                                            \
    {                                                                                              \
        TT_EACH_FAULT_TRANSPORT (transport)                                                        \
            TT_RUN(name, .nranks = 3, .transport = transport);                                     \
    }
TT_WINDOW_SCENARIOS(WINDOW_TEST)

static void misuse(tt_rank *self)
{
    tutti_comm *comm = self->comm, *other;
    tt_pane pane = tt_pane_create(comm, 10 + (size_t)self->rank);
    tutti_window *w = pane.window, *none;
    int data[12] = {0};
    TT_FAILS(tutti_put(data, 11, TUTTI_INT32, 0, w, 0, comm, NULL), TUTTI_ERR_ARGUMENT,
             "put: 44 bytes at offset 0 go past the end of rank 0's window of 40");
    TT_FAILS(tutti_get(data, 1, TUTTI_INT32, 1, w, 41, comm, NULL), TUTTI_ERR_ARGUMENT, "of 44");
    TT_FAILS(tutti_get(data, 1, TUTTI_INT32, 1, w, SIZE_MAX - 1, comm, NULL), TUTTI_ERR_ARGUMENT,
             "past the end");
    TT_FAILS(tutti_put(data, SIZE_MAX / 2, TUTTI_INT32, 1, w, 0, comm, NULL), TUTTI_ERR_ARGUMENT,
             "overflows");
    TT_FAILS(tutti_put(NULL, 1, TUTTI_INT32, 1, w, 0, comm, NULL), TUTTI_ERR_ARGUMENT, "is NULL");
    TT_FAILS(tutti_put(data, 1, TUTTI_INT32, 1, NULL, 0, comm, NULL), TUTTI_ERR_ARGUMENT,
             "the window is NULL");
    TT_FAILS(tutti_signal(2, comm, NULL), TUTTI_ERR_ARGUMENT,
             "signal: peer rank 2 is out of range");
    TT_FAILS(tutti_wait_signal(-1, 1, comm, NULL), TUTTI_ERR_ARGUMENT, "out of range");
    TT_FAILS(tutti_window_create(comm, data, 4, &none), TUTTI_ERR_ARGUMENT, "tutti_mem_alloc");
    TT_FAILS(tutti_window_create(comm, pane.data, 1 << 30, &none), TUTTI_ERR_ARGUMENT, "within");
    TT_FAILS(tutti_mem_free(comm, pane.data - 1), TUTTI_ERR_USAGE, "a window lies in");

    TT_OK(tutti_comm_split(comm, 0, 0, &other));
    TT_FAILS(tutti_put(data, 1, TUTTI_INT32, 1, w, 0, other, NULL), TUTTI_ERR_ARGUMENT,
             "another communicator's");
    tt_pane orphan = tt_pane_create(other, 1);
    TT_OK(tutti_comm_destroy(other));
    TT_FAILS(tutti_window_destroy(orphan.window), TUTTI_ERR_ARGUMENT, "was destroyed");

    TT_OK(tutti_group_start());
    TT_FAILS(tutti_window_destroy(w), TUTTI_ERR_USAGE, "in a group");
    TT_OK(tutti_group_cancel());
    tutti_graph *graph;
    TT_OK(tutti_graph_begin());
    TT_OK(tutti_put(data, 1, TUTTI_INT32, 1, w, 0, comm, NULL));
    TT_OK(tutti_graph_end(&graph));
    tt_pane_destroy(pane);
    pane = tt_pane_create(comm, 10);
    TT_FAILS(tutti_put(data, 1, TUTTI_INT32, 1, w, 0, comm, NULL), TUTTI_ERR_ARGUMENT,
             "was destroyed");
    TT_FAILS(tutti_window_destroy(w), TUTTI_ERR_ARGUMENT, "was destroyed");
    tt_meet(self);
    if (self->rank == 0)
        TT_FAILS(tutti_graph_launch(graph, NULL), TUTTI_ERR_USAGE, "in its graph, was destroyed");
    TT_OK(tutti_graph_destroy(graph));
    TT_CHECK(tutti_window_destroy(pane.window) != TUTTI_OK);
    TT_CHECK(pane.data[0] == TT_UNTOUCHED);
    tt_pane_free(pane);
}

Test(windows, bad_input_is_refused_with_its_cause)
{
    TT_RUN(misuse, .nranks = 2);
}

static void end_different_windows(tt_rank *self)
{
    tt_pane panes[] = {tt_pane_create(self->comm, 1), tt_pane_create(self->comm, 1)};
    TT_FAILS(tutti_window_destroy(panes[self->rank].window), TUTTI_ERR_MISMATCH,
             "rank 0 destroys window 1", "rank 1 destroys window 2");
}

Test(windows, ranks_that_end_different_windows_are_told_so)
{
    TT_RUN(end_different_windows, .nranks = 2);
}

/* The others keep reading rank 0, which must not put off its timeout. */
static void wait_in_vain(tt_rank *self)
{
    tt_pane pane = tt_pane_create(self->comm, 1);
    double start = tt_seconds();
    if (self->rank == 0) {
        TT_OK(tutti_comm_set_timeout(self->comm, 0.3));
        TT_FAILS(tutti_wait_signal(1, 2, self->comm, NULL), TUTTI_ERR_TIMEOUT,
                 "wait_signal(count 2)", "waits for rank 1");
    }
    for (int data;
         self->rank > 0 && !tutti_get(&data, 1, TUTTI_INT32, 0, pane.window, 0, self->comm, NULL);)
        TT_CHECK_WITHIN(start, TT_PROMPT_SECONDS);
    tt_meet(self);
}

Test(windows, a_wait_times_out_and_names_the_silent_rank)
{
    TT_EACH_TRANSPORT (transport)
        TT_RUN(wait_in_vain, .nranks = 3, .transport = transport);
}

/* Neither rank's loop ever waits, and the put is the first that its target hears of the origin. */
static void put_between_busy_ranks(tt_rank *self)
{
    tt_pane pane = tt_pane_create(self->comm, 1);
    tutti_stream *stream;
    TT_OK(tutti_stream_create(&stream));
    if (self->rank == 0)
        TT_OK(tutti_put(&self->nranks, 1, TUTTI_INT32, 1, pane.window, 0, self->comm, stream));
    double start = tt_seconds();
    for (int seen, done = 0; !done;) {
        TT_OK(tutti_get(&seen, 1, TUTTI_INT32, self->rank, pane.window, 0, self->comm, NULL));
        TT_OK(tutti_stream_query(stream, &done));
        done &= self->rank == 0 || seen == self->nranks;
        TT_CHECK_WITHIN(start, 0.5);
    }
    TT_OK(tutti_stream_destroy(stream));
    tt_pane_destroy(pane);
}

Test(windows, a_put_arrives_while_both_ranks_make_other_accesses)
{
    TT_EACH_TRANSPORT (transport)
        TT_RUN_TIMED(put_between_busy_ranks, .nranks = 2, .transport = transport);
}

static void lose_a_target(tt_rank *self)
{
    static int data[TT_LONG];
    tt_pane pane = tt_pane_create(self->comm, TT_LONG);
    tt_pane_put(pane, 3, 0, 1, 0);
    tt_meet(self);
    double start = tt_seconds();
    if (self->rank == 3) {
        tt_sleep(0.02);
        raise(SIGKILL);
    }
    tutti_status status = self->rank == 0 ? tutti_wait_signal(3, 1, self->comm, NULL) : TUTTI_OK;
    while (status == TUTTI_OK)
        status = self->rank == 1
                     ? tutti_put(data, TT_LONG, TUTTI_INT32, 3, pane.window, 0, self->comm, NULL)
                     : tutti_get(data, TT_LONG, TUTTI_INT32, 3, pane.window, 0, self->comm, NULL);
    TT_FAILS(status, TUTTI_ERR_PEER, "rank 3 died");
    TT_CHECK_WITHIN(start, TT_DEATH_SECONDS);
    TT_FAILS(tutti_window_destroy(pane.window), TUTTI_ERR_PEER, "rank 3 died");
    tt_pane_free(pane);
    tt_shrink_to(self, 7);
    self->nranks = 3;
    the_end_of_a_window_completes_its_puts(self);
    self->nranks = 4;
}

Test(windows, a_death_fails_puts_gets_and_waits)
{
    TT_EACH_TRANSPORT (transport)
        TT_RUN_TIMED(lose_a_target, .nranks = 4, .transport = transport, .victims = 1 << 3);
}

/* Its memory is given back, and must not be taken for the window's contents. */
static void leave_while_read(tt_rank *self)
{
    static int data[4 * TT_LONG];
    const size_t count = sizeof data / sizeof *data;
    tt_pane pane = tt_pane_create(self->comm, count);
    tt_mark(pane.data, count, 5);
    TT_OK(tutti_barrier(self->comm, NULL));
    if (self->rank == 1) {
        tt_sleep(0.03);
        TT_OK(tutti_comm_destroy(self->comm));
        self->comm = NULL;
        return;
    }
    tutti_status status;
    while (!(status = tutti_get(data, count, TUTTI_INT32, 1, pane.window, 0, self->comm, NULL)))
        for (size_t i = 0; i < count; i += 997)
            TT_CHECK(data[i] == tt_parcel_value(5, i));
    TT_FAILS(status, TUTTI_ERR_PEER, "rank 1", "get(count");
}

Test(windows, a_get_from_a_rank_that_leaves_is_right_or_fails)
{
    TT_EACH_TRANSPORT (transport) {
        TT_RUN(leave_while_read, .nranks = 2, .transport = transport);
        TT_RUN(leave_while_read, .nranks = 2, .transport = transport, .layout = TT_THREADS);
    }
}

static double processor_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void stay_idle(tt_rank *self)
{
    tt_pane pane = tt_pane_create(self->comm, 1);
    for (int peer = 0; peer < self->nranks; peer++)
        tt_pane_get(pane, peer, 0, 0, 0);
    tt_meet(self);
    if (self->rank == 2)
        return;
    double before = processor_seconds();
    tt_sleep(0.3);
    TT_CHECKF(processor_seconds() - before < 0.1, "it used %g s", processor_seconds() - before);
}

Test(windows, an_idle_window_takes_no_core_even_after_a_peer_has_left)
{
    TT_EACH_TRANSPORT (transport)
        TT_RUN(stay_idle, .nranks = 3, .transport = transport);
}

Test(windows, work_on_opencl)
{
    if (!tt_device_is_here("opencl"))
        cr_skip_test("there is no OpenCL device");
    TT_EACH_TRANSPORT (transport)
        TT_RUN(tt_access_windows_in_streams, .nranks = 3, .transport = transport,
               .device = "opencl,opencl,host");
    TT_RUN(tt_wait_for_a_silent_rank, .nranks = 2, .device = "opencl");
}

/* The target stops listening with its last window, and must start again for the next. */
static void detach(tt_rank *self)
{
    static int memory[4];
    tutti_window *window;
    TT_OK(tutti_mem_register(self->comm, memory, sizeof memory));
    for (int round = 1; round <= 2; round++) {
        TT_OK(tutti_window_create(self->comm, memory, sizeof memory, &window));
        if (self->rank == 0) {
            int back;
            TT_OK(tutti_put(&round, 1, TUTTI_INT32, 1, window, 0, self->comm, NULL));
            TT_OK(tutti_get(&back, 1, TUTTI_INT32, 1, window, 0, self->comm, NULL));
            TT_CHECK(back == round);
        }
        tt_meet(self);
        TT_FAILS(tutti_mem_deregister(self->comm, memory), TUTTI_ERR_USAGE, "a window lies in");
        if (self->rank == 1)
            TT_OK(tutti_window_detach(window));
    }
    tt_meet(self);
    if (self->rank == 0) {
        tutti_put(&self->nranks, 1, TUTTI_INT32, 1, window, 4, self->comm, NULL);
        TT_CHECK(tutti_get(NULL, 0, TUTTI_INT32, 1, window, 0, self->comm, NULL) != TUTTI_OK);
    }
    tt_meet(self);
    TT_CHECK(memory[1] == 0);
}

Test(windows, one_rank_detaches_a_registered_buffer)
{
    TT_RUN(detach, .nranks = 2, .timeout = 2);
}
