/* The transport port in simulated time. A link sends its messages one after another, each as a
 * flow over its route. A message arrives the route's latency after its flow ends, and settles when
 * the receiver releases it. */
#pragma once

#include "ports/transport.h"
#include "sim/request.h"
#include "sim/waker.h"
#include "topology/route.h"

/* Unsettled messages on a link. */
enum { TT_SIM_DEPTH = 8 };

typedef struct tt_sim_network {
    tt_router router;
    bool carries_data; /* else addresses are only names, and nothing reads them */
    void **pairs;      /* for each rank, a search tree of its links to higher ranks */
    size_t npairs;
    double *carried; /* bytes so far, for each edge of the topology */
    double *rates;   /* likewise, what its flows share */
    uint64_t messages;
    tt_timeline *timeline;
} tt_sim_network;

/* Opens the flow engine. Like it, the network lasts as long as the process. */
tutti_status tt_sim_network_open(tt_sim_network *network, const tt_topology *topology,
                                 const tt_sim_request *request, tt_error *error);

/* Finds or makes `rank`'s end of a link, which wakes `waker` whenever it can move. */
tutti_status tt_sim_connect(tt_sim_network *network, int rank, int peer, int channel,
                            tt_waker *waker, tt_link **link, tt_error *error);
