#include "families/scenarios.h"
#include "faults/leftovers.h"
#include "faults/prompt.h"
#include "faults/survivors.h"
#include "messages/parcel.h"
#include "streams/chain.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define FAMILY_TEST(name)                                                                          \
    Test(families, name)                                                                           \
    {                                                                                              \
        TT_EACH_FAULT_TRANSPORT (transport)                                                        \
            TT_RUN(name, .nranks = 3, .transport = transport);                                     \
    }
TT_FAMILY_SCENARIOS(FAMILY_TEST)

static void breed(tt_rank *self)
{
    enum { FEW = 10, MANY = 200 };
    tutti_comm *children[MANY];
    tutti_stream *stream = tt_new_stream();
    tt_holdings few = {0};
    for (int i = 0; i < MANY; i++) {
        children[i] = tt_duplicate(self);
        tt_check_allreduce(children[i], 1000);
        TT_OK(tutti_barrier(children[i], stream));
        TT_OK(tutti_stream_wait(stream));
        if (i == FEW)
            few = tt_holdings_now();
    }
    tt_holdings many = tt_holdings_now();
    TT_CHECKF(many.descriptors < few.descriptors + FEW && many.threads == few.threads,
              "from %d descriptors and %d threads to %d and %d", few.descriptors, few.threads,
              many.descriptors, many.threads);
    for (int i = 0; i < MANY; i++) {
        tt_check_allreduce(children[i], 10);
        TT_OK(tutti_comm_destroy(children[i]));
    }
    TT_OK(tutti_stream_destroy(stream));
}

Test(families, a_child_has_no_descriptor_or_thread_of_its_own)
{
    TT_EACH_TRANSPORT (transport)
        TT_RUN(breed, .nranks = 3, .transport = transport);
}

static void lose_a_cousin(tt_rank *self)
{
    tutti_comm *half;
    TT_OK(tutti_comm_split(self->comm, self->rank / 2, 0, &half));
    tt_check_allreduce(half, 100000);
    tt_meet_connected(self);
    if (self->rank == 3)
        raise(SIGKILL);
    TT_FAILS(tt_reduce_until_failure(self->comm), TUTTI_ERR_PEER, "rank 3 died");
    if (self->rank == 2)
        TT_FAILS(tt_reduce_until_failure(half), TUTTI_ERR_PEER, "rank 1 died");
    else
        tt_check_allreduce(half, 100000);
    TT_OK(tutti_comm_destroy(half));
}

Test(families, a_death_fails_only_the_communicators_of_the_dead)
{
    TT_EACH_FAULT_TRANSPORT (transport)
        TT_RUN(lose_a_cousin, .nranks = 4, .transport = transport, .victims = 1 << 3);
}

static void stall_beside_a_busy_sibling(tt_rank *self)
{
    tutti_comm *stalled = tt_duplicate(self);
    tutti_stream *stream = tt_new_stream();
    if (self->rank == 0)
        TT_OK(tutti_barrier(stalled, stream));
    for (int failed = 0; !failed;) {
        failed = tutti_comm_query(stalled, NULL) != TUTTI_OK;
        TT_OK(tutti_allreduce(&failed, &failed, 1, TUTTI_INT32, TUTTI_MIN, self->comm, NULL));
        tt_sleep(1e-3);
    }
    TT_FAILS(tutti_stream_destroy(stream), self->rank ? TUTTI_OK : TUTTI_ERR_TIMEOUT,
             self->rank ? NULL : "rank 1");
    TT_OK(tutti_comm_destroy(stalled));
}

Test(families, the_progress_of_one_hides_no_timeout_of_another)
{
    TT_RUN(stall_beside_a_busy_sibling, .nranks = 2, .transport = "tcp", .timeout = 1.5);
}

static void fail_a_group_after_its_split(tt_rank *self)
{
    tutti_comm *sibling = tt_duplicate(self), *first = NULL;
    if (self->rank == 0) {
        TT_OK(tutti_group_start());
        TT_OK(tutti_comm_split(self->comm, 0, 0, &first));
        TT_OK(tutti_recv(&(int){0}, 1, TUTTI_INT32, 1, sibling, NULL));
        TT_FAILS(tutti_group_end(), TUTTI_ERR_PEER, "abort");
    } else {
        first = tt_duplicate(self);
        TT_OK(tutti_comm_abort(sibling));
    }
    tutti_comm *second = tt_duplicate(self);
    tt_check_allreduce(second, 10);
    TT_OK(tutti_comm_destroy(second));
    TT_OK(tutti_comm_destroy(first));
    TT_OK(tutti_comm_destroy(sibling));
}

Test(families, a_split_whose_group_failed_is_never_taken_for_the_next)
{
    TT_RUN(fail_a_group_after_its_split, .nranks = 2, .timeout = 5);
}

/* Closing a socket with anything unread would drop what it has yet to send. */
static void leave_a_child_unread(tt_rank *self)
{
    enum { COUNT = 100000 };
    tutti_comm *child = tt_duplicate(self);
    int *data = calloc(COUNT, sizeof(int));
    if (self->rank == 1)
        TT_OK(tutti_send(data, 1, TUTTI_INT32, 0, child, NULL));
    tt_meet(self);
    TT_OK(tutti_comm_destroy(child));
    if (self->rank == 0) {
        data[COUNT - 1] = 7;
        TT_OK(tutti_send(data, COUNT, TUTTI_INT32, 1, self->comm, NULL));
    } else {
        tt_sleep(0.3);
        TT_OK(tutti_recv(data, COUNT, TUTTI_INT32, 0, self->comm, NULL));
        TT_CHECK(data[COUNT - 1] == 7);
    }
    free(data);
}

/* The child earns its sender a credit, which that never reads. */
static void send_on_a_reversed_child(tt_rank *self)
{
    enum { COUNT = 8192 };
    tutti_comm *child;
    TT_OK(tutti_comm_split(self->comm, 0, -self->rank, &child));
    for (int i = 0; i < 54; i++) {
        tutti_comm *comm = i < 40 ? child : self->comm;
        int peer = 1 - tutti_comm_rank(comm);
        if (i == 40)
            tt_meet(self);
        if (i == 40 && self->rank == 1)
            tt_sleep(1.3);
        if (self->rank == 0)
            tt_parcel_sent(tt_parcel_send(comm, COUNT, peer, 0, i));
        else
            tt_parcel_receive(comm, COUNT, peer, 0, i);
    }
    TT_OK(tutti_comm_destroy(child));
}

Test(families, what_a_rank_sent_before_it_left_arrives_whatever_its_siblings_did)
{
    TT_RUN(leave_a_child_unread, .nranks = 2, .transport = "tcp");
    TT_RUN(send_on_a_reversed_child, .nranks = 2, .transport = "tcp");
}

static tutti_status pass_lent(tutti_comm *comm)
{
    void *memory;
    TT_OK(tutti_mem_alloc(comm, 1 << 20, &memory));
    return tutti_comm_rank(comm) ? tutti_send(memory, 1 << 20, TUTTI_INT8, 0, comm, NULL)
                                 : tutti_recv(memory, 1 << 20, TUTTI_INT8, 1, comm, NULL);
}

/* Rank 0 lacks a descriptor for its first connection, or for the peer's new memory. */
static void run_out_of_descriptors(tt_rank *self)
{
    enum { LIMIT = 200 };
    int spare = *(const int *)self->job->argument, taken[LIMIT], count = 0;
    TT_CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}) == 0);
    tutti_comm *child;
    char *memory;
    TT_OK(tutti_comm_subset(self->comm, (int[]){0, 1}, 2, &child));
    TT_OK(tutti_mem_alloc(child, 16 << 20, (void **)&memory));
    tt_meet(self);
    while (self->rank == 0 && (taken[count] = open("/dev/null", O_RDONLY)) >= 0)
        count++;
    while (count > 0 && spare-- > 0)
        close(taken[--count]);
    tt_meet(self);
    tt_sleep(0.1 * self->rank);
    if (self->rank == 0)
        tutti_recv(memory, 1 << 20, TUTTI_INT8, 1, child, NULL);
    else
        tutti_send(memory, 1 << 20, TUTTI_INT8, 0, child, NULL);
    while (count > 0)
        close(taken[--count]);
    tt_meet(self);
    TT_OK(pass_lent(self->comm));
    TT_OK(tutti_comm_destroy(child));
}

Test(families, a_shortage_that_fails_one_and_passes_spares_the_others)
{
    for (int spare = 0; spare < 3; spare++) {
        TT_RUN(run_out_of_descriptors, .nranks = 2, .transport = "shm", .timeout = 2,
               .argument = &spare);
        TT_RUN(run_out_of_descriptors, .nranks = 2, .transport = "tcp", .timeout = 2,
               .argument = &spare);
    }
}

/* Shuts this process's TCP connections, but not those on which it listens. */
static void reset_connections(void)
{
    for (int fd = 3; fd < 200; fd++) {
        struct sockaddr_storage far = {0};
        if (getpeername(fd, (struct sockaddr *)&far, &(socklen_t){sizeof far}) == 0 &&
            far.ss_family != AF_UNIX)
            shutdown(fd, SHUT_RDWR);
    }
}

static void outlive_a_reset(tt_rank *self)
{
    for (int by_subset = 0; by_subset < 2; by_subset++) {
        tt_check_allreduce(self->comm, 10);
        tt_meet(self);
        if (self->rank == 0)
            reset_connections();
        TT_CHECK(tt_reduce_until_failure(self->comm) == TUTTI_ERR_PEER);
        tutti_comm *child;
        TT_OK(by_subset ? tutti_comm_subset(self->comm, (int[]){0, 1}, 2, &child)
                        : tutti_comm_shrink(self->comm, &child));
        TT_OK(tutti_comm_destroy(self->comm));
        self->comm = child;
    }
    TT_CHECK(tutti_comm_size(self->comm) == 2);
    tt_check_allreduce(self->comm, 10);
}

Test(families, a_child_of_a_failed_parent_shares_none_of_its_connections)
{
    TT_RUN(outlive_a_reset, .nranks = 2, .layout = TT_THREADS, .transport = "tcp", .timeout = 5);
}

static void shrink_again_and_again(tt_rank *self)
{
    tt_holdings early = {0};
    for (int i = 0; i < 8; i++) {
        tt_shrink_to(self, 7);
        if (i == 1)
            early = tt_holdings_now();
    }
    TT_CHECK(tt_holdings_now().descriptors <= early.descriptors + 4);
}

Test(families, connections_close_with_the_last_communicator_that_could_use_them)
{
    TT_RUN(shrink_again_and_again, .nranks = 3, .transport = "tcp");
}

static void run_ahead_of_a_sibling(tt_rank *self)
{
    enum { ROUNDS = 100 };
    tutti_comm *child = tt_duplicate(self);
    tt_check_allreduce(self->comm, 1 << 18);
    struct mallinfo2 before = mallinfo2();
    for (int i = 0; i < ROUNDS; i++) {
        if (self->rank == 1)
            TT_OK(tutti_broadcast(&i, &i, 1, TUTTI_INT32, 1, child, NULL));
        tt_check_allreduce(self->comm, 1 << 18);
    }
    struct mallinfo2 after = mallinfo2();
    TT_CHECK(after.uordblks + after.hblkhd < before.uordblks + before.hblkhd + (2 << 20));
    for (int i = 0, got; self->rank == 0 && i < ROUNDS; i++) {
        TT_OK(tutti_broadcast(&got, &got, 1, TUTTI_INT32, 1, child, NULL));
        TT_CHECK(got == i);
    }
    TT_OK(tutti_comm_destroy(child));
}

Test(families, a_short_message_that_is_set_aside_takes_little_memory)
{
    TT_RUN(run_ahead_of_a_sibling, .nranks = 2, .transport = "tcp");
}
