/* Reads a topology in any format. Each becomes the same tree of keys and values first, so that
 * settings and conversion work alike for all. */
#pragma once

#include "toolkit/yaml/document.h"
#include "topology/request.h"

#include <limits.h>

/* A file, as a document. */
typedef struct tt_source {
    char path[PATH_MAX];
    tt_document document;
    tt_provenance provenance;
} tt_source;

/* A topology that has yet to be interpreted. Once it is open, `node` has the fabric too. */
typedef struct tt_description {
    tt_topology_request request;
    tt_source node, fabric;
    tt_error *error;
} tt_description;

/* Needs the C locale. Close it also after a failure. */
tutti_status tt_description_open(tt_description *description, tt_topology_request request,
                                 tt_error *error);
void tt_description_close(tt_description *description);

/* Drops the assumptions at a setting's path and below it. */
void tt_settle(tt_provenance *provenance, const char *setting);

/* As tt_topology_load. */
tutti_status tt_topology_read(tt_topology *topology, const tt_topology_request *request,
                              tt_provenance *provenance, tt_error *error);
