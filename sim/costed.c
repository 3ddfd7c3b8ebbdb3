#include "sim/costed.h"

/* A device, or a switch that joins devices and nothing else. */
static bool is_off_the_bus(const tt_topology *topology, uint32_t vertex)
{
    const tt_vertex *vertices = topology->vertices.items;
    if (vertices[vertex].kind != TT_SWITCH)
        return vertices[vertex].kind == TT_DEVICE;
    TT_EACH_EDGE (e, topology, vertex)
        if (vertices[topology->edges.items[e].to].kind != TT_DEVICE)
            return false;
    return true;
}

static bool is_device_link(const tt_topology *topology, const tt_edge *edge)
{
    return is_off_the_bus(topology, edge->from) && is_off_the_bus(topology, edge->to);
}

bool tt_has_device_links(const tt_topology *topology)
{
    for (size_t e = 0; e < topology->edges.count; e += 2)
        if (is_device_link(topology, &topology->edges.items[e]))
            return true;
    return false;
}

void tt_surcharge_apply(tt_topology *topology, tt_surcharge surcharge)
{
    bool bus_serves_devices = !tt_has_device_links(topology);
    for (size_t e = 0; e < topology->edges.count; e++) {
        tt_edge *edge = &topology->edges.items[e];
        const tt_vertex *from = &topology->vertices.items[edge->from];
        const tt_vertex *to = &topology->vertices.items[edge->to];
        bool inside = from->node >= 0 && from->node == to->node;
        bool near = bus_serves_devices ? from->kind != TT_NIC && to->kind != TT_NIC
                                       : is_device_link(topology, edge);
        edge->rate *= inside && near ? surcharge.links : surcharge.network;
        edge->rate = TT_MIN(TT_MAX(edge->rate, TT_MIN_RATE), TT_MAX_RATE);
        if (from->kind == TT_DEVICE)
            edge->latency += surcharge.hop;
        if (from->node >= 0 && !inside)
            edge->latency += surcharge.network_hop;
    }
    for (size_t rank = 0; rank < topology->ranks.count; rank++)
        topology->vertices.items[topology->ranks.items[rank]].launch += surcharge.call;
}
