/* A machine as a graph. Rates are bytes a second in each direction, and times are seconds. */
#pragma once

#include "base/element.h"
#include "base/error.h"
#include "base/util.h"
#include "topology/costs.h"

enum { TT_VERTEX_NAME_BYTES = 40, TT_MAX_VERTICES = 1 << 18, TT_MAX_EDGES = 1 << 21 };

enum { TT_MAX_HOPS = 32 }; /* of a route */

#define TT_MIN_RATE 1e3
#define TT_MAX_RATE 1e15
#define TT_NO_EDGE UINT32_MAX

typedef enum tt_vertex_kind { TT_DEVICE, TT_SWITCH, TT_NIC, TT_VERTEX_KINDS } tt_vertex_kind;

typedef struct tt_vertex {
    tt_vertex_kind kind;
    int node;                /* -1 in the fabric */
    double rate;             /* of a device's memory, or of a NIC's port */
    double launch;           /* what a device takes to start a call */
    double flops[TT_DTYPES]; /* a device's operations a second in a matmul; 0 if unknown */
    bool reduces;            /* a switch that can fold what passes through it */
    char name[TT_VERTEX_NAME_BYTES];
    uint32_t first_edge; /* of those that leave it; set by the topology */
} tt_vertex;

/* One direction of a link. Edge e ^ 1 is the other. */
typedef struct tt_edge {
    uint32_t from, to;
    uint32_t next; /* the next edge that leaves `from`, which has a lower number */
    double rate, latency;
} tt_edge;

/* How a fabric uses equal ways. */
typedef enum tt_fabric_routing {
    TT_STATIC,   /* flows take them in turn */
    TT_ECMP,     /* each flow takes one by a hash, so some collide */
    TT_ADAPTIVE, /* each flow spreads over all; tt_topology_join_parallel makes them one */
    TT_ROUTINGS
} tt_fabric_routing;

/* Zero it to start. */
typedef struct tt_topology {
    TT_VECTOR(tt_vertex) vertices;
    TT_VECTOR(tt_edge) edges;
    TT_VECTOR(uint32_t) ranks; /* each rank's device */
    int nnodes;
    tt_fabric_routing routing;
    uint32_t seed; /* of the hash in TT_ECMP */
    tt_costs costs[TT_LIBRARIES];
} tt_topology;

/* Vertices are numbered in the order that they are added, and each device is the next rank's. */
tutti_status tt_topology_add(tt_topology *topology, tt_vertex vertex, tt_error *error);
tutti_status tt_topology_link(tt_topology *topology, uint32_t a, uint32_t b, double rate,
                              double latency, tt_error *error);

/* Gives `to` all links of `from`. Follow it with tt_topology_drop_dead, which orders the lists. */
void tt_topology_move_links(tt_topology *topology, uint32_t from, uint32_t to);

/* Keeps the edges that have any rate and any health, in their order. `health` may be NULL. */
void tt_topology_drop_dead(tt_topology *topology, double *health);

/* Of all that the library's choices depend on: not names, `reduces` or the costs. */
uint64_t tt_topology_hash(const tt_topology *topology);

/* The caller frees the copy, also after a failure. */
tutti_status tt_topology_copy(tt_topology *copy, const tt_topology *topology, tt_error *error);
void tt_topology_free(tt_topology *topology);

/* How many vertices of a kind there are. */
size_t tt_topology_count(const tt_topology *topology, tt_vertex_kind kind);

static inline int tt_topology_nranks(const tt_topology *topology)
{
    return (int)topology->ranks.count;
}

static inline const tt_vertex *tt_topology_device(const tt_topology *topology, int rank)
{
    return &topology->vertices.items[topology->ranks.items[rank]];
}

#define TT_EACH_EDGE(edge, topology, vertex)                                                       \
    for (uint32_t edge = (topology)->vertices.items[vertex].first_edge; (edge) != TT_NO_EDGE;      \
         (edge) = (topology)->edges.items[edge].next)
