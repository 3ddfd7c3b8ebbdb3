/* Writes any algorithm's schedules as a file. */
#pragma once

#include "algorithms/algorithm.h"

#include <stdio.h>

/* Builds all ranks' schedules in each placement that the algorithm serves, proves them, and writes
 * them as a file from which tt_algorithm_load builds the very same ones. The request's `rank` and
 * `in_place` are ignored. `remark` is NULL, or lines for a comment at the top.
 *
 * A file runs with the largest tiles that its `widest` allows (see tt_cut), and for one root. */
tutti_status tt_algorithm_save(const tt_algorithm *algorithm, tt_request request,
                               const char *remark, FILE *file, tt_error *error);
