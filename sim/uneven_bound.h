/* The time that no algorithm can beat, for a call with per-rank counts. */
#pragma once

#include "sim/request.h"

/* Raises `seconds` to the largest quotient of the bytes that must cross and the rate of the links,
 * over the cuts around each rank and each node. The request has traffic and health. */
tutti_status tt_raise_uneven_bound(const tt_topology *topology, const tt_sim_request *request,
                                   double *seconds, tt_error *error);
