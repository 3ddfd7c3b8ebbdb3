/* `tutti tune`: its command line. */
#include "cli/output.h"
#include "cli/scene.h"
#include "cli/tune/tune.h"
#include "common/args.h"
#include "common/report.h"
#include "load/algorithm.h"

#include <string.h>

static const char usage[] =
    "Usage: tutti tune TOPOLOGY -o FILE [OPTION...]     in simulation\n"
    "       LAUNCHER tutti tune -o FILE [OPTION...]     on the live job, as under tutti run -n "
    "8\n\n"
    "Tries algorithms, channels and tile sizes, and writes the fastest as a table for\n"
    "TUTTI_TUNING=FILE.\n\n"
    "  --collective LIST  of allreduce (the default), reduce, broadcast, allgather,\n"
    "                  reduce_scatter, alltoall, gather and scatter; or all\n"
    "  --sizes LIST    bytes of the whole buffer, such as 1K,1M,1G or 8..8G, which doubles\n"
    "                  (default: 1K,4K,16K and so on to 64M)\n"
    "  --algorithm LIST  what to try besides the library's choice: names, schedule files, or all\n"
    "                  for those in tutti info (the default)\n"
    "  --device D      of the live job: host, opencl or cuda\n"
    "  -o, --output FILE  the table, which rank 0 writes\n"
    "  --json          print this instead of a table\n"
    "  -h, --help      print this text\n\n" TT_TOPOLOGY_HELP TT_SCENE_HELP;

static const struct option options[] = {TT_SCENE_OPTIONS,
                                        {"collective", required_argument, NULL, 'C'},
                                        {"sizes", required_argument, NULL, 'S'},
                                        {"algorithm", required_argument, NULL, 'A'},
                                        {"device", required_argument, NULL, 'D'},
                                        {"output", required_argument, NULL, 'o'},
                                        {"json", no_argument, NULL, 'J'},
                                        {"help", no_argument, NULL, 'h'},
                                        {NULL, 0, NULL, 0}};

static bool parse_collectives(tt_tune_order *o, char *list)
{
    const char *names[TT_BARRIER + 1] = {[TT_BARRIER] = "all"};
    for (tt_collective c = 0; c < TT_BARRIER; c++)
        names[c] = tt_collectives[c].name;
    memset(o->collectives, 0, sizeof o->collectives);
    tt_words words;
    if (!tt_split_words("--collective", list, &words))
        return false;
    for (size_t i = 0; i < words.count; i++) {
        int index;
        if (!tt_arg_choice("--collective", words.items[i], names, TT_LENGTH(names), &index))
            return false;
        for (int c = 0; c < TT_BARRIER; c++)
            o->collectives[c] |= index == c || index == TT_BARRIER;
    }
    return true;
}

static bool add_algorithm(tt_tune_order *o, const tt_algorithm *algorithm)
{
    size_t place = 0;
    while (o->algorithms[place] && o->algorithms[place] != algorithm)
        place++;
    o->algorithms[place] = algorithm;
    bool serves = false;
    for (tt_collective c = 0; c < TT_BARRIER; c++)
        serves |= o->collectives[c] && tt_algorithm_serves(algorithm, c);
    return serves;
}

static bool load_algorithms(tt_tune_order *o, const tt_words *names)
{
    tt_plugins plugins;
    tt_error error;
    if (tt_plugins_load(&plugins, &error) != TUTTI_OK)
        return tt_complain("%s", error.text);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const tt_algorithm *algorithm;
        if (strcmp(name, "all") == 0) {
            for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++)
                add_algorithm(o, *entry);
            for (const tt_algorithm *const *entry = plugins.algorithms; *entry; entry++)
                add_algorithm(o, *entry);
            continue;
        }
        if (tt_algorithm_load(name, &algorithm, &error) != TUTTI_OK)
            return tt_complain("--algorithm: %s", error.text);
        if (!algorithm)
            return tt_complain("--algorithm: '%s' is neither in `tutti info` nor a file", name);
        if (!add_algorithm(o, algorithm))
            return tt_complain("--algorithm: %s has none of these collectives", name);
    }
    return true;
}

/* Keeps the largest of each class, which selection cannot tell from the others. */
static void sort_sizes(tt_tune_order *o)
{
    size_t largest[TT_SIZE_CLASSES] = {0};
    for (size_t i = 0; i < o->nsizes; i++) {
        size_t *known = &largest[tt_size_class(o->sizes[i])];
        *known = TT_MAX(*known, o->sizes[i]);
    }
    o->nsizes = 0;
    for (size_t i = 0; i < TT_SIZE_CLASSES; i++)
        if (largest[i])
            o->sizes[o->nsizes++] = largest[i];
}

static bool parse_option(tt_tune_order *o, tt_scene *scene, int option, tt_words *algorithms)
{
    switch (option) {
    case 'C':
        return parse_collectives(o, optarg);
    case 'S':
        return tt_parse_sizes(optarg, o->sizes, &o->nsizes);
    case 'A':
        return tt_split_words("--algorithm", optarg, algorithms);
    case 'D':
        return (o->device = optarg);
    case 'o':
        return (o->path = optarg);
    case 'J':
        return o->json = true;
    default:
        return tt_scene_option(scene, option);
    }
}

static bool parse_command_line(tt_tune_order *o, tt_scene *scene, int argc, char **argv)
{
    tt_quote_command(argc, argv, o->command, sizeof o->command);
    tt_words algorithms = {{"all"}, 1};
    bool describes_machine = false;
    for (int option; (option = tt_arg_next_or_help(argc, argv, ":ho:", options, usage)) != -1;) {
        if (!parse_option(o, scene, option, &algorithms))
            return false;
        describes_machine |= option >= TT_NODES_OPTION;
    }
    scene->machine.name = argv[optind];
    if (optind + 1 < argc)
        return tt_complain("'%s' is a second topology, but a table is for one", argv[optind + 1]);
    if (describes_machine && optind == argc)
        return tt_complain("the topology is missing (try --help)");
    if (o->device && optind < argc)
        return tt_complain("--device is for a live job, and a topology for a simulation");
    if (!o->path)
        return tt_complain("-o FILE is missing (try --help)");
    sort_sizes(o);
    return load_algorithms(o, &algorithms);
}

bool tt_tune_has_topology(int argc, char **argv)
{
    /* With "-", operands come back as option 1, and the arguments keep their order. */
    int option;
    do
        option = getopt_long(argc, argv, "-:ho:", options, NULL);
    while (option != -1 && option != 1 && option != 'h');
    bool found = option == 1 || (option == -1 && optind < argc);
    optind = 0;
    return found;
}

int tt_command_tune(int argc, char **argv, bool (*tune)(const tt_tune_order *))
{
    static tt_tune_order o = {.collectives[TT_ALLREDUCE] = true};
    for (size_t bytes = TT_KIB; bytes <= 64 * TT_MIB; bytes *= 4)
        o.sizes[o.nsizes++] = bytes;
    static tt_scene scene;
    if (!parse_command_line(&o, &scene, argc, argv))
        return TT_EXIT_USAGE;
    o.scene = &scene;
    return tune(&o) ? EXIT_SUCCESS : EXIT_FAILURE;
}
