/* The `tutti` command: finds the subcommand and hands over to it. */
#include "cli/commands.h"
#include "cli/dispatch.h"
#include "cli/simulator.h"
#include "cli/tune/tune.h"
#include "common/args.h"
#include "common/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tutti.h>

static int tune(int argc, char **argv)
{
    if (tt_tune_has_topology(argc, argv))
        return tt_exec_simulator(argc, argv);
    return tt_command_tune(argc, argv, tt_tune_live);
}

static const tt_command commands[] = {
    {"run", tt_command_run, "start a program as N ranks on this host"},
    {"info", tt_command_info, "list the backends, devices and algorithms"},
    {"sim", tt_exec_simulator, "simulate a collective on a cluster"},
    {"plan", tt_exec_simulator, "find the best way to split a model's training"},
    {"calibrate", tt_exec_simulator, "fit the simulator to measured runs"},
    {"topo", tt_command_topo, "show, convert or draw a description of a machine"},
    {"verify", tt_command_verify, "prove a schedule right, or explain what is wrong with it"},
    {"schedule", tt_command_schedule, "show, draw or convert a schedule"},
    {"synth", tt_exec_simulator, "find a schedule for a machine, however irregular or degraded"},
    {"tune", tune, "write a table of the fastest algorithms, live or in simulation"},
    {NULL, NULL, NULL},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: tutti COMMAND [ARGUMENT...]\n"
          "       tutti --help | --version\n\n"
          "Commands, each with its own --help:\n",
          stream);
    for (const tt_command *command = commands; command->name; command++)
        fprintf(stream, "  %-11s%s\n", command->name, command->summary);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return TT_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_usage(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        printf("tutti %d.%d.%d\n", TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR, TUTTI_VERSION_PATCH);
    else
        return tt_dispatch(commands, argc - 1, argv + 1);
    return tt_flush_stdout() ? EXIT_SUCCESS : EXIT_FAILURE;
}
