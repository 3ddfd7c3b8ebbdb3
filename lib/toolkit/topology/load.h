/* Reads a topology in any format. Each becomes the same tree of keys and values first, so that
 * settings and conversion work alike for all. */
#pragma once

#include "topology/request.h"

/* As tt_topology_load. */
tutti_status tt_topology_read(tt_topology *topology, const tt_topology_request *request,
                              tt_provenance *provenance, tt_error *error);
