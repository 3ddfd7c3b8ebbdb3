/* Adaptive routing spreads a transfer over all the switches above a leaf. */
#pragma once

#include "topology/topology.h"

/* Level by level from the nodes up, gives one switch of the fabric the links of those parallel to
 * it. Links that thus become parallel stay apart. */
tutti_status tt_topology_join_spines(tt_topology *topology, tt_error *error);
