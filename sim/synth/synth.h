/* Finds a schedule for one machine, as it is: docs/synthesis.md says how. */
#pragma once

#include "sim/sim.h"
#include "sim/synth/forest.h"
#include "sim/synth/paths.h"

enum { TT_SYNTH_MAX_RANKS = 256 };

/* Makes the forest whose `algorithm` serves the request's collective, bytes and health fastest, and
 * gives its simulated time. Equal requests get equal forests. The caller frees the forest, also
 * after a failure. */
tutti_status tt_synthesise(const tt_topology *topology, const tt_sim_request *request,
                           tt_forest *forest, tt_sim_result *result, tt_error *error);

/* The same for an alltoall. */
tutti_status tt_synthesise_paths(const tt_topology *topology, const tt_sim_request *request,
                                 tt_paths *paths, tt_sim_result *result, tt_error *error);
