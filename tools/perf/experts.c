/* experts_perf: times a dispatch and a combine, and checks them. */
#include "arithmetic/arithmetic.h"
#include "base/element.h"
#include "common/args.h"
#include "common/report.h"
#include "perf/measure.h"
#include "perf/member.h"
#include "perf/output.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: experts_perf [OPTION...]\n\n"
    "Times a dispatch and a combine with random choices, and checks their results. Start N ranks\n"
    "with `tutti run -n N`.\n\n"
    "      --experts N           in all (256)\n"
    "      --top-k N             choices of each token (8)\n"
    "      --hidden N            elements of a token (7168)\n"
    "      --tokens N            of each rank (128)\n"
    "      --scales N            floats that go with each token (0)\n"
    "      --skew N              how many times as popular rank 0's experts are (1)\n"
    "  -d, --datatype TYPE       of the dispatch, any float type (bfloat16). With float8, the\n"
    "                            combine has bfloat16\n"
    "  -n, --iters N             timed iterations (20)\n"
    "  -w, --warmup_iters N      iterations before those (3)\n"
    "  -T, --timeout SECONDS     without progress; 0 leaves it to TUTTI_TIMEOUT (0)\n"
    "      --device NAME         host, opencl[:PLATFORM:DEVICE] or cuda[:INDEX] (host)\n"
    "      --json                print only JSON\n"
    "  -h, --help                print this text\n\n"
    "The exit status is 1 for a wrong value or an error, and 2 for a bad command line.\n";

/* Long options that take a number are known by their place here. */
enum { EXPERTS, TOP_K, HIDDEN, TOKENS, SCALES, SKEW, FIGURES, DEVICE, JSON };

typedef struct options {
    int figures[FIGURES], iterations, warmups, timeout;
    tutti_dtype dtype;
    const char *device;
    bool json;
} options;

static const struct option names[] = {
    {"experts", required_argument, NULL, EXPERTS},
    {"top-k", required_argument, NULL, TOP_K},
    {"hidden", required_argument, NULL, HIDDEN},
    {"tokens", required_argument, NULL, TOKENS},
    {"scales", required_argument, NULL, SCALES},
    {"skew", required_argument, NULL, SKEW},
    {"datatype", required_argument, NULL, 'd'},
    {"iters", required_argument, NULL, 'n'},
    {"warmup_iters", required_argument, NULL, 'w'},
    {"timeout", required_argument, NULL, 'T'},
    {"device", required_argument, NULL, DEVICE},
    {"json", no_argument, NULL, JSON},
    {"help", no_argument, NULL, 'h'},
    {NULL, 0, NULL, 0},
};

static bool parse_option(options *o, int option, const char *text)
{
    char flag[16];
    switch (option) {
    case 'd':
        o->dtype = (tutti_dtype)tt_dtype_find(text);
        return ((int)o->dtype < TT_DTYPES && tt_dtype_is_float(o->dtype)) ||
               tt_complain("-d: '%s' is not a float type, such as bfloat16 or float8_e4m3", text);
    case 'n':
        return tt_arg_int("-n", text, 1, INT_MAX, &o->iterations);
    case 'w':
        return tt_arg_int("-w", text, 0, INT_MAX, &o->warmups);
    case 'T':
        return tt_arg_int("-T", text, 0, INT_MAX, &o->timeout);
    case DEVICE:
        return tt_options_adapter(o->device = text) != NULL;
    case JSON:
        return o->json = true;
    case '?':
        return false;
    default:
        snprintf(flag, sizeof flag, "--%s", names[option].name);
        return tt_arg_int(flag, text, option != SCALES, option == SKEW ? 1000 : 1 << 26,
                          &o->figures[option]);
    }
}

typedef struct layer {
    tt_member member;
    size_t nexperts, k, hidden, ntokens, nscales;
    tutti_dtype sent, returned;
    tutti_experts *experts;
    void *tokens, *scales, *choices, *weights, *rows, *row_scales, *counts, *results, *out;
} layer;

/* Whole numbers up to 4, which every float type holds. */
static void fill_row(char *row, size_t count, tutti_dtype dtype, size_t mark)
{
    for (size_t i = 0; i < count; i++) {
        float value = (float)((mark + i / 3) % 5);
        tt_value code = dtype == TUTTI_FLOAT64 ? tt_as_value(value)
                                               : tt_element_encode(dtype, tt_as_word(value));
        memcpy(row + i * tt_dtype_bytes(dtype), &code, tt_dtype_bytes(dtype));
    }
}

static void *allocate(const layer *l, size_t bytes, void *contents)
{
    void *memory;
    tt_session *session = l->member.session;
    tt_require_none(session->adapter->allocate(session, bytes + 1, &memory));
    if (contents && bytes > 0)
        tt_require_none(session->adapter->upload(session, memory, contents, bytes));
    free(contents);
    return memory;
}

static char *make_rows(const layer *l, size_t width, tutti_dtype dtype)
{
    size_t bytes = width * tt_dtype_bytes(dtype);
    char *rows = tt_require_memory(l->ntokens, bytes + 1);
    for (size_t t = 0; t < l->ntokens; t++)
        fill_row(rows + t * bytes, width, dtype, t + (size_t)l->member.processes.index);
    return rows;
}

static int64_t *draw_choices(const layer *l, size_t skew)
{
    int64_t *choices = tt_require_memory(l->ntokens * l->k, sizeof *choices);
    size_t local = l->nexperts / (size_t)l->member.processes.count;
    unsigned short state[3] = {1, 2, (unsigned short)l->member.processes.index};
    for (size_t c = 0; c < l->ntokens * l->k;) {
        size_t drawn = (size_t)(erand48(state) * (double)(l->nexperts + (skew - 1) * local));
        choices[c] = (int64_t)(drawn < l->nexperts ? drawn : drawn % local);
        size_t same = c - c % l->k;
        while (choices[same] != choices[c])
            same++;
        c += same == c;
    }
    return choices;
}

/* The weights of a token add up to 1, exactly. */
static float *make_weights(const layer *l)
{
    float *weights = tt_require_memory(l->ntokens * l->k, sizeof *weights);
    for (size_t c = 0; c < l->ntokens * l->k; c++)
        weights[c] = c % l->k ? 0x1p-8f : 1 - (float)(l->k - 1) * 0x1p-8f;
    return weights;
}

static void set_up(layer *l, size_t skew)
{
    size_t rows = l->nexperts * l->ntokens, sent = l->hidden * tt_dtype_bytes(l->sent);
    size_t returned = l->hidden * tt_dtype_bytes(l->returned), choices = l->ntokens * l->k;
    tt_require(tutti_experts_create(l->member.comm, l->nexperts, l->k, l->hidden, l->ntokens,
                                    &l->experts));
    l->rows = allocate(l, rows * sent, NULL);
    l->results = allocate(l, rows * returned, NULL);
    l->row_scales = allocate(l, rows * l->nscales * sizeof(float), NULL);
    l->counts = allocate(l, l->nexperts * sizeof(int32_t), NULL);
    l->out = allocate(l, l->ntokens * returned, NULL);
    l->tokens = allocate(l, l->ntokens * sent, make_rows(l, l->hidden, l->sent));
    l->scales = allocate(l, l->ntokens * l->nscales * sizeof(float),
                         make_rows(l, l->nscales, TUTTI_FLOAT32));
    l->choices = allocate(l, choices * sizeof(int64_t), draw_choices(l, skew));
    l->weights = allocate(l, choices * sizeof(float), make_weights(l));
}

/* On the slowest rank. */
static double time_call(const layer *l, bool combines)
{
    const tt_member *m = &l->member;
    tt_processes_largest(&m->processes, 0);
    double start = tt_perf_now();
    tt_require(
        combines ? tutti_combine(l->results, l->weights, l->out, l->returned, l->experts, m->stream)
                 : tutti_dispatch_scaled(l->tokens, l->scales, l->nscales, l->ntokens, l->sent,
                                         l->choices, l->rows, l->row_scales, l->counts, l->experts,
                                         m->stream));
    tt_require_none(tt_session_finish(m->session, m->comm, m->stream));
    return tt_processes_largest(&m->processes, tt_perf_now() - start);
}

/* Each expert returns what it got, in the combine's type. */
static void run_experts(const layer *l)
{
    tt_session *s = l->member.session;
    size_t local = l->nexperts / (size_t)l->member.processes.count;
    size_t from = tt_dtype_bytes(l->sent), to = tt_dtype_bytes(l->returned);
    int32_t *counts = tt_require_memory(local, sizeof *counts);
    tt_require_none(s->adapter->download(s, counts, l->counts, local * sizeof *counts));
    for (size_t e = 0; e < local; e++) {
        size_t first = e * (l->nexperts / local) * l->ntokens * l->hidden,
               count = (size_t)counts[e] * l->hidden;
        if (count == 0)
            continue;
        uint8_t *rows = tt_require_memory(count, to);
        tt_require_none(
            s->adapter->download(s, rows, (char *)l->rows + first * from, count * from));
        for (size_t i = count; from < to && i-- > 0;)
            ((uint16_t *)rows)[i] =
                (uint16_t)tt_element_encode(l->returned, tt_element_decode(l->sent, rows[i]));
        tt_require_none(s->adapter->upload(s, (char *)l->results + first * to, rows, count * to));
        free(rows);
    }
    free(counts);
}

/* So each token comes back as it was. */
static bool is_right(const layer *l)
{
    tt_session *s = l->member.session;
    size_t bytes = l->ntokens * l->hidden * tt_dtype_bytes(l->returned);
    char *got = tt_require_memory(bytes, 1), *wanted = make_rows(l, l->hidden, l->returned);
    tt_require_none(s->adapter->download(s, got, l->out, bytes));
    bool wrong = tt_processes_largest(&l->member.processes, memcmp(got, wanted, bytes) != 0) > 0;
    free(got);
    free(wanted);
    return !wrong;
}

static bool report(const options *o, const layer *l, const double seconds[2], bool right)
{
    const tt_processes *processes = &l->member.processes;
    double rows = (double)(l->ntokens * l->k), hidden = (double)l->hidden;
    double bytes[2] = {rows * (hidden * (double)tt_dtype_bytes(l->sent) + 4 * (double)l->nscales),
                       rows * hidden * (double)tt_dtype_bytes(l->returned)};
    if (o->json)
        return tt_print_json(json_pack(
            "{si sf sf sf sf sb}", "ranks", processes->count, "dispatch_us", seconds[0] * 1e6,
            "combine_us", seconds[1] * 1e6, "dispatch_gbs", bytes[0] / seconds[0] / 1e9,
            "combine_gbs", bytes[1] / seconds[1] / 1e9, "right", right));
    printf("# experts_perf, Tutti %d.%d.%d\n# %zu tokens of %zu, top %zu of %zu experts. The rate "
           "counts a row for each choice.\n#\n# Using devices\n",
           TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR, TUTTI_VERSION_PATCH, l->ntokens, l->hidden,
           l->k, l->nexperts);
    for (int rank = 0; rank < processes->count; rank++)
        tt_output_rank(rank, &processes->all[rank], 0, o->device);
    puts("#\n#     call          type    time (us)  rate (GB/s)");
    for (int c = 0; c < 2; c++)
        printf("%10s %13s %12.1f %12.2f\n", c ? "combine" : "dispatch",
               tt_dtypes[c ? l->returned : l->sent].name, seconds[c] * 1e6,
               bytes[c] / seconds[c] / 1e9);
    return tt_flush_stdout();
}

static bool measure(const options *o, const layer *l)
{
    size_t count = (size_t)o->iterations;
    double *times = tt_require_memory(2 * count, sizeof *times);
    time_call(l, false);
    run_experts(l);
    for (int i = -o->warmups; i < o->iterations; i++)
        for (size_t c = 0; c < 2; c++)
            times[c * count + (size_t)(i < 0 ? 0 : i)] = time_call(l, c);
    double seconds[2] = {tt_perf_median(times, count), tt_perf_median(times + count, count)};
    bool right = is_right(l);
    free(times);
    if (l->member.processes.index > 0)
        return true;
    return report(o, l, seconds, right) && (right || tt_complain("a token came back changed"));
}

int main(int argc, char **argv)
{
    tt_program_name = "experts_perf";
    options o = {{256, 8, 7168, 128, 0, 1}, 20, 3, 0, TUTTI_BFLOAT16, "host", false};
    for (int option; (option = tt_arg_next_or_help(argc, argv, ":d:n:w:T:h", names, usage)) != -1;)
        if (!parse_option(&o, option, optarg))
            return TT_EXIT_USAGE;
    if (optind < argc && !tt_complain("unexpected argument '%s' (try --help)", argv[optind]))
        return TT_EXIT_USAGE;
    const int *f = o.figures;
    layer l = {tt_member_join(o.device, o.timeout),
               (size_t)f[EXPERTS],
               (size_t)f[TOP_K],
               (size_t)f[HIDDEN],
               (size_t)f[TOKENS],
               (size_t)f[SCALES],
               o.dtype,
               .returned = tt_dtype_bytes(o.dtype) > 1 ? o.dtype : TUTTI_BFLOAT16};
    set_up(&l, (size_t)f[SKEW]);
    bool right = measure(&o, &l);
    void *buffers[] = {l.tokens,     l.scales, l.choices, l.weights, l.rows,
                       l.row_scales, l.counts, l.results, l.out};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        l.member.session->adapter->release(l.member.session, buffers[i]);
    tt_member_leave(&l.member);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
