/* A topology as the commands load it: with settings, and written out again if they ask. */
#pragma once

#include "topology/request.h"

#include <stdio.h>

typedef struct tt_variant {
    const char *name; /* these two as in tt_topology_request */
    int nnodes;
    const char *const *settings; /* such as "node.nics.nic.rate=200Gb/s", applied in order */
    size_t nsettings;
    FILE *yaml; /* if not NULL, gets a file that reads back to the same topology */
} tt_variant;

/* As tt_topology_load. */
tutti_status tt_variant_load(tt_topology *topology, const tt_variant *variant,
                             tt_provenance *provenance, tt_error *error);
