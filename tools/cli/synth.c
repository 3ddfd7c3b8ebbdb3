/* `tutti synth`. */
#include "sim/synth/synth.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/scene.h"
#include "common/args.h"
#include "common/report.h"
#include "save/save.h"

static const char usage[] =
    "Usage: tutti synth TOPOLOGY --collective C -o FILE [OPTION...]\n\n"
    "Finds a schedule for this very machine, proves it, and writes it for --algorithm FILE and\n"
    "TUTTI_ALGORITHM. Prints its simulated time beside the bound and the library's own "
    "choice.\n\n" TT_TOPOLOGY_HELP "\n"
    "What to find:\n"
    "  --collective C  allreduce, allgather, reduce_scatter, alltoall, or broadcast or reduce at\n"
    "                  rank 0\n"
    "  --size BYTES    of the whole buffer for which it should be fastest (default: "
    "1G)\n" TT_SCENE_HELP "\n"
    "Output:\n"
    "  -o, --output FILE  the schedule\n"
    "  --json             print this instead of a table\n"
    "  -h, --help         print this text\n";

typedef struct order {
    tt_scene scene;
    tt_collective collective; /* TT_COLLECTIVES until it is given */
    const char *path;
    size_t bytes;
    bool json;
    char command[1024];
} order;

static bool parse_option(order *o, int option)
{
    switch (option) {
    case 'C':
        return tt_parse_collective(optarg, TT_TREE_COLLECTIVES | 1 << TT_ALLTOALL, &o->collective);
    case 'S':
        return tt_parse_size("--size", optarg, &o->bytes);
    case 'o':
        return (o->path = optarg);
    case 'J':
        return o->json = true;
    default:
        return tt_scene_option(&o->scene, option);
    }
}

static bool parse_command_line(order *o, int argc, char **argv)
{
    static const struct option options[] = {TT_SCENE_OPTIONS,
                                            {"collective", required_argument, NULL, 'C'},
                                            {"size", required_argument, NULL, 'S'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"json", no_argument, NULL, 'J'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    tt_quote_command(argc, argv, o->command, sizeof o->command);
    for (int option; (option = tt_arg_next_or_help(argc, argv, ":ho:", options, usage)) != -1;)
        if (!parse_option(o, option))
            return false;
    if (optind + 1 < argc)
        return tt_complain("'%s' is a second topology, but a schedule is for one",
                           argv[optind + 1]);
    o->scene.machine.name = argv[optind];
    const char *missing = optind == argc                    ? "the topology"
                          : o->collective == TT_COLLECTIVES ? "--collective"
                          : !o->path                        ? "-o FILE"
                                                            : NULL;
    return !missing || tt_complain("%s is missing (try --help)", missing);
}

typedef struct finding {
    const order *asked;
    int nranks;
    tt_forest forest;
    tt_paths paths; /* instead, for an alltoall */
    tt_sim_result own, built_in;
} finding;

static bool write_schedule(FILE *memory, const void *context)
{
    const finding *f = context;
    const order *o = f->asked;
    char remark[sizeof o->command + 200];
    snprintf(remark, sizeof remark, "%s\nSimulated for %zu bytes: %.2f us. The bound is %.2f us.",
             o->command, o->bytes, f->own.seconds * 1e6, f->own.bound * 1e6);
    tt_request request = {o->collective, .nranks = f->nranks, .channels = 1};
    tt_error error;
    return tt_algorithm_save(f->own.algorithm, request, remark, memory, &error) == TUTTI_OK ||
           tt_complain("%s", error.text);
}

static double bus_gbs(const order *o, const finding *f, double seconds)
{
    return (double)o->bytes * tt_bus_share(o->collective, f->nranks) / seconds / 1e9;
}

static void print_row(const order *o, const finding *f, const char *label, double seconds)
{
    printf("  %-28s %12.2f %13.2f %8.2fx\n", label, seconds * 1e6, bus_gbs(o, f, seconds),
           seconds / f->own.seconds);
}

/* Two figures of the schedule, with their keys and as a phrase. */
typedef struct outline {
    const char *keys[2];
    int figures[2];
    char phrase[80];
} outline;

static outline outline_of(const finding *f)
{
    outline o;
    if (f->paths.paths) {
        int paths = (int)tt_paths_count(&f->paths), relayed = tt_paths_relayed(&f->paths);
        o = (outline){{"paths", "relayed"}, {paths, relayed}, ""};
        snprintf(o.phrase, sizeof o.phrase, "%d paths, %d of them relayed", paths, relayed);
        return o;
    }
    int trees = tt_forest_trees(&f->forest), depth = tt_forest_depth(&f->forest);
    o = (outline){{"trees", "depth"}, {trees, depth}, ""};
    snprintf(o.phrase, sizeof o.phrase, "%d tree%s of depth up to %d", trees, trees == 1 ? "" : "s",
             depth);
    return o;
}

static bool report(const order *o, const finding *f)
{
    outline made = outline_of(f);
    if (o->json)
        return tt_print_json(
            json_pack("{sI si sf sf sf ss sf si si}", "bytes", (json_int_t)o->bytes, "ranks",
                      f->nranks, "time_us", f->own.seconds * 1e6, "busbw_gbs",
                      bus_gbs(o, f, f->own.seconds), "bound_us", f->own.bound * 1e6, "builtin",
                      f->built_in.algorithm->name, "builtin_time_us", f->built_in.seconds * 1e6,
                      made.keys[0], made.figures[0], made.keys[1], made.figures[1]));
    char label[100];
    snprintf(label, sizeof label, "built in: %s", f->built_in.algorithm->name);
    printf("# Simulated, not measured: %s of %zu bytes on %d ranks\n#%42s %13s %9s\n",
           tt_collectives[o->collective].name, o->bytes, f->nranks, "time (us)", "busbw (GB/s)",
           "vs first");
    print_row(o, f, "synthesised", f->own.seconds);
    print_row(o, f, label, f->built_in.seconds);
    print_row(o, f, "bound", f->own.bound);
    printf("Proved and wrote %s: %s.%s\n", o->path, made.phrase,
           f->built_in.seconds <= f->own.seconds ? " It does not beat the built-in choice." : "");
    return true;
}

static bool synthesise(const order *o, const tt_scenario *scenario)
{
    tt_topology job = tt_scenario_view(scenario);
    tt_sim_request request = {o->collective, o->bytes, .health = scenario->health};
    finding f = {o, .nranks = tt_topology_nranks(&job)};
    tt_error error;
    tutti_status status = o->collective == TT_ALLTOALL
                              ? tt_synthesise_paths(&job, &request, &f.paths, &f.own, &error)
                              : tt_synthesise(&job, &request, &f.forest, &f.own, &error);
    bool found = status == TUTTI_OK && tt_simulate(&job, &request, &f.built_in, &error) == TUTTI_OK;
    bool done = found ? tt_write_out(o->path, write_schedule, &f) && report(o, &f)
                      : tt_complain("%s", error.text);
    tt_forest_free(&f.forest);
    tt_paths_free(&f.paths);
    return done;
}

int tt_command_synth(int argc, char **argv)
{
    static order o = {.collective = TT_COLLECTIVES, .bytes = 1024 * TT_MIB};
    if (!parse_command_line(&o, argc, argv))
        return TT_EXIT_USAGE;
    tt_scenario scenario = {0};
    bool done = tt_check_writable(o.path) && tt_scene_set(&o.scene, NULL, &scenario) &&
                synthesise(&o, &scenario);
    tt_scenario_free(&scenario);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
