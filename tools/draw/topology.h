/* A picture of a topology: the fabric, and the inside of one node. */
#pragma once

#include "topology/topology.h"

#include <stdio.h>

/* Writes one <svg> element that needs nothing else, as a file or inside HTML. `title` may be any
 * text. Without `loads`, a link's colour is its rate. Otherwise `loads` has for each edge the share
 * of its rate in use, from 0 to 1: a line takes the colour of the busiest edge that it stands for,
 * and the node shown is the one with the busiest edge. */
tutti_status tt_topology_draw(FILE *file, const tt_topology *topology, const char *title,
                              const double *loads, tt_error *error);

/* The same, with the node that has the bottleneck. With -1, it is the busiest. */
tutti_status tt_topology_draw_at(FILE *file, const tt_topology *topology, const char *title,
                                 const double *loads, int node, tt_error *error);
