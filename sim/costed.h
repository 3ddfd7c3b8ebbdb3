/* A machine as a library finds it: a copy of a topology, with the library's costs in its figures.
 * Vertices and edges keep their numbers. */
#pragma once

#include "topology/topology.h"

typedef struct tt_surcharge {
    double call;        /* seconds, added to each launch */
    double hop;         /* to each edge that leaves a device */
    double network_hop; /* to each edge by which a NIC leaves its node */
    double links;       /* multiplies the rates between the devices of a node */
    double network;     /* and all others */
} tt_surcharge;

void tt_surcharge_apply(tt_topology *topology, tt_surcharge surcharge);

/* Whether devices have links to each other apart from the bus that the NICs are on. */
bool tt_has_device_links(const tt_topology *topology);
