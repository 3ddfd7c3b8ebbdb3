/* One-sided calls. */
#include "suite.h"
#include "windows/devices.h"

static const char *accesses(void)
{
    RUN(tt_access_windows_in_streams, 1, .device = "cuda");
    RUN(tt_access_windows_in_streams, 2, .device = "cuda");
    RUN(tt_access_windows_in_streams, 3, .device = "cuda,host,cuda", .transport = "tcp");
    return NULL;
}

static const char *silence(void)
{
    RUN(tt_wait_for_a_silent_rank, 2, .device = "cuda");
    return NULL;
}

static void replay(tt_rank *self)
{
    enum { COUNT = 5000 };
    uint32_t *source = make_buffer(self, COUNT), *memory;
    void *stream = make_stream(self);
    tutti_window *window;
    TT_OK(tutti_mem_alloc(self->comm, sizeof(uint32_t) * COUNT, (void **)&memory));
    TT_OK(tutti_window_create(self->comm, memory, sizeof(uint32_t) * COUNT, &window));
    begin_capture(stream);
    TT_OK(tutti_put(source, COUNT, TUTTI_UINT32, !self->rank, window, 0, self->comm, stream));
    TT_OK(tutti_signal(!self->rank, self->comm, stream));
    TT_OK(tutti_wait_signal(!self->rank, 1, self->comm, stream));
    CUgraphExec executable = end_capture(stream);
    for (uint32_t round = 1; round < 4; round++) {
        fill(self, source, COUNT, 2 * round + (uint32_t)self->rank);
        CU(FROM_DRIVER(cuGraphLaunch, 10000)(executable, stream));
        finish(self, stream);
        expect(self, memory, COUNT, 2 * round + !self->rank);
        tt_meet(self);
    }
    TT_OK(tutti_window_destroy(window));
}

static const char *captured(void)
{
    RUN(replay, 2, .device = "cuda");
    return NULL;
}

/* A first capture leaves a wait for the queued launches in a stream of the library's. */
static void capture_while_waiting(tt_rank *self)
{
    enum { COUNT = 100 };
    uint32_t *source = make_buffer(self, COUNT), *memory;
    void *stream = make_stream(self), *other = make_stream(self);
    tutti_window *window;
    fill(self, source, COUNT, 3);
    TT_OK(tutti_mem_alloc(self->comm, sizeof(uint32_t) * COUNT, (void **)&memory));
    TT_OK(tutti_window_create(self->comm, memory, sizeof(uint32_t) * COUNT, &window));
    if (self->rank == 0) {
        TT_OK(tutti_wait_signal(1, 1, self->comm, stream));
        begin_capture(other);
        TT_OK(tutti_signal(1, self->comm, other));
        end_capture(other);
    }
    tt_meet(self);
    if (self->rank == 1) {
        TT_OK(tutti_put(source, COUNT, TUTTI_UINT32, 0, window, 0, self->comm, stream));
        TT_OK(tutti_signal(0, self->comm, stream));
    }
    finish(self, stream);
    if (self->rank == 0)
        expect(self, memory, COUNT, 3);
    TT_OK(tutti_window_destroy(window));
}

static const char *beside_a_capture(void)
{
    RUN(capture_while_waiting, 2, .device = "cuda");
    return NULL;
}

const scenario window_scenarios[] = {
    {"windows/accesses", accesses},
    {"windows/captured", captured},
    {"windows/beside_a_capture", beside_a_capture},
    {"windows/silence", silence},
    {NULL, NULL},
};
