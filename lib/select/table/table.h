/* Reads a tuning table, whose format docs/synthesis.md describes. */
#pragma once

#include "select/select.h"

/* What a file calls each tt_choice.halvings. */
extern const char *const tt_tile_names[TT_MOST_HALVINGS + 1];

/* Gives the table that TUTTI_TUNING names, or NULL without one. Like the schedule files that it
 * names, it stays for the life of the process, and is shared by all that load the same again. */
tutti_status tt_tuning_load(const tt_tuning **tuning, tt_error *error);

/* As tt_algorithm_load, for a name in the table at this path. */
typedef tutti_status tt_algorithm_finder(const char *table, const char *name,
                                         const tt_algorithm **algorithm, tt_error *error);

/* The caller frees `rows.items`, also after a failure. */
tutti_status tt_tuning_read(tt_tuning *tuning, const char *path, tt_algorithm_finder *find,
                            tt_error *error);
