/* The one way from what a user names to a topology. docs/topologies.md has the formats. */
#pragma once

#include "topology/request.h"

/* `provenance` may be NULL. After a failure there is nothing to free. */
tutti_status tt_topology_load(tt_topology *topology, const tt_topology_request *request,
                              tt_provenance *provenance, tt_error *error);
