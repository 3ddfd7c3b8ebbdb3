/* The estimator's answer, for a call that is too large to simulate. */
#pragma once

#include "sim/world.h"

/* `busy` gets the seconds of the busiest edge. */
tutti_status tt_estimate_call(const tt_world *world, double *seconds, double *busy,
                              tt_error *error);
