/* Ranks that run on the processors of ordinary hosts, as a topology and as overheads. */
#pragma once

#include "estimate/figures.h"
#include "ports/platform.h"
#include "topology/topology.h"

typedef struct tt_seat {
    int node; /* the lowest rank with which this one shares memory */
    tt_locality locality;
} tt_seat;

/* Fills an empty topology. */
tutti_status tt_hosts_topology(tt_topology *topology, const tt_seat *seats, int nranks,
                               tt_error *error);

/* Adds what processors spend on the transports. `crowding` is as in tt_figures. */
void tt_hosts_overheads(tt_figures *figures, bool any_shared, bool any_networked, double crowding);
