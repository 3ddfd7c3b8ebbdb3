/* Launchers as their variables show them. real.py runs those that can be installed. */
#include "comm/comm.h"
#include "launch/launcher.h"
#include "support/ranks.h"

#ifdef TT_OPENCL
#include "opencl/internal.h"
#endif

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

/* Makes NAME=VALUE words the whole environment. In them @ is the rank and # the port. */
static void set_environment(const char *words, int rank, int port)
{
    char text[1000] = "TUTTI_SOCKET_IFNAME==lo ";
    for (; *words; words++) {
        if (*words == '@' || *words == '#')
            tt_append(text, sizeof text, "%d", *words == '@' ? rank : port);
        else
            tt_append(text, sizeof text, "%c", *words);
    }
    clearenv();
    char *rest;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(word, '=');
        *value++ = '\0';
        setenv(word, value, 1);
    }
}

#define TORCHRUN "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 MASTER_ADDR=first MASTER_PORT=29500 "
#define MPIRUN "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=0 "
#define SRUN "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=3 SLURM_JOB_ID=7 SLURM_STEP_ID=0 "
#define RESERVED "SLURM_STEP_RESV_PORTS=12001-12002 "

static tt_launch read_launch(const char *words)
{
    set_environment(words, 0, 0);
    tt_launch launch;
    tt_error error;
    cr_assert(tt_launch_read(&launch, &error) == TUTTI_OK, "%s: %s", words, error.text);
    return launch;
}

Test(variables, give_the_place_the_device_and_the_ways_to_meet)
{
    static const char *const cases[][2] = {
        {TORCHRUN, "5/8 device 1"},
        {TORCHRUN "LOCAL_WORLD_SIZE=8", "5/8 device 1 local"},
        {TORCHRUN "TORCHELASTIC_USE_AGENT_STORE=True", "5/8 device 1 store first:29500"},
        {TORCHRUN "TORCHELASTIC_USE_AGENT_STORE=True MASTER_ADDR=fd00::1",
         "5/8 device 1 store [fd00::1]:29500"},
        {TORCHRUN "LOCAL_WORLD_SIZE=8 TUTTI_COMM_ID=mine:1", "5/8 device 1 at mine:1"},
        {TORCHRUN MPIRUN "PMIX_NAMESPACE=9", "5/8 device 1"},
        {TORCHRUN SRUN RESERVED "SLURM_STEP_NODELIST=a,b", "5/8 device 1 at a:12001"},
        {TORCHRUN "TUTTI_RANK=1 TUTTI_NRANKS=2 LOCAL_WORLD_SIZE=8", "1/2 device 1"},
        {"PADDLE_TRAINER_ENDPOINTS=a:61,a:6,b:6 PADDLE_CURRENT_ENDPOINT=a:6 "
         "FLAGS_selected_gpus=4,5",
         "1/3 device 4 at a:61"},
        {"PADDLE_TRAINER_ID=2 PADDLE_TRAINERS_NUM=3 FLAGS_selected_xpus=7", "2/3 device 7"},
        {"MS_NODE_ID=3 MS_WORKER_NUM=4 MS_SCHED_HOST=first MS_SCHED_PORT=8118",
         "3/4 device 3 at first:8118"},
        {"RANK_ID=3 MS_WORKER_NUM=4 DEVICE_ID=1 MS_SCHED_HOST=127.0.0.1", "3/4 device 1 local"},
        {MPIRUN SRUN "PMIX_NAMESPACE=9 SLURM_STEP_NODELIST=a", "2/4 device 0 pmix"},
        {MPIRUN "PMIX_NAMESPACE=9 OMPI_COMM_WORLD_LOCAL_SIZE=4", "2/4 device 0 pmix local"},
        {"PMI_RANK=3 PMI_SIZE=4 PMI_FD=6 MPI_LOCALRANKID=1 " SRUN, "3/4 device 1 pmi"},
        {SRUN RESERVED "PMI_RANK=5 PMI_SIZE=8 PMI_FD=6 SLURM_STEP_NODELIST=n[08-11,20],x",
         "5/8 device 3 pmi at n08:12001"},
        {SRUN RESERVED "SLURM_STEP_NODELIST=r[2,5]-n[1-4]-ib", "5/8 device 3 at r2-n1-ib:12001"},
        {SRUN RESERVED "SLURM_STEP_NODELIST=n[3", "5/8 device 3 at n3:12001"},
    };
    for (size_t i = 0; i < TT_LENGTH(cases); i++) {
        tt_launch l = read_launch(cases[i][0]);
        char text[700];
        snprintf(text, sizeof text, "%d/%d device %d%s%s%s%s%s%s%s", l.rank, l.nranks, l.device,
                 l.pmix ? " pmix" : "", l.pmi ? " pmi" : "", l.one_host ? " local" : "",
                 *l.store ? " store " : "", l.store, *l.endpoint ? " at " : "", l.endpoint);
        cr_expect_str_eq(text, cases[i][1], "%s gives %s", cases[i][0], text);
    }
}

Test(variables, tell_restarts_and_steps_apart)
{
    cr_expect(read_launch(TORCHRUN "TORCHELASTIC_RESTART_COUNT=0").job !=
              read_launch(TORCHRUN "TORCHELASTIC_RESTART_COUNT=1").job);
    tt_launch one = read_launch(SRUN "SLURM_STEP_NODELIST=a,b");
    tt_launch next = read_launch(SRUN "SLURM_STEP_NODELIST=a,b SLURM_STEP_ID=1");
    cr_expect(strncmp(one.endpoint, "a:2", 3) == 0 && strcmp(one.endpoint, next.endpoint) != 0);
}

typedef struct launch {
    const char *words;
    tt_port port;
} launch;

static void adopt(tt_rank *self)
{
    const launch *l = self->job->argument;
    set_environment(l->words, self->rank, l->port.number);
}

#define TORCHRUN_HERE "RANK=@ WORLD_SIZE=3 LOCAL_RANK=@ MASTER_ADDR=127.0.0.1 MASTER_PORT=# "

/* Ranks come late in turn, and the last two inits are in one group and in the background. */
static void init_repeatedly(tt_rank *self)
{
    adopt(self);
    tutti_comm *comms[5];
    for (int i = 0; i < 3; i++) {
        tt_sleep(self->rank == i ? 0.01 : 0);
        TT_OK(tutti_comm_init_env(&comms[i], &self->config));
    }
    self->config.nonblocking = 1;
    TT_OK(tutti_group_start());
    TT_OK(tutti_comm_init_env(&comms[3], &self->config));
    TT_OK(tutti_comm_init_env(&comms[4], &self->config));
    TT_OK(tutti_group_end());
    for (int i = 0; i < 5; i++) {
        for (int ready = 0; !ready; tt_sleep(1e-4))
            TT_OK(tutti_comm_query(comms[i], &ready));
        TT_CHECK(tutti_comm_rank(comms[i]) == self->rank && tutti_comm_size(comms[i]) == 3);
        TT_CHECK(comms[i]->context->settings.device_params.turn == (unsigned)self->rank);
        tt_check_allreduce(comms[i], 100 + (size_t)i);
        TT_OK(tutti_comm_destroy(comms[i]));
    }
}

Test(meeting, needs_no_port_on_one_host)
{
    static const char *const launches[] = {
        TORCHRUN_HERE "TORCHELASTIC_USE_AGENT_STORE=True",
        "PADDLE_TRAINER_ID=@ PADDLE_TRAINER_ENDPOINTS=127.0.0.1:#,127.0.0.1:#,127.0.0.1:#",
        "MS_ROLE=MS_WORKER MS_NODE_ID=@ MS_WORKER_NUM=3 MS_SCHED_HOST=localhost MS_SCHED_PORT=#",
        "SLURM_PROCID=@ SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=# SLURM_STEP_NODELIST=localhost",
    };
    tt_port port = tt_port_reserve("127.0.0.1");
    cr_assert(listen(port.socket, 1) == 0);
    for (size_t i = 0; i < TT_LENGTH(launches); i++)
        TT_RUN(init_repeatedly, .nranks = 3, .unjoined = true,
               .argument = &(launch){launches[i], port});
}

/* Three nodes by their names, though all are this host. */
#define SRUN_ACROSS                                                                                \
    "SLURM_PROCID=@ SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NODELIST=127.0.0.[1-3] "                     \
    "SLURM_STEP_RESV_PORTS=#"

Test(meeting, falls_back_on_an_endpoint)
{
    TT_RUN(init_repeatedly, .nranks = 3, .unjoined = true,
           .argument = &(launch){SRUN_ACROSS, tt_port_reserve("127.0.0.1")});
}

#ifdef TT_OPENCL
static void take_turns(tt_rank *self)
{
    setenv("POCL_DEVICES", "basic basic", 1);
    setenv("RANK", "0", 1);
    setenv("WORLD_SIZE", "1", 1);
    bool *has_two = (bool *)self->job->argument;
    *has_two = !tt_cl_load() && tt_cl_find("") == tt_cl_find("0:0") && tt_cl_find("0:1") &&
               !tt_cl_find("0:2");
    static const char *const cases[][3] = {
        {"1", "opencl", "0:1"}, {"2", "opencl", "0:0"}, {"1", "opencl:0:0", "0:0"}};
    for (size_t i = 0; *has_two && i < TT_LENGTH(cases); i++) {
        setenv("LOCAL_RANK", cases[i][0], 1);
        self->config.device = cases[i][1];
        tutti_comm *comm;
        TT_OK(tutti_comm_init_env(&comm, &self->config));
        TT_CHECK(((tt_opencl *)comm->device)->id == tt_cl_find(cases[i][2]));
        TT_OK(tutti_comm_destroy(comm));
    }
}

Test(variables, choose_the_device_unless_the_program_does)
{
    bool *has_two = tt_shared(sizeof *has_two);
    TT_RUN(take_turns, .nranks = 1, .unjoined = true, .argument = has_two);
    if (!*has_two)
        cr_skip_test("it needs two devices of PoCL (Debian package pocl-opencl-icd)");
}
#endif

static void miss_rank(tt_rank *self, int absent, const char *words)
{
    adopt(self);
    self->config.timeout = 0.2;
    tt_meet(self);
    if (self->rank != absent)
        TT_FAILS(tutti_comm_init_env(&self->comm, &self->config), TUTTI_ERR_TIMEOUT, words);
    tt_meet(self);
}

static void miss_ranks_then_meet(tt_rank *self)
{
    miss_rank(self, 0, "no sign of rank 0");
    miss_rank(self, 1, "no sign of rank 1");
    self->config.timeout = 60;
    TT_OK(tutti_comm_init_env(&self->comm, &self->config));
    tt_check_allreduce(self->comm, 10);
}

Test(meeting, names_who_is_absent_and_can_be_tried_again)
{
    TT_RUN(miss_ranks_then_meet, .nranks = 2, .unjoined = true,
           .argument = &(launch){TORCHRUN_HERE "WORLD_SIZE=2", tt_port_reserve("127.0.0.1")});
}

static void abort_the_wait(tt_rank *self)
{
    adopt(self);
    self->config.nonblocking = 1;
    self->config.timeout = 3000;
    TT_OK(tutti_comm_init_env(&self->comm, &self->config));
    TT_OK(tutti_comm_abort(self->comm));
}

Test(meeting, an_abort_ends_the_wait_for_rank_0)
{
    TT_RUN(abort_the_wait, .nranks = 1, .unjoined = true,
           .argument = &(launch){TORCHRUN_HERE "RANK=1", tt_port_reserve("127.0.0.1")});
}

static void fail_in_turn(tt_rank *self)
{
    static const struct {
        const char *words;
        tutti_status status;
        const char *cause, *advice;
    } cases[] = {
        {TORCHRUN, TUTTI_ERR_ARGUMENT, "torchrun", "set TUTTI_COMM_ID"},
        {MPIRUN, TUTTI_ERR_ARGUMENT, "mpirun", "set TUTTI_COMM_ID"},
        {"PMI_RANK=0 PMI_SIZE=2 PMI_FD=2", TUTTI_ERR_ARGUMENT, "PMI_FD", "set TUTTI_COMM_ID"},
        {"PMI_RANK=0 PMI_SIZE=2 PMI_FD=x", TUTTI_ERR_ARGUMENT, "PMI_FD", "set TUTTI_COMM_ID"},
        {SRUN_ACROSS, TUTTI_ERR_SYSTEM, "in use", "set TUTTI_COMM_ID"},
        {"PADDLE_TRAINER_ID=0 PADDLE_TRAINER_ENDPOINTS=a,b", TUTTI_ERR_ARGUMENT, "no port",
         "PADDLE_TRAINER_ENDPOINTS"},
        {"PADDLE_CURRENT_ENDPOINT=c:1 PADDLE_TRAINER_ENDPOINTS=a:1,b:1", TUTTI_ERR_ARGUMENT, "c:1",
         "is not in PADDLE_TRAINER_ENDPOINTS"},
        {"MS_ROLE=MS_WORKER MS_WORKER_NUM=4", TUTTI_ERR_ARGUMENT, "MS_NODE_ID", "TUTTI_RANK"},
        {"MS_ROLE=MS_SCHED MS_WORKER_NUM=4", TUTTI_ERR_USAGE, "scheduler", "exit with status 0"},
        {"RANK=8 WORLD_SIZE=8", TUTTI_ERR_ARGUMENT, "RANK: \"8\"", "from 0 to 7"},
        {"SLURM_PROCID=0 SLURM_NTASKS=8", TUTTI_ERR_USAGE, "no launcher", "TUTTI_RANK"},
    };
    tt_port port = tt_port_reserve("127.0.0.1");
    TT_CHECK(listen(port.socket, 1) == 0);
    for (size_t i = 0; i < TT_LENGTH(cases); i++) {
        tt_doing("%s", cases[i].words);
        set_environment(cases[i].words, 0, port.number);
        TT_FAILS(tutti_comm_init_env(&self->comm, &self->config), cases[i].status, cases[i].cause,
                 cases[i].advice);
    }
}

Test(meeting, errors_say_what_to_set)
{
    TT_RUN(fail_in_turn, .nranks = 1, .unjoined = true);
}

static void come_as_another_user(tt_rank *self)
{
    adopt(self);
    self->config.timeout = 0.2;
    if (self->rank == 1)
        TT_CHECK(seteuid(65534) == 0);
    TT_FAILS(tutti_comm_init_env(&self->comm, &self->config), TUTTI_ERR_TIMEOUT,
             self->rank == 0 ? "no sign of rank 1" : "no sign of rank 0");
    TT_CHECK(seteuid(0) == 0);
}

Test(meeting, another_user_gets_no_id)
{
    if (geteuid() != 0)
        cr_skip_test("only root can play another user");
    TT_RUN(come_as_another_user, .nranks = 2, .unjoined = true,
           .argument = &(launch){TORCHRUN_HERE "WORLD_SIZE=2", tt_port_reserve("127.0.0.1")});
}

static void note_delivery(void *place, int rank, tt_delivery delivery, const tt_note *answer)
{
    (void)rank, (void)answer;
    *(tt_delivery *)place = delivery;
    tt_signal();
}

static void write_without_a_secret(tt_rank *self)
{
    static const tt_mail_handler handler = {.hear = note_delivery};
    tt_mailbox *mailbox;
    tt_delivery delivery = TT_ANSWERED;
    set_environment("TUTTI_RANK=0 TUTTI_NRANKS=1", 0, 0);
    TT_OK(tutti_comm_init_env(&self->comm, &self->config));
    TT_OK(tt_mailbox_open(&mailbox, 0, 1, &handler, &delivery, &(tt_error){0}));
    tt_mailbox_post(mailbox, 0, &self->comm->context->peers->contact, &(tt_note){0});
    tt_await_signals(1);
    tt_mailbox_close(mailbox, NULL);
    TT_CHECK(delivery == TT_MAILBOX_CLOSED);
}

Test(meeting, a_lone_rank_has_none_and_yet_a_secret)
{
    TT_RUN(write_without_a_secret, .nranks = 1, .unjoined = true);
}
