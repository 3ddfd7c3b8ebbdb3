/* The library as a guest in a process: forks, signals, CPU time, descriptors and mappings. */
#include "faults/leftovers.h"
#include "faults/prompt.h"
#include "faults/survivors.h"
#include "support/trial.h"

#include <criterion/criterion.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void await_success(pid_t child)
{
    int status;
    TT_CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_between_calls(tt_rank *self)
{
    int *kept;
    TT_OK(tutti_mem_alloc(self->comm, sizeof *kept, (void **)&kept));
    *kept = 42;
    for (int execs = 0; execs <= 1; execs++) {
        tt_check_allreduce(self->comm, 50000);
        pid_t child = fork();
        if (child == 0) {
            TT_FAILS(tutti_barrier(self->comm, NULL), TUTTI_ERR_USAGE, "forked");
            TT_OK(tutti_comm_abort(self->comm));
            TT_OK(tutti_comm_destroy(self->comm));
            if (execs)
                execlp("true", "true", NULL);
            _exit(execs);
        }
        await_success(child);
    }
    tt_check_allreduce(self->comm, 50000);
    TT_CHECK(*kept == 42);
}

Test(forks, a_child_that_exits_or_execs_harms_nothing)
{
    TT_EACH_FAULT_TRANSPORT (transport)
        TT_RUN(fork_between_calls, .nranks = 2, .transport = transport);
}

static void die_before_the_child(tt_rank *self)
{
    const int *lifeline = self->job->argument;
    close(lifeline[1]);
    tt_check_allreduce(self->comm, 1000);
    if (self->rank == 1 && fork() == 0)
        _exit((int)read(lifeline[0], &(char){0}, 1));
    tt_check_allreduce(self->comm, 1000);
    tt_meet_connected(self);
    double start = tt_seconds();
    if (self->rank == 1)
        raise(SIGKILL);
    TT_FAILS(tutti_barrier(self->comm, NULL), TUTTI_ERR_PEER, "rank 1 died");
    TT_CHECK_WITHIN(start, TT_DEATH_SECONDS);
}

Test(forks, a_lingering_child_hides_no_death)
{
    int lifeline[2]; /* the children end when this test does */
    cr_assert(pipe(lifeline) == 0);
    TT_EACH_FAULT_TRANSPORT (transport)
        TT_RUN_TIMED(die_before_the_child, .nranks = 2, .transport = transport, .victims = 1 << 1,
                     .argument = lifeline);
}

static void meet_own_child(tt_rank *self)
{
    /* The control thread has started by then: ASan's allocator is not safe to fork under. */
    tt_check_allreduce(self->comm, 10);
    tutti_id id;
    TT_OK(tutti_id_create(&id));
    pid_t child = fork();
    tutti_comm *comm;
    TT_OK(tutti_comm_init(&comm, &id, 2, child == 0, &self->config));
    tt_check_allreduce(comm, 50000);
    TT_OK(tutti_comm_destroy(comm));
    if (child == 0)
        _exit(0);
    await_success(child);
}

Test(forks, a_child_can_use_its_parents_id)
{
    TT_RUN(meet_own_child, .nranks = 1, .transport = "shm");
    TT_RUN(meet_own_child, .nranks = 1, .transport = "tcp");
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

static void work_under_a_timer(tt_rank *self)
{
    TT_CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    TT_CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    tt_sleep(0.01 * self->rank);
    tt_init_by_id(self);
    tt_sleep(0.01 * self->rank);
    tt_try(self, (tt_case){tt_kind_named("allreduce"), 1 << 20, TUTTI_INT32, .seed = 1},
           (tt_placement){.shared_input = true});
    TT_CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL) == 0);
}

Test(signals, interrupt_nothing)
{
    TT_RUN(work_under_a_timer, .nranks = 3, .transport = "mixed", .unjoined = true);
}

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

static void wait_for_rank_0(tt_rank *self)
{
    double before = cpu_seconds();
    if (self->rank == 0)
        tt_sleep(0.5);
    tt_init_by_id(self);
    if (self->rank == 0)
        tt_sleep(5);
    TT_OK(tutti_barrier(self->comm, NULL));
    double used = cpu_seconds() - before;
    TT_CHECKF(used < 0.1, "used %g s of CPU", used);
}

Test(waiting, takes_almost_no_cpu)
{
    TT_RUN(wait_for_rank_0, .nranks = 3, .transport = "mixed", .unjoined = true);
}

/* Every way of making one, and of ending it. */
static void one_life(tt_rank *self, int life)
{
    tutti_id id = tt_share_new_id(self);
    tutti_comm *comm, *children[3];
    self->config.nonblocking = (size_t)life % 2;
    TT_OK(tutti_comm_init(&comm, &id, self->nranks, self->rank, &self->config));
    TT_OK(tutti_mem_alloc(comm, 1000, &(void *){NULL}));
    TT_CHECK(tt_holdings_now().shared_mappings > 0);
    TT_OK(tutti_comm_split(comm, self->rank % 2, 0, &children[0]));
    TT_OK(tutti_comm_subset(comm, (int[]){self->rank % 2, self->rank % 2 + 2}, 2, &children[1]));
    tt_check_allreduce(children[0], 10);
    tt_check_allreduce(comm, 20000);
    tt_meet(self);
    if (life % 3 == 0)
        TT_OK(tutti_comm_abort(comm));
    children[2] = NULL;
    if (life % 3 < 2)
        TT_OK(tutti_comm_shrink(comm, &children[2]));
    TT_OK(tutti_comm_destroy(comm));
    for (int i = 0; i < 3; i++)
        TT_OK(tutti_comm_destroy(children[i]));
}

static size_t heap_bytes_at_rest(tt_rank *self, tt_holdings holdings)
{
    tt_meet(self);
    if (self->rank % 2 == 0)
        tt_check_holdings(holdings);
    tt_meet(self);
    size_t bytes = mallinfo2().uordblks;
    tt_meet(self);
    return bytes;
}

/* The allocator counts its threads' caches as in use. Criterion starts each test anew, with this.
 */
__attribute__((constructor)) static void keep_no_caches(void)
{
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
}

/* LeakSanitizer would miss what piles up in a list. */
static void many_lives(tt_rank *self)
{
    enum { LIVES = 6, ROUNDS = 4, SLACK_BYTES = 512 };
    tt_holdings_at_rest(self);
    tt_meet(self);
    tt_holdings holdings = tt_holdings_now();
    size_t before = heap_bytes_at_rest(self, holdings), least_growth = SIZE_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        for (int life = 0; life < LIVES; life++)
            one_life(self, life);
        size_t after = heap_bytes_at_rest(self, holdings),
               growth = after > before ? after - before : 0;
        least_growth = growth < least_growth ? growth : least_growth;
        before = after;
    }
    TT_CHECKF(least_growth <= SLACK_BYTES, "each round takes %zu bytes more", least_growth);
}

Test(resources, nothing_outlives_a_communicator)
{
    TT_RUN(many_lives, .nranks = 4, .layout = TT_THREAD_PAIRS, .transport = "mixed",
           .unjoined = true);
}

static void make_many_ids(tt_rank *self)
{
    int descriptors = tt_holdings_now().descriptors;
    for (int i = 0; i < 3000; i++) {
        tutti_id last = self->id;
        TT_OK(tutti_id_create(&self->id));
        TT_CHECK(memcmp(&last, &self->id, sizeof last) != 0);
    }
    TT_CHECK(tt_holdings_now().descriptors == descriptors);
}

Test(resources, an_unused_id_holds_nothing)
{
    TT_RUN(make_many_ids, .nranks = 1, .unjoined = true);
}

/* Raises rank 1's limit by one until init works, and so fails each step that opens something. */
static void run_out_of_descriptors(tt_rank *self)
{
    struct rlimit usual;
    TT_CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    TT_OK(tutti_id_create(&self->id)); /* starts the control thread, which would tell the others */
    int lowest = dup(0), failures = 0;
    close(lowest);
    for (;; failures++) {
        tutti_id id = tt_share_new_id(self);
        tt_doing("%d descriptors to spare", failures + 1);
        struct rlimit tight = {(rlim_t)(lowest + failures + 1), usual.rlim_max};
        TT_CHECK(setrlimit(RLIMIT_NOFILE, self->rank == 1 ? &tight : &usual) == 0);
        tutti_status status = tutti_comm_init(&self->comm, &id, 2, self->rank, &self->config);
        TT_CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);
        if (status == TUTTI_OK)
            break;
        TT_FAILS(status, self->rank == 1 ? TUTTI_ERR_SYSTEM : TUTTI_ERR_PEER, "open files",
                 self->rank == 1 ? "" : "rank 1");
        TT_CHECK(tt_holdings_now().shared_mappings == 0);
    }
    TT_CHECK(failures > 0);
    tt_check_allreduce(self->comm, 20000);
}

Test(resources, init_without_descriptors_fails_cleanly_on_all_ranks)
{
    TT_RUN(run_out_of_descriptors, .nranks = 2, .unjoined = true);
}

static bool ends_early;

/* A socket whose peer sends and hangs up during the call can report its end before its message. */
TUTTI_API ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    static _Thread_local unsigned peeks;
    if (ends_early && flags & MSG_PEEK && peeks++ % 2 == 0)
        return 0;
    return syscall(SYS_recvmsg, socket, message, flags);
}

static void reduce_in_shared_memory(tt_rank *self)
{
    tt_check_allreduce(self->comm, 100000);
}

Test(process, an_offer_of_memory_that_races_with_its_hang_up_is_not_lost)
{
    ends_early = true;
    TT_RUN(reduce_in_shared_memory, .nranks = 3, .transport = "shm", .timeout = 10);
}
