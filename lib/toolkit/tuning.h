/* Reads a tuning table, whose format docs/synthesis.md describes. */
#pragma once

#include "load/toolkit.h"

/* The caller frees `rows.items`, also after a failure. */
tutti_status tt_tuning_read(tt_tuning *tuning, const char *path, tt_algorithm_finder *find,
                            tt_error *error);
