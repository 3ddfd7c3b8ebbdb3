#include "client.h"

#ifdef TT_CUDA
#include "cuda/driver.h"
#endif

#include <pthread.h>

enum { N = 3, COUNT = 700 };

/* Rank r's input is 10,000 r, 10,000 r + 1 and so on. */
static void make_each_collective(tt_rank *self)
{
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    float own = 1e4F * (float)self->rank, offset = (float)(self->rank * COUNT);
    float *in = make_buffer(self, N * COUNT, own, 1), *out = make_buffer(self, N * COUNT, -1, 0);
    bool is_root = self->rank == 1;
#define MAKE(call)                                                                                 \
    fill(self, out, N *COUNT, -1, 0);                                                              \
    OK(call);                                                                                      \
    drain(self, stream)

    MAKE(ncclAllReduce(in, out, COUNT, ncclFloat, ncclSum, comm, stream));
    EXPECT(self, out, COUNT, 3e4F, N);
    EXPECT(self, out + COUNT, COUNT, -1, 0);
    MAKE(ncclAllReduce(in, out, COUNT, ncclFloat, ncclAvg, comm, stream));
    EXPECT(self, out, COUNT, 1e4F, 1);
    MAKE(ncclAllReduce(in, out, COUNT, ncclFloat, ncclMin, comm, stream));
    EXPECT(self, out, COUNT, 0, 1);
    MAKE(ncclReduce(in, is_root ? out : NULL, COUNT, ncclFloat, ncclMax, 1, comm, stream));
    EXPECT(self, out, COUNT, is_root ? 2e4F : -1, is_root);
    MAKE(ncclReduceScatter(in, out, COUNT, ncclFloat, ncclSum, comm, stream));
    EXPECT(self, out, COUNT, 3e4F + N * offset, N);
    MAKE(ncclBroadcast(is_root ? in : NULL, out, COUNT, ncclFloat, 1, comm, stream));
    EXPECT(self, out, COUNT, 1e4F, 1);
    MAKE(ncclBcast(is_root ? in : out, COUNT, ncclFloat, 1, comm, stream));
    EXPECT(self, is_root ? in : out, COUNT, 1e4F, 1);
    MAKE(ncclScatter(is_root ? in : NULL, out, COUNT, ncclFloat, 1, comm, stream));
    EXPECT(self, out, COUNT, 1e4F + offset, 1);
    MAKE(ncclAllGather(in, out, COUNT, ncclFloat, comm, stream));
    for (size_t r = 0; r < N; r++)
        EXPECT(self, out + r * COUNT, COUNT, 1e4F * (float)r, 1);
    MAKE(ncclGather(in, is_root ? out : NULL, COUNT, ncclFloat, 1, comm, stream));
    for (size_t r = 0; r < N && is_root; r++)
        EXPECT(self, out + r * COUNT, COUNT, 1e4F * (float)r, 1);
    MAKE(ncclAlltoAll(in, out, COUNT, ncclFloat, comm, stream));
    for (size_t r = 0; r < N; r++)
        EXPECT(self, out + r * COUNT, COUNT, 1e4F * (float)r + offset, 1);

    /* Each rank names the same 16 bytes by another type. */
    static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    for (int first = 0; first < ncclNumTypes; first += N) {
        ncclDataType_t type = (ncclDataType_t)(first + self->rank);
        MAKE(ncclBroadcast(in, out, 16 / sizes[type], type, 2, comm, stream));
        EXPECT(self, out, 4, 2e4F, 1);
        EXPECT(self, out + 4, 4, -1, 0);
    }
    OK(ncclCommFinalize(comm));
    GIVES(ncclBcast(in, 1, ncclFloat, 0, comm, stream), ncclInvalidArgument, "finalized");
    OK(ncclCommDestroy(comm));
}

Test(calls, each_collective_gives_its_result)
{
    RUN(make_each_collective, .nranks = N);
}

/* PyTorch's all_to_all_single: sends of unequal lengths, with empty ones and one to oneself. */
static void exchange_unevenly(tt_rank *self)
{
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    float *in = make_buffer(self, COUNT, 1e4F * (float)self->rank, 1);
    float *out = make_buffer(self, N * COUNT, -1, 0);
    OK(ncclGroupStart());
    for (int peer = 0; peer < N; peer++) {
        size_t count = (size_t)((self->rank + peer) % N) * 300;
        OK(ncclGroupStart());
        OK(ncclSend(count ? in : NULL, count, ncclFloat, peer, comm, stream));
        OK(ncclRecv(count ? out + peer * COUNT : NULL, count, ncclFloat, peer, comm, stream));
        OK(ncclGroupEnd());
    }
    OK(ncclGroupEnd());
    drain(self, stream);
    for (int peer = 0; peer < N; peer++) {
        size_t count = (size_t)((self->rank + peer) % N) * 300;
        EXPECT(self, out + peer * COUNT, count, 1e4F * (float)peer, 1);
        EXPECT(self, out + peer * COUNT + count, COUNT - count, -1, 0);
    }
    OK(ncclCommDestroy(comm));
}

Test(calls, a_group_exchanges_uneven_and_empty_messages)
{
    RUN(exchange_unevenly, .nranks = N);
}

static void premultiply(tt_rank *self)
{
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    float *in = make_buffer(self, COUNT, 1, 1), *out = make_buffer(self, 3 * COUNT, 0, 0);
    float on_host = (float)self->rank + 2, *on_device = make_buffer(self, 2, 0, 0) + 1;
    float total = self->nranks == 1 ? 2 : 5;
    ncclRedOp_t now, later;
    OK(ncclGroupStart());
    OK(ncclRedOpCreatePreMulSum(&now, &on_host, ncclFloat, ncclScalarHostImmediate, comm));
    OK(ncclRedOpCreatePreMulSum(&later, on_device, ncclFloat, ncclScalarDevice, comm));
    on_host = -100;
    OK(ncclAllReduce(in, out, COUNT, ncclFloat, now, comm, stream));
    OK(ncclAllReduce(in, out + COUNT, COUNT, ncclFloat, later, comm, stream));
    OK(ncclAllReduce(in, out + 2 * COUNT, COUNT, ncclFloat, ncclAvg, comm, stream));
    OK(ncclRedOpDestroy(now, comm));
    OK(ncclRedOpDestroy(later, comm));
    fill(self, on_device, 1, 2 * ((float)self->rank + 2), 0);
    OK(ncclGroupEnd());
    drain(self, stream);
    EXPECT(self, out, COUNT, total, total);
    EXPECT(self, out + COUNT, COUNT, 2 * total, 2 * total);
    EXPECT(self, out + 2 * COUNT, COUNT, 1, 1);

    GIVES(ncclAllReduce(in, out, 1, ncclFloat, now, comm, stream), ncclInvalidArgument, "operator");
    GIVES(ncclRedOpDestroy(now, comm), ncclInvalidArgument, "destroyed");
    GIVES(ncclRedOpDestroy(ncclSum, comm), ncclInvalidArgument, "not from");
    if (on_gpu())
        GIVES(ncclRedOpCreatePreMulSum(&later, &on_host, ncclFloat, ncclScalarDevice, comm),
              ncclInvalidArgument, "scalar");
    OK(ncclCommDestroy(comm));
}

Test(calls, a_host_scalar_is_read_at_once_and_a_device_scalar_as_the_call_runs)
{
    RUN(premultiply, .nranks = 1);
    RUN(premultiply, .nranks = 2);
}

#ifdef TT_CUDA
#define DRIVER(name, version, ...)                                                                 \
    TT_CHECK(((PFN_##name##_v##version)tt_cuda_find(#name, version))(__VA_ARGS__) == CUDA_SUCCESS)

static void replay_with_new_scalars(tt_rank *self)
{
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    float *in = make_buffer(self, COUNT, 1, 1), *out = make_buffer(self, COUNT, 0, 0);
    float *scalar = make_buffer(self, 1, 0, 0);
    ncclRedOp_t op;
    CUgraph graph;
    CUgraphExec replay;
    DRIVER(cuStreamBeginCapture, 10010, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(ncclRedOpCreatePreMulSum(&op, scalar, ncclFloat, ncclScalarDevice, comm));
    OK(ncclAllReduce(in, out, COUNT, ncclFloat, op, comm, stream));
    OK(ncclRedOpDestroy(op, comm));
    DRIVER(cuStreamEndCapture, 10000, stream, &graph);
    DRIVER(cuGraphInstantiateWithFlags, 11040, &replay, graph, 0);
    for (int factor = 2; factor < 4; factor++) {
        fill(self, scalar, 1, (float)factor, 0);
        DRIVER(cuGraphLaunch, 10000, replay, stream);
        drain(self, stream);
        EXPECT(self, out, COUNT, 2 * (float)factor, 2 * (float)factor);
    }
    DRIVER(cuGraphExecDestroy, 10000, replay);
    DRIVER(cuGraphDestroy, 10000, graph);
    OK(ncclCommDestroy(comm));
}

Test(calls, a_graph_reads_its_device_scalar_at_each_replay)
{
    if (!on_gpu())
        cr_skip("only CUDA has graphs");
    RUN(replay_with_new_scalars, .nranks = 2);
}
#endif

typedef struct allocator {
    ncclComm_t comm;
    float *buffer;
    void *withdrawn, *added;
} allocator;

static void *change_registrations(void *argument)
{
    allocator *a = argument;
    OK(ncclCommDeregister(a->comm, a->withdrawn));
    OK(ncclCommRegister(a->comm, a->buffer, sizeof(float), &a->added));
    return NULL;
}

static void allocate_and_register(tt_rank *self)
{
    void *memory, *whole, *again;
    set_device(self);
    OK(ncclMemAlloc(&memory, 0));
    TT_CHECK(!memory);
    OK(ncclMemFree(NULL));
    OK(ncclMemAlloc(&memory, 8 * COUNT));
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    ncclWindow_t window;
    OK(ncclCommRegister(comm, memory, 8 * COUNT, &whole));
    OK(ncclCommRegister(comm, memory, 8 * COUNT, &again));
    OK(ncclCommWindowRegister(comm, memory, 4 * COUNT, &window, NCCL_WIN_COLL_SYMMETRIC));
    if (on_gpu())
        GIVES(ncclCommRegister(comm, &window, 8, &(void *){0}), ncclInvalidArgument, "not device");

    /* PyTorch's allocator does this on whichever thread allocates. */
    fill(self, memory, 2 * COUNT, 1, 1);
    OK(ncclGroupStart());
    OK(ncclAllReduce(memory, memory, 2 * COUNT, ncclFloat, ncclSum, comm, stream));
    allocator other = {comm, make_buffer(self, 1, 0, 0), .withdrawn = whole};
    pthread_t thread;
    TT_CHECK(!pthread_create(&thread, NULL, change_registrations, &other));
    pthread_join(thread, NULL);
    OK(ncclGroupEnd());
    drain(self, stream);
    EXPECT(self, memory, 2 * COUNT, 2, 2);
    check_allreduce(self, comm);

    GIVES(ncclCommDeregister(comm, &window), ncclInvalidUsage, "not registered");
    OK(ncclCommDeregister(comm, NULL));
    OK(ncclCommDeregister(comm, again));
    OK(ncclCommFinalize(comm));
    OK(ncclCommWindowDeregister(comm, window));
    OK(ncclCommDestroy(comm));
    OK(ncclMemFree(memory));
}

Test(calls, memory_needs_no_communicator_and_any_thread_registers_it)
{
    RUN(allocate_and_register, .nranks = 2, .layout = TT_THREADS);
}

static void make_mistakes(tt_rank *self)
{
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    float *in = make_buffer(self, 4, 1, 0), *out = make_buffer(self, 4, -1, 0);
#define REFUSED(call, words) GIVES(call, ncclInvalidArgument, words)
    REFUSED(ncclAllReduce(in, out, 4, ncclNumTypes, ncclSum, comm, stream), "data type 12");
    REFUSED(ncclAllReduce(in, out, 4, ncclInt32, ncclNumOps, comm, stream), "operator 5");
    REFUSED(ncclAllReduce(in, out, 4, ncclInt32, ncclMaxRedOp, comm, stream), "operator");
    REFUSED(ncclAllReduce(in, out, 4, ncclFloat, ncclSum, NULL, stream), "comm is NULL");
    REFUSED(ncclAllReduce(NULL, out, 4, ncclFloat, ncclSum, comm, stream), "NULL");
    REFUSED(ncclBcast(out, 4, ncclFloat, 2, comm, stream), "root rank 2");
    REFUSED(ncclSend(in, 4, ncclFloat, -1, comm, stream), "peer rank -1");
    REFUSED(ncclSend(in, ((size_t)1 << 62) + 1, ncclFloat, 0, comm, stream), "overflows");
    GIVES(ncclGroupEnd(), ncclInvalidUsage, "no ncclGroupStart");

    /* Whether this layer or Tutti refuses a call, the rest of its group does not run. */
    for (int root = 0; root < 2; root++) {
        OK(ncclGroupStart());
        OK(ncclAllReduce(in, out, 4, ncclFloat, ncclSum, comm, stream));
        REFUSED(ncclBcast(in, 4, root ? ncclFloat : ncclNumTypes, 9, comm, stream), "");
        REFUSED(ncclGroupEnd(), root ? "root rank 9" : "data type 12");
    }
    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    OK(ncclGroupStart());
    OK(ncclAllReduce(in, out, 4, ncclFloat, ncclSum, comm, stream));
    GIVES(ncclGroupSimulateEnd(&info), ncclInvalidUsage, "not supported");
    drain(self, stream);
    EXPECT(self, out, 4, -1, 0);
    check_allreduce(self, comm);
    OK(settle(comm));
    OK(ncclCommDestroy(comm));
}

Test(calls, a_mistake_is_refused_and_leaves_the_communicator_usable)
{
    RUN(make_mistakes, .nranks = 2);
}

static void put_and_signal(tt_rank *self)
{
    void *memory;
    set_device(self);
    OK(ncclMemAlloc(&memory, 8 * COUNT));
    ncclComm_t comm = join(self);
    cudaStream_t stream = make_stream(self);
    float *source = make_buffer(self, COUNT, (float)self->rank, 2);
    int peer = !self->rank;
    for (size_t round = 0; round < 2; round++) {
        ncclWindow_t window, refused;
        fill(self, memory, 2 * COUNT, -1, 0);
        OK(ncclGroupStart());
        OK(ncclCommWindowRegister(comm, memory, 8 * COUNT, &window, NCCL_WIN_COLL_SYMMETRIC));
        OK(ncclGroupEnd());
        GIVES(ncclPutSignal(source, COUNT, ncclFloat, peer, window, 4 * COUNT + 1, 0, 0, 0, comm,
                            stream),
              ncclInvalidArgument, "past the end");
        GIVES(ncclCommWindowRegister(comm, (char *)memory + 4, 8 * COUNT, &refused, 0),
              ncclInvalidArgument, "not within");
        TT_CHECK(!refused);
        GIVES(ncclSignal(peer, 1, 0, 0, comm, stream), ncclInvalidArgument, "must be 0");
        OK(ncclPutSignal(source, COUNT, ncclFloat, peer, window, round * 4 * COUNT, 0, 0, 0, comm,
                         stream));
        OK(ncclSignal(peer, 0, 0, 0, comm, stream));
        OK(ncclWaitSignal(1, &(ncclWaitSignalDesc_t){2, peer, 0, 0}, comm, stream));
        drain(self, stream);
        EXPECT(self, (float *)memory + round * COUNT, COUNT, (float)peer, 2);
        EXPECT(self, (float *)memory + !round * COUNT, COUNT, -1, 0);
        OK(ncclCommWindowDeregister(comm, window));
        GIVES(ncclPutSignal(source, 1, ncclFloat, peer, window, 0, 0, 0, 0, comm, stream),
              ncclInvalidArgument, "is no window");
    }
    OK(ncclCommDestroy(comm));
    OK(ncclMemFree(memory));
}

Test(calls, one_sided)
{
    RUN(put_and_signal, .nranks = 2);
}
