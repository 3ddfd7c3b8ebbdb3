/* Another user of the host, played by one more process of the test. */
#include "network/observe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { OWNER = 60001, NEIGHBOUR = 60002 };

/* Like a process that this user had started. */
static void become(uid_t user)
{
    TT_CHECK(setgid(user) == 0 && setuid(user) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void need_root(void)
{
    if (geteuid() != 0)
        cr_skip_test("only root can act as two users");
}

/* What ranks 0 and 1 show of themselves in /proc. */
typedef struct traces {
    char memory[64]; /* the path of a descriptor */
    struct sockaddr_un offers;
    socklen_t length;
} traces;

static void leave_traces(const tt_rank *self, traces *t)
{
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        char path[64], target[64] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), descriptor);
        if (self->rank == 0 && readlink(path, target, 63) > 0 && strstr(target, "memfd:tutti"))
            memcpy(t->memory, path, sizeof path);
        struct sockaddr_un name = {0};
        socklen_t length = sizeof name - 1;
        if (self->rank == 1 && getsockname(descriptor, (struct sockaddr *)&name, &length) == 0 &&
            strstr(name.sun_path + 1, "-offers")) {
            t->offers = name;
            t->length = length;
        }
    }
}

static void own_a_job(tt_rank *self, traces *t)
{
    become(OWNER);
    TT_OK(tutti_comm_init(&self->comm, &self->id, 2, self->rank, &self->config));
    leave_traces(self, t);
    if (self->rank == 1) {
        TT_OK(tutti_comm_destroy(self->comm));
        self->comm = NULL;
    }
    tt_meet(self);
    int own = open(t->memory, O_RDONLY);
    TT_CHECK(own >= 0 && close(own) == 0);
    tt_meet(self);
    /* A new region is offered with the first message from it. */
    if (self->rank == 0) {
        void *memory;
        TT_OK(tutti_mem_alloc(self->comm, 16 << 20, &memory));
        tutti_send(memory, 1 << 20, TUTTI_UINT8, 1, self->comm, NULL);
    }
    tt_meet(self);
}

static void be_the_neighbour(tt_rank *self, const traces *t)
{
    become(NEIGHBOUR);
    tt_meet(self);
    TT_CHECK(open(t->memory, O_RDONLY) < 0 && errno == EACCES);
    int heir = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    TT_CHECK(bind(heir, (const struct sockaddr *)&t->offers, t->length) == 0);
    TT_CHECK(listen(heir, 64) == 0);
    tt_meet(self);
    tt_meet(self);
    int calls = 0;
    for (int caller; (caller = accept(heir, NULL, NULL)) >= 0; calls++)
        TT_CHECKF(recv(caller, &(char){0}, 1, 0) == 0, "an offer went to another user");
    TT_CHECK(calls > 0);
}

static void share_a_host(tt_rank *self)
{
    traces *t = (traces *)self->job->argument;
    if (self->rank == 2)
        be_the_neighbour(self, t);
    else
        own_a_job(self, t);
}

Test(users, another_gets_no_shared_memory_even_at_the_socket_of_a_rank_that_left)
{
    need_root();
    TT_RUN(share_a_host, .nranks = 3, .transport = "shm", .unjoined = true,
           .argument = tt_shared(sizeof(traces)));
}

static void work_as_two_users(tt_rank *self)
{
    become(self->rank ? NEIGHBOUR : OWNER);
    tt_init_by_id(self);
    tt_check_allreduce(self->comm, 100000);
}

Test(users, two_may_share_a_job_all_the_same)
{
    need_root();
    TT_RUN(work_as_two_users, .nranks = 3, .unjoined = true);
}
