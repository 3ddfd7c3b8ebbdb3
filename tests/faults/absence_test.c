/* Ranks that are late, stopped or gone. */
#include "faults/prompt.h"
#include "faults/survivors.h"
#include "support/trial.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

/* It bounds init too, so it must leave a loaded machine time for that. */
#define SHORT_TIMEOUT 1.5

static tutti_status allreduce(tt_rank *self, size_t count, bool shared)
{
    tt_case c = {tt_kind_named("allreduce"), count, TUTTI_INT32, TUTTI_SUM, 0, TT_EXACT, 1};
    tt_trial trial = tt_trial_prepare(self, c, (tt_placement){.shared_input = shared});
    tutti_status status = tt_trial_call(&trial);
    tt_trial_finish(&trial, status == TUTTI_OK ? TT_DONE : TT_BROKE_OFF);
    return status;
}

static void expect_timeout(tt_rank *self, const char *blame)
{
    TT_FAILS(allreduce(self, 77, false), TUTTI_ERR_TIMEOUT, blame, "call 2", "allreduce(count 77");
    tt_signal();
    tt_await_signals(3);
}

static void skip_a_call(tt_rank *self)
{
    tt_check_allreduce(self->comm, 10);
    tt_meet(self);
    if (self->rank != 2) {
        expect_timeout(self, "rank 2 has not made this call");
    } else {
        tt_await_signals(3);
        TT_FAILS(allreduce(self, 78, false), TUTTI_ERR_TIMEOUT, "rank 2");
    }
    tt_meet(self);
}

/* Around a ring, most ranks wait for one that is only waiting too. */
Test(absence, the_timeout_names_the_rank_that_skipped_a_call)
{
    TT_RUN(skip_a_call, .nranks = 4, .transport = "mixed", .algorithm = "ring",
           .timeout = SHORT_TIMEOUT);
}

static void suspend_a_shrink(tt_rank *self)
{
    tt_meet(self);
    if (self->rank == 2) {
        tt_sleep(0.1);
        tt_stop(0);
        tt_stop(1);
        tt_sleep(SHORT_TIMEOUT + 0.5);
        TT_CHECK(kill(tt_process_of(0), SIGCONT) == 0 && kill(tt_process_of(1), SIGCONT) == 0);
        tt_sleep(0.3);
    }
    tt_shrink_to(self, 0x7);
}

Test(absence, a_suspended_shrink_leaves_no_rank_out)
{
    TT_RUN(suspend_a_shrink, .nranks = 3, .timeout = SHORT_TIMEOUT);
}

static void change_the_timeout(tt_rank *self)
{
    TT_FAILS(tutti_comm_set_timeout(self->comm, 0), TUTTI_ERR_ARGUMENT, "not a positive number");
    TT_OK(tutti_comm_set_timeout(self->comm, 100));
    tutti_comm *child;
    TT_OK(tutti_comm_split(self->comm, 0, 0, &child));
    tt_sleep(self->rank * (SHORT_TIMEOUT + 0.5));
    tt_check_allreduce(child, 10);
    TT_OK(tutti_comm_destroy(child));
    TT_OK(tutti_comm_set_timeout(self->comm, 0.1));
    if (self->rank == 0)
        TT_FAILS(allreduce(self, 5, false), TUTTI_ERR_TIMEOUT, "after 0.1 s", "rank 1");
    tt_meet(self);
}

Test(absence, the_timeout_can_be_changed_and_is_inherited)
{
    TT_RUN(change_the_timeout, .nranks = 2, .timeout = SHORT_TIMEOUT);
}

static int on_the_second_time(void *asked)
{
    return ++*(int *)asked == 2;
}

static void interrupt_a_call(tt_rank *self)
{
    int asked = 0;
    if (self->rank == 0) {
        TT_OK(tutti_comm_set_interrupt(self->comm, on_the_second_time, &asked));
        TT_FAILS(allreduce(self, 5, false), TUTTI_ERR_ABORTED, "rank 0 was interrupted in call 1");
        TT_CHECK(asked >= 2);
        TT_OK(tutti_comm_set_interrupt(self->comm, NULL, NULL));
    }
    tt_meet(self);
    if (self->rank == 1)
        TT_FAILS(tt_reduce_until_failure(self->comm), TUTTI_ERR_PEER, "rank 0 was interrupted");
    tt_meet(self);
}

Test(absence, a_wait_can_be_interrupted)
{
    TT_RUN(interrupt_a_call, .nranks = 2);
}

/* Rank 0 is stopped while it waits, as a scheduler stops a whole job, for longer than the timeout.
 */
static void suspend_the_waiter(tt_rank *self)
{
    tt_check_allreduce(self->comm, 10);
    tt_meet_connected(self);
    if (self->rank == 1) {
        tt_sleep(0.1);
        tt_stop(0);
        tt_sleep(SHORT_TIMEOUT + 0.1);
        TT_CHECK(kill(tt_process_of(0), SIGCONT) == 0);
        tt_sleep(0.6);
    }
    TT_OK(allreduce(self, 77, false));
}

Test(absence, time_in_which_the_waiter_was_stopped_does_not_count)
{
    TT_RUN(suspend_the_waiter, .nranks = 2, .timeout = SHORT_TIMEOUT);
}

static void stop_a_rank(tt_rank *self)
{
    tt_check_allreduce(self->comm, 10);
    tt_meet_connected(self);
    while (self->rank == 2)
        pause();
    tt_stop(2);
    expect_timeout(self, "rank 2 does not answer");
}

Test(absence, the_timeout_names_a_stopped_rank)
{
    TT_RUN(stop_a_rank, .nranks = 4, .transport = "mixed", .timeout = SHORT_TIMEOUT,
           .victims = 1 << 2);
}

Test(absence, the_timeout_names_a_stopped_rank_over_ucx)
{
    if (tt_fault_transports() == tt_job_transports)
        cr_skip_test("UCX does not start here");
    TT_RUN(stop_a_rank, .nranks = 4, .transport = "ucx", .timeout = SHORT_TIMEOUT + 1,
           .victims = 1 << 2);
}

static void three_of_four(tt_rank *self)
{
    tt_meet(self);
    double start = tt_seconds();
    TT_FAILS(
        tutti_comm_init(&self->comm, &self->id, 4, self->rank == 2 ? 3 : self->rank, &self->config),
        TUTTI_ERR_TIMEOUT, "no sign of rank 2");
    TT_CHECK(!self->comm && tt_seconds() - start < TT_PROMPT_SECONDS);
    tt_meet(self);
}

Test(absence, init_lists_the_absentee)
{
    TT_RUN(three_of_four, .nranks = 3, .unjoined = true, .timeout = 1);
}

static void wait_for_the_root(tt_rank *self)
{
    tt_port root = tt_port_reserve("127.0.0.1"), own = tt_port_reserve("127.0.0.1");
    setenv("TUTTI_TIMEOUT", "0.2", 1);
    TT_FAILS(
        tutti_id_broadcast(&self->id, 1, (const char *[]){root.endpoint, own.endpoint}, 2, 1, 0),
        TUTTI_ERR_TIMEOUT, "rank 0", root.endpoint);
}

Test(absence, an_absent_host_is_named_with_its_endpoint)
{
    TT_RUN(wait_for_the_root, .nranks = 1, .unjoined = true);
}

static void leave_early(tt_rank *self)
{
    tt_check_allreduce(self->comm, 10);
    tt_meet_connected(self);
    if (self->rank == 1) {
        TT_OK(tutti_comm_destroy(self->comm));
        self->comm = NULL;
    } else {
        TT_FAILS(allreduce(self, 10, false), TUTTI_ERR_PEER, "rank 1 destroyed");
    }
    tt_meet(self);
}

Test(absence, survivors_name_a_rank_that_left)
{
    TT_EACH_FAULT_TRANSPORT (transport)
        TT_RUN(leave_early, .nranks = 3, .transport = transport);
}

/* The late rank finds the sender's process gone, and its message still there. */
static void finish_after_the_sender(tt_rank *self)
{
    tt_case c = *(const tt_case *)self->job->argument;
    if (self->rank == 1)
        tt_sleep(0.03);
    tt_try(self, c, (tt_placement){.shared_input = c.seed % 2});
}

Test(absence, leaving_fails_no_call_that_a_peer_is_finishing)
{
    static const size_t counts[] = {1, 500, 20000, 600000};
    for (size_t i = 0; i < 8; i++) {
        tt_case c = {tt_kind_named(i < 4 ? "broadcast" : "reduce"), counts[i % 4], TUTTI_INT32,
                     .root = i < 4 ? 0 : 1, .seed = i};
        TT_EACH_TRANSPORT (transport)
            TT_RUN(finish_after_the_sender, .nranks = 3, .transport = transport, .argument = &c);
    }
}
