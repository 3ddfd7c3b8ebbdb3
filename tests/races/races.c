/* What threads do to the library, for ThreadSanitizer to watch. */
#include "cores/sockets.h"
#include "experts/scenarios.h"
#include "families/scenarios.h"
#include "messages/scenarios.h"
#include "streams/scenarios.h"
#include "support/property.h"
#include "support/trial.h"
#include "windows/scenarios.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    TT_CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static void *reduce_often(void *comm)
{
    for (size_t i = 0; i < 30; i++)
        tt_check_allreduce(comm, i % 3 ? 10 : 20000);
    return NULL;
}

static void two_communicators_on_two_threads(tt_rank *self)
{
    tutti_id id = tt_share_new_id(self);
    tutti_comm *other;
    TT_OK(tutti_comm_init(&other, &id, self->nranks, self->rank, &self->config));
    pthread_t thread = start(reduce_often, other);
    reduce_often(self->comm);
    pthread_join(thread, NULL);
    TT_OK(tutti_comm_destroy(other));
}

static void *reduce_much(void *comm)
{
    for (int i = 0; i < 3; i++)
        tt_check_allreduce(comm, 200000);
    return NULL;
}

static void two_threads_with_one_crew(tt_rank *self)
{
    tutti_id id = tt_share_new_id(self);
    tutti_comm *comm, *child;
    tt_pretend_socket(self->rank, 3);
    TT_OK(tutti_comm_init(&comm, &id, self->nranks, self->rank, &self->config));
    TT_OK(tutti_comm_split(comm, 0, 0, &child));
    pthread_t thread = start(reduce_much, child);
    reduce_much(comm);
    pthread_join(thread, NULL);
    TT_OK(tutti_comm_destroy(child));
    TT_OK(tutti_comm_destroy(comm));
}

/* Every call is alike, so it does not matter whose turn it is. */
static void *compete(void *comm)
{
    for (int served = 0; served < 50;) {
        int value = 1;
        tutti_status status =
            tutti_allreduce(&value, &value, 1, TUTTI_INT32, TUTTI_SUM, comm, NULL);
        if (status == TUTTI_OK) {
            TT_CHECK(value == tutti_comm_size(comm));
            served++;
        } else {
            TT_FAILS(status, TUTTI_ERR_USAGE, "another thread");
            TT_CHECK(value == 1);
            tt_sleep(1e-4);
        }
    }
    return NULL;
}

static void two_threads_on_one_communicator(tt_rank *self)
{
    pthread_t thread = start(compete, self->comm);
    compete(self->comm);
    pthread_join(thread, NULL);
}

static void *allocate_often(void *comm)
{
    for (int i = 0; i < 50; i++) {
        void *memory;
        TT_OK(tutti_mem_alloc(comm, 5000, &memory));
        TT_OK(tutti_mem_free(comm, memory));
    }
    return NULL;
}

static void allocate_during_calls(tt_rank *self)
{
    pthread_t thread = start(allocate_often, self->comm);
    reduce_often(self->comm);
    pthread_join(thread, NULL);
}

static void *abort_soon(void *comm)
{
    tt_sleep(0.01);
    TT_OK(tutti_comm_abort(comm));
    return NULL;
}

/* Each rank frees its buffers and its communicator as soon as its own call has failed. */
static void abort_from_another_thread(tt_rank *self)
{
    tt_case c = {tt_kind_named("allreduce"), 50000, TUTTI_INT32, TUTTI_SUM, 0, TT_EXACT, 1};
    for (int round = 0; round < 2 * self->nranks; round++) {
        tt_rank rank = *self;
        tutti_id id = tt_share_new_id(self);
        TT_OK(tutti_comm_init(&rank.comm, &id, self->nranks, self->rank, &self->config));
        bool aborts = round == self->rank || round >= self->nranks;
        pthread_t thread = aborts ? start(abort_soon, rank.comm) : pthread_self();
        tutti_status status;
        do {
            tt_trial trial = tt_trial_prepare(&rank, c, (tt_placement){.shared_input = round % 2});
            status = tt_trial_call(&trial);
            tt_trial_finish(&trial, status == TUTTI_OK ? TT_DONE : TT_BROKE_OFF);
        } while (status == TUTTI_OK);
        TT_FAILS(status, aborts && status == TUTTI_ERR_ABORTED ? status : TUTTI_ERR_PEER,
                 "aborted");
        if (aborts)
            pthread_join(thread, NULL);
        TT_OK(tutti_comm_destroy(rank.comm));
    }
}

static void mismatch(tt_rank *self)
{
    tt_case c = {tt_kind_named("allgather"), self->rank == 1 ? 9000 : 8000, TUTTI_INT32, .seed = 1};
    tt_trial trial = tt_trial_prepare(self, c, (tt_placement){0});
    TT_FAILS(tt_trial_call(&trial), TUTTI_ERR_MISMATCH, "rank 1");
    tt_trial_finish(&trial, TT_BROKE_OFF);
}

/* A different rank sends last each time, and leaves while the others still read. */
static void init_and_destroy(tt_rank *self)
{
    for (int life = 0; life < 12; life++) {
        tt_rank rank = *self;
        tutti_id id = tt_share_new_id(self);
        TT_OK(tutti_comm_init(&rank.comm, &id, self->nranks, self->rank, &self->config));
        tt_case c = {tt_kind_named("broadcast"), (size_t)1 << life, TUTTI_INT32,
                     .root = life % self->nranks};
        if (life % 4)
            tt_try(&rank, c, (tt_placement){0});
        TT_OK(tutti_comm_destroy(rank.comm));
    }
}

static void *supervise(void *comm)
{
    char text[2100];
    while (tutti_comm_query(comm, NULL) == TUTTI_OK)
        TT_OK(tutti_comm_dump(comm, text, sizeof text));
    return NULL;
}

/* A watchdog looks on from the start of a nonblocking init. */
static void shrink_under_a_watchdog(tt_rank *self)
{
    tutti_id id = tt_share_new_id(self);
    tutti_comm *comm, *half, *child;
    self->config.nonblocking = 1;
    TT_OK(tutti_comm_init(&comm, &id, self->nranks, self->rank, &self->config));
    pthread_t thread = start(supervise, comm);
    TT_OK(tutti_comm_split(comm, self->rank % 2, 0, &half));
    reduce_often(half);
    reduce_often(comm);
    tt_meet(self);
    TT_OK(tutti_comm_shrink(comm, &child));
    pthread_join(thread, NULL);
    TT_OK(tutti_comm_destroy(comm));
    TT_OK(tutti_comm_destroy(half));
    tt_check_allreduce(child, 1000);
    TT_OK(tutti_comm_destroy(child));
}

static int report(const char *name, const char *transport, const char *failure)
{
    printf("%s %s over %s%s%s\n", failure ? "FAIL" : "pass", name, transport, failure ? ": " : "",
           failure ? failure : "");
    return failure != NULL;
}

#define RUN(body)                                                                                  \
    report(#body, transport,                                                                       \
           tt_job_run((tt_job){.nranks = 3, .layout = TT_THREADS, .transport = transport}, body))

#define RUN_AND_COUNT(body) failures += RUN(body);

/* An argument names one transport. */
int main(int argc, char **argv)
{
    int failures = 0;
    TT_EACH_TRANSPORT (transport) {
        if (argc > 1 && strcmp(argv[1], transport) != 0)
            continue;
        tt_property property = {.transport = transport, .threads_only = true, .rounds = 15};
        failures += report("the property", transport, tt_property_run(property));
        failures += RUN(two_communicators_on_two_threads);
        failures += RUN(two_threads_on_one_communicator);
        failures += RUN(two_threads_with_one_crew);
        failures += RUN(allocate_during_calls);
        failures += RUN(abort_from_another_thread);
        failures += RUN(mismatch);
        failures += RUN(init_and_destroy);
        failures += RUN(shrink_under_a_watchdog);
        TT_STREAM_SCENARIOS(RUN_AND_COUNT)
        TT_GRAPH_SCENARIOS(RUN_AND_COUNT)
        /* These are slow, and have met both transports. */
        if (strcmp(transport, "mixed") == 0)
            continue;
        TT_MESSAGE_SCENARIOS(RUN_AND_COUNT)
        TT_WINDOW_SCENARIOS(RUN_AND_COUNT)
        RUN_AND_COUNT(a_graph_is_replayed_with_other_choices)
        RUN_AND_COUNT(saved_routings_outlive_later_dispatches)
        TT_FAMILY_SCENARIOS(RUN_AND_COUNT)
    }
    return failures > 0;
}
