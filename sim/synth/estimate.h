/* What a forest takes on the executor, as the estimator has it. The profile comes straight from the
 * trees, since the search cannot afford the schedules of every packing. */
#pragma once

#include "sim/synth/forest.h"

typedef struct tt_forest_time {
    double seconds;
    int widest; /* the one for the forest that gives this time */
} tt_forest_time;

/* `bytes` is the larger buffer. */
tutti_status tt_forest_estimate(const tt_forest *forest, const tt_ways *ways, size_t bytes,
                                tt_forest_time *estimate, tt_error *error);
