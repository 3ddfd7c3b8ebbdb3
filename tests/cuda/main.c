#include "suite.h"
#include "watch.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ngpus;
bool on_standin;

uint32_t *make_buffer(tt_rank *rank, size_t count)
{
    void *memory;
    TT_NO_PROBLEM(rank->session->adapter->allocate(rank->session, 4 * count, &memory));
    return memory;
}

void *make_stream(tt_rank *rank)
{
    void *stream;
    TT_NO_PROBLEM(rank->session->adapter->create_stream(rank->session, &stream));
    return stream;
}

void fill(tt_rank *rank, uint32_t *buffer, size_t count, uint32_t factor)
{
    uint32_t *words = malloc(4 * count);
    TT_CHECK(words);
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)(i + 1) * factor;
    TT_NO_PROBLEM(rank->session->adapter->upload(rank->session, buffer, words, 4 * count));
    free(words);
}

void expect(tt_rank *rank, const uint32_t *buffer, size_t count, uint32_t factor)
{
    uint32_t *words = malloc(4 * count);
    TT_CHECK(words);
    TT_NO_PROBLEM(rank->session->adapter->download(rank->session, words, buffer, 4 * count));
    for (size_t i = 0; i < count; i++)
        TT_CHECKF(words[i] == (uint32_t)(i + 1) * factor, "word %zu is wrong: %u, not %u", i,
                  words[i], (uint32_t)(i + 1) * factor);
    free(words);
}

void finish(tt_rank *rank, void *stream)
{
    TT_NO_PROBLEM(tt_session_finish(rank->session, rank->comm, stream));
}

uint32_t total(const tt_rank *rank)
{
    return (uint32_t)(rank->nranks * (rank->nranks + 1) / 2);
}

void begin_capture(CUstream stream)
{
    CUcontext context;
    CU(tt_cu.StreamGetCtx(stream, &context));
    CU(tt_cu.CtxPushCurrent(context));
    CU(FROM_DRIVER(cuStreamBeginCapture, 10010)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CU(FROM_DRIVER(cuStreamEndCapture, 10000)(stream, &graph));
    CU(FROM_DRIVER(cuGraphInstantiateWithFlags, 11040)(&executable, graph, 0));
    CU(FROM_DRIVER(cuGraphDestroy, 10000)(graph));
    /* Some scenarios let a graph outlive its communicator, which is no leak of the library's. */
    __attribute__((used)) static _Atomic(CUgraphExec) latest[16];
    static _Atomic unsigned count;
    latest[count++ % 16] = executable;
    return executable;
}

static struct {
    int count;
    char name[128];
} * found;

static const char *find_gpus(void)
{
    static tt_error error;
    if (tt_cuda_load(&error) != TUTTI_OK)
        return error.text;
    tt_cu.DeviceGetCount(&found->count);
    tt_cu.DeviceGetName(found->name, sizeof found->name, 0);
    return found->count > 0 ? NULL : "the driver has none";
}

/* In a child, since jobs are forked and a driver that has started does not survive that. */
static bool survey(double seconds)
{
    found = tt_shared(sizeof *found);
    const char *problem = watch(find_gpus, 60, seconds);
    ngpus = found->count;
    on_standin = strstr(found->name, "stand-in") != NULL;
    if (problem)
        printf("No GPU: %s\n", problem);
    else
        printf("On %d x %s\n", ngpus, found->name);
    return !problem;
}

static void sum_twice(tt_rank *self)
{
    enum { MOST = 1 << 18 };
    uint32_t *buffer = make_buffer(self, MOST);
    for (size_t count = 64; count <= MOST; count <<= 12) {
        fill(self, buffer, count, (uint32_t)self->rank + 1);
        TT_OK(tutti_allreduce(buffer, buffer, count, TUTTI_UINT32, TUTTI_SUM, self->comm, NULL));
        finish(self, NULL);
        expect(self, buffer, count, total(self));
    }
}

/* Short enough for compute-sanitizer. */
static const char *smallest(void)
{
    RUN(sum_twice, 2, .device = "cuda");
    return NULL;
}

static const scenario first_scenarios[] = {{"smallest", smallest}, {NULL, NULL}};

static const scenario *const lists[] = {
    first_scenarios,   call_scenarios,   stream_scenarios, failure_scenarios,
    hold_scenarios,    launch_scenarios, memory_scenarios, network_scenarios,
    planted_scenarios, matmul_scenarios, expert_scenarios, window_scenarios,
};

/* All scenarios, or those whose names start with one of `starts`. */
static int choose(char **starts, const scenario **chosen, int most)
{
    int count = 0;
    for (size_t list = 0; list < sizeof lists / sizeof(void *); list++) {
        for (const scenario *s = lists[list]; s->name; s++) {
            bool wanted = !*starts;
            for (char **start = starts; *start; start++)
                wanted |= strncmp(s->name, *start, strlen(*start)) == 0;
            if (wanted && count == most)
                abort();
            if (wanted)
                chosen[count++] = s;
        }
    }
    return count;
}

static bool read_options(int argc, char **argv, double *deadline, double *seconds)
{
    static const struct option options[] = {
        {"deadline", required_argument, NULL, 'd'}, {"seconds", required_argument, NULL, 's'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        double *value = option == 'd' ? deadline : seconds;
        if (option == '?' || !((*value = strtod(optarg, NULL)) > 0))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    enum { MOST_SCENARIOS = 256, MOST_SHARES = 6 };
    const scenario *chosen[MOST_SCENARIOS];
    double deadline = 500, seconds = 1e9;
    int count = 0, skipped = 0, failed = 0;
    if (!read_options(argc, argv, &deadline, &seconds) ||
        (count = choose(argv + optind, chosen, MOST_SCENARIOS)) == 0) {
        fputs("Usage: test_cuda [--deadline SECONDS_EACH] [--seconds IN_ALL] [SCENARIO...]\n",
              stderr);
        return 2;
    }
    double end = tt_seconds() + seconds;
    /* Ranks that share a GPU have more streams between them than the driver's 8 queues. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    if (!survey(seconds))
        return 1;
    for (int i = 0; i < count; i++) {
        /* One that hangs takes only some even shares of what is left, so that all get a turn. */
        double start = tt_seconds(), left = end - start;
        double most = left * MOST_SHARES / (MOST_SHARES + count - i - 1);
        const char *outcome = left > 0 ? watch(chosen[i]->run, deadline, most) : "no time was left";
        bool skips = outcome && strncmp(outcome, SKIP, strlen(SKIP)) == 0;
        printf("%-28s %5.1f s  %s%s\n", chosen[i]->name, tt_seconds() - start,
               outcome && !skips ? "FAILED: " : "", outcome ? outcome : "passed");
        skipped += skips;
        failed += outcome && !skips;
    }
    printf("%d passed, %d skipped, %d failed\n", count - skipped - failed, skipped, failed);
    return failed > 0;
}
