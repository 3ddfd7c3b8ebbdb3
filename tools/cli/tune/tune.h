/* The parts of `tutti tune`. A function that returns false has complained. */
#pragma once

#include "cli/words.h"
#include "sim/tune/search.h"

enum { TT_MAX_CANDIDATES = 2 * TT_MAX_LISTED };

typedef struct tt_tune_order {
    const char *device;           /* of the live job, or NULL */
    const struct tt_scene *scene; /* of a simulation */
    bool collectives[TT_BARRIER];
    size_t sizes[TT_MAX_SIZES], nsizes; /* rising, and one at most in a size class */
    const tt_algorithm *algorithms[TT_MAX_CANDIDATES + 1];
    const char *path;
    bool json;
    char command[1024];
} tt_tune_order;

/* command.c. The first says whether a command line is for a simulation, and leaves it to be read
 * again. The second returns the exit status. */
bool tt_tune_has_topology(int argc, char **argv);
int tt_command_tune(int argc, char **argv, bool (*tune)(const tt_tune_order *));

/* live.c and simulated.c each make a tuner, and run tt_tune_all with it. */
bool tt_tune_live(const tt_tune_order *order);
bool tt_tune_simulated(const tt_tune_order *order);

/* table.c. All ranks of a live job search alike, and one `speaks`: it prints and writes. */
bool tt_tune_all(const tt_tune_order *order, tt_tuner tuner, bool speaks);
