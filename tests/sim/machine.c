#include "machine.h"
#include "toolkit/topology/cluster.h"

#include <criterion/criterion.h>

static tt_topology machine;

void free_machine(void)
{
    tt_topology_free(&machine);
}

const tt_topology *make_machine(int nnodes, int devices_each)
{
    static const tt_vertex device = {.kind = TT_DEVICE, .rate = MEMORY_RATE, .launch = LAUNCH};
    static const tt_vertex nic = {.kind = TT_NIC, .rate = FAR_RATE};
    tt_topology node = {0};
    tt_error error;
    cr_assert_eq(tt_topology_add(&node, (tt_vertex){.kind = TT_SWITCH}, &error), TUTTI_OK);
    for (uint32_t v = 1; v < 2 * (uint32_t)devices_each; v += 2) {
        cr_assert_eq(tt_topology_add(&node, device, &error), TUTTI_OK);
        cr_assert_eq(tt_topology_add(&node, nic, &error), TUTTI_OK);
        cr_assert_eq(tt_topology_link(&node, v, 0, NEAR_RATE, NEAR_LATENCY / 2, &error), TUTTI_OK);
        cr_assert_eq(tt_topology_link(&node, v, v + 1, 2 * FAR_RATE, 0, &error), TUTTI_OK);
    }
    free_machine();
    tt_fabric fabric = {.kind = TT_ONE_SWITCH, .latency = FAR_LATENCY};
    cr_assert_eq(tt_topology_cluster(&machine, &node, nnodes, fabric, &error), TUTTI_OK);
    tt_topology_free(&node);
    return &machine;
}

tt_sim_result simulate(const tt_topology *topology, tt_sim_request request)
{
    tt_sim_result result;
    tt_error error;
    cr_assert_eq(tt_simulate(topology, &request, &result, &error), TUTTI_OK, "%s", error.text);
    return result;
}
