/* Chooses an alltoall's paths so that the busiest resource has the least to do. */
#pragma once

#include "sim/synth/paths.h"

/* The paths are as tt_paths_open left them. `busiest` gets that resource's seconds for each byte of
 * a block. */
tutti_status tt_route_paths(tt_paths *paths, const tt_ways *ways, double *busiest, tt_error *error);
