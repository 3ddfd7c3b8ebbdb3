#include "support/property.h"

#include "algorithms/algorithm.h"
#include "base/util.h"
#include "support/random.h"
#include "support/reference.h"
#include "support/trial.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_GROUPED = 3, MAX_DRIVEN = 17, JOB_BYTES = 12 << 20 };

typedef struct plan {
    uint64_t seed, job_seed;
    int rounds;
    const tt_algorithm *algorithm;
    size_t most_bytes;
} plan;

static uint64_t read_number(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 0) : otherwise;
}

uint64_t tt_test_seed(void)
{
    return read_number("TUTTI_TEST_SEED", 1);
}

/* Sizes at which the library changes its ways are powers of two or multiples of a cache line, often
 * times the rank count. */
static size_t draw_count(uint64_t *random, size_t element, size_t nranks, size_t most_bytes)
{
    size_t bytes, ranks = tt_draw(random, 2) ? nranks : 1;
    switch (tt_draw(random, 8)) {
    case 0:
        return tt_draw(random, 4);
    case 1:
        return tt_draw(random, 8 * nranks);
    case 2:
        bytes = 32 * (1 + tt_draw(random, 16)) * ranks;
        break;
    case 3:
    case 4:
        bytes = ((size_t)1024 << tt_draw(random, 9)) * ranks;
        break;
    case 5:
        bytes = tt_draw(random, most_bytes);
        break;
    default:
        bytes = tt_draw(random, (size_t)512 << tt_draw(random, 11));
    }
    while (bytes > most_bytes)
        bytes /= 2;
    return (bytes / element ? bytes / element - 1 : 0) + tt_draw(random, 3);
}

/* Mostly one that the forced algorithm serves. */
static const tt_kind *draw_kind(uint64_t *random, const tt_algorithm *algorithm)
{
    size_t count = 1;
    while (tt_kinds[count].name)
        count++;
    for (;;) {
        const tt_kind *kind = &tt_kinds[tt_draw(random, count)];
        tt_collective collective = tt_collective_find(
            kind->even && algorithm && algorithm->uneven ? kind->even : kind->name);
        if (!algorithm || tt_draw(random, 8) == 0 ||
            (collective != TT_COLLECTIVES && tt_algorithm_serves(algorithm, collective)))
            return kind;
    }
}

static tt_case draw_case(uint64_t *random, const plan *p, int nranks)
{
    tt_case c = {.kind = draw_kind(random, p->algorithm)};
    do {
        c.dtype = (tutti_dtype)tt_draw(random, TUTTI_UINT16 + 1);
        c.op = (tutti_op)tt_draw(random, TT_PREMULTIPLIED + 1);
    } while (!tt_has_meaning(c.op, c.dtype));
    size_t n = (size_t)nranks,
           blocks = c.kind->input >= TT_EACH || c.kind->output >= TT_EACH ? n : 1;
    c.count = draw_count(random, tt_reference_bytes(c.dtype), n, p->most_bytes / n / blocks);
    c.root = (int)tt_draw(random, n);
    c.seed = tt_draw(random, UINT64_MAX);
    bool reduces = c.kind->origin == TT_FROM_ALL;
    bool rounds = reduces && tt_is_float(c.dtype) && c.op != TUTTI_MAX && c.op != TUTTI_MIN;
    c.data = reduces && tt_draw(random, 3) ? TT_EXACT : rounds ? TT_INEXACT : TT_ARBITRARY;
    return c;
}

/* Half of the time all ranks choose alike, as real programs do. */
static tt_placement draw_placement(uint64_t seed, int rank)
{
    uint64_t random = seed % 2 ? seed : seed + ((uint64_t)rank << 20);
    tt_placement p = {.in_place = tt_draw(&random, 2)};
    p.shared_input = tt_draw(&random, 2);
    p.shared_output = tt_draw(&random, 4) ? p.shared_input : !p.shared_input;
    p.input_skew = tt_draw(&random, 2) ? (unsigned)tt_draw(&random, 64) : 0;
    p.output_skew = tt_draw(&random, 2) ? (unsigned)tt_draw(&random, 64) : 0;
    p.registered = tt_draw(&random, 3) == 0;
    return p;
}

static void describe_round(const plan *p, int round, const tt_case *cases, int count)
{
    char text[360] = "";
    for (const tt_case *c = cases; c < cases + count; c++)
        tt_append(text, sizeof text, "; %s of %zu, type %d, operator %d, root %d, data %d",
                  c->kind->name, c->count, c->dtype, c->op, c->root, c->data);
    tt_doing("seed %" PRIu64 ", round %d%s", p->seed, round, text);
}

/* Each thread chooses for itself whether its calls go into a stream, and through a graph. */
static tutti_status make_calls(tt_trial *trials, const tt_trial *end, uint64_t random)
{
    if (trials == end)
        return TUTTI_OK;
    tt_session *session = trials->rank->session;
    void *stream = NULL;
    bool one_device = true; /* ranks on plain "cuda" each have another GPU */
    for (const tt_trial *t = trials; t < end; t++)
        one_device &=
            t->rank == trials->rank || (strcmp(t->rank->device, trials->rank->device) == 0 &&
                                        strcmp(t->rank->device, "cuda") != 0);
    if (one_device && tt_draw(&random, 4) == 0)
        TT_NO_PROBLEM(session->adapter->create_stream(session, &stream));
    bool captured = tt_draw(&random, 6) == 0, grouped = end > trials + 1;
    tutti_status status = captured ? tutti_graph_begin() : TUTTI_OK;
    status = grouped ? tutti_group_start() : status;
    for (tt_trial *t = trials; t < end; t++) {
        t->stream = stream;
        status = tt_trial_call(t);
    }
    status = grouped ? tutti_group_end() : status;
    tutti_graph *graph = NULL;
    status = captured ? tutti_graph_end(&graph) : status;
    status = graph ? tutti_graph_launch(graph, stream) : status;
    TT_OK(tutti_graph_destroy(graph));
    if (stream) {
        TT_NO_PROBLEM(session->adapter->synchronize(session, stream));
        session->adapter->destroy_stream(session, stream);
    }
    return status;
}

static void run_round(tt_rank *self, const plan *p, int round, uint64_t *random)
{
    tt_case cases[MAX_GROUPED];
    int count = tt_draw(random, 5) ? 1 : 2 + (int)tt_draw(random, MAX_GROUPED - 1);
    for (int i = 0; i < count; i++)
        cases[i] = draw_case(random, p, self->nranks);
    describe_round(p, round, cases, count);

    tt_trial trials[MAX_GROUPED * MAX_DRIVEN], *end = trials;
    for (tt_rank *r = self; r < self + self->driven; r++)
        for (int i = 0; i < count; i++)
            *end++ = tt_trial_prepare(r, cases[i], draw_placement(cases[i].seed, r->rank));
    /* Now and then a rank is so late that the others fall asleep. */
    if (tt_draw(random, 12 * (uint64_t)self->nranks) == (uint64_t)self->rank)
        tt_sleep(4e-3);
    tutti_status status = make_calls(trials, end, ~cases->seed + (uint64_t)self->rank);

    /* An algorithm may turn down a rank count, but not 4, or else per-rank counts. */
    bool excused = self->nranks != 4;
    for (int i = 0; i < count && p->algorithm; i++)
        excused |= cases[i].kind->even && !p->algorithm->uneven;
    bool refused = p->algorithm && excused && status == TUTTI_ERR_UNSUPPORTED;
    if (refused)
        TT_FAILS(status, TUTTI_ERR_UNSUPPORTED, p->algorithm->name);
    else
        TT_OK(status);
    for (tt_trial *t = trials; t < end; t++) {
        uint64_t hash = tt_trial_finish(t, refused ? TT_REFUSED : TT_DONE);
        TT_CHECKF(tt_agree(t->rank, refused), "only some ranks refused");
        if (t->c.kind->input == TT_ONE && t->c.kind->output == TT_ONE)
            TT_CHECKF(tt_agree(t->rank, hash), "the ranks got different bits");
    }
}

static void run_rounds(tt_rank *self)
{
    const plan *p = self->job->argument;
    uint64_t random = p->job_seed;
    for (int round = 0; round < p->rounds; round++)
        run_round(self, p, round, &random);
}

static const char *run_seed(tt_property property, uint64_t seed)
{
    static const int rank_counts[] = {1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, MAX_DRIVEN};
    int choices = 1;
    while (!property.reproducible && tt_algorithms[choices - 1])
        choices++;
    uint64_t random = tt_hash(seed, property.transport, strlen(property.transport));
    for (int i = 0; i < TT_MAX(property.jobs, choices); i++) {
        plan p = {seed, tt_draw(&random, UINT64_MAX), property.rounds,
                  property.reproducible ? NULL : tt_algorithms[i % choices],
                  property.most_bytes ? property.most_bytes : JOB_BYTES};
        tt_job job = {.transport = property.transport, .device = property.device, .argument = &p};
        job.algorithm = p.algorithm ? p.algorithm->name : NULL;
        job.reproducible = property.reproducible || (!p.algorithm && i / choices % 2);
        do
            job.nranks = TT_PICK(&random, rank_counts);
        while (property.most_ranks && job.nranks > property.most_ranks);
        job.layout = property.threads_only ? TT_THREADS : (tt_layout)tt_draw(&random, TT_LAYOUTS);
        const char *failure = tt_job_run(job, run_rounds);
        if (failure)
            return failure;
    }
    return NULL;
}

const char *tt_property_run(tt_property property)
{
    const char *failure = NULL;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    /* A round takes several times as long, and the plain build runs them all. */
    property.rounds = (property.rounds + 1) / 2;
#endif
    for (uint64_t i = 0; i < read_number("TUTTI_TEST_REPEAT", 1) && !failure; i++)
        failure = run_seed(property, tt_test_seed() + i);
    return failure;
}
