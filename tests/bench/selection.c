/* Prints, as Markdown, how the library's picks compare with the best forced algorithm in
 * simulation.
 */
#include "load/topology.h"
#include "select/regret.h"

#include <getopt.h>

#define CLOSE_ENOUGH 1.10

static const char usage[] =
    "usage: bench_selection [OPTION]... TOPOLOGY NODES...\n"
    "  --from BYTES  the first size, 1024 by default; each next one is four times as large\n"
    "  --to BYTES    the most that the last may be, 1 GiB by default\n"
    "  --settings    also force channels and tile sizes on each algorithm\n";

typedef struct options {
    size_t from, to;
    bool settings;
} options;

typedef struct tally {
    int cases, close;
    double worst;
} tally;

static void print_size(size_t bytes)
{
    const char *unit = "BKMG";
    for (; bytes % 1024 == 0 && unit[1]; unit++)
        bytes /= 1024;
    printf(" %zu%c |", bytes, *unit);
}

static tutti_status print_row(const tt_topology *topology, size_t bytes, bool settings, tally *t,
                              tt_error *error)
{
    printf("| %d |", topology->nnodes);
    print_size(bytes);
    for (tt_collective collective = 0; collective < TT_BARRIER; collective++) {
        tt_regret r;
        TT_TRY(tt_measure_regret(topology, collective, bytes, settings, &r, error));
        double ratio = tt_regret_ratio(&r);
        printf(" %s", r.pick.algorithm->name);
        if (r.pick.channels > 1)
            printf(" x%d", r.pick.channels);
        if (ratio > CLOSE_ENOUGH)
            printf(" **+%.0f%%** (%s)", 100 * (ratio - 1), r.best.algorithm->name);
        else if (ratio >= 1.005)
            printf(" +%.0f%%", 100 * (ratio - 1));
        printf(" |");
        *t = (tally){t->cases + 1, t->close + (ratio <= CLOSE_ENOUGH), TT_MAX(t->worst, ratio)};
    }
    printf("\n");
    fflush(stdout);
    return TUTTI_OK;
}

static tutti_status print_rows(const char *path, const char *nodes, options o, tally *t,
                               tt_error *error)
{
    char *end;
    long nnodes = strtol(nodes, &end, 10);
    if (*end || nnodes < 1 || nnodes > TT_MAX_RANKS)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "\"%s\" is not a number of nodes", nodes);
    tt_topology topology;
    tt_topology_request request = {path, .nnodes = (int)nnodes};
    tutti_status status = tt_topology_load(&topology, &request, NULL, error);
    for (size_t bytes = o.from; status == TUTTI_OK && bytes <= o.to; bytes *= 4)
        status = print_row(&topology, bytes, o.settings, t, error);
    tt_topology_free(&topology);
    return status;
}

static bool parse_options(int argc, char **argv, options *o)
{
    static const struct option known[] = {{"from", required_argument, NULL, 'f'},
                                          {"to", required_argument, NULL, 't'},
                                          {"settings", no_argument, NULL, 's'},
                                          {NULL, 0, NULL, 0}};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        char *end = "";
        if (option == 'f' || option == 't')
            *(option == 'f' ? &o->from : &o->to) = strtoull(optarg, &end, 10);
        o->settings |= option == 's';
        if (option == '?' || *end)
            return false;
    }
    return optind + 2 <= argc && o->from > 0 && o->from <= o->to;
}

int main(int argc, char **argv)
{
    options o = {TT_KIB, 1024 * TT_MIB, false};
    if (!parse_options(argc, argv, &o)) {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    printf("| Nodes | Size |");
    for (tt_collective collective = 0; collective < TT_BARRIER; collective++)
        printf(" %s |", tt_collectives[collective].name);
    printf("\n|---|---|");
    for (tt_collective collective = 0; collective < TT_BARRIER; collective++)
        printf("---|");
    printf("\n");
    tally t = {0};
    tt_error error;
    for (int i = optind + 1; i < argc; i++) {
        if (print_rows(argv[optind], argv[i], o, &t, &error) != TUTTI_OK) {
            fprintf(stderr, "\nbench_selection: %s\n", error.text);
            return EXIT_FAILURE;
        }
    }
    printf(
        "\n%d of %d picks (%.1f%%) are within 10%% of the best. The worst takes %.0f%% longer.\n",
        t.close, t.cases, 100.0 * t.close / t.cases, 100 * (t.worst - 1));
    return EXIT_SUCCESS;
}
