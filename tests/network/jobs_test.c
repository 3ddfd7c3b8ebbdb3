/* Jobs that share an endpoint stay apart, and by default only the user's own ranks get in. */
#include "network/observe.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct setting {
    tt_port port;
    const char *variable;
    char home[64];
} setting;

static tutti_status join_pair(tt_rank *self, int rank)
{
    const setting *s = self->job->argument;
    tt_rank pair = {.rank = rank, .nranks = 2, .config = self->config};
    tutti_status status = tt_init_at(&pair, s->port.endpoint);
    self->comm = pair.comm;
    return status;
}

/* The second job's rank 1 is there first, and its rank 0 comes once the first job has met. */
static void run_two_jobs(tt_rank *self)
{
    const setting *s = self->job->argument;
    int job = self->rank / 2, value = job ? 100 : 1;
    setenv(s->variable, job ? "2" : "1", 1);
    if (self->rank == 1)
        tt_sleep(0.1);
    if (self->rank == 2)
        tt_await_signals(2);
    TT_OK(join_pair(self, self->rank % 2));
    tt_signal();
    TT_OK(tutti_allreduce(&value, &value, 1, TUTTI_INT32, TUTTI_SUM, self->comm, NULL));
    TT_CHECK(value == (job ? 200 : 2));
}

Test(jobs, that_a_launcher_or_the_user_has_named_stay_apart)
{
    static const char *const variables[] = {"TUTTI_JOB", "SLURM_JOB_ID", "SLURM_STEP_ID",
                                            "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        setting s = {tt_port_reserve("127.0.0.1"), .variable = variables[i]};
        TT_RUN(run_two_jobs, .nranks = 4, .unjoined = true, .argument = &s);
    }
}

static void run_two_jobs_under_hydra(tt_rank *self)
{
    setenv("MPI_LOCALRANKID", "0", 1);
    setenv("SGE_ROOT", "/opt/sge", 1);
    run_two_jobs(self);
}

Test(jobs, of_a_batch_system_stay_apart_under_mpi)
{
    static const char *const variables[] = {"PBS_JOBID", "LSB_JOBID", "JOB_ID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        setting s = {tt_port_reserve("127.0.0.1"), .variable = variables[i]};
        TT_RUN(run_two_jobs_under_hydra, .nranks = 4, .unjoined = true, .argument = &s);
    }
}

static void come_from_two_launches(tt_rank *self)
{
    tt_set_number("SLURM_JOB_ID", self->rank);
    setenv("TUTTI_JOB", "together", 1);
    TT_OK(join_pair(self, self->rank));
}

Test(jobs, with_one_name_meet_across_launches)
{
    setting s = {.port = tt_port_reserve("127.0.0.1")};
    TT_RUN(come_from_two_launches, .nranks = 2, .unjoined = true, .argument = &s);
}

static void expect_two_claims(tt_rank *self, int rank, int first, int second)
{
    char names[2][100], host[57] = "";
    gethostname(host, sizeof host - 1);
    snprintf(names[0], sizeof names[0], "process %d on %s", (int)tt_process_of(first), host);
    snprintf(names[1], sizeof names[1], "process %d on %s", (int)tt_process_of(second), host);
    TT_FAILS(join_pair(self, rank), TUTTI_ERR_ARGUMENT, "duplicate rank", names[0], names[1]);
    tt_meet(self);
}

static void leave_a_rank_over(tt_rank *self)
{
    tt_meet(self);
    if (self->rank == 0)
        tt_sleep(0.03);
    expect_two_claims(self, self->rank > 0, 1, 2);
}

/* All in one interactive step. The true rank 1 is slow to start. */
static void leave_an_old_rank_over(tt_rank *self)
{
    static const double starts[] = {0.8, 0, 1.3};
    setenv("SLURM_STEP_ID", "0", 1);
    setenv("SLURM_PTY_PORT", "1", 1);
    tt_meet(self);
    tt_sleep(starts[self->rank]);
    expect_two_claims(self, self->rank > 0, 1, 2);
}

static void host_twice(tt_rank *self)
{
    tt_meet(self);
    tt_sleep(0.2 * self->rank);
    expect_two_claims(self, 0, 0, 1);
}

Test(jobs, without_a_name_fail_on_a_second_claim)
{
    setting s = {.port = tt_port_reserve("127.0.0.1")};
    TT_RUN(leave_a_rank_over, .nranks = 3, .unjoined = true, .argument = &s);
    TT_RUN(leave_an_old_rank_over, .nranks = 3, .unjoined = true, .argument = &s);
    TT_RUN(host_twice, .nranks = 2, .unjoined = true, .argument = &s);
}

static void use_home(const char *home)
{
    unsetenv("TUTTI_SECRET");
    setenv("HOME", home, 1);
}

static void race_for_the_key(tt_rank *self)
{
    const setting *s = self->job->argument;
    use_home(s->home);
    tt_meet(self);
    TT_OK(tt_init_at(self, s->port.endpoint));
}

static void come_from_another_home(tt_rank *self)
{
    const setting *s = self->job->argument;
    if (self->rank == 1) {
        use_home(s->variable);
        TT_FAILS(join_pair(self, 1), TUTTI_ERR_MISMATCH, "TUTTI_SECRET", s->variable);
        setenv("TUTTI_SECRET", "none", 1);
        TT_FAILS(join_pair(self, 1), TUTTI_ERR_MISMATCH, "another secret");
    }
    use_home(s->home);
    TT_OK(join_pair(self, self->rank));
}

static void find_the_key_open(tt_rank *self)
{
    const setting *s = self->job->argument;
    use_home(s->home);
    TT_FAILS(join_pair(self, 0), TUTTI_ERR_ARGUMENT, s->home, "chmod 600");
}

Test(keys, are_made_once_and_private_and_admit_only_their_holders)
{
    char other[] = "/tmp/tutti-home-XXXXXX", key[100];
    setting s = {tt_port_reserve("127.0.0.1"), mkdtemp(other), "/tmp/tutti-home-XXXXXX"};
    cr_assert(s.variable && mkdtemp(s.home));
    TT_RUN(race_for_the_key, .nranks = 8, .unjoined = true, .argument = &s);
    TT_RUN(come_from_another_home, .nranks = 2, .unjoined = true, .argument = &s);
    struct stat facts;
    snprintf(key, sizeof key, "%s/.tutti-key", s.home);
    cr_assert(stat(key, &facts) == 0 && (facts.st_mode & 0777) == 0600);
    cr_assert(chmod(key, 0644) == 0);
    TT_RUN(find_the_key_open, .nranks = 1, .unjoined = true, .argument = &s);
    cr_assert(unlink(key) == 0 && rmdir(s.home) == 0);
    snprintf(key, sizeof key, "%s/.tutti-key", other);
    cr_assert(unlink(key) == 0 && rmdir(other) == 0);
}

Test(keys, need_no_home_on_one_host)
{
    setting s = {tt_port_reserve("127.0.0.1"), .home = "/proc/nowhere"};
    TT_RUN(race_for_the_key, .nranks = 4, .unjoined = true, .argument = &s);
}
