/* Addresses, interfaces and ports. */
#include "network/observe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

static void reduce(tt_rank *self)
{
    tt_check_allreduce(self->comm, 300000);
}

/* The id, the links and the notes must all find the way, and a dead end is no sign of death. */
static void work_then_lose_a_rank(tt_rank *self)
{
    double start = tt_seconds();
    tt_init_by_id(self);
    if (self->rank == 0)
        tt_sleep(0.4);
    reduce(self);
    tutti_id id = tt_share_new_id(self);
    tutti_comm *unlinked;
    TT_OK(tutti_comm_init(&unlinked, &id, self->nranks, self->rank, &self->config));
    tt_meet(self);
    if (self->rank == 1)
        raise(SIGKILL);
    TT_FAILS(tutti_barrier(unlinked, NULL), TUTTI_ERR_PEER, "rank 1 died");
    TT_CHECK(tt_seconds() - start < TT_PROMPT_SECONDS);
    tt_signal();
    tt_await_signals(self->nranks - 1);
    TT_OK(tutti_comm_destroy(unlinked));
}

static void get_around_eth0(void)
{
    TT_HOSTS("network 1 9000 0");
    TT_RUN(work_then_lose_a_rank, .nranks = 6, .unjoined = true, .victims = 1 << 1);
}

/* NVIDIA/nccl 913 */
Test(interfaces, a_dead_end_that_comes_first_is_passed_over)
{
    TT_NEED_HOSTS(3);
    TT_HOSTS("ip link set hub0 down");
    get_around_eth0();
}

Test(interfaces, so_is_an_address_that_every_host_has)
{
    TT_NEED_HOSTS(3);
    TT_HOSTS("run all 'ip address flush dev eth0; ip address add 172.17.0.1/16 dev eth0'");
    get_around_eth0();
}

static void meet_at_the_endpoint(tt_rank *self)
{
    TT_OK(tt_init_at(self, self->job->argument));
    reduce(self);
}

Test(interfaces, ipv6_alone_will_do)
{
    TT_NEED_HOSTS(2);
    if (!tt_hosts_do("run all 'ip -4 address flush dev eth0; "
                     "ip address add fd00::$((HOST + 1))/64 dev eth0 nodad'"))
        cr_skip_test("this kernel has no IPv6");
    TT_RUN(reduce, .nranks = 4);
    TT_RUN(meet_at_the_endpoint, .nranks = 4, .unjoined = true, .argument = "[fd00::1]:29500");
}

/* More than a contact holds, before eth1. `subnet` is a format for the interface's number. */
static void add_dead_ends(const char *subnet, const char *host)
{
    TT_HOSTS("run all 'for i in $(seq 10 29); do echo link add dead$i type veth peer name end$i; "
             "echo link set dead$i addrgenmode none up; echo link set end$i addrgenmode none up; "
             "echo address add %s%s dev dead$i; done | ip -batch -'",
             subnet, host);
    TT_HOSTS("network 1 9000 0");
    TT_HOSTS("run all 'ip link delete eth0'");
}

static void meet_and_reach_all(tt_rank *self)
{
    if (self->rank % 3 == 1)
        setenv("TUTTI_SOCKET_IFNAME", "^lo", 1);
    double start = tt_seconds();
    meet_at_the_endpoint(self);
    for (int from = 0; from < self->nranks; from++)
        for (int to = 0; to < from; to++)
            tt_pass(self, from, to, 100);
    char text[4000];
    TT_OK(tutti_comm_dump(self->comm, text, sizeof text));
    TT_CHECKF(!strstr(text, "not answer") && !strstr(text, "died"), "%s", text);
    TT_CHECK(tt_seconds() - start < TT_PROMPT_SECONDS);
    tt_meet(self);
}

static void get_around_ipv6_dead_ends(const char *host)
{
    if (!tt_hosts_do("run 0 'ip address add fd00::1/64 dev eth0 nodad'"))
        cr_skip_test("this kernel has no IPv6");
    add_dead_ends("fd$i::", host);
    TT_HOSTS("run all 'ip -4 address flush dev eth1; "
             "ip address add fd01::$((HOST + 1))/64 dev eth1 nodad'");
    TT_RUN(meet_and_reach_all, .nranks = 6, .unjoined = true, .argument = "[fd01::1]:29500");
    /* An id holds the interface that has had traffic. */
    TT_RUN(work_then_lose_a_rank, .nranks = 6, .unjoined = true, .victims = 1 << 1);
}

Test(interfaces, any_number_of_ipv6_dead_ends_do_no_harm)
{
    TT_NEED_HOSTS(3);
    get_around_ipv6_dead_ends("$((HOST + 1))/64 nodad");
}

Test(interfaces, nor_do_they_if_they_are_equal_on_all_hosts)
{
    TT_NEED_HOSTS(3);
    get_around_ipv6_dead_ends("1/64 nodad");
}

Test(interfaces, nor_those_of_ipv4)
{
    TT_NEED_HOSTS(3);
    add_dead_ends("172.$i.0.", "$((HOST / 2 + 1))/16");
    TT_RUN(meet_and_reach_all, .nranks = 6, .unjoined = true, .argument = "10.0.1.1:29500");
}

static void call_a_loopback_id(tt_rank *self)
{
    setenv("TUTTI_SOCKET_IFNAME", self->rank == 0 ? "=lo" : "", 1);
    tutti_id id = tt_share_new_id(self);
    if (self->rank == 1)
        TT_FAILS(tutti_comm_init(&self->comm, &id, 2, 1, &self->config), TUTTI_ERR_ARGUMENT,
                 "only a loopback address", "TUTTI_SOCKET_IFNAME");
    tt_meet(self);
}

Test(interfaces, an_id_of_loopback_alone_says_so_on_another_host)
{
    TT_NEED_HOSTS(2);
    TT_RUN(call_a_loopback_id, .nranks = 2, .unjoined = true);
}

static void meet_by_name(tt_rank *self)
{
    /* As on Debian, the host knows its own name as a loopback address. */
    const char *names = self->rank < 2 ? "127.0.1.1 first\n" : "10.0.0.99 first\n10.0.0.1 first\n";
    char path[32];
    snprintf(path, sizeof path, "/run/names%d", self->rank);
    FILE *file = fopen(path, "w");
    TT_CHECK(file && fputs(names, file) >= 0 && fclose(file) == 0);
    TT_CHECK(unshare(CLONE_NEWNS) == 0 && mount(path, "/etc/hosts", "", MS_BIND, NULL) == 0);
    setenv("RESOLV_MULTI", "on", 1);
    meet_at_the_endpoint(self);
}

Test(interfaces, a_host_name_may_mean_other_addresses_on_each_host)
{
    TT_NEED_HOSTS(2);
    TT_RUN(meet_by_name, .nranks = 4, .unjoined = true, .argument = "first:29500");
}

static void stay_on_loopback(tt_rank *self)
{
    if (self->rank == 1)
        setenv("TUTTI_SOCKET_IFNAME", "=lo", 1);
    TT_FAILS(tutti_comm_init(&self->comm, &self->id, 2, self->rank, &self->config),
             TUTTI_ERR_ARGUMENT, "rank 1 is on another host", "TUTTI_SOCKET_IFNAME");
    tt_meet(self);
}

Test(interfaces, a_rank_that_no_other_host_can_reach_is_named)
{
    TT_NEED_HOSTS(2);
    TT_RUN(stay_on_loopback, .nranks = 2, .unjoined = true);
}

static bool is_hung_up_on(const char *ip, int port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {inet_addr(ip)}, {0}};
    int caller = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){TT_PROMPT_SECONDS, 0},
               sizeof(struct timeval));
    bool hung_up = connect(caller, (struct sockaddr *)&address, sizeof address) != 0 ||
                   recv(caller, &(char){0}, 1, 0) == 0 || errno == ECONNRESET;
    close(caller);
    return hung_up;
}

enum { PATH_BYTES = 1 << 20 };

/* Further paths connect while the first messages go. */
static void use_eth1_and_eth2(tt_rank *self)
{
    setenv("TUTTI_SOCKET_IFNAME", "^eth0", 1);
    self->id = tt_share_new_id(self);
    tt_init_by_id(self);
    size_t before = tt_bytes_sent("eth0");
    double start = tt_seconds();
    for (int done = 0; !done;) {
        tt_pass(self, 0, 1, PATH_BYTES + 3);
        tt_pass(self, 1, 0, 40000);
        tt_pass(self, 1, 0, PATH_BYTES + 3);
        done = tt_bytes_sent("eth1") > 2 * PATH_BYTES && tt_bytes_sent("eth2") > 2 * PATH_BYTES;
        TT_OK(tutti_allreduce(&done, &done, 1, TUTTI_INT32, TUTTI_MIN, self->comm, NULL));
        TT_CHECKF(tt_seconds() - start < TT_PROMPT_SECONDS, "an interface stays idle");
    }
    reduce(self);
    TT_CHECK(tt_bytes_sent("eth0") - before < PATH_BYTES / 16);
    int port;
    if (self->rank == 1)
        TT_CHECK(tt_count_sockets(true, &port) == 1 && is_hung_up_on("10.0.0.2", port));
    tt_meet(self);
}

Test(interfaces, all_that_are_chosen_carry_messages_and_no_other_takes_calls)
{
    TT_NEED_HOSTS(2);
    TT_HOSTS("network 1 9000 1000");
    TT_HOSTS("network 2 9000 400");
    TT_RUN(use_eth1_and_eth2, .nranks = 2, .unjoined = true);
}

static void explain_a_large_allreduce(tt_rank *self)
{
    char text[1000];
    double microseconds = 0;
    TT_OK(tutti_comm_explain(self->comm, "allreduce", 1 << 24, text, sizeof text));
    const char *estimate = strstr(text, "estimated");
    TT_CHECK(estimate && sscanf(estimate, "estimated %lf us", &microseconds) == 1);
    /* Each way, 16 MiB take 0.67 s at 200 Mb/s. */
    TT_CHECKF(microseconds > 0.6e6 && microseconds < 0.8e6, "%s", text);
}

Test(interfaces, selection_knows_their_rate)
{
    TT_NEED_HOSTS(2);
    TT_HOSTS("network 1 9000 100");
    TT_HOSTS("run all 'tc qdisc add dev eth0 root tbf rate 100mbit burst 32kb limit 1mb'");
    TT_RUN(explain_a_large_allreduce, .nranks = 2);
}

static void keep_to_the_range(tt_rank *self)
{
    setenv("TUTTI_PORT_RANGE", "50000-50001", 1);
    TT_OK(tt_init_at(self, "10.0.0.1:29500"));
    tutti_comm *child;
    TT_OK(tutti_comm_split(self->comm, 0, -self->rank, &child));
    reduce(self);
    tt_check_allreduce(child, 1000);
    tt_meet(self);
    if (self->rank == 3)
        TT_OK(tutti_comm_abort(child));
    TT_FAILS(tutti_barrier(child, NULL), self->rank == 3 ? TUTTI_ERR_ABORTED : TUTTI_ERR_PEER,
             "rank 0 aborted");
    TT_OK(tutti_comm_destroy(child));
    tt_meet(self);
}

Test(ports, one_a_process_gets_a_job_through_a_firewall)
{
    TT_NEED_HOSTS(2);
    TT_HOSTS("run all 'nft \"add table inet wall; "
             "add chain inet wall in { type filter hook input priority 0; }; "
             "add rule inet wall in tcp flags syn / syn,ack "
             "tcp dport != { 29500, 50000-50001 } drop\"'");
    TT_RUN(keep_to_the_range, .nranks = 4, .transport = "tcp", .unjoined = true);
}

static void misuse_the_range(tt_rank *self)
{
    static const char *const malformed[] = {"0-5", "7-5", "5-", "-5", "5-65536", "5 - 6", "high"};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++) {
        setenv("TUTTI_PORT_RANGE", malformed[i], 1);
        TT_FAILS(tutti_id_create(&(tutti_id){0}), TUTTI_ERR_ARGUMENT, "TUTTI_PORT_RANGE",
                 malformed[i]);
    }
    unsetenv("TUTTI_PORT_RANGE");
    if (self->rank == 1) {
        tt_port taken = tt_port_reserve("");
        TT_CHECK(listen(taken.socket, 1) == 0);
        setenv("TUTTI_PORT_RANGE", taken.endpoint + 1, 1);
    }
    TT_FAILS(tutti_comm_init(&self->comm, &self->id, 2, self->rank, &self->config),
             self->rank == 1 ? TUTTI_ERR_SYSTEM : TUTTI_ERR_PEER, "TUTTI_PORT_RANGE", "in use");
    tt_meet(self);
}

Test(ports, a_malformed_or_full_range_is_named_on_all_ranks)
{
    TT_RUN(misuse_the_range, .nranks = 2, .unjoined = true);
}
