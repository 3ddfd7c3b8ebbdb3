#include "arithmetic/arithmetic.h"
#include "perf/matmul.h"
#include "perf/measure.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 256, MOST_REPEATS = 2000 };
/* Short calls are repeated until a timing is this long. */
#define LEAST_SECONDS 2e-3

typedef struct bench {
    const tt_matmul_rank *rank;
    const tt_perf_matmul *what;
    size_t nranks, width;
    size_t a_rows, c_rows;
    void *a, *b, *c;
    char *between; /* the unfused calls' intermediate */
    void *gemm;    /* OpenBLAS's own, if it has the type */
} bench;

static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
    return x ^ x >> 32;
}

/* Stored element `index` of a rank's a or b: uniform in [0, 0.01). Any rank can make any other's.
 */
static tt_value code_of(tutti_dtype dtype, size_t rank, bool of_b, size_t index)
{
    double value = (double)(mix(mix(2 * rank + of_b + 1) + index) >> 11) * 0x1p-53 * 0.01;
    return dtype == TUTTI_FLOAT64 ? tt_as_value(value)
                                  : tt_element_encode(dtype, tt_as_word((float)value));
}

static double value_of(tutti_dtype dtype, tt_value code)
{
    return dtype == TUTTI_FLOAT64 ? tt_as_double(code)
                                  : tt_as_float((tt_word)tt_element_decode(dtype, code));
}

static void *allocate(const bench *b, size_t count)
{
    void *memory;
    tt_session *session = b->rank->member.session;
    tt_require_none(session->adapter->allocate(session, (count + !count) * b->width, &memory));
    return memory;
}

static void *make_input(const bench *b, bool of_b, size_t count)
{
    void *memory = allocate(b, count);
    char *copy = tt_require_memory(count + 1, b->width);
    for (size_t i = 0; i < count; i++) {
        tt_value code = code_of(b->what->dtype, (size_t)b->rank->member.processes.index, of_b, i);
        memcpy(copy + i * b->width, &code, b->width);
    }
    tt_session *session = b->rank->member.session;
    if (count > 0)
        tt_require_none(session->adapter->upload(session, memory, copy, count * b->width));
    free(copy);
    return memory;
}

static double exact_product(const bench *b, size_t of_a, size_t of_b, size_t row, size_t column)
{
    const tt_perf_matmul *w = b->what;
    double sum = 0;
    for (size_t l = 0; l < w->k; l++) {
        size_t in_a = w->flags & TUTTI_TRANSPOSE_A ? l * b->a_rows + row : row * w->k + l;
        size_t in_b = w->flags & TUTTI_TRANSPOSE_B ? column * w->k + l : l * w->n + column;
        sum += value_of(w->dtype, code_of(w->dtype, of_a, false, in_a)) *
               value_of(w->dtype, code_of(w->dtype, of_b, true, in_b));
    }
    return sum;
}

static double exact_element(const bench *b, size_t row, size_t column)
{
    size_t own = (size_t)b->rank->member.processes.index, m = b->what->m;
    if (b->what->fusion == TT_GATHER_MATMUL)
        return exact_product(b, row / m, own, row % m, column);
    double sum = 0;
    for (size_t r = 0; r < b->nranks; r++)
        sum += exact_product(b, r, r, row + (b->what->fusion == TT_MATMUL_SCATTER ? own * m : 0),
                             column);
    return sum;
}

/* The last element is always among the samples. */
static double measure_error(const bench *b)
{
    size_t count = b->c_rows * b->what->n;
    char *copy = tt_require_memory(count, b->width);
    tt_session *session = b->rank->member.session;
    tt_require_none(session->adapter->download(session, copy, b->c, count * b->width));
    double worst = 0;
    for (size_t s = 0; s < SAMPLES; s++) {
        size_t i = count - 1 - mix(s) % count;
        tt_value code = 0;
        memcpy(&code, copy + i * b->width, b->width);
        double exact = exact_element(b, i / b->what->n, i % b->what->n);
        double off = fabs(value_of(b->what->dtype, code) - exact);
        /* Below its least normal number, float16 has no relative precision. */
        double error = off / fmax(exact, 0x1p-14);
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    free(copy);
    return worst;
}

/* On the host, straight to the library where it has the type. */
static void multiply(const bench *b, const void *a, size_t m, void *c)
{
    enum { ROW_MAJOR = 101, AS_STORED = 111 };
    const tt_perf_matmul *w = b->what;
    bool ta = w->flags & TUTTI_TRANSPOSE_A, tb = w->flags & TUTTI_TRANSPOSE_B;
#define GEMM(type)                                                                                 \
    ((void (*)(int, int, int, int, int, int, type, const void *, int, const void *, int, type,     \
               void *, int))b->gemm)(ROW_MAJOR, AS_STORED + ta, AS_STORED + tb, (int)m, (int)w->n, \
                                     (int)w->k, 1, a, (int)(ta ? m : w->k), b->b,                  \
                                     (int)(tb ? w->k : w->n), 0, c, (int)w->n)
    if (!b->gemm)
        tt_require(tutti_matmul_allreduce(a, b->b, NULL, c, m, w->n, w->k, w->dtype, w->flags,
                                          b->rank->alone, b->rank->member.stream));
    else if (w->dtype == TUTTI_FLOAT32)
        GEMM(float);
    else
        GEMM(double);
}

static void run_matmul(const bench *b)
{
    const tt_perf_matmul *w = b->what;
    if (w->fusion != TT_GATHER_MATMUL) {
        multiply(b, b->a, b->a_rows, w->fusion == TT_MATMUL_SCATTER ? b->between : b->c);
        return;
    }
    /* Transposed blocks do not make one matrix. */
    size_t rows = w->flags & TUTTI_TRANSPOSE_A ? w->m : b->c_rows;
    for (size_t row = 0; row < b->c_rows; row += rows)
        multiply(b, b->between + row * w->k * b->width, rows, (char *)b->c + row * w->n * b->width);
}

static tutti_status run_collective(const bench *b)
{
    const tt_perf_matmul *w = b->what;
    tutti_comm *comm = b->rank->member.comm;
    void *stream = b->rank->member.stream;
    if (w->fusion == TT_GATHER_MATMUL)
        return tutti_allgather(b->a, b->between, w->m * w->k, w->dtype, comm, stream);
    if (w->fusion == TT_MATMUL_SCATTER)
        return tutti_reduce_scatter(b->between, b->c, w->m * w->n, w->dtype, TUTTI_SUM, comm,
                                    stream);
    return tutti_allreduce(b->c, b->c, w->m * w->n, w->dtype, TUTTI_SUM, comm, stream);
}

static void run(const bench *b, int way)
{
    static __typeof__(tutti_matmul_allreduce) *const calls[] = {
        tutti_matmul_allreduce, tutti_matmul_reduce_scatter, tutti_allgather_matmul};
    const tt_perf_matmul *w = b->what;
    bool gathers = w->fusion == TT_GATHER_MATMUL;
    if (way == TT_FUSED_CALL)
        tt_require(calls[w->fusion](b->a, b->b, NULL, b->c, w->m, w->n, w->k, w->dtype, w->flags,
                                    b->rank->member.comm, b->rank->member.stream));
    if (way == TT_MATMUL_ALONE || (way == TT_UNFUSED && !gathers))
        run_matmul(b);
    if (way == TT_COLLECTIVE_ALONE || way == TT_UNFUSED)
        tt_require(run_collective(b));
    if (way == TT_UNFUSED && gathers)
        run_matmul(b);
}

static double time_way(const bench *b, int way, int repeats)
{
    tt_processes_largest(&b->rank->member.processes, 0);
    double start = tt_perf_now();
    for (int i = 0; i < repeats; i++)
        run(b, way);
    tt_require_none(
        tt_session_finish(b->rank->member.session, b->rank->member.comm, b->rank->member.stream));
    return tt_processes_largest(&b->rank->member.processes, (tt_perf_now() - start) / repeats);
}

/* The process's proportional set, which counts memory that ranks share once. 0 if unknown. */
static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    double bytes = 0;
    for (char line[200]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, "Pss:", 4) == 0)
            bytes = 1024 * strtod(line + 4, NULL);
    if (file)
        fclose(file);
    return bytes;
}

/* The ways take turns, and the two that are compared swap places, so that drift favours neither. */
static void time_all(const bench *b, tt_matmul_result *result)
{
    size_t count = (size_t)b->what->iterations;
    double *times = tt_require_memory((TT_WAYS + 1) * count, sizeof *times);
    double once = time_way(b, TT_UNFUSED, 1);
    int repeats = (int)fmin(ceil(LEAST_SECONDS / once), MOST_REPEATS);
    for (int i = 0; i < b->what->warmups; i++)
        time_way(b, TT_FUSED_CALL, repeats);
    for (size_t i = 0; i < count; i++) {
        for (int turn = 0; turn < TT_WAYS; turn++) {
            int way = turn >= TT_UNFUSED && i % 2 ? TT_UNFUSED + TT_FUSED_CALL - turn : turn;
            times[(size_t)way * count + i] = time_way(b, way, repeats);
        }
        times[TT_WAYS * count + i] =
            times[TT_UNFUSED * count + i] / times[TT_FUSED_CALL * count + i];
    }
    for (size_t way = 0; way < TT_WAYS; way++)
        result->seconds[way] = tt_perf_median(times + way * count, count);
    result->speedup = tt_perf_median(times + TT_WAYS * count, count);
    free(times);
}

static void *find_gemm(const bench *b)
{
    void *library =
        b->rank->member.session->adapter == &tt_host_adapter && b->width > 2 && b->what->k > 0
            ? dlopen("libopenblas.so.0", RTLD_NOW)
            : NULL;
    return library ? dlsym(library, b->width == 4 ? "cblas_sgemm" : "cblas_dgemm") : NULL;
}

tt_matmul_result tt_matmul_measure(const tt_matmul_rank *rank, const tt_perf_matmul *w)
{
    bench b = {rank, w, (size_t)rank->member.processes.count, .width = tt_element_bytes(w->dtype)};
    size_t all_rows = w->m * b.nranks;
    b.a_rows = w->fusion == TT_MATMUL_SCATTER ? all_rows : w->m;
    b.c_rows = w->fusion == TT_GATHER_MATMUL ? all_rows : w->m;
    b.a = make_input(&b, false, b.a_rows * w->k);
    b.b = make_input(&b, true, w->k * w->n);
    b.c = allocate(&b, b.c_rows * w->n);
    b.between = allocate(&b, w->fusion == TT_MATMUL_ALLREDUCE ? 0
                             : w->fusion == TT_MATMUL_SCATTER ? all_rows * w->n
                                                              : all_rows * w->k);
    b.gemm = find_gemm(&b);

    tt_matmul_result result;
    /* The unfused calls touch all the memory that they need. Their result is then wiped. */
    time_way(&b, TT_UNFUSED, 1);
    tt_session *session = rank->member.session;
    void *zeros = memset(tt_require_memory(b.c_rows * w->n, b.width), 0, b.c_rows * w->n * b.width);
    tt_require_none(session->adapter->upload(session, b.c, zeros, b.c_rows * w->n * b.width));
    free(zeros);
    tt_processes_largest(&rank->member.processes, 0);
    double before = resident_bytes();
    time_way(&b, TT_FUSED_CALL, 1);
    result.extra_bytes =
        tt_processes_largest(&rank->member.processes, fmax(resident_bytes() - before, 0));
    result.error = tt_processes_largest(&rank->member.processes, measure_error(&b));
    time_all(&b, &result);
    void *buffers[] = {b.a, b.b, b.c, b.between};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        session->adapter->release(session, buffers[i]);
    return result;
}
