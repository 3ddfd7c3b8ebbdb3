#include "experts/layer.h"

#include "support/random.h"
#include "support/reference.h"

#include <stdlib.h>
#include <string.h>

enum { POISON = 0xa5, MOST_CHOICES = 16 };

static size_t rows_of(const tt_layer *l)
{
    return l->shape.local_experts * (size_t)l->rank->nranks * l->shape.max_tokens;
}

static size_t width(const tt_layer *l, tutti_dtype dtype)
{
    return l->shape.hidden * tt_reference_bytes(dtype);
}

static uint64_t seed_of(tt_batch b, int rank, size_t token, size_t purpose)
{
    return ((b.seed * 64 + (uint64_t)rank) * 100003 + token) * 32 + purpose;
}

static size_t count_tokens(const tt_layer *l, tt_batch b, int rank)
{
    uint64_t random = seed_of(b, rank, 0, 31);
    return b.skew == TT_WITH_GAPS ? tt_draw(&random, l->shape.max_tokens + 1) : l->shape.max_tokens;
}

static void choose(const tt_layer *l, tt_batch b, int rank, size_t token, int64_t *choices)
{
    size_t k = l->shape.top_k, nranks = (size_t)l->rank->nranks;
    size_t all = l->shape.local_experts * nranks, first = 0;
    uint64_t random = seed_of(b, rank, token, 30);
    if (b.skew == TT_IN_PHASES)
        first = token * nranks / l->shape.max_tokens * l->shape.local_experts;
    for (size_t j = 0; j < k;) {
        choices[j] =
            (int64_t)((first + tt_draw(&random, b.skew >= TT_ALL_TO_FIRST ? k : all)) % all);
        size_t same = 0;
        while (choices[same] != choices[j])
            same++;
        j += same == j;
    }
    for (size_t j = 0; b.skew == TT_WITH_GAPS && j < k; j++)
        choices[j] = tt_draw(&random, 3) ? choices[j] : -1;
}

/* What the expert makes of a token. Every other batch has NaNs and infinities. */
static void make_result(const tt_layer *l, tt_batch b, uint64_t random, void *row)
{
    if (b.seed % 2)
        tt_reference_fill_bits(row, l->shape.hidden, l->shape.returned, random);
    for (size_t i = 0; b.seed % 2 == 0 && i < l->shape.hidden; i++)
        tt_reference_set(row, i, l->shape.returned, ((double)tt_draw(&random, 4001) - 2000) / 301);
}

static float weight_of(tt_batch b, int rank, size_t token, size_t j)
{
    uint64_t random = ~seed_of(b, rank, token, j);
    return ((float)tt_draw(&random, 21) - 5) / 13;
}

static char *poisoned(size_t bytes)
{
    char *memory = malloc(bytes + 1);
    TT_CHECK(memory);
    return memset(memory, POISON, bytes);
}

/* What this rank's experts should get, and what they return. */
typedef struct received {
    char *rows, *scales, *results;
    int32_t *counts;
} received;

static received receive(const tt_layer *l, tt_batch b)
{
    const tt_layer_shape *s = &l->shape;
    size_t rows = rows_of(l);
    received r = {poisoned(rows * width(l, s->sent)), poisoned(rows * s->nscales * 4),
                  poisoned(rows * width(l, s->returned)), calloc(s->local_experts, 4)};
    TT_CHECK(r.counts);
    for (int source = 0; source < l->rank->nranks; source++) {
        for (size_t t = 0; t < count_tokens(l, b, source); t++) {
            int64_t choices[MOST_CHOICES];
            choose(l, b, source, t, choices);
            for (size_t j = 0; j < s->top_k; j++) {
                size_t e = (size_t)choices[j] - (size_t)l->rank->rank * s->local_experts;
                if (choices[j] < 0 || e >= s->local_experts)
                    continue;
                size_t row = e * (rows / s->local_experts) + (size_t)r.counts[e]++;
                tt_reference_fill_bits(r.rows + row * width(l, s->sent), s->hidden, s->sent,
                                       seed_of(b, source, t, 29));
                tt_reference_fill_bits(r.scales + row * s->nscales * 4, s->nscales, TUTTI_FLOAT32,
                                       seed_of(b, source, t, 28));
                make_result(l, b, seed_of(b, source, t, j),
                            r.results + row * width(l, s->returned));
            }
        }
    }
    return r;
}

static void free_received(received r)
{
    free(r.rows);
    free(r.scales);
    free(r.results);
    free(r.counts);
}

static char *allocate(const tt_layer *l, size_t bytes, size_t offset)
{
    void *memory;
    tt_session *session = l->rank->session;
    TT_NO_PROBLEM(session->adapter->allocate(session, bytes + offset + 1, &memory));
    return (char *)memory + offset;
}

tt_layer tt_layer_create(tt_rank *rank, tt_layer_shape s)
{
    tt_layer l = {.rank = rank, .shape = s};
    size_t sent = s.misalignment * tt_reference_bytes(s.sent);
    size_t returned = s.misalignment * tt_reference_bytes(s.returned);
    TT_OK(tutti_experts_create(rank->comm, s.local_experts * (size_t)rank->nranks, s.top_k,
                               s.hidden, s.max_tokens, &l.experts));
    l.tokens = allocate(&l, s.max_tokens * width(&l, s.sent), sent);
    l.rows = allocate(&l, rows_of(&l) * width(&l, s.sent), sent);
    l.results = allocate(&l, rows_of(&l) * width(&l, s.returned), returned);
    l.out = allocate(&l, s.max_tokens * width(&l, s.returned), returned);
    l.scales = allocate(&l, s.max_tokens * s.nscales * 4, 0);
    l.row_scales = allocate(&l, rows_of(&l) * s.nscales * 4, 0);
    l.choices = allocate(&l, s.max_tokens * s.top_k * 8, 0);
    l.weights = allocate(&l, s.max_tokens * s.top_k * 4, 0);
    l.counts = allocate(&l, s.local_experts * 4, 0);
    return l;
}

void tt_layer_destroy(tt_layer *l)
{
    size_t sent = l->shape.misalignment * tt_reference_bytes(l->shape.sent);
    size_t returned = l->shape.misalignment * tt_reference_bytes(l->shape.returned);
    char *all[] = {l->tokens - sent,  l->rows - sent, l->results - returned,
                   l->out - returned, l->scales,      l->row_scales,
                   l->choices,        l->weights,     l->counts};
    TT_OK(tutti_experts_destroy(l->experts));
    /* A GPU's free waits for the kernels of the ranks that share it. */
    tt_meet(l->rank);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        l->rank->session->adapter->release(l->rank->session, all[i]);
    tt_meet(l->rank);
}

void tt_layer_upload(const tt_layer *l, void *to, const void *from, size_t bytes)
{
    if (bytes > 0)
        TT_NO_PROBLEM(l->rank->session->adapter->upload(l->rank->session, to, from, bytes));
}

static void poison(const tt_layer *l, void *to, size_t bytes)
{
    char *poison = poisoned(bytes);
    tt_layer_upload(l, to, poison, bytes);
    free(poison);
}

void tt_layer_load(const tt_layer *l, tt_batch b)
{
    const tt_layer_shape *s = &l->shape;
    size_t count = s->max_tokens, k = s->top_k;
    char *tokens = poisoned(count * width(l, s->sent)), *scales = poisoned(count * s->nscales * 4);
    int64_t *choices = (int64_t *)poisoned(count * k * 8);
    float *weights = (float *)poisoned(count * k * 4);
    int me = l->rank->rank;
    for (size_t t = 0; t < count_tokens(l, b, me); t++) {
        tt_reference_fill_bits(tokens + t * width(l, s->sent), s->hidden, s->sent,
                               seed_of(b, me, t, 29));
        tt_reference_fill_bits(scales + t * s->nscales * 4, s->nscales, TUTTI_FLOAT32,
                               seed_of(b, me, t, 28));
        choose(l, b, me, t, choices + t * k);
        for (size_t j = 0; j < k; j++)
            weights[t * k + j] =
                choices[t * k + j] < 0 ? __builtin_nanf("") : weight_of(b, me, t, j);
    }
    received r = receive(l, b);
    tt_layer_upload(l, l->tokens, tokens, count * width(l, s->sent));
    tt_layer_upload(l, l->scales, scales, count * s->nscales * 4);
    tt_layer_upload(l, l->choices, choices, count * k * 8);
    tt_layer_upload(l, l->weights, weights, count * k * 4);
    tt_layer_upload(l, l->results, r.results, rows_of(l) * width(l, s->returned));
    poison(l, l->rows, rows_of(l) * width(l, s->sent));
    poison(l, l->row_scales, rows_of(l) * s->nscales * 4);
    poison(l, l->counts, s->local_experts * 4);
    poison(l, l->out, count * width(l, s->returned));
    free_received(r);
    free(tokens);
    free(scales);
    free(choices);
    free(weights);
}

tutti_status tt_layer_dispatch(const tt_layer *l, tt_batch b, void *stream)
{
    const tt_layer_shape *s = &l->shape;
    size_t count = count_tokens(l, b, l->rank->rank);
    tt_doing("%zu tokens of %zu, top %zu of %zu a rank, types %d and %d, seed %d, skew %d", count,
             s->hidden, s->top_k, s->local_experts, s->sent, s->returned, (int)b.seed, b.skew);
    if (s->nscales == 0)
        return tutti_dispatch(l->tokens, count, s->sent, (int64_t *)l->choices, l->rows,
                              (int32_t *)l->counts, l->experts, stream);
    return tutti_dispatch_scaled(l->tokens, (float *)l->scales, s->nscales, count, s->sent,
                                 (int64_t *)l->choices, l->rows, (float *)l->row_scales,
                                 (int32_t *)l->counts, l->experts, stream);
}

tutti_status tt_layer_combine(const tt_layer *l, void *stream)
{
    return tutti_combine(l->results, (float *)l->weights, l->out, l->shape.returned, l->experts,
                         stream);
}

static void expect(const tt_layer *l, const char *name, const void *buffer, const void *wanted,
                   size_t bytes)
{
    char *got = poisoned(bytes);
    if (bytes > 0)
        TT_NO_PROBLEM(l->rank->session->adapter->download(l->rank->session, got, buffer, bytes));
    for (size_t i = memcmp(got, wanted, bytes) ? 0 : bytes; i < bytes; i++)
        TT_CHECKF(got[i] == ((char *)wanted)[i], "byte %zu of %s is %#x, not %#x", i, name,
                  (uint8_t)got[i], ((uint8_t *)wanted)[i]);
    free(got);
}

void tt_layer_check_dispatch(const tt_layer *l, tt_batch b)
{
    received r = receive(l, b);
    expect(l, "counts", l->counts, r.counts, l->shape.local_experts * 4);
    expect(l, "rows", l->rows, r.rows, rows_of(l) * width(l, l->shape.sent));
    expect(l, "scales", l->row_scales, r.scales, rows_of(l) * l->shape.nscales * 4);
    free_received(r);
}

void tt_layer_check_combine(const tt_layer *l, tt_batch b)
{
    const tt_layer_shape *s = &l->shape;
    size_t bytes = width(l, s->returned);
    char *wanted = poisoned(s->max_tokens * bytes), *rows = poisoned(s->top_k * bytes);
    int me = l->rank->rank;
    for (size_t t = 0; t < count_tokens(l, b, me); t++) {
        int64_t choices[MOST_CHOICES];
        choose(l, b, me, t, choices);
        for (size_t j = 0; j < s->top_k; j++)
            make_result(l, b, seed_of(b, me, t, j), rows + j * bytes);
        for (size_t i = 0; i < s->hidden; i++) {
            float single = 0;
            double wide = 0;
            for (size_t j = 0; j < s->top_k; j++) {
                if (choices[j] < 0)
                    continue;
                double value = tt_reference_get(rows + j * bytes, i, s->returned);
                single += weight_of(b, me, t, j) * (float)value;
                wide += weight_of(b, me, t, j) * value;
            }
            tt_reference_set(wanted + t * bytes, i, s->returned,
                             s->returned == TUTTI_FLOAT64 ? wide : single);
        }
    }
    expect(l, "the combined rows", l->out, wanted, s->max_tokens * bytes);
    free(wanted);
    free(rows);
}

void tt_layer_finish(const tt_layer *l, void *stream)
{
    TT_NO_PROBLEM(tt_session_finish(l->rank->session, l->rank->comm, stream));
}

void tt_layer_try(const tt_layer *l, tt_batch b, void *stream)
{
    tt_layer_load(l, b);
    TT_OK(tt_layer_dispatch(l, b, stream));
    TT_OK(tt_layer_combine(l, stream));
    tt_layer_finish(l, stream);
    tt_layer_check_dispatch(l, b);
    tt_layer_check_combine(l, b);
}
