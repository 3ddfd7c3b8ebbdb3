#include "perf/matmul.h"

#include "base/element.h"
#include "common/args.h"
#include "common/report.h"
#include "common/shape.h"
#include "perf/output.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SHAPES = 64 };
enum { OPTION_COLLECTIVE = 256, OPTION_TRANSPOSE, OPTION_DEVICE, OPTION_JSON };

static const char *const collectives[] = {"allreduce", "reduce_scatter", "allgather"};
/* In the order of tutti_dtype, from float16 on. */
static const char *const types[] = {"half", "float", "double", "bfloat16"};
static const double roundings[] = {0x1p-11, 0x1p-24, 0x1p-53, 0x1p-8};
static const char *const transposes[] = {"none", "a", "b", "ab"};

typedef struct options {
    size_t shapes[MOST_SHAPES][3], nshapes;
    int collective, type, transpose, iterations, warmups, timeout;
    const char *device;
    bool json, help;
} options;

static const char help[] =
    "Usage: matmul_allreduce_perf [OPTION...]\n\n"
    "Times a fused matmul and collective against the same library's matmul and a plain\n"
    "collective, and checks it against float64. Start N ranks with `tutti run -n N`.\n\n"
    "  -s, --shape MxNxK         the m, n and k of the call; may be repeated (1024x1024x1024)\n"
    "  -d, --datatype TYPE       half, bfloat16, float or double (float)\n"
    "      --collective NAME     allreduce, reduce_scatter or allgather (allreduce)\n"
    "      --transpose WHICH     none, a, b or ab (none)\n"
    "  -n, --iters N             timed iterations (10)\n"
    "  -w, --warmup_iters N      iterations before those (1)\n"
    "  -T, --timeout SECONDS     without progress; 0 leaves it to TUTTI_TIMEOUT (0)\n"
    "      --device NAME         host, opencl[:PLATFORM:DEVICE] or cuda[:INDEX] (host)\n"
    "      --json                print only JSON\n"
    "  -h, --help                print this text\n\n"
    "The exit status is 1 for a wrong value or an error, and 2 for a bad command line.\n";

static bool parse_type(const char *text, int *type)
{
    int index = tt_dtype_find(text) - TUTTI_FLOAT16;
    return tt_arg_choice("-d", index >= 0 && index < 4 ? types[index] : text, types, 4, type);
}

static bool parse_option(options *o, int option, const char *text)
{
    switch (option) {
    case 's':
        return o->nshapes < MOST_SHAPES ? tt_arg_shape("-s", text, o->shapes[o->nshapes++])
                                        : tt_complain("-s: more than %d shapes", MOST_SHAPES);
    case 'd':
        return parse_type(text, &o->type);
    case OPTION_COLLECTIVE:
        return tt_arg_choice("--collective", text, collectives, 3, &o->collective);
    case OPTION_TRANSPOSE:
        return tt_arg_choice("--transpose", text, transposes, 4, &o->transpose);
    case 'n':
        return tt_arg_int("-n", text, 1, INT_MAX, &o->iterations);
    case 'w':
        return tt_arg_int("-w", text, 0, INT_MAX, &o->warmups);
    case 'T':
        return tt_arg_int("-T", text, 0, INT_MAX, &o->timeout);
    case OPTION_DEVICE:
        o->device = text;
        return tt_options_adapter(text) != NULL;
    case OPTION_JSON:
        return o->json = true;
    case 'h':
        return o->help = true;
    default:
        return false;
    }
}

static bool parse(options *o, int argc, char **argv)
{
    static const struct option names[] = {
        {"shape", required_argument, NULL, 's'},
        {"datatype", required_argument, NULL, 'd'},
        {"collective", required_argument, NULL, OPTION_COLLECTIVE},
        {"transpose", required_argument, NULL, OPTION_TRANSPOSE},
        {"iters", required_argument, NULL, 'n'},
        {"warmup_iters", required_argument, NULL, 'w'},
        {"timeout", required_argument, NULL, 'T'},
        {"device", required_argument, NULL, OPTION_DEVICE},
        {"json", no_argument, NULL, OPTION_JSON},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    *o = (options){.shapes = {{1024, 1024, 1024}},
                   .type = TUTTI_FLOAT32 - TUTTI_FLOAT16,
                   .iterations = 10,
                   .warmups = 1,
                   .device = "host"};
    for (int option; (option = tt_arg_next(argc, argv, ":s:d:n:w:T:h", names)) != -1;)
        if (!parse_option(o, option, optarg))
            return false;
    o->nshapes += o->nshapes == 0;
    return optind == argc || tt_complain("unexpected argument '%s' (try --help)", argv[optind]);
}

/* Each addition may round, in the accumulator along k and in the type from rank to rank. */
static double tolerance(const options *o, size_t k, int nranks)
{
    return (double)(k + 1) * fmin(roundings[o->type], 0x1p-24) * 2 +
           2 * nranks * roundings[o->type];
}

static void print_header(const options *o, const tt_process_info *processes, int nranks)
{
    printf(
        "# matmul_allreduce_perf, Tutti %d.%d.%d\n# %s of %s, transposed: %s\n#\n# Using devices\n",
        TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR, TUTTI_VERSION_PATCH, collectives[o->collective],
        types[o->type], transposes[o->transpose]);
    for (int rank = 0; rank < nranks; rank++)
        tt_output_rank(rank, &processes[rank], 0, o->device);
    puts("#\n#      m       n       k     matmul collective    unfused      fused  speedup  hidden "
         "   error\n"
         "#                              (us)       (us)       (us)       (us)              (%)");
}

/* `rows` is NULL for the table. */
static void report(json_t *rows, const tt_perf_matmul *w, const tt_matmul_result *r)
{
    const double *s = r->seconds;
    double hidden = fmax(0, fmin(1, (s[TT_UNFUSED] - s[TT_FUSED_CALL]) / s[TT_COLLECTIVE_ALONE]));
    if (rows) {
        json_array_append_new(
            rows, json_pack("{sI sI sI sf sf sf sf sf sf so sI}", "m", (json_int_t)w->m, "n",
                            (json_int_t)w->n, "k", (json_int_t)w->k, "matmul_us",
                            s[TT_MATMUL_ALONE] * 1e6, "collective_us", s[TT_COLLECTIVE_ALONE] * 1e6,
                            "unfused_us", s[TT_UNFUSED] * 1e6, "fused_us", s[TT_FUSED_CALL] * 1e6,
                            "speedup", r->speedup, "hidden", hidden, "error",
                            isfinite(r->error) ? json_real(r->error) : json_null(), "extra_bytes",
                            (json_int_t)r->extra_bytes));
        return;
    }
    printf("%8zu%8zu%8zu", w->m, w->n, w->k);
    for (int way = 0; way < TT_WAYS; way++)
        printf(" %10.1f", s[way] * 1e6);
    printf(" %8.3f %7.0f %8.1e\n", r->speedup, hidden * 100, r->error);
    fflush(stdout);
}

static bool run_all(const options *o, const tt_matmul_rank *rank)
{
    bool speaks = rank->member.processes.index == 0, right = true;
    json_t *rows = speaks && o->json ? json_array() : NULL;
    if (speaks && !o->json)
        print_header(o, rank->member.processes.all, rank->member.processes.count);
    for (size_t i = 0; i < o->nshapes; i++) {
        tt_perf_matmul what = {o->shapes[i][0],
                               o->shapes[i][1],
                               o->shapes[i][2],
                               (tt_perf_fusion)o->collective,
                               (tutti_dtype)(TUTTI_FLOAT16 + o->type),
                               (unsigned)o->transpose,
                               o->iterations,
                               o->warmups};
        tt_matmul_result result = tt_matmul_measure(rank, &what);
        if (!speaks)
            continue;
        report(rows, &what, &result);
        if (result.error > tolerance(o, what.k, rank->member.processes.count))
            right = tt_complain("the error of %g is more than rounding explains", result.error);
    }
    if (!rows)
        return tt_flush_stdout() && right;
    return tt_print_json(json_pack("{ss ss si so}", "collective", collectives[o->collective],
                                   "type", types[o->type], "ranks", rank->member.processes.count,
                                   "results", rows)) &&
           right;
}

int main(int argc, char **argv)
{
    tt_program_name = "matmul_allreduce_perf";
    options o;
    if (!parse(&o, argc, argv))
        return TT_EXIT_USAGE;
    if (o.help)
        return fputs(help, stdout) >= 0 && tt_flush_stdout() ? EXIT_SUCCESS : EXIT_FAILURE;
    tt_matmul_rank rank = {tt_member_join(o.device, o.timeout), NULL};
    tt_require(tutti_comm_init_all(&rank.alone, 1, &(const tutti_config *){&rank.member.config}));
    bool right = run_all(&o, &rank);
    tt_require(tutti_comm_destroy(rank.alone));
    tt_member_leave(&rank.member);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
