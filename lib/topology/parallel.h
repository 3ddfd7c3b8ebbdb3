/* Inside a node, hardware spreads one transfer over parallel links and switches, as a GPU does over
 * four NVSwitches. So does a fabric with adaptive routing. A route takes one way, so they are made
 * one before routes are found. */
#pragma once

#include "topology/topology.h"

/* Vertices keep their numbers, and the first of parallel switches takes the links of all. `health`
 * is NULL, or for each edge the share of its rate that is left; it moves with the edges. */
tutti_status tt_topology_join_parallel(tt_topology *topology, double *health, tt_error *error);
