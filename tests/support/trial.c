#include "support/trial.h"

#include "support/random.h"
#include "support/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A block repeats after this many elements, which keeps the reference quick. It is prime, so no
 * misplaced tile or chunk looks right. */
enum { PERIOD = 251 };
enum { GUARD_BYTES = 128, GUARD = 0xc3, POISON = 0x5a };

typedef struct period {
    uint64_t words[PERIOD];
} period;

bool tt_is_float(tutti_dtype dtype)
{
    return dtype >= TUTTI_FLOAT16 && dtype <= TUTTI_FLOAT8_E5M2;
}

bool tt_has_meaning(tutti_op op, tutti_dtype dtype)
{
    if (op == TUTTI_AVG || op == TT_PREMULTIPLIED)
        return dtype != TUTTI_BOOL;
    return op < TUTTI_BAND || !tt_is_float(dtype);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t bytes_of(const tt_case *c, size_t count)
{
    return count * tt_reference_bytes(c->dtype);
}

/* An alltoallv can be in place only if each pair's two blocks are equal. */
static bool is_symmetric(const tt_case *c)
{
    return !c->kind->even || c->kind->input != c->kind->output || c->seed % 3 > 0;
}

static size_t count_between(const tt_case *c, size_t from, size_t to)
{
    if (!c->kind->even)
        return c->count;
    from = c->kind->output >= TT_EACH ? from : 0;
    to = c->kind->input >= TT_EACH ? to : 0;
    uint64_t random = c->seed + (is_symmetric(c) && from < to ? to << 8 | from : from << 8 | to);
    size_t few = smaller(c->count, 20);
    size_t counts[] = {0, tt_draw(&random, few + 1), tt_draw(&random, c->count + 1), c->count};
    return TT_PICK(&random, counts);
}

static tutti_op folding_op(const tt_case *c)
{
    return c->op == TT_PREMULTIPLIED ? TUTTI_SUM : c->op;
}

/* Floats are divided by it first, so that exact data stays exact. */
static uint64_t make_factor(const tt_case *c, int rank)
{
    static const double factors[] = {-2, 0.5, 4, -1, 2, -0.5, -4};
    uint64_t factor = 0, own = c->seed + (uint64_t)rank;
    if (!tt_is_float(c->dtype))
        return tt_draw(&own, UINT64_MAX);
    tt_reference_set(&factor, 0, c->dtype,
                     c->data == TT_EXACT ? factors[own % 7] : 0.8 + 0.01 * (double)(own % 41));
    return factor;
}

static void make_input(const tt_trial *t, int rank, size_t block, period *input)
{
    const tt_case *c = &t->c;
    size_t count = smaller(c->count, PERIOD);
    uint64_t seed = c->seed + block, own = seed + ((uint64_t)(rank + 1) << 32);
    if (c->data == TT_EXACT)
        tt_reference_fill_exact(input, count, c->dtype, folding_op(c), rank, t->rank->nranks, seed);
    else if (c->data == TT_ARBITRARY)
        tt_reference_fill_bits(input, count, c->dtype, own);
    else
        for (size_t i = 0; i < count; i++)
            tt_reference_set(input, i, c->dtype,
                             0.75 + (double)tt_draw(&own, 1 << 30) / 2147483647);
    if (c->op != TT_PREMULTIPLIED || c->data != TT_EXACT || !tt_is_float(c->dtype))
        return;
    double factor = tt_reference_get(&(uint64_t){make_factor(c, rank)}, 0, c->dtype);
    for (size_t i = 0; i < count; i++)
        tt_reference_set(input, i, c->dtype, tt_reference_get(input, i, c->dtype) / factor);
}

static void premultiply(const tt_case *c, int rank, period *input)
{
    uint64_t factor = make_factor(c, rank);
    for (size_t i = 0; i < smaller(c->count, PERIOD); i++) {
        char *element = (char *)input + bytes_of(c, i);
        tt_reference_fold(element, (const void *[]){element, &factor}, 2, 1, c->dtype, TUTTI_PROD);
    }
}

static void make_output(const tt_trial *t, size_t block, period *output)
{
    const tt_case *c = &t->c;
    int rank = t->rank->rank, n = t->rank->nranks;
    size_t source_block = c->kind->input >= TT_EACH ? (size_t)rank : 0;
    if (c->kind->origin != TT_FROM_ALL) {
        int source = c->kind->origin == TT_FROM_ROOT       ? c->root
                     : c->kind->origin == TT_FROM_ITS_RANK ? (int)block
                                                           : (rank + n - c->root) % n;
        make_input(t, source, source_block, output);
        return;
    }
    period inputs[TT_JOB_MAX_RANKS];
    const void *sources[TT_JOB_MAX_RANKS];
    for (int source = 0; source < n; source++) {
        make_input(t, source, source_block, &inputs[source]);
        if (c->op == TT_PREMULTIPLIED)
            premultiply(c, source, &inputs[source]);
        sources[source] = &inputs[source];
    }
    tt_reference_fold(output, sources, n, smaller(c->count, PERIOD), c->dtype, folding_op(c));
}

static bool is_filled(const unsigned char *data, size_t bytes, unsigned char value)
{
    return bytes == 0 || (data[0] == value && memcmp(data, data + 1, bytes - 1) == 0);
}

static unsigned char *for_call(const tt_guarded *buffer, unsigned char *address)
{
    return buffer->on_device ? buffer->on_device + (address - buffer->allocation) : address;
}

static tt_guarded allocate(const tt_rank *rank, size_t bytes, size_t skew, bool shared,
                           bool registered)
{
    size_t whole = (skew + bytes + 2 * (size_t)GUARD_BYTES + 63) / 64 * 64;
    const tt_adapter *adapter = rank->session->adapter;
    void *memory = NULL, *twin = NULL;
    if (shared)
        TT_OK(tutti_mem_alloc(rank->comm, whole, adapter == &tt_host_adapter ? &memory : &twin));
    else if (adapter != &tt_host_adapter)
        TT_NO_PROBLEM(adapter->allocate(rank->session, whole, &twin));
    memory = memory ? memory : aligned_alloc(64, whole);
    TT_CHECK(memory);
    tt_guarded buffer = {memory, (unsigned char *)memory + skew + GUARD_BYTES,
                         twin,   bytes,
                         shared, registered && !shared};
    memset(buffer.data - GUARD_BYTES, GUARD, GUARD_BYTES);
    memset(buffer.data, POISON, bytes);
    memset(buffer.data + bytes, GUARD, GUARD_BYTES);
    if (buffer.registered)
        TT_OK(tutti_mem_register(rank->comm, for_call(&buffer, memory), whole));
    return buffer;
}

/* Copies the buffers and their guards to their twins, or back. */
static void transfer(const tt_trial *t, bool up)
{
    tt_session *session = t->rank->session;
    for (const tt_guarded *b = t->buffers; b < t->buffers + 2; b++) {
        if (!b->on_device)
            continue;
        unsigned char *own = b->data - GUARD_BYTES, *twin = for_call(b, own);
        size_t bytes = b->bytes + 2 * (size_t)GUARD_BYTES;
        TT_NO_PROBLEM(up ? session->adapter->upload(session, twin, own, bytes)
                         : session->adapter->download(session, own, twin, bytes));
    }
}

static void release(const tt_rank *rank, const tt_guarded *buffer)
{
    if (!buffer->allocation)
        return;
    if (buffer->registered)
        TT_OK(tutti_mem_deregister(rank->comm, for_call(buffer, buffer->allocation)));
    TT_CHECKF(is_filled(buffer->data - GUARD_BYTES, GUARD_BYTES, GUARD), "wrote before a buffer");
    TT_CHECKF(is_filled(buffer->data + buffer->bytes, GUARD_BYTES, GUARD), "wrote past a buffer");
    if (buffer->shared)
        TT_OK(tutti_mem_free(rank->comm, for_call(buffer, buffer->allocation)));
    else if (buffer->on_device)
        rank->session->adapter->release(rank->session, buffer->on_device);
    if (!buffer->shared || buffer->on_device)
        free(buffer->allocation);
}

static size_t count_blocks(tt_blocks blocks, const tt_rank *rank, int root)
{
    if ((blocks == TT_ONE_AT_ROOT || blocks == TT_EACH_AT_ROOT) && rank->rank != root)
        return 0;
    return blocks >= TT_EACH ? (size_t)rank->nranks : 1;
}

/* Half of the time, per-rank counts come with the blocks shuffled and with gaps between them. */
static tt_side lay_out(const tt_case *c, const tt_rank *rank, bool output)
{
    size_t me = (size_t)rank->rank, order[TT_JOB_MAX_RANKS];
    tt_blocks blocks = output ? c->kind->output : c->kind->input;
    uint64_t random = c->seed + (me << 20) + ((uint64_t)output << 40);
    tt_side side = {.blocks = count_blocks(blocks, rank, c->root)};
    side.packed = !c->kind->even || blocks < TT_EACH || tt_draw(&random, 2);
    for (size_t b = 0; b < side.blocks; b++) {
        size_t other = side.packed ? b : tt_draw(&random, b + 1);
        order[b] = other == b ? b : order[other];
        order[other] = b;
    }
    for (size_t i = 0; i < side.blocks; i++) {
        size_t b = order[i];
        side.counts[b] = output ? count_between(c, b, me) : count_between(c, me, b);
        side.offsets[b] = side.extent + (side.packed ? 0 : 7 * tt_draw(&random, 3));
        side.extent = side.offsets[b] + side.counts[b];
    }
    return side;
}

tt_trial tt_trial_prepare(tt_rank *rank, tt_case c, tt_placement p)
{
    if (!rank->session)
        TT_NO_PROBLEM(tt_host_adapter.open(&rank->session, &rank->config, rank->rank));
    tt_trial t = {.c = c, .rank = rank, .op = c.op};
    t.input = lay_out(&c, rank, false);
    t.output = lay_out(&c, rank, true);
    size_t in = t.input.blocks, out = t.output.blocks;
    t.in_place = p.in_place && c.kind->has_in_place && in && out && is_symmetric(&c);
    bool gathers = c.kind->input < TT_EACH && c.kind->output >= TT_EACH;
    bool scatters = c.kind->input >= TT_EACH && c.kind->output < TT_EACH;
    if (in)
        t.buffers[0] =
            allocate(rank, bytes_of(&c, t.in_place && gathers ? t.output.extent : t.input.extent),
                     bytes_of(&c, p.input_skew), p.shared_input, p.registered);
    if (out && !t.in_place)
        t.buffers[1] = allocate(rank, bytes_of(&c, t.output.extent), bytes_of(&c, p.output_skew),
                                p.shared_output, p.registered);
    t.send = t.buffers[0].data;
    t.recv = t.buffers[!t.in_place].data;
    if (t.in_place && gathers)
        t.send += bytes_of(&c, t.output.offsets[rank->rank]);
    else if (t.in_place && scatters)
        t.recv += bytes_of(&c, t.input.offsets[rank->rank]);
    else if (t.in_place)
        t.output = t.input;
    for (size_t b = 0; b < in; b++) {
        period input;
        make_input(&t, rank->rank, b, &input);
        for (size_t at = 0; at < t.input.counts[b]; at += PERIOD)
            memcpy(t.send + bytes_of(&c, t.input.offsets[b] + at), &input,
                   bytes_of(&c, smaller(PERIOD, t.input.counts[b] - at)));
    }
    transfer(&t, true);
    return t;
}

/* An operator is destroyed at once, which may be long before its call runs. */
tutti_status tt_trial_call(const tt_trial *t)
{
    tt_trial own = *t;
    own.send = for_call(&t->buffers[0], t->send);
    own.recv = for_call(&t->buffers[!t->in_place], t->recv);
    if (t->op != TT_PREMULTIPLIED)
        return t->c.kind->call(&own);
    uint64_t factor = make_factor(&t->c, t->rank->rank);
    TT_OK(tutti_op_create_premul_sum(&own.op, &factor, t->c.dtype, t->rank->comm));
    tutti_status status = t->c.kind->call(&own);
    TT_OK(tutti_op_destroy(own.op, t->rank->comm));
    return status;
}

static void compare(const tt_case *c, const unsigned char *data, size_t count,
                    const period *expected, const char *which, size_t block)
{
    size_t head = bytes_of(c, smaller(count, PERIOD)), element = bytes_of(c, 1);
    if (memcmp(data, expected, head) == 0 && memcmp(data, data + head, count * element - head) == 0)
        return;
    for (size_t i = 0; i < count; i++)
        TT_CHECKF(
            !memcmp(data + i * element, (const char *)expected + i % PERIOD * element, element),
            "%s block %zu, element %zu is %.17g, not %.17g", which, block, i,
            tt_reference_get(data, i, c->dtype), tt_reference_get(expected, i % PERIOD, c->dtype));
}

/* The inputs are positive, so each rounding adds at most one part in 2^digits. Float8 has too few
 * digits for such a bound to say anything. */
static void compare_roughly(const tt_trial *t, const unsigned char *data, size_t count,
                            const period *expected)
{
    tutti_dtype dtype = t->c.dtype;
    if (tt_reference_bytes(dtype) == 1)
        return;
    int digits = dtype == TUTTI_FLOAT64   ? 53
                 : dtype == TUTTI_FLOAT32 ? 24
                 : dtype == TUTTI_FLOAT16 ? 11
                                          : 8;
    double bound = ldexp(2 * t->rank->nranks, -digits);
    for (size_t i = 0; i < count; i += 1 + count / 1000) {
        double got = tt_reference_get(data, i, dtype);
        double wanted = tt_reference_get(expected, i % PERIOD, dtype);
        TT_CHECKF(fabs(got - wanted) <= bound * wanted, "element %zu is %.17g, far from %.17g", i,
                  got, wanted);
    }
}

static uint64_t hash_bytes(const unsigned char *data, size_t bytes)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, data + at, smaller(sizeof word, bytes - at));
        hash = (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15;
    }
    return hash;
}

static void poison_blocks(const tt_case *c, unsigned char *data, const tt_side *side)
{
    for (size_t b = 0; b < side->blocks; b++)
        memset(data + bytes_of(c, side->offsets[b]), POISON, bytes_of(c, side->counts[b]));
}

static void check_input(const tt_trial *t)
{
    for (size_t b = 0; b < t->input.blocks; b++) {
        period expected;
        make_input(t, t->rank->rank, b, &expected);
        compare(&t->c, t->send + bytes_of(&t->c, t->input.offsets[b]), t->input.counts[b],
                &expected, "input", b);
    }
    /* The caller owns it again, so a peer that still reads it must come out wrong. */
    poison_blocks(&t->c, t->send, &t->input);
}

static void check_output(const tt_trial *t)
{
    for (size_t b = 0; b < t->output.blocks; b++) {
        const unsigned char *data = t->recv + bytes_of(&t->c, t->output.offsets[b]);
        period expected;
        make_output(t, b, &expected);
        if (t->c.data == TT_INEXACT && !t->rank->config.reproducible)
            compare_roughly(t, data, t->output.counts[b], &expected);
        else
            compare(&t->c, data, t->output.counts[b], &expected, "output", b);
    }
}

uint64_t tt_trial_finish(tt_trial *t, tt_outcome outcome)
{
    const tt_case *c = &t->c;
    size_t output_bytes = bytes_of(c, t->output.extent);
    const char *problem = tt_session_finish(t->rank->session, t->rank->comm, NULL);
    TT_NO_PROBLEM(outcome == TT_DONE ? problem : NULL);
    transfer(t, false);
    if (!t->in_place || outcome == TT_REFUSED)
        check_input(t);
    if (outcome == TT_REFUSED && !t->in_place)
        TT_CHECKF(is_filled(t->recv, output_bytes, POISON), "a refused call wrote");
    if (outcome == TT_DONE)
        check_output(t);
    uint64_t hash = c->data == TT_INEXACT ? hash_bytes(t->recv, output_bytes) : 0;
    if (c->kind->even) {
        poison_blocks(c, t->send, &t->input);
        poison_blocks(c, t->recv, &t->output);
        for (const tt_guarded *buffer = t->buffers; buffer < t->buffers + 2; buffer++)
            TT_CHECKF(is_filled(buffer->data, buffer->bytes, POISON), "wrote between the blocks");
    }
    release(t->rank, &t->buffers[0]);
    release(t->rank, &t->buffers[1]);
    return hash;
}

void tt_try(tt_rank *self, tt_case c, tt_placement placement)
{
    tt_doing("%s of %zu, type %d, operator %d, root %d%s", c.kind->name, c.count, c.dtype, c.op,
             c.root, placement.in_place ? ", in place" : "");
    tt_trial trials[TT_JOB_MAX_RANKS];
    int driven = self->driven;
    if (driven > 1)
        TT_OK(tutti_group_start());
    for (int i = 0; i < driven; i++) {
        trials[i] = tt_trial_prepare(&self[i], c, placement);
        TT_OK(tt_trial_call(&trials[i]));
    }
    if (driven > 1)
        TT_OK(tutti_group_end());
    for (int i = 0; i < driven; i++)
        tt_trial_finish(&trials[i], TT_DONE);
}

static void reduce_once(tt_rank *self)
{
    tt_case c = {tt_kind_named("allreduce"), 1, TUTTI_INT32, TUTTI_SUM, 0, TT_EXACT, 1};
    tt_trial trial = tt_trial_prepare(self, c, (tt_placement){0});
    TT_OK(tt_trial_call(&trial));
    tt_trial_finish(&trial, TT_DONE);
}

/* The compiler of an old PoCL does not know newer CPUs, and then builds nothing. */
bool tt_device_is_here(const char *device)
{
    if (!tt_adapter_find(device) ||
        tt_job_obstacle((tt_job){.nranks = 1, .device = device, .unjoined = true}))
        return false;
    const char *problem = tt_job_run((tt_job){2, TT_THREADS, .device = device}, reduce_once);
    return !problem || !strstr(problem, "unknown target CPU");
}
