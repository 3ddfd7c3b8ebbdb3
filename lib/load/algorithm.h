/* The one way from what a user names to an algorithm. */
#pragma once

#include "algorithms/algorithm.h"

/* Finds a built-in algorithm, a plug-in of TUTTI_PLUGINS, or else the file at this path, which is
 * then also its name. What it loads stays for the life of the process, and is shared by all that
 * load the same again. Any thread may call it. An unknown name gives TUTTI_OK and NULL. */
tutti_status tt_algorithm_load(const char *name, const tt_algorithm **algorithm, tt_error *error);

enum { TT_MAX_PLUGINS = 64 };

typedef struct tt_plugins {
    const tt_algorithm *algorithms[TT_MAX_PLUGINS + 1]; /* ends with NULL */
} tt_plugins;

/* Loads all that TUTTI_PLUGINS lists. */
tutti_status tt_plugins_load(tt_plugins *plugins, tt_error *error);
