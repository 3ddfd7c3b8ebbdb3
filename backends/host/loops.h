/* The fold's loops, for a type and an operator that are constants. */
#pragma once

#include "host/lanes.h"
#include "ports/device.h"

#ifdef TT_X86
#define end_streaming() _mm_sfence()
#else
#define stream tt_store
#define end_streaming() ((void)0)
#endif

/* A step reads a few vectors of every source and then writes them to every destination, so a fold
 * is one pass and may be in place. Its parts stay in registers. */
enum { MAX_STEP_PARTS = 8, SHORT_STEP_VECTORS = TT_VECTOR_BYTES < TT_CACHE_LINE ? 2 : 1 };

/* Long steps spread the cost of a fold's options. Where a path streams they are whole cache
 * lines, which it needs to be fast. */
TT_INLINE unsigned long_step_vectors(tutti_dtype dtype)
{
    return TT_MIN(4, MAX_STEP_PARTS / parts_of(dtype));
}

/* Rows are short and scattered, and the hardware does not find so many streams in time. */
enum { WEIGHTED_LOOKAHEAD = 1024 };

/* An average never reaches a device, so its number is free to mean a copy. */
#define COPY TUTTI_AVG

/* A fold in local variables, which no store can alias, with its constants spelled out. */
typedef struct fold_job {
    tutti_dtype dtype;
    tutti_op op;
    unsigned vectors; /* in a step */
    bool edge;        /* a step is one vector, and may be cut short */
    const void *const *sources;
    void *const *destinations;
    size_t nsources, ndestinations;
    const float *scales;
    bool streaming, has_factor;
    uint32_t divisor;
    tt_word factor, float_divisor;
} fold_job;

TT_INLINE bool is_power_of_two(uint32_t value)
{
    return (value & (value - 1)) == 0;
}

TT_INLINE fold_job job_of(const tt_fold *fold, tutti_dtype dtype, tutti_op op)
{
    fold_job job = {.dtype = dtype,
                    .op = op,
                    .sources = fold->sources,
                    .destinations = fold->destinations,
                    .nsources = op == COPY ? 1 : fold->nsources,
                    .ndestinations = fold->ndestinations};
    if (op == TT_WEIGHTED)
        job.scales = fold->scales;
    if (op != TUTTI_SUM)
        return job;
    if (tt_is_minifloat(dtype))
        job.scales = fold->scales;
    if (fold->factor) {
        job.has_factor = true;
        job.factor = broadcast(dtype, fold->factor);
    }
    job.divisor = fold->divisor;
    if (tt_is_floating(dtype) && job.divisor > 1) {
        double value = is_power_of_two(job.divisor) ? 1.0 / job.divisor : job.divisor;
        job.float_divisor = dtype == TUTTI_FLOAT64
                                ? broadcast(dtype, &value)
                                : broadcast(TUTTI_FLOAT32, &(float){(float)value});
    }
    return job;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `i` is declared here
#define EACH_VECTOR(job, i)                                                                        \
    UNROLLED                                                                                       \
    for (size_t i = 0; i < (job)->vectors; i++)
#define EACH_PART(job, i)                                                                          \
    UNROLLED                                                                                       \
    for (unsigned i = 0; i < (job)->vectors * parts_of((job)->dtype); i++)
// NOLINTEND(bugprone-macro-parentheses)

TT_INLINE tt_word add_weighted(tutti_dtype dtype, tt_word sum, tt_word part, float weight)
{
    if (dtype == TUTTI_FLOAT64)
        return (tt_word)(TT_AS(double, sum) + TT_AS(double, part) * (double)weight);
    return (tt_word)((tt_float)sum + (tt_float)part * weight);
}

/* Folds one source into `total`. */
TT_INLINE void read_step(const fold_job *job, size_t source, bool first, size_t at, size_t bytes,
                         tt_word *total)
{
    const char *from = (const char *)job->sources[source] + at;
    unsigned nparts = parts_of(job->dtype);
    EACH_VECTOR(job, i) {
        const char *address = from + i * TT_VECTOR_BYTES;
        tt_word some;
        if (job->op == TT_WEIGHTED && i * TT_VECTOR_BYTES % TT_CACHE_LINE == 0)
            __builtin_prefetch(address + WEIGHTED_LOOKAHEAD);
        if (job->edge) {
            some = tt_load_some(address, bytes);
            address = (const char *)&some;
        }
        UNROLLED
        for (unsigned n = 0; n < nparts; n++) {
            tt_word part = decode(job->dtype, address, n), *sum = &total[i * nparts + n];
            if (job->op == TT_WEIGHTED) {
                *sum = add_weighted(job->dtype, first ? (tt_word){0} : *sum, part,
                                    job->scales[source]);
                continue;
            }
            if (tt_is_minifloat(job->dtype) && job->scales)
                part = (tt_word)((tt_float)part * job->scales[source]);
            *sum = first ? part : combine(job->dtype, job->op, *sum, part);
        }
    }
}

TT_INLINE void divide_step(const fold_job *job, tt_word *parts)
{
    if (!tt_is_floating(job->dtype)) {
        EACH_PART(job, i)
            parts[i] = divide_integers(job->dtype, parts[i], job->divisor);
    } else if (is_power_of_two(job->divisor)) {
        EACH_PART(job, i)
            parts[i] = IN_FLOATS(job->dtype, parts[i], *, job->float_divisor);
    } else {
        EACH_PART(job, i)
            parts[i] = IN_FLOATS(job->dtype, parts[i], /, job->float_divisor);
    }
}

TT_INLINE void write_step(const fold_job *job, size_t destination, size_t at, size_t bytes,
                          const tt_word *vectors)
{
    char *to = (char *)job->destinations[destination] + at;
    if (job->edge) {
        tt_store_some(to, vectors[0], bytes);
    } else if (job->streaming && destination == 0) {
        EACH_VECTOR(job, i)
            stream(to + i * TT_VECTOR_BYTES, vectors[i]);
    } else {
        EACH_VECTOR(job, i)
            tt_store(to + i * TT_VECTOR_BYTES, vectors[i]);
    }
}

TT_INLINE void fold_step(const fold_job *job, size_t at, size_t bytes)
{
    tt_word total[MAX_STEP_PARTS], result[MAX_STEP_PARTS];

    read_step(job, 0, true, at, bytes, total);
    for (size_t source = 1; source < job->nsources; source++)
        read_step(job, source, false, at, bytes, total);
    if (TT_UNLIKELY(job->has_factor)) {
        EACH_PART(job, i)
            total[i] = combine(job->dtype, TUTTI_PROD, total[i], job->factor);
    }
    if (job->divisor > 1)
        divide_step(job, total);

    if (may_hold_nan(job->dtype, total, job->vectors * parts_of(job->dtype))) {
        EACH_PART(job, i)
            total[i] = with_canonical_nans(job->dtype, total[i]);
    }
    EACH_VECTOR(job, i)
        result[i] = encode(job->dtype, total + i * parts_of(job->dtype));
    write_step(job, 0, at, bytes, result);
    for (size_t destination = 1; destination < job->ndestinations; destination++)
        write_step(job, destination, at, bytes, result);
}

TT_INLINE void fold_steps(const fold_job *job, size_t begin, size_t end)
{
    for (size_t at = begin; at < end; at += job->vectors * TT_VECTOR_BYTES)
        fold_step(job, at, 0);
}

/* Takes a range of bytes that is whole long steps. The commonest shapes, a copy and a sum of two
 * floats, get a loop that keeps its addresses in registers. */
TT_INLINE void fold_body(fold_job job, bool streaming, size_t begin, size_t end)
{
    job.vectors = long_step_vectors(job.dtype);
    job.streaming = streaming;
    size_t usual = job.op == COPY ? 1 : 2;
    if ((job.op == COPY || (job.op == TUTTI_SUM && tt_is_floating(job.dtype))) &&
        job.nsources == usual && job.ndestinations == 1 && !job.scales && !job.has_factor) {
        fold_job plain = job;
        plain.sources = (const void *[]){job.sources[0], job.sources[usual - 1]};
        plain.destinations = (void *[]){job.destinations[0]};
        plain.nsources = usual;
        plain.ndestinations = 1;
        fold_steps(&plain, begin, end);
    } else {
        fold_steps(&job, begin, end);
    }
}

/* Takes any range of elements, in bytes. */
TT_INLINE void fold_edge(fold_job job, size_t begin, size_t end)
{
    job.vectors = 1;
    job.edge = true;
    for (size_t at = begin; at < end; at += TT_VECTOR_BYTES)
        fold_step(&job, at, end - at);
}

/* Two sources, one destination and no option, in whole short steps. The loop keeps every address in
 * a register and needs almost no setting up. */
TT_INLINE void fold_pair(const tt_fold *fold, tutti_dtype dtype, tutti_op op, size_t bytes)
{
    fold_job job = {.dtype = dtype,
                    .op = op,
                    .vectors = SHORT_STEP_VECTORS,
                    .sources = (const void *[]){fold->sources[0], fold->sources[1]},
                    .destinations = (void *[]){fold->destinations[0]},
                    .nsources = 2,
                    .ndestinations = 1};
    fold_steps(&job, 0, bytes);
}
