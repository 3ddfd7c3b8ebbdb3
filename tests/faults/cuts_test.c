/* Hosts that live on, but cannot reach each other. */
#include "faults/prompt.h"
#include "faults/survivors.h"
#include "support/hosts.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

/* It bounds init too, so it must leave a loaded machine time for that. */
#define SHORT_TIMEOUT 2.0

static void cut_off(tt_rank *self, int host)
{
    tt_check_allreduce(self->comm, 1000);
    tt_meet(self);
    if (self->rank == 0)
        TT_CHECK(tt_hosts_do("cut %d", host));
    tt_meet(self);
}

/* Ranks 0 and 1 are cut off. They learn only later that the others have gone on. */
static void split_the_job(tt_rank *self)
{
    tutti_comm *child;
    double start = tt_seconds();
    cut_off(self, 0);
    TT_FAILS(tt_reduce_until_failure(self->comm), TUTTI_ERR_TIMEOUT, "call 2, allreduce(count 1000",
             self->rank < 2 ? "rank 5 does not answer" : "rank 0 does not answer");
    TT_CHECK(tt_seconds() - start > SHORT_TIMEOUT && tt_seconds() - start < TT_PROMPT_SECONDS);
    if (self->rank < 2)
        TT_FAILS(tutti_comm_shrink(self->comm, &child), TUTTI_ERR_TIMEOUT, "no majority");
    else
        tt_shrink_to(self, 0x3c);
    tt_meet(self);
    if (self->rank == 0)
        TT_CHECK(tt_hosts_do("mend 0"));
    tt_meet(self);
    tutti_status status = TUTTI_ERR_TIMEOUT;
    /* The hosts may take a moment to find each other again. */
    while (self->rank < 2 && status == TUTTI_ERR_TIMEOUT)
        status = tutti_comm_shrink(self->comm, &child);
    if (self->rank < 2)
        TT_FAILS(status, TUTTI_ERR_PEER, "gone on without");
    tt_meet(self);
}

Test(cuts, the_timeout_names_the_other_side_and_only_the_majority_goes_on)
{
    TT_NEED_HOSTS(3);
    TT_RUN(split_the_job, .nranks = 6, .timeout = SHORT_TIMEOUT);
}

typedef struct wall {
    const char *command;
    uint64_t majority;
} wall;

static void shrink_behind_a_wall(tt_rank *self)
{
    const wall *w = self->job->argument;
    tt_check_allreduce(self->comm, 1000);
    tt_meet(self);
    if (self->rank == 0)
        TT_CHECK(tt_hosts_do("%s", w->command));
    tt_meet(self);
    TT_CHECK(tt_reduce_until_failure(self->comm) != TUTTI_OK);
    if (w->majority >> self->rank & 1)
        tt_shrink_to(self, w->majority);
    else
        TT_FAILS(tutti_comm_shrink(self->comm, &(tutti_comm *){0}), TUTTI_ERR_TIMEOUT,
                 "no majority");
    tt_meet(self);
}

Test(resets, of_a_firewall_leave_only_the_majority_to_go_on)
{
    TT_NEED_HOSTS(3);
    TT_RUN(shrink_behind_a_wall, .nranks = 6, .timeout = SHORT_TIMEOUT,
           .argument = &(wall){"reset 0", 0x3c});
}

Test(resets, between_two_halves_let_neither_go_on)
{
    TT_NEED_HOSTS(2);
    TT_RUN(shrink_behind_a_wall, .nranks = 4, .timeout = SHORT_TIMEOUT,
           .argument = &(wall){"reset 1", 0});
}

Test(resets, within_one_host_prove_nothing_either)
{
    TT_NEED_HOSTS(1);
    const wall w = {"run 0 'nft \"add table inet wall; "
                    "add chain inet wall in { type filter hook input priority 0; }; "
                    "add rule inet wall in tcp flags & rst == 0 reject with tcp reset\"'",
                    0};
    TT_RUN(shrink_behind_a_wall, .nranks = 2, .transport = "tcp", .timeout = SHORT_TIMEOUT,
           .argument = &w);
}

/* No survivor is the neighbour of ranks 3 and 4, or on their host. */
static void outlive_the_majority(tt_rank *self)
{
    tt_check_allreduce(self->comm, 1000);
    tt_meet(self);
    if (self->rank == 4) {
        TT_OK(tutti_comm_destroy(self->comm));
        _exit(0);
    }
    if (self->rank == 3)
        exit(0);
    if (self->rank >= 2)
        raise(SIGKILL);
    double start = tt_seconds();
    TT_CHECK(tt_reduce_until_failure(self->comm) == TUTTI_ERR_PEER);
    tt_shrink_to(self, 0x3);
    TT_CHECK(tt_seconds() - start < TT_PROMPT_SECONDS);
}

Test(resets, of_hosts_whose_ranks_were_seen_to_end_let_a_minority_go_on)
{
    TT_NEED_HOSTS(3);
    TT_RUN(outlive_the_majority, .nranks = 6, .victims = 0x3c);
}

/* The wall breaks the connections that watch, as an idle one's NAT may. */
static void die_after_a_glitch(tt_rank *self)
{
    tt_meet(self);
    if (self->rank == 0)
        TT_CHECK(tt_hosts_do("reset 1") && tt_hosts_do("run 0 'ss -tK dst 10.0.0.2 >/dev/null'") &&
                 tt_hosts_do("mend 1"));
    tt_meet(self);
    tt_sleep(1);
    if (self->rank == 1)
        raise(SIGKILL);
    tt_shrink_to(self, 0x1);
}

Test(resets, that_pass_leave_later_deaths_provable)
{
    TT_NEED_HOSTS(2);
    TT_RUN(die_after_a_glitch, .nranks = 2, .victims = 0x2);
}

static void die_out_of_reach(tt_rank *self)
{
    if (self->rank == 1)
        TT_CHECK(tt_hosts_do("run 1 'nft \"add table inet wall; "
                             "add chain inet wall in { type filter hook input priority 0; }; "
                             "add rule inet wall in tcp flags syn / syn,ack drop\"'"));
    tt_meet(self);
    if (self->rank == 1)
        raise(SIGKILL);
    tt_shrink_to(self, 0x1);
}

Test(cuts, a_death_is_proved_though_its_address_goes_with_it)
{
    TT_NEED_HOSTS(2);
    TT_RUN(die_out_of_reach, .nranks = 2, .victims = 0x2);
}

static void ride_it_out(tt_rank *self)
{
    cut_off(self, 1);
    if (self->rank == 0) {
        tt_sleep(0.5);
        TT_CHECK(tt_hosts_do("mend 1"));
    }
    tt_check_allreduce(self->comm, 100000);
    cut_off(self, 1);
    double start = tt_seconds();
    TT_OK(tutti_comm_abort(self->comm));
    TT_OK(tutti_comm_destroy(self->comm));
    self->comm = NULL;
    double took = tt_seconds() - start;
    tt_meet(self);
    if (self->rank == 0)
        TT_CHECK(tt_hosts_do("mend 1"));
    tt_meet(self);
    TT_CHECK_WITHIN(tt_seconds() - took, TT_ABORT_SECONDS);
}

Test(cuts, a_short_one_is_no_failure_and_none_holds_up_an_abort)
{
    TT_NEED_HOSTS(2);
    TT_RUN_TIMED(ride_it_out, .nranks = 3);
}
