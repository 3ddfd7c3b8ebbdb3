#include "client.h"
#include "constants.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *find(const char *name)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD);
    cr_assert(library, "the library's soname is not libnccl.so.2");
    char alias[100];
    snprintf(alias, sizeof alias, "p%s", name);
    void *function = dlsym(library, name);
    cr_assert(function && function == dlsym(library, alias), "%s or its alias is missing", name);
    return function;
}

Test(interface, all_that_nvidias_header_declares_is_there)
{
#ifdef NVIDIA_HEADER
    static char header[1 << 16];
    FILE *file = fopen(NVIDIA_HEADER, "r");
    cr_assert(file && fread(header, 1, sizeof header - 1, file) > 0 && feof(file));
    fclose(file);
    int count = 0;
    char name[90];
    for (const char *at = header; (at = strstr(at, " pnccl")); at += 2, count++) {
        cr_assert(sscanf(at, " p%89[A-Za-z]", name) == 1);
        find(name);
    }
    cr_assert(count >= 40, "only %d functions were found", count);

    char theirs[4000], ours[4000];
    describe_header(theirs, sizeof theirs);
    describe_own_header(ours, sizeof ours);
    cr_assert_str_eq(ours, theirs);
#else
    cr_skip("NVIDIA's nccl.h of release 2.28 was not found");
#endif
}

Test(interface, what_tutti_lacks_says_so)
{
    typedef ncclResult_t call(void *, void *, void *); /* none reads an argument */
    const char *const names[] = {"ncclCommSuspend",
                                 "ncclCommResume",
                                 "ncclCommMemStats",
                                 "ncclGroupSimulateEnd",
                                 "ncclSetEncryption",
                                 "ncclWinGetUserPtr",
                                 "ncclDevCommCreate",
                                 "ncclDevCommDestroy",
                                 "ncclLsaBarrierCreateRequirement",
                                 "ncclGinBarrierCreateRequirement",
                                 "ncclGetLsaMultimemDevicePointer",
                                 "ncclGetPeerDevicePointer",
                                 "ncclGetMultimemDeviceLeInfo",
                                 "ncclGetPeerDeviceLeInfo"};
    cr_assert_str_empty(ncclGetLastError(NULL));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        cr_assert(((call *)find(names[i]))(NULL, NULL, NULL) == ncclInvalidUsage);
        const char *text = ncclGetLastError(NULL);
        cr_assert(strstr(text, names[i]) && strstr(text, "not supported"), "%s", text);
    }
}

typedef ncclResult_t configured_reduce(const void *, void *, size_t, ncclDataType_t, ncclRedOp_t,
                                       int, ncclComm_t, cudaStream_t, const void *);

static void reduce_with_a_config(tt_rank *self)
{
    configured_reduce *reduce = (configured_reduce *)dlsym(RTLD_DEFAULT, "ncclReduceConfig");
    ncclComm_t comm = join(self);
    float *values = make_buffer(self, 5, (float)(3 - self->rank), 1);
    GIVES(reduce(values, values, 5, ncclFloat, ncclMax, 1, comm, NULL, self), ncclInvalidUsage,
          "not supported");
    OK(reduce(values, values, 5, ncclFloat, ncclMax, 1, comm, NULL, NULL));
    drain(self, NULL);
    EXPECT(self, values, 5, 3, 1);
    OK(ncclCommDestroy(comm));
}

Test(interface, later_releases_collectives_work_without_a_config)
{
    const char *const names[] = {"ncclAllReduceConfig",     "ncclReduceConfig",
                                 "ncclReduceScatterConfig", "ncclBroadcastConfig",
                                 "ncclGatherConfig",        "ncclScatterConfig",
                                 "ncclAllGatherConfig",     "ncclAlltoAllConfig"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        find(names[i]);
    RUN(reduce_with_a_config, .nranks = 2);
}

typedef struct team {
    int nranks, rank, stride;
} team;

static void ask_for_teams(tt_rank *self)
{
    typedef team find_team(ncclComm_t);
    typedef int translate(ncclComm_t, team, int);
    ncclComm_t comm = join(self);
    team world = ((find_team *)dlsym(RTLD_DEFAULT, "ncclTeamWorld"))(comm);
    team near = ((find_team *)dlsym(RTLD_DEFAULT, "ncclTeamLsa"))(comm);
    team rail = ((find_team *)dlsym(RTLD_DEFAULT, "ncclTeamRail"))(comm);
    translate *to_world = (translate *)dlsym(RTLD_DEFAULT, "ncclTeamRankToWorld");
    translate *to_near = (translate *)dlsym(RTLD_DEFAULT, "ncclTeamRankToLsa");
    TT_CHECK(world.nranks == 2 && world.rank == self->rank && world.stride == 1);
    TT_CHECK(near.nranks == 1 && near.rank == 0 && rail.nranks == 2);
    TT_CHECK(to_world(comm, near, 0) == self->rank && to_world(comm, rail, 1) == 1);
    TT_CHECK(to_near(comm, world, self->rank) == 0);
    OK(ncclCommDestroy(comm));
}

Test(interface, a_rank_is_alone_in_its_team_for_loads_and_stores)
{
    find("ncclTeamLsa");
    RUN(ask_for_teams, .nranks = 2);
}

Test(interface, it_has_a_version_and_a_text_for_each_result)
{
    int version;
    cr_assert(ncclGetVersion(&version) == ncclSuccess && version == 22809);
    cr_assert(ncclGetVersion(NULL) == ncclInvalidArgument);
    cr_assert_str_eq(ncclGetErrorString(ncclSuccess), "no error");
    for (int result = 1; result <= ncclNumResults; result++)
        cr_assert_str_neq(ncclGetErrorString(result), ncclGetErrorString(result - 1));
}

Test(interface, nccl_socket_ifname_chooses_the_interface)
{
    ncclUniqueId id;
    unsetenv("TUTTI_SOCKET_IFNAME");
    setenv("NCCL_SOCKET_IFNAME", "=absent0", 1);
    cr_assert(ncclGetUniqueId(&id) == ncclInvalidArgument);
    const char *text = ncclGetLastError(NULL);
    cr_assert(strstr(text, "absent0") && strstr(text, "NCCL_SOCKET_IFNAME"), "%s", text);
    setenv("NCCL_SOCKET_IFNAME", "absent,lo", 1);
    cr_assert(ncclGetUniqueId(&id) == ncclSuccess);
    cr_assert(memmem(&id, sizeof id, (char[]){127, 0, 0, 1}, 4));
    cr_assert(!getenv("TUTTI_SOCKET_IFNAME"));
}

static void use_and_misuse(tt_rank *self)
{
    if (self->job->argument)
        setenv("NCCL_DEBUG", self->job->argument, 1);
    ncclComm_t comm = join(self);
    GIVES(ncclSend(NULL, 0, ncclInt8, 5, comm, NULL), ncclInvalidArgument, "");
    OK(ncclCommDestroy(comm));
}

/* Counts the lines of the log that hold `words`, and with "" all. */
static int logged(const char *level, const char *words)
{
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO), count = 0;
    cr_assert(log && dup2(fileno(log), STDERR_FILENO) >= 0);
    RUN(use_and_misuse, .nranks = 1, .argument = level);
    dup2(saved, STDERR_FILENO);
    close(saved);
    rewind(log);
    for (char line[1000]; fgets(line, sizeof line, log);)
        count += strstr(line, words) && strncmp(line, "==", 2) != 0; /* not a sanitizer's */
    fclose(log);
    return count;
}

Test(interface, nccl_debug_sets_the_log_level)
{
    unsetenv("NCCL_DEBUG");
    unsetenv("TUTTI_DEBUG");
    cr_assert(logged(NULL, "") == 0 && logged("loud", "") == 0);
    cr_assert(logged("VERSION", "") == 1 && logged("VERSION", "NCCL version 2.28.9") == 1);
    cr_assert(logged("warn", "") == 2 && logged("WARN", "NCCL WARN send: peer rank 5") == 1);
    cr_assert(logged("INFO", "") > 2);
}

static void ask_for_a_device(tt_rank *self)
{
    ncclComm_t comm;
    setenv("STANDIN_GPUS", "0", 1);
    setenv("TUTTI_DEVICE", "opencl", 1);
    GIVES(ncclCommInitAll(&comm, 1, NULL), ncclInvalidArgument, "TUTTI_DEVICE");
    setenv("TUTTI_DEVICE", "cuda", 1);
    GIVES(ncclCommInitAll(&comm, 1, NULL), ncclUnhandledCudaError, "no CUDA device");
    unsetenv("TUTTI_DEVICE");
    float value = (float)self->nranks, result;
    OK(ncclCommInitAll(&comm, 1, NULL));
    OK(ncclAllReduce(&value, &result, 1, ncclFloat, ncclSum, comm, NULL));
    TT_CHECK(result == value);
    OK(ncclCommDestroy(comm));
}

Test(interface, without_a_gpu_it_runs_on_the_host_unless_told_not_to)
{
    TT_RUN(ask_for_a_device, .nranks = 1, .unjoined = true);
}
