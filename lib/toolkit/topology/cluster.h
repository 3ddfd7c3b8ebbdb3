/* Copies of a node, and the regular fabrics that join them. */
#pragma once

#include "topology/topology.h"

enum { TT_MAX_DIMENSIONS = 6, TT_MAX_SPINES = 4096 };

/* As many spines as give each link up from a leaf the rate of a NIC. */
#define TT_SPINE_A_PORT UINT32_MAX

typedef enum tt_fabric_kind {
    TT_NO_FABRIC,
    TT_ONE_SWITCH,
    TT_RAILS,    /* a leaf switch takes the same NIC of several nodes */
    TT_FAT_TREE, /* a leaf switch takes all NICs of several nodes */
    TT_TORUS,    /* of routers, each with one node's NICs */
} tt_fabric_kind;

/* What joins the NICs of all nodes. A kind ignores what it has no use for. */
typedef struct tt_fabric {
    tt_fabric_kind kind;
    double latency; /* from NIC to NIC through one switch; each link has half */
    bool reduces;
    tt_fabric_routing routing;
    uint32_t seed;
    uint32_t nodes_per_leaf; /* 0 for as many as fill 32 ports */
    uint32_t spines;         /* with 0, nothing joins the leaves */
    double oversubscription; /* a full leaf's rate to nodes over its rate to spines */
    uint32_t dimensions;
    uint32_t shape[TT_MAX_DIMENSIONS]; /* zeros for sides as equal as the nodes allow */
    double rate;                       /* between routers; 0 shares out the rate of a node's NICs */
} tt_fabric;

/* Fills an empty topology with copies of one node, and their fabric. */
tutti_status tt_topology_cluster(tt_topology *cluster, const tt_topology *node, int nnodes,
                                 tt_fabric fabric, tt_error *error);
