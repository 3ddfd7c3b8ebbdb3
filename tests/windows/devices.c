#include "windows/devices.h"

#include <stdlib.h>

enum { MOST = 300001 }; /* words: more than a piece */

static uint32_t word_of(int mark, size_t i)
{
    return (uint32_t)((size_t)mark * 1000003 + i);
}

static void fill(tt_rank *self, uint32_t *buffer, size_t count, int mark)
{
    uint32_t *words = malloc(4 * count + 1);
    TT_CHECK(words);
    for (size_t i = 0; i < count; i++)
        words[i] = word_of(mark, i);
    if (count > 0)
        TT_NO_PROBLEM(self->session->adapter->upload(self->session, buffer, words, 4 * count));
    free(words);
}

static void expect(tt_rank *self, const uint32_t *buffer, size_t count, int mark)
{
    uint32_t *words = malloc(4 * count + 1);
    TT_CHECK(words);
    if (count > 0)
        TT_NO_PROBLEM(self->session->adapter->download(self->session, words, buffer, 4 * count));
    for (size_t i = 0; i < count; i++)
        TT_CHECKF(words[i] == word_of(mark, i), "word %zu of %d is %u", i, mark, words[i]);
    free(words);
}

static void finish(tt_rank *self, void *stream)
{
    TT_NO_PROBLEM(tt_session_finish(self->session, self->comm, stream));
}

typedef struct setup {
    uint32_t *memory, *source, *copy; /* the window lies between two words of the first */
    tutti_window *window;
    void *stream;
} setup;

static void pass_on(tt_rank *self, const setup *s, int peer, int source, size_t count)
{
    size_t offset = 4 * (MOST - count);
    TT_OK(
        tutti_put(s->source, count, TUTTI_UINT32, peer, s->window, offset, self->comm, s->stream));
    TT_OK(tutti_signal(peer, self->comm, s->stream));
    TT_OK(tutti_wait_signal(source, 1, self->comm, s->stream));
    TT_OK(tutti_get(s->copy, count, TUTTI_UINT32, peer, s->window, offset, self->comm, s->stream));
}

/* To the next rank and to itself, by plain calls, a group and a graph. */
static void pass_around(tt_rank *self, const setup *s)
{
    static const size_t counts[] = {0, 1, 3000, MOST, 70000, 5};
    for (int round = 0; round < 12; round++) {
        int shift = round < 6, peer = (self->rank + shift) % self->nranks;
        int source = (self->rank + self->nranks - shift) % self->nranks;
        size_t count = counts[round % 6];
        tutti_graph *graph = NULL;
        tt_doing("round %d", round);
        fill(self, s->source, count, 10 * round + self->rank);
        TT_OK(round % 3 == 1   ? tutti_group_start()
              : round % 3 == 2 ? tutti_graph_begin()
                               : TUTTI_OK);
        pass_on(self, s, peer, source, count);
        TT_OK(round % 3 == 1   ? tutti_group_end()
              : round % 3 == 2 ? tutti_graph_end(&graph)
                               : TUTTI_OK);
        TT_OK(graph ? tutti_graph_launch(graph, s->stream) : TUTTI_OK);
        finish(self, s->stream);
        TT_OK(tutti_graph_destroy(graph));
        expect(self, s->memory + 1 + MOST - count, count, 10 * round + source);
        expect(self, s->copy, count, 10 * round + self->rank);
        tt_meet(self);
    }
}

void tt_access_windows_in_streams(tt_rank *self)
{
    const tt_adapter *adapter = self->session->adapter;
    setup s;
    TT_OK(tutti_mem_alloc(self->comm, sizeof(uint32_t) * (MOST + 2), (void **)&s.memory));
    TT_NO_PROBLEM(adapter->allocate(self->session, sizeof(uint32_t) * MOST, (void **)&s.source));
    TT_NO_PROBLEM(adapter->allocate(self->session, sizeof(uint32_t) * MOST, (void **)&s.copy));
    TT_NO_PROBLEM(adapter->create_stream(self->session, &s.stream));
    fill(self, s.memory, 1, -1);
    fill(self, s.memory + MOST + 1, 1, -1);
    TT_OK(tutti_window_create(self->comm, s.memory + 1, sizeof(uint32_t) * MOST, &s.window));
    TT_FAILS(tutti_mem_free(self->comm, s.memory), TUTTI_ERR_USAGE, "a window lies in");
    TT_FAILS(tutti_put(s.source, 2, TUTTI_UINT32, 0, s.window, sizeof(uint32_t) * (MOST - 1),
                       self->comm, s.stream),
             TUTTI_ERR_ARGUMENT, "past the end");
    pass_around(self, &s);

    /* The targets are in no call, and the end of the window completes the last puts. */
    fill(self, s.source, MOST, 7);
    for (int peer = 0; self->rank == 0 && peer < self->nranks; peer++)
        TT_OK(tutti_put(s.source, MOST, TUTTI_UINT32, peer, s.window, 0, self->comm, s.stream));
    finish(self, s.stream);
    tt_meet(self);
    TT_OK(tutti_window_destroy(s.window));
    expect(self, s.memory + 1, MOST, 7);
    expect(self, s.memory, 1, -1);
    expect(self, s.memory + MOST + 1, 1, -1);
    tt_meet(self);
    TT_OK(tutti_mem_free(self->comm, s.memory));
    adapter->release(self->session, s.source);
    adapter->release(self->session, s.copy);
    adapter->destroy_stream(self->session, s.stream);
}

void tt_wait_for_a_silent_rank(tt_rank *self)
{
    void *stream;
    TT_NO_PROBLEM(self->session->adapter->create_stream(self->session, &stream));
    if (self->rank == 0) {
        TT_OK(tutti_comm_set_timeout(self->comm, 0.3));
        TT_OK(tutti_wait_signal(1, 2, self->comm, stream));
        TT_CHECK(tt_session_finish(self->session, self->comm, stream));
        TT_FAILS(tutti_comm_query(self->comm, NULL), TUTTI_ERR_TIMEOUT, "wait_signal(count 2)",
                 "rank 1");
    } else {
        tutti_signal(0, self->comm, stream);
    }
    tt_meet(self);
    self->session->adapter->synchronize(self->session, stream);
    self->session->adapter->destroy_stream(self->session, stream);
}
