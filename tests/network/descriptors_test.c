/* Processes that have few descriptors. */
#include "network/observe.h"

#include <sys/resource.h>
#include <unistd.h>

static void limit_descriptors(rlim_t count)
{
    TT_CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, count}) == 0);
}

typedef struct shortage {
    const char *endpoint; /* NULL for an id */
    int left;             /* descriptors that rank 0 can still open */
} shortage;

static void use_up_descriptors(int left)
{
    limit_descriptors(200);
    int last = -1;
    for (int next; (next = dup(STDERR_FILENO)) >= 0;)
        last = next;
    for (int i = 0; i < left; i++)
        close(last - i);
}

static void meet_at_a_full_host(tt_rank *self)
{
    const shortage *s = self->job->argument;
    /* The first meeting loads and opens what a process keeps. */
    tt_init_by_id(self);
    tutti_id id = tt_share_new_id(self);
    if (s->endpoint)
        TT_OK(tutti_id_from_endpoint(&id, s->endpoint));
    if (self->rank == 0)
        use_up_descriptors(s->left);
    tt_meet(self);
    /* Those who come late must hear of it too. */
    tt_sleep(0.1 * (self->rank > 6));
    double start = tt_seconds();
    tutti_status status =
        tutti_comm_init(&(tutti_comm *){0}, &id, self->nranks, self->rank, &self->config);
    TT_FAILS(status, status == TUTTI_ERR_PEER ? status : TUTTI_ERR_SYSTEM, "Too many open files");
    TT_CHECK(tt_seconds() - start < TT_PROMPT_SECONDS);
    tt_meet(self);
    if (self->rank == 0)
        closefrom(150);
}

Test(descriptors, a_host_that_runs_out_fails_all_ranks_at_once)
{
    for (int left = 0; left < 10; left += 3) {
        tt_port port = tt_port_reserve("127.0.0.1");
        TT_RUN(meet_at_a_full_host, .nranks = 12, .unjoined = true,
               .argument = &(shortage){NULL, left});
        /* It needs one to listen there. */
        TT_RUN(meet_at_a_full_host, .nranks = 12, .unjoined = true,
               .argument = &(shortage){port.endpoint, left + 1});
    }
}

static void hold_many_communicators(tt_rank *self)
{
    limit_descriptors(1024);
    tutti_comm *comms[150];
    for (int i = 0; i < 150; i++) {
        tt_doing("communicator %d", i);
        tutti_id id = tt_share_new_id(self);
        TT_OK(tutti_comm_init(&comms[i], &id, self->nranks, self->rank, &self->config));
        tt_check_allreduce(comms[i], 10);
    }
    for (int i = 0; i < 150; i++)
        tt_check_allreduce(comms[i], 100000);
    for (int i = 0; i < 150; i++)
        TT_OK(tutti_comm_destroy(comms[i]));
}

Test(descriptors, a_thousand_hold_150_communicators_of_8_ranks)
{
    TT_RUN(hold_many_communicators, .nranks = 8, .unjoined = true);
}
