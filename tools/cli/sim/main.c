/* `tutti-sim`, which `tutti` starts for the commands that simulate. */
#include "cli/commands.h"
#include "cli/dispatch.h"
#include "cli/tune/tune.h"
#include "common/args.h"
#include "common/report.h"
#include "toolkit/script/crash.h"

static int tune(int argc, char **argv)
{
    if (tt_tune_has_topology(argc, argv))
        return tt_command_tune(argc, argv, tt_tune_simulated);
    tt_complain("the topology is missing (try --help)");
    return TT_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    tt_catch_plugin_crashes();
    static const tt_command commands[] = {{"sim", .main = tt_command_sim},
                                          {"plan", .main = tt_command_plan},
                                          {"calibrate", .main = tt_command_calibrate},
                                          {"synth", .main = tt_command_synth},
                                          {"tune", .main = tune},
                                          {0}};
    if (argc > 1 && *argv[1] != '-')
        return tt_dispatch(commands, argc - 1, argv + 1);
    tt_complain("this is a part of the tutti command (try tutti --help)");
    return TT_EXIT_USAGE;
}
