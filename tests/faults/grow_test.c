/* Communicators that take in new ranks. */
#include "faults/prompt.h"
#include "faults/survivors.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>

/* It bounds init too, so it must leave a loaded machine time for that. */
#define SHORT_TIMEOUT 1.5

/* The job's first ranks are the members, and the rest have no communicator. */
static void seat_members(tt_rank *self, int count)
{
    if (self->rank < count)
        TT_OK(tutti_comm_init(&self->comm, &self->id, count, self->rank, &self->config));
}

static tutti_status grow(tt_rank *self, int nranks, int rank, tutti_comm **child)
{
    tutti_id id = tt_share_new_id(self);
    if (!self->comm)
        return tutti_comm_grow(NULL, &id, nranks, rank, &self->config, child);
    return tutti_comm_grow(self->comm, self->rank == 0 ? &id : NULL, nranks, -1, NULL, child);
}

static void grow_twice(tt_rank *self)
{
    seat_members(self, 2);
    for (int round = 0; round < 2; round++) {
        tutti_comm *child;
        /* Either may be first: the one with the id, or the one without. */
        tutti_id id = tt_share_new_id(self);
        tt_sleep(0.1 * (self->rank == round));
        TT_OK(tutti_comm_grow(self->comm, self->rank == 1 ? NULL : &id, 4,
                              self->comm ? -1 : 5 - self->rank, self->comm ? NULL : &self->config,
                              &child));
        TT_CHECK(tutti_comm_size(child) == 4);
        TT_CHECK(tutti_comm_rank(child) == (self->comm ? self->rank : 5 - self->rank));
        TT_CHECK(tutti_comm_parent_rank(child, 1) == (self->comm ? 1 : -1));
        TT_CHECK(tutti_comm_parent_rank(child, 2) == -1);
        tt_check_allreduce(child, 50000);
        TT_OK(tutti_comm_destroy(child));
    }
    if (self->comm)
        tt_check_allreduce(self->comm, 10);
}

Test(grow, members_keep_their_numbers_and_their_communicator)
{
    TT_EACH_TRANSPORT (transport)
        TT_RUN(grow_twice, .nranks = 4, .transport = transport, .unjoined = true);
    TT_RUN(grow_twice, .nranks = 4, .layout = TT_THREADS, .unjoined = true);
}

static void grow_after_all(tt_rank *self)
{
    tutti_comm *child;
    tt_meet(self);
    if (self->comm)
        tt_check_allreduce(self->comm, 10);
    TT_OK(grow(self, self->nranks, self->rank, &child));
    tt_check_allreduce(child, 10);
    TT_OK(tutti_comm_destroy(child));
}

static void make_mistakes(tt_rank *self)
{
    tutti_comm *child;
    seat_members(self, 2);
    if (self->comm) {
        TT_FAILS(tutti_comm_grow(self->comm, NULL, 2, -1, NULL, &child), TUTTI_ERR_ARGUMENT,
                 "2 is not above 2");
        TT_FAILS(tutti_comm_grow(self->comm, NULL, 3, 0, NULL, &child), TUTTI_ERR_ARGUMENT,
                 "passes -1");
    }
    TT_FAILS(grow(self, 4, 3, &child), TUTTI_ERR_ARGUMENT, "duplicate rank", "are rank 3");
    TT_CHECK(!child);
    grow_after_all(self);
}

Test(grow, two_newcomers_of_one_rank_fail_it_but_not_the_parent)
{
    TT_RUN(make_mistakes, .nranks = 4, .unjoined = true);
}

static void miss_a_rank(tt_rank *self)
{
    tutti_comm *child;
    int absent = *(const int *)self->job->argument;
    char name[20];
    snprintf(name, sizeof name, "rank %d", absent);
    seat_members(self, 2);
    if (self->rank == absent)
        tt_share_new_id(self);
    else
        TT_FAILS(grow(self, 3, 2, &child), TUTTI_ERR_TIMEOUT, name);
    grow_after_all(self);
}

Test(grow, so_does_a_rank_that_stays_away)
{
    for (int absent = 0; absent < 3; absent++)
        TT_RUN(miss_a_rank, .nranks = 3, .unjoined = true, .timeout = SHORT_TIMEOUT,
               .argument = &absent);
}

static void lose_a_member(tt_rank *self)
{
    tutti_comm *child;
    seat_members(self, 3);
    if (self->rank == 1) {
        tt_share_new_id(self);
        tt_sleep(0.2);
        raise(SIGKILL);
    }
    double start = tt_seconds();
    TT_FAILS(grow(self, 4, 3, &child), TUTTI_ERR_PEER, "rank 1", "died");
    TT_CHECK(tt_seconds() - start < TT_PROMPT_SECONDS);
    if (self->comm)
        tt_shrink_to(self, 0x5);
    tt_signal();
    tt_await_signals(3);
}

Test(grow, a_members_death_ends_it_at_once)
{
    TT_RUN(lose_a_member, .nranks = 4, .unjoined = true, .victims = 0x2);
}

static void run_example(const char *arguments, char *output, size_t capacity)
{
    char command[1000];
    snprintf(command, sizeof command, "'%s' %s 2>/dev/null", TT_GROW_EXAMPLE, arguments);
    FILE *example = popen(command, "r");
    cr_assert(example);
    output[fread(output, 1, capacity - 1, example)] = '\0';
    cr_assert_eq(pclose(example), 0);
}

Test(grow, the_example_ends_with_the_weights_of_a_run_without_a_fault)
{
    char sound[1000], repaired[1000];
    double last = 0;
    run_example("", sound, sizeof sound);
    cr_assert(sscanf(strstr(sound, "weight 7"), "weight 7 is %lf", &last) == 1 && last > 6.9);
    for (const char *const *fault = (const char *const[]){"0 7", "2 50", NULL}; *fault; fault++) {
        run_example(*fault, repaired, sizeof repaired);
        cr_assert_str_eq(repaired, sound);
    }
}
