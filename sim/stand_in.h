/* What is simulated in a request's place: the machine with the library's costs in its figures, and
 * for NCCL its choice of schedule. Vertices, edges and ranks keep their numbers, but switches that
 * reduce may follow as further ranks. */
#pragma once

#include "sim/request.h"

typedef struct tt_stand_in {
    tt_topology topology;
    tt_sim_request request;
    double least_seconds; /* the host cannot issue calls faster */
} tt_stand_in;

/* The caller frees `topology`, also after a failure. */
tutti_status tt_stand_in_make(tt_stand_in *stand_in, const tt_topology *topology,
                              const tt_sim_request *request, tt_error *error);
