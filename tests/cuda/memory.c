/* Which buffers peers read where they lie, and what the library's own memory costs. */
#include "suite.h"

#include <signal.h>
#include <stdlib.h>

enum { COUNT = 120000, BYTES = 4 * COUNT };

static uint64_t mib(uint64_t count)
{
    return count << 20;
}

static void sum(tt_rank *self, uint32_t *buffer, void *stream)
{
    TT_OK(tutti_allreduce(buffer, buffer, COUNT, TUTTI_UINT32, TUTTI_SUM, self->comm, stream));
}

/* Whether this process's kernels wrote nothing but their results. The graph, if any, has the sum.
 */
static bool sums_without_copy(tt_rank *self, uint32_t *buffer, CUgraphExec graph, void *stream,
                              uint32_t factor)
{
    uint64_t results =
        (uint64_t)BYTES * (self->job->layout == TT_THREADS ? (uint64_t)self->nranks : 1);
    fill(self, buffer, COUNT, factor * ((uint32_t)self->rank + 1));
    uint64_t before = on_standin ? tallies().stored : 0;
    tt_meet(self);
    if (graph)
        CU(FROM_DRIVER(cuGraphLaunch, 10000)(graph, stream));
    else
        sum(self, buffer, stream);
    finish(self, stream);
    expect(self, buffer, COUNT, factor * total(self));
    tt_meet(self);
    bool without = on_standin && tallies().stored - before == results;
    tt_meet(self);
    return without;
}

/* Peers map a buffer in the background, and calls stage it until then. */
static void expect_no_copy(tt_rank *self, uint32_t *buffer, CUgraphExec graph, void *stream)
{
    bool without = false;
    for (uint32_t round = 1; round <= 4; round++, tt_sleep(0.02 * round))
        without = sums_without_copy(self, buffer, graph, stream, round);
    TT_CHECKF(without || !on_standin, "the buffer is staged");
}

static void lend_each_kind(tt_rank *self)
{
    void *stream = make_stream(self);
    uint32_t *plain = make_buffer(self, COUNT + 100) + 100, *small, *large;
    TT_CHECK(!sums_without_copy(self, plain, NULL, stream, 1));
    TT_OK(tutti_mem_register(self->comm, plain, BYTES));
    expect_no_copy(self, plain, NULL, stream);
    TT_OK(tutti_mem_deregister(self->comm, plain));
    TT_CHECK(!sums_without_copy(self, plain, NULL, stream, 5));

    TT_OK(tutti_mem_alloc(self->comm, mib(300), (void **)&large));
    expect_no_copy(self, large + mib(70), NULL, stream);
    tutti_comm *first = self->comm;
    TT_OK(tutti_mem_alloc(first, BYTES, (void **)&small));
    self->comm = make_another(self);
    expect_no_copy(self, small, NULL, stream);
    TT_OK(tutti_comm_destroy(first));
}

static const char *zero_copy(void)
{
    RUN(lend_each_kind, 3, TT_PROCESSES, .algorithm = "allreduce:twoshot", .device = "cuda");
    RUN(lend_each_kind, 2, TT_THREADS, .algorithm = "allreduce:twoshot", .device = "cuda");
    return NULL;
}

static CUgraphExec capture_sum(tt_rank *self, uint32_t *buffer, CUstream stream)
{
    begin_capture(stream);
    sum(self, buffer, stream);
    return end_capture(stream);
}

static void await_no_handles(void)
{
    for (double end = tt_seconds() + 10; on_standin && tallies().handles > 0; tt_sleep(0.005))
        TT_CHECKF(tt_seconds() < end, "a peer's buffer stays mapped");
}

static uint32_t *free_and_allocate(tt_rank *self, uint32_t *buffer)
{
    self->session->adapter->release(self->session, buffer);
    uint32_t *again = make_buffer(self, COUNT);
    TT_CHECKF(again == buffer || !on_standin, "the address is not used again");
    return again;
}

/* Rank 1 captures while rank 0 is stopped. */
static void lend_to_graphs(tt_rank *self)
{
    CUstream stream = make_stream(self);
    uint32_t *buffer = make_buffer(self, COUNT);
    CUgraphExec graph = NULL;
    tt_meet(self);
    if (self->rank == 1) {
        tt_stop(0);
        graph = capture_sum(self, buffer, stream);
        kill(tt_process_of(0), SIGCONT);
    }
    tt_meet(self);
    graph = graph ? graph : capture_sum(self, buffer, stream);
    expect_no_copy(self, buffer, graph, stream);
    CU(FROM_DRIVER(cuGraphExecDestroy, 10000)(graph));
    await_no_handles();
    tt_meet(self);
    TT_CHECK(!sums_without_copy(self, buffer, NULL, stream, 7));

    /* The address comes back while an old graph still has its allocation exported. */
    CUgraphExec old = capture_sum(self, buffer, stream);
    expect_no_copy(self, buffer, old, stream);
    buffer = free_and_allocate(self, buffer);
    TT_CHECK(!sums_without_copy(self, buffer, NULL, stream, 8));
    graph = capture_sum(self, buffer, stream);
    CU(FROM_DRIVER(cuGraphExecDestroy, 10000)(old));
    expect_no_copy(self, buffer, graph, stream);

    TT_OK(tutti_comm_destroy(self->comm));
    self->comm = NULL;
    CU(FROM_DRIVER(cuGraphExecDestroy, 10000)(graph));
    tt_sleep(0.02);
}

static const char *graphs(void)
{
    RUN(lend_to_graphs, 2, .algorithm = "allreduce:twoshot", .device = "cuda");
    return NULL;
}

static void reuse_registered_address(tt_rank *self)
{
    uint32_t *buffer = make_buffer(self, COUNT);
    TT_OK(tutti_mem_register(self->comm, buffer, BYTES));
    expect_no_copy(self, buffer, NULL, NULL);
    TT_OK(tutti_mem_deregister(self->comm, buffer));
    buffer = free_and_allocate(self, buffer);
    TT_CHECK(!on_standin || tallies().freed_while_open == 0);

    /* A program that forgets to deregister still gets the right result. */
    TT_OK(tutti_mem_register(self->comm, buffer, BYTES));
    expect_no_copy(self, buffer, NULL, NULL);
    TT_CHECK(!sums_without_copy(self, free_and_allocate(self, buffer), NULL, NULL, 9));
}

static const char *address_used_again(void)
{
    RUN(reuse_registered_address, 2, .algorithm = "allreduce:twoshot", .device = "cuda");
    return NULL;
}

static void use_managed_memory(tt_rank *self)
{
    CUstream stream = make_stream(self);
    CUdeviceptr address;
    begin_capture(stream);
    end_capture(stream);
    CU(tt_cu.MemAllocManaged(&address, BYTES, CU_MEM_ATTACH_GLOBAL));
    uint32_t *buffer = (uint32_t *)(uintptr_t)address;
    TT_OK(tutti_mem_register(self->comm, buffer, BYTES));
    TT_CHECK(!sums_without_copy(self, buffer, capture_sum(self, buffer, stream), stream, 1));
}

static const char *not_exportable(void)
{
    RUN(use_managed_memory, 2, .device = "cuda");
    return NULL;
}

static void weigh_communicators(tt_rank *self)
{
    uint32_t *buffer = make_buffer(self, COUNT);
    sum_and_check(self, self->comm, buffer, COUNT, NULL);
    uint64_t first = tallies().device_bytes;
    TT_CHECKF(first <= mib(64), "the first takes %d MiB", (int)(first >> 20));
    tutti_comm *others[2] = {make_another(self)};
    TT_OK(tutti_comm_split(self->comm, 0, self->rank, &others[1]));
    for (size_t i = 0; i < 2; i++)
        sum_and_check(self, others[i], buffer, 1000, NULL);
    TT_CHECK(tallies().device_bytes - first <= 2 * mib(8));
    for (size_t i = 0; i < 2; i++)
        TT_OK(tutti_comm_destroy(others[i]));
    for (double end = tt_seconds() + 10; tallies().device_bytes > first; tt_sleep(0.005))
        TT_CHECKF(tt_seconds() < end, "destroyed communicators keep their memory");
}

static const char *footprint(void)
{
    NEED_STANDIN;
    setenv("STANDIN_SMS", "148", 1);
    setenv("TUTTI_CUDA_BLOCKS", "2", 1);
    RUN(weigh_communicators, 8, .device = "cuda");
    return NULL;
}

/* The ranks start the two in opposite orders, so both hold banks of one pool at once. */
static void overlap_communicators(tt_rank *self)
{
    tutti_comm *comms[2] = {self->comm, make_another(self)};
    void *streams[2] = {make_stream(self), make_stream(self)};
    uint32_t *buffers[2] = {make_buffer(self, COUNT), make_buffer(self, COUNT)};
    for (uint32_t c = 0; c < 2; c++)
        fill(self, buffers[c], COUNT, (c + 1) * ((uint32_t)self->rank + 1));
    for (int i = 0, c = self->rank; i < 2; i++, c = !c, tt_sleep(0.02))
        TT_OK(tutti_allreduce(buffers[c], buffers[c], COUNT, TUTTI_UINT32, TUTTI_SUM, comms[c],
                              streams[c]));
    for (uint32_t c = 0; c < 2; c++) {
        finish(self, streams[c]);
        expect(self, buffers[c], COUNT, (c + 1) * total(self));
    }
    TT_OK(tutti_comm_destroy(comms[1]));
}

static const char *shared_pool(void)
{
    RUN(overlap_communicators, 2, .device = "cuda");
    return NULL;
}

/* Rank 0's first kernel waits for rank 1 all the while. The group needs an annex. */
static void work_beside_waiting_kernel(tt_rank *self)
{
    CUstream waiting = make_stream(self), stream = make_stream(self);
    uint32_t *plain = make_buffer(self, COUNT), *buffer;
    if (self->rank == 0)
        TT_OK(tutti_barrier(self->comm, waiting));
    for (int round = 0; round < 2; round++) {
        tutti_comm *other = make_another(self);
        begin_capture(stream);
        TT_OK(tutti_mem_alloc(other, mib(4), (void **)&buffer));
        TT_OK(tutti_group_start());
        for (int i = 0; i < 100; i++) {
            TT_OK(tutti_send(plain + i * COUNT / 100, COUNT / 100, TUTTI_UINT32, !self->rank, other,
                             stream));
            TT_OK(tutti_recv(buffer + i * COUNT / 100, COUNT / 100, TUTTI_UINT32, !self->rank,
                             other, stream));
        }
        TT_OK(tutti_group_end());
        CUgraphExec graph = end_capture(stream);
        fill(self, plain, COUNT, (uint32_t)self->rank + 1);
        CU(FROM_DRIVER(cuGraphLaunch, 10000)(graph, stream));
        finish(self, stream);
        expect(self, buffer, COUNT, 2 - (uint32_t)self->rank);
        CU(FROM_DRIVER(cuGraphExecDestroy, 10000)(graph));
        TT_OK(tutti_mem_free(other, buffer));
        TT_OK(tutti_comm_destroy(other));
    }
    if (self->rank == 1)
        TT_OK(tutti_barrier(self->comm, waiting));
    finish(self, waiting);
}

static const char *beside_waiting_kernel(void)
{
    setenv("STANDIN_UNMAP_WAITS", "1", 1);
    RUN(work_beside_waiting_kernel, 2, .device = "cuda", .timeout = 20);
    return NULL;
}

/* The replay has not begun when its input is freed. */
static void free_under_queued_work(tt_rank *self)
{
    CUstream stream = make_stream(self);
    uint32_t *buffer, *copy = make_buffer(self, COUNT), *go = make_buffer(self, 1);
    TT_OK(tutti_mem_alloc(self->comm, mib(2), (void **)&buffer));
    fill(self, buffer, COUNT, 3);
    fill(self, go, 1, 0);
    begin_capture(stream);
    TT_OK(tutti_allreduce(buffer, copy, COUNT, TUTTI_UINT32, TUTTI_SUM, self->comm, stream));
    CUgraphExec graph = end_capture(stream);
    CU(tt_cu.StreamWaitValue32(stream, (uintptr_t)go, 1, CU_STREAM_WAIT_VALUE_GEQ));
    CU(FROM_DRIVER(cuGraphLaunch, 10000)(graph, stream));
    TT_OK(tutti_mem_free(self->comm, buffer));
    fill(self, go, 1, 1);
    finish(self, stream);
    expect(self, copy, COUNT, 3);

    /* Freed memory comes back, from slabs too. They would grow while the sweeper lags. */
    uint64_t before = on_standin ? tallies().device_bytes : 0;
    for (int round = 0; round < 20; round++) {
        TT_OK(tutti_mem_alloc(self->comm, 512, (void **)&go));
        TT_OK(tutti_mem_alloc(self->comm, mib(1 + 99 * (uint64_t)(round % 2)), (void **)&buffer));
        TT_OK(tutti_mem_free(self->comm, buffer));
        TT_OK(tutti_mem_free(self->comm, go));
        for (double end = tt_seconds() + 10; on_standin && tallies().device_bytes > before + mib(8);
             tt_sleep(0.005))
            TT_CHECKF(tt_seconds() < end, "freed memory is kept");
    }
}

static const char *frees(void)
{
    RUN(free_under_queued_work, 1, .device = "cuda");
    return NULL;
}

/* Its message is whole, and still lies where its header says. */
static void receive_from_dead_lender(tt_rank *self)
{
    enum { PART = 8000 };
    CUstream stream = make_stream(self);
    uint32_t *buffer;
    TT_OK(tutti_mem_alloc(self->comm, mib(4), (void **)&buffer));
    fill(self, buffer, PART, 7 + (uint32_t)self->rank);
    tt_sleep(0.1);
    tt_meet(self);
    if (self->rank == 1) {
        TT_OK(tutti_send(buffer, PART, TUTTI_UINT32, 0, self->comm, stream));
        tt_sleep(0.2);
        raise(SIGKILL);
    }
    begin_capture(stream);
    TT_OK(tutti_recv(buffer, PART, TUTTI_UINT32, 1, self->comm, stream));
    CUgraphExec graph = end_capture(stream);
    tt_sleep(1.5);
    CU(FROM_DRIVER(cuGraphLaunch, 10000)(graph, stream));
    TT_NO_PROBLEM(self->session->adapter->synchronize(self->session, stream));
    expect(self, buffer, PART, 8);
}

static const char *dead_lender(void)
{
    NEED_STANDIN;
    RUN(receive_from_dead_lender, 2, .device = "cuda", .victims = 2);
    return NULL;
}

const scenario memory_scenarios[] = {
    {"memory/zero_copy", zero_copy},
    {"memory/graphs", graphs},
    {"memory/address_used_again", address_used_again},
    {"memory/not_exportable", not_exportable},
    {"memory/footprint", footprint},
    {"memory/shared_pool", shared_pool},
    {"memory/beside_waiting_kernel", beside_waiting_kernel},
    {"memory/frees", frees},
    {"memory/dead_lender", dead_lender},
    {NULL, NULL},
};
