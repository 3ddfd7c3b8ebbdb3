/* What a user asks to have read as a topology, and what comes back besides the topology. */
#pragma once

#include "topology/topology.h"

typedef struct tt_topology_request {
    /* A file of any format, a shipped name or "host". NODE+FABRIC takes a fabric from another. */
    const char *name;
    int nnodes; /* 0 for as many as the file has, which is usually 1 */
} tt_topology_request;

enum { TT_MAX_ASSUMPTIONS = 32 };

/* A figure that the file lacks and that no setting gave. */
typedef struct tt_assumption {
    char text[200];
    char setting[80]; /* an example of one that replaces it */
} tt_assumption;

typedef struct tt_provenance {
    const char *format;
    tt_assumption assumptions[TT_MAX_ASSUMPTIONS];
    size_t nassumptions;
} tt_provenance;
