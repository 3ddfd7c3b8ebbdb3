/* `tutti topo`: its command line. */
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/topo_show.h"
#include "common/args.h"
#include "common/report.h"
#include "draw/topology.h"

static const char usage[] =
    "Usage: tutti topo show TOPOLOGY [--nodes N] [--set PATH=V]... [--json]\n"
    "       tutti topo convert|draw TOPOLOGY [--nodes N] [--set PATH=V]... [-o FILE]\n\n"
    "show lists a machine's parts and links, and what was assumed. convert writes it as Tutti's\n"
    "YAML, and draw as an SVG picture.\n\n" TT_TOPOLOGY_HELP
    "  --json          print JSON instead of a table\n"
    "  -o, --output F  write to this file instead of the standard output\n"
    "  -h, --help      print this text\n";

enum { SHOW, CONVERT, DRAW };

typedef struct order {
    int action;
    tt_topology_arguments topology;
    const char *output;
    bool json;
} order;

static bool parse_option(order *o, int option)
{
    switch (option) {
    case 'o':
        o->output = optarg;
        return true;
    case 'J':
        return o->json = true;
    default:
        return tt_topology_option(&o->topology, option);
    }
}

static bool parse_command_line(order *o, int argc, char **argv)
{
    static const char *const actions[] = {"show", "convert", "draw"};
    static const struct option options[] = {TT_TOPOLOGY_OPTIONS,
                                            {"output", required_argument, NULL, 'o'},
                                            {"json", no_argument, NULL, 'J'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    for (int option; (option = tt_arg_next_or_help(argc, argv, ":ho:", options, usage)) != -1;)
        if (!parse_option(o, option))
            return false;
    if (optind == argc)
        return tt_complain("show, convert or draw is missing (try --help)");
    if (!tt_arg_choice("the action", argv[optind], actions, TT_LENGTH(actions), &o->action))
        return false;
    if (optind + 1 == argc)
        return tt_complain("the topology is missing (try --help)");
    if (optind + 2 < argc)
        return tt_complain("unexpected argument '%s' (try --help)", argv[optind + 2]);
    if (o->action == SHOW ? o->output != NULL : o->json)
        return tt_complain("%s takes no %s", argv[optind], o->action == SHOW ? "-o" : "--json");
    o->topology.name = argv[optind + 1];
    return true;
}

static bool show(const order *o)
{
    tt_topology topology;
    tt_provenance provenance;
    if (!tt_load_topology(&topology, &o->topology, &provenance, NULL))
        return false;
    bool shown = tt_show_topology(&topology, o->topology.name, &provenance, o->json);
    tt_topology_free(&topology);
    return shown;
}

/* The YAML holds the assumptions itself. */
static bool render(FILE *memory, const void *context)
{
    const order *o = context;
    tt_topology topology;
    tt_provenance provenance;
    tt_error error;
    bool converts = o->action == CONVERT;
    if (!tt_load_topology(&topology, &o->topology, converts ? &provenance : NULL,
                          converts ? memory : NULL))
        return false;
    bool done = converts ||
                tt_topology_draw(memory, &topology, o->topology.name, NULL, &error) == TUTTI_OK ||
                tt_complain("%s", error.text);
    tt_topology_free(&topology);
    return done;
}

int tt_command_topo(int argc, char **argv)
{
    order o = {0};
    if (!parse_command_line(&o, argc, argv))
        return TT_EXIT_USAGE;
    return (o.action == SHOW ? show(&o) : tt_write_out(o.output, render, &o)) ? EXIT_SUCCESS
                                                                              : EXIT_FAILURE;
}
