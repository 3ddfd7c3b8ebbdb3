/* When TCP links are made, and what happens when their way is cut. */
#include "network/observe.h"

/* Notes come and go. Each rank also watches the next, and is watched. */
static void await_connections(int count)
{
    int port, open;
    count += 2;
    for (double start = tt_seconds(); (open = tt_count_sockets(false, &port)) != count;
         tt_sleep(1e-3))
        TT_CHECKF(tt_seconds() - start < TT_PROMPT_SECONDS, "%d connections, not %d", open, count);
}

static void connect_on_use(tt_rank *self)
{
    await_connections(0);
    tt_meet(self);
    /* Both ends dial at once. */
    int value = self->rank, peer = 2 - self->rank, theirs = peer;
    if (peer != self->rank) {
        TT_OK(tutti_group_start());
        TT_OK(tutti_send(&value, 1, TUTTI_INT32, peer, self->comm, NULL));
        TT_OK(tutti_recv(&theirs, 1, TUTTI_INT32, peer, self->comm, NULL));
        TT_OK(tutti_group_end());
    }
    TT_CHECK(theirs == peer);
    tt_meet(self);
    await_connections(peer != self->rank);
    tt_meet(self);
}

Test(links, are_made_on_first_use_and_only_once)
{
    TT_RUN(connect_on_use, .nranks = 3, .transport = "tcp");
}

static void send_and_leave(tt_rank *self)
{
    int sender = *(const int *)self->job->argument;
    if (self->rank != sender)
        tt_await_signals(1);
    tt_pass(self, sender, 1 - sender, 1000);
    TT_OK(tutti_comm_destroy(self->comm));
    self->comm = NULL;
    tt_signal();
}

Test(links, a_first_send_does_not_wait_for_its_receive)
{
    for (int sender = 0; sender < 2; sender++)
        TT_RUN(send_and_leave, .nranks = 2, .transport = "tcp", .argument = &sender);
}

/* It bounds init too, so it must leave a loaded machine time for that. */
#define SHORT_TIMEOUT 2.0

typedef struct cut {
    const char *command;
    bool linked; /* before the cut */
} cut;

static void wait_out_the_cut(tt_rank *self)
{
    const cut *c = self->job->argument;
    if (c->linked)
        tt_check_allreduce(self->comm, 10);
    tt_meet(self);
    if (self->rank == 0)
        TT_CHECK(tt_hosts_do("%s", c->command));
    tt_meet(self);
    double start = tt_seconds();
    TT_FAILS(tutti_allreduce(&(int){0}, &(int){0}, 1, TUTTI_INT32, TUTTI_SUM, self->comm, NULL),
             TUTTI_ERR_TIMEOUT, self->rank ? "rank 0 does not answer" : "rank 1 does not answer");
    TT_CHECK(tt_seconds() - start >= SHORT_TIMEOUT);
    tt_meet(self);
}

static void time_out_after(cut c)
{
    TT_RUN(wait_out_the_cut, .nranks = 2, .timeout = SHORT_TIMEOUT, .argument = &c);
}

Test(cuts, end_at_the_timeout_though_the_kernel_gives_up_sooner)
{
    TT_NEED_HOSTS(2);
    TT_HOSTS("run all 'echo 1 > /proc/sys/net/ipv4/tcp_retries2'");
    time_out_after((cut){"cut 1", true});
}

Test(cuts, a_firewall_that_rejects_is_no_death)
{
    TT_NEED_HOSTS(2);
    time_out_after((cut){"run all 'nft \"add table inet wall; "
                         "add chain inet wall in { type filter hook input priority 0; }; "
                         "add rule inet wall in meta l4proto tcp reject\"'",
                         false});
}

static void outlast_the_cut(tt_rank *self)
{
    tt_meet(self);
    if (self->rank == 2)
        TT_CHECK(tt_hosts_do("run 0 'ip route replace unreachable 10.0.0.2'") &&
                 tt_hosts_do("run 1 'ip link set eth0 down'"));
    tt_meet(self);
    if (self->rank == 2) {
        tt_sleep(0.4);
        TT_CHECK(tt_hosts_do("run 0 'ip route delete 10.0.0.2'") &&
                 tt_hosts_do("run 1 'ip link set eth0 up'"));
    }
    tt_pass(self, 1, 0, 1000);
    tt_check_allreduce(self->comm, 1000);
}

Test(cuts, a_call_goes_on_once_the_way_is_mended)
{
    TT_NEED_HOSTS(3);
    TT_RUN(outlast_the_cut, .nranks = 3);
}
