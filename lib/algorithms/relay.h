/* The hierarchical forms of the collectives that have a block for each rank. A block crosses
 * between two nodes once, in its owner's column, and the rank in that column relays it. */
#pragma once

#include "algorithms/phase.h"

tt_algorithm_fn tt_relay_allgather, tt_relay_reduce_scatter, tt_relay_alltoall;
/* Gather and scatter. */
tt_algorithm_fn tt_relay_rooted;
