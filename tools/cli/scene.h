/* The options that describe a machine and its state, for the commands that simulate. A function
 * that returns false has complained. */
#pragma once

#include "cli/topologies.h"
#include "cli/words.h"
#include "sim/scenario.h"

#include <getopt.h>

/* In the order that they apply. */
typedef enum tt_change {
    TT_CUT,
    TT_SLOW,
    TT_PLACE,
    TT_STRAGGLER,
    TT_COMPETE,
    TT_CHANGES
} tt_change;

/* Zero it to start. */
typedef struct tt_scene {
    tt_topology_arguments machine;
    tt_words changes[TT_CHANGES];
} tt_scene;

/* For a change, getopt_long returns its number above this. */
enum { TT_CHANGE_OPTION = TT_SET_OPTION + 1 };

/* clang-format off */
#define TT_SCENE_OPTIONS                                                                           \
    TT_TOPOLOGY_OPTIONS,                                                                           \
    {"place", required_argument, NULL, TT_CHANGE_OPTION + TT_PLACE},                               \
    {"slow", required_argument, NULL, TT_CHANGE_OPTION + TT_SLOW},                                 \
    {"cut", required_argument, NULL, TT_CHANGE_OPTION + TT_CUT},                                   \
    {"straggler", required_argument, NULL, TT_CHANGE_OPTION + TT_STRAGGLER}
/* clang-format on */

#define TT_SCENE_HELP                                                                              \
    "  --place P       the ranks' devices in order, as in 0-7,16-63:8, or cyclic\n\n"              \
    "What goes wrong (each may be repeated):\n"                                                    \
    "  --slow PART=25%   a link, as in node0/gpu.3:nvswitch.0, or all links of node0/nic.3\n"      \
    "  --cut PART        the same, removed; * matches any text\n"                                  \
    "  --straggler R=X   rank R starts each call late (3=200us) or computes slowly (3=80%)\n"

/* Takes one of those options, with its value in `optarg`. False for any other. */
static inline bool tt_scene_option(tt_scene *scene, int option)
{
    if (option < TT_CHANGE_OPTION)
        return tt_topology_option(&scene->machine, option);
    return tt_add_word(&scene->changes[option - TT_CHANGE_OPTION], optarg);
}

/* `provenance` is as for tt_load_topology. The caller frees the scenario, which starts zeroed, also
 * after a failure. */
bool tt_scene_set(const tt_scene *scene, tt_provenance *provenance, tt_scenario *scenario);

/* The scenario's topology with only the job's ranks. It borrows all its memory. */
static inline tt_topology tt_scenario_view(const tt_scenario *scenario)
{
    tt_topology view = scenario->topology;
    view.ranks.items = scenario->job.items;
    view.ranks.count = scenario->job.count;
    return view;
}

/* How many nodes have a rank of the job. */
int tt_scenario_nodes(const tt_scenario *scenario);
