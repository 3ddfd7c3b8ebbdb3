/* The time that no algorithm can beat. */
#pragma once

#include "base/collective.h"
#include "topology/topology.h"

/* The largest quotient of the bytes that must cross a cut and the rate of the links that can carry
 * them, over the cuts around each rank, each node, the devices nearest each switch, the nodes
 * nearest each switch of the fabric, and the first half of the nodes.
 * In a job on one node, the cut around a rank has only the links that its routes can take.
 * Of cuts that look alike it tries one, and where very many differ, the rarest.
 *
 * `health` is NULL, or for each edge the share of its rate that is left. `bytes` is the larger
 * buffer, and the root is rank 0. TT_SEND stands for each rank sending to the next. */
tutti_status tt_topology_bound(const tt_topology *topology, const double *health,
                               tt_collective collective, size_t bytes, double *seconds,
                               tt_error *error);
