#include "client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 3 };

static void expect_place(ncclComm_t comm, int rank, int nranks)
{
    int found_rank, found_nranks;
    OK(ncclCommUserRank(comm, &found_rank));
    OK(ncclCommCount(comm, &found_nranks));
    TT_CHECKF(found_rank == rank && found_nranks == nranks, "rank %d of %d, not %d of %d",
              found_rank, found_nranks, rank, nranks);
}

/* One thread has all the ranks, in `comms` by the number of their GPU. */
static void check_all(tt_rank *ranks, ncclComm_t *comms)
{
    float *values[N];
    int device;
    OK(ncclGroupStart());
    for (int r = 0; r < N; r++) {
        values[r] = make_buffer(&ranks[r], 10, (float)(1 << r), 0);
        OK(ncclAllReduce(values[r], values[r], 10, ncclFloat, ncclSum, comms[r], NULL));
    }
    OK(ncclGroupEnd());
    for (int r = 0; r < N; r++) {
        OK(ncclCommCuDevice(comms[r], &device));
        TT_CHECK(device == r || !on_gpu());
        drain(&ranks[r], NULL);
        EXPECT(&ranks[r], values[r], 10, (float)((1 << N) - 1), 0);
    }
}

static void drive_all(tt_rank *ranks)
{
    ncclComm_t comms[3], children[3];
    OK(ncclCommInitAll(children, 3, (int[]){2, 1, 0}));
    for (int r = 0; r < 3; r++)
        expect_place(comms[r] = children[2 - r], 2 - r, 3);
    check_all(ranks, comms);
    for (int r = 0; r < 3; r++)
        OK(ncclCommDestroy(comms[r]));
    GIVES(ncclCommInitAll(comms, 2, (int[]){0, on_gpu() ? 99 : -1}), ncclInvalidArgument,
          "no device");

    ncclUniqueId id;
    OK(ncclGetUniqueId(&id));
    OK(ncclGroupStart());
    for (int r = 0; r < 3; r++) {
        set_device(&ranks[r]);
        OK(ncclCommInitRank(&comms[r], 3, id, r));
    }
    OK(ncclGroupEnd());
    OK(ncclGroupStart());
    for (int r = 0; r < 3; r++)
        OK(ncclCommSplit(comms[r], 7, -r, &children[r], NULL));
    OK(ncclGroupEnd());
    expect_place(children[0], 2, 3);
    check_all(ranks, comms);
    check_all(ranks, children);
    OK(ncclGroupStart());
    for (int r = 0; r < 3; r++) {
        OK(ncclCommFinalize(comms[r]));
        OK(ncclCommDestroy(comms[r]));
        OK(ncclCommAbort(children[r]));
    }
    OK(ncclGroupEnd());
}

Test(communicators, one_thread_drives_all_ranks)
{
    RUN(drive_all, .nranks = 3, .layout = TT_ONE_THREAD);
}

/* PyTorch's eager start. Rank 0 makes each call alone, so a call that blocked would hang. */
static void start_without_blocking(tt_rank *self)
{
    ncclUniqueId ids[2] = {share_id(self), share_id(self)};
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t comm, child = (ncclComm_t)&config;
    ncclResult_t state;
    if (self->rank > 0)
        tt_await_signals(1);
    GIVES(ncclCommInitRankScalable(&comm, 3, self->rank, 2, ids, &config), ncclInProgress, "");
    if (self->rank == 0) {
        OK(ncclCommGetAsyncError(comm, &state));
        TT_CHECK(state == ncclInProgress);
        GIVES(ncclSend(NULL, 0, ncclInt8, 1, comm, NULL), ncclInvalidArgument, "in progress");
        tt_signal();
    }
    OK(settle(comm));
    check_allreduce(self, comm);

    if (self->rank > 0)
        tt_await_signals(2);
    int color = self->rank == 1 ? NCCL_SPLIT_NOCOLOR : 5;
    GIVES(ncclCommSplit(comm, color, -self->rank, &child, NULL), ncclInProgress, "");
    if (self->rank == 0) {
        OK(ncclCommGetAsyncError(comm, &state));
        TT_CHECK(state == ncclInProgress && !child);
        tt_signal();
    }
    OK(settle(comm));
    TT_CHECK((child == NULL) == (self->rank == 1));
    if (child) {
        expect_place(child, self->rank == 0, 2);
        check_allreduce(self, child);
        GIVES(ncclCommFinalize(child), ncclInProgress, "");
        OK(settle(child));
    }
    OK(ncclCommDestroy(child));
    OK(ncclCommDestroy(comm));
}

Test(communicators, init_split_and_finalize_need_not_block)
{
    RUN(start_without_blocking, .nranks = 3);
}

static void finalize_behind_a_late_peer(tt_rank *self)
{
    ncclComm_t comm = join(self);
    float *values = make_buffer(self, 100, 1, 1);
    cudaStream_t stream = make_stream(self);
    tt_sleep(0.1 * self->rank);
    OK(ncclAllReduce(values, values, 100, ncclFloat, ncclSum, comm, stream));
    OK(ncclCommFinalize(comm));
    EXPECT(self, values, 100, 2, 2);
    GIVES(ncclCommFinalize(comm), ncclInvalidArgument, "finalized");
    OK(ncclCommDestroy(comm));
}

Test(communicators, finalize_waits_for_queued_calls)
{
    RUN(finalize_behind_a_late_peer, .nranks = 2);
}

/* The config lies just before a page that cannot be read. */
static void start_with_other_configs(tt_rank *self)
{
    set_device(self);
    size_t page = (size_t)sysconf(_SC_PAGESIZE), old = offsetof(ncclConfig_t, cgaClusterSize) + 4;
    char *pages = tt_shared(2 * page);
    TT_CHECK(mprotect(pages + page, page, PROT_NONE) == 0);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t comm;
    ncclUniqueId id;
    config.size = old;
    config.blocking = 0;
    OK(ncclGetUniqueId(&id));
    GIVES(ncclCommInitRankConfig(&comm, 1, id, 0, memcpy(pages + page - old, &config, old)),
          ncclInProgress, "");
    OK(ncclCommDestroy(comm));

    config.size = sizeof config + 64;
    setenv("NCCL_COMM_BLOCKING", "1", 1);
    OK(ncclGetUniqueId(&id));
    OK(ncclCommInitRankConfig(&comm, 1, id, 0, &config));
    GIVES(ncclCommSplit(comm, -2, 0, &(ncclComm_t){0}, NULL), ncclInvalidArgument, "color -2");
    OK(ncclCommDestroy(comm));

    config.blocking = 2;
    GIVES(ncclCommInitRankConfig(&comm, 1, id, 0, &config), ncclInvalidArgument, "blocking is 2");
    config.magic = 0;
    GIVES(ncclCommInitRankConfig(&comm, 1, id, 0, &config), ncclInvalidArgument, "INITIALIZER");
    GIVES(ncclCommInitRank(&comm, 2, id, 2), ncclInvalidArgument, "rank 2");
    GIVES(ncclCommInitRank(NULL, 1, id, 0), ncclInvalidArgument, "NULL");
    GIVES(ncclCommInitRank(&comm, 1, (ncclUniqueId){{0}}, 0), ncclInvalidArgument, "id");
    TT_CHECK(!comm);
    OK(ncclCommDestroy(NULL));
    OK(ncclCommAbort(NULL));
    OK(ncclCommFinalize(NULL));
}

Test(communicators, a_config_is_read_only_up_to_its_size)
{
    RUN(start_with_other_configs, .nranks = 1);
}

static void meet_at_an_endpoint(tt_rank *self)
{
    set_device(self);
    setenv("NCCL_COMM_ID", self->job->argument, 1);
    for (int round = 0; round < 2; round++) {
        ncclUniqueId id;
        ncclComm_t comm;
        OK(ncclGetUniqueId(&id));
        uint64_t hash = 0;
        for (size_t i = 0; i < sizeof id; i++)
            hash = 31 * hash + (unsigned char)id.internal[i];
        TT_CHECK(tt_agree(self, hash));
        tt_sleep(self->rank == round ? 0.05 : 0);
        OK(ncclCommInitRank(&comm, self->nranks, id, self->rank));
        check_allreduce(self, comm);
        OK(ncclCommDestroy(comm));
    }
    setenv("NCCL_COMM_ID", "localhost", 1);
    GIVES(ncclGetUniqueId(&(ncclUniqueId){{0}}), ncclInvalidArgument, "NCCL_COMM_ID");
}

Test(communicators, with_nccl_comm_id_each_rank_makes_the_same_id)
{
    tt_port port = tt_port_reserve("127.0.0.1");
    RUN(meet_at_an_endpoint, .nranks = 3, .argument = port.endpoint);
    close(port.socket);
}

/* The excluded rank is alive, and makes no call. */
static void shrink_a_sound_communicator(tt_rank *self)
{
    ncclComm_t comm = join(self), child;
    GIVES(ncclCommShrink(comm, &self->rank, 1, &child, NULL, 0), ncclInvalidArgument, "exclude");
    GIVES(ncclCommShrink(comm, &(int){3}, 1, &child, NULL, 0), ncclInvalidArgument, "rank 3");
    for (int round = 0; round < 3; round++) {
        int excluded = round / 2;
        if (self->rank == excluded)
            continue;
        OK(ncclCommShrink(comm, &excluded, 1, &child, NULL, NCCL_SHRINK_DEFAULT));
        expect_place(child, self->rank - (self->rank > excluded), 2);
        check_allreduce(self, child);
        OK(ncclCommDestroy(child));
    }
    check_allreduce(self, comm);
    OK(ncclCommDestroy(comm));
}

Test(communicators, shrinking_leaves_the_parent_usable)
{
    RUN(shrink_a_sound_communicator, .nranks = 3);
}

/* The last rank is the newcomer, and rank 1 the coordinator. */
static void grow_by_one(tt_rank *self)
{
    ncclUniqueId id = share_id(self), *shared = (ncclUniqueId *)self->job->argument;
    ncclComm_t comm = NULL, child;
    if (self->rank < N - 1)
        OK(ncclCommInitRank(&comm, N - 1, id, self->rank));
    if (self->rank == 1)
        OK(ncclCommGetUniqueId(comm, shared));
    tt_meet(self);
    if (comm)
        GIVES(ncclCommGrow(comm, N - 1, NULL, -1, &child, NULL), ncclInvalidArgument, "above 2");
    OK(ncclCommGrow(comm, N, self->rank ? shared : NULL, comm ? -1 : self->rank, &child, NULL));
    expect_place(child, self->rank, N);
    OK(ncclCommDestroy(comm));
    check_allreduce(self, child);
    OK(ncclCommDestroy(child));
}

Test(communicators, grow)
{
    RUN(grow_by_one, .nranks = N, .argument = tt_shared(sizeof(ncclUniqueId)));
}
