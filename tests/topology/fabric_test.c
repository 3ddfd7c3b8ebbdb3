/* Fabrics, their routes and their bounds. */
#include "loading.h"
#include "sim/bound.h"

TestSuite(fabric, .fini = unload);

/* For 1 GB, in seconds. */
static void expect_bound(tt_collective collective, double expected)
{
    double seconds;
    cr_assert_eq(tt_topology_bound(&machine, NULL, collective, 1000000000, &seconds, &error),
                 TUTTI_OK);
    cr_assert_float_eq(seconds, expected, 1e-12, "%g", seconds);
}

Test(fabric, a_fat_tree_is_bound_by_a_leafs_way_up)
{
    load("dgx-h100", 8,
         SET("fabric.kind=fat_tree", "fabric.nodes_per_leaf=2", "fabric.oversubscription=4:1",
             "fabric.spines=2"));
    cr_assert_eq(count_links("leaf", "spine", 100), 4 * 2);
    cr_assert_eq(route_between(0, 9, 0).nedges, 4);
    cr_assert_float_eq(route_between(0, 16, 0).latency, 4.4e-6, 1e-15);
    expect_bound(TT_ALLREDUCE, 1 / 200.0);
    expect_bound(TT_ALLTOALL, 16 * 48 / 64.0 / 200);
}

Test(fabric, a_rail_joins_the_same_nic_of_each_node)
{
    load("dgx-h100", 8,
         SET("fabric.kind=rail", "fabric.nodes_per_leaf=2", "fabric.oversubscription=4",
             "fabric.reduces=true"));
    cr_assert_eq(count_links("nic.3", "leaf.3", 50), 2);
    cr_assert_eq(count_links("leaf", "spine", 25), 32);
    cr_assert(machine.vertices.items[machine.vertices.count - 1].reduces);
    cr_assert_eq(route_between(3, 11, 0).nedges, 4);
    cr_assert_eq(route_between(3, 12, 0).nedges, 6);
    expect_bound(TT_ALLTOALL, 16 * 48 / 64.0 / 200);
}

Test(fabric, rails_without_a_spine_cross_over_inside_a_node)
{
    load("dgx-h100", 2, SET("fabric.kind=rail", "fabric.spines=0"));
    tt_route route = route_between(3, 12, 0);
    int over_nvlink = 0;
    for (uint32_t i = 0; i < route.nedges; i++)
        over_nvlink += machine.edges.items[route.edges[i]].rate == 450e9;
    cr_assert_eq(over_nvlink, 2);
}

Test(fabric, a_torus_wraps_round)
{
    load(FILES "/torus.yaml", 0);
    expect_totals(12, 12, 12);
    cr_assert_eq(count_links("router", "router", 10), 24);
    cr_assert_eq(route_between(0, 2, 0).nedges, 4 + 1);
    cr_assert_eq(route_between(0, 9, 0).nedges, 4 + 1);
    cr_assert_eq(route_between(0, 7, 0).nedges, 4 + 3);
    expect_bound(TT_ALLTOALL, 6 * 6 / 12.0 / 60);
    load("cpu-ethernet", 8, SET("fabric.kind=torus", "fabric.dimensions=3", "fabric.rate=1GB/s"));
    cr_assert_eq(count_links("router", "router", 2), 12);
    load("cpu-ethernet", 7, SET("fabric.kind=torus"));
    cr_assert_eq(count_links("router", "router", 0), 7);
}

Test(fabric, a_graph_derives_rates_and_serves_fewer_nodes)
{
    load(FILES "/graph.yaml", 0);
    expect_totals(4, 16, 8);
    cr_assert_eq(count_links("gpu", "spare", 40), 4 * 4);
    cr_assert_eq(count_links("nic", "leaf.1", 10), 4);
    cr_assert_eq(count_links("leaf", "spine", 5), 4);
    cr_assert_eq(count_links("spare.0", "spare.0", 1), 1);
    cr_assert_eq(tt_topology_device(&machine, 15)->flops[TUTTI_BFLOAT16], 3e14);
    expect_bound(TT_ALLREDUCE, 1 / 10.0);
    load(FILES "/graph.yaml", 3);
    cr_assert_eq(count_links("leaf.1", "spine", 2.5), 2);
    expect_refusal(try_load(FILES "/graph.yaml", 5), "graph.yaml:18: no links lead from rank 0");
}

/* Counts the routes through each spine as the ranks advance by these steps. */
static void expect_even_spread(int from, int from_step, int to, int to_step, int channel_step)
{
    int uses[4] = {0};
    for (int i = 0; i < 16; i++) {
        tt_route route = route_between(from + i * from_step, to + i * to_step, i * channel_step);
        const char *name = machine.vertices.items[machine.edges.items[route.edges[2]].to].name;
        cr_assert(strstr(name, "spine."));
        uses[name[6] - '0']++;
    }
    for (int spine = 0; spine < 4; spine++)
        cr_assert_eq(uses[spine], 4);
}

Test(fabric, routes_spread_evenly_over_spines)
{
    load("dgx-h100", 6, SET("fabric.kind=fat_tree", "fabric.nodes_per_leaf=2", "fabric.spines=4"));
    expect_even_spread(0, 1, 16, 1, 0);
    expect_even_spread(0, 1, 21, 1, 0);
    expect_even_spread(3, 0, 16, 1, 0);
    expect_even_spread(16, 1, 3, 0, 0);
    expect_even_spread(5, 0, 40, 0, 1);
}

Test(fabric, ranks_of_a_node_stay_off_the_network)
{
    load("pcie-8gpu", 2, SET("node.links.socket.rate=1GB/s"));
    cr_assert_eq(route_between(0, 7, 0).rate, 1e9);
}

/* Sending each pair's block along its route is one way to do an alltoall. */
Test(fabric, no_bound_exceeds_what_the_routes_achieve)
{
    static const char *const names[] = {"dgx1-v100", "aws-p4d", "mi300x", "pcie-8gpu"};
    static const char *const fabrics[] = {
        "fabric.kind=switch", "fabric.kind=torus",
        "fabric={kind: rail, nodes_per_leaf: 4, oversubscription: 8, latency: 1 us}",
        "fabric={kind: fat_tree, nodes_per_leaf: 4, spines: 3, oversubscription: 8, latency: 0 s}"};
    for (size_t i = 0; i < TT_LENGTH(names) * TT_LENGTH(fabrics); i++) {
        load(names[i / TT_LENGTH(fabrics)], 6, SET(fabrics[i % TT_LENGTH(fabrics)]));
        double busy[1024] = {0}, longest = 0, bound;
        cr_assert_leq(machine.edges.count, TT_LENGTH(busy));
        for (int pair = 0; pair < 48 * 48; pair++) {
            tt_route route = route_between(pair / 48, pair % 48, 0);
            for (uint32_t *e = route.edges; e < route.edges + route.nedges; e++) {
                busy[*e] += 1 / machine.edges.items[*e].rate;
                longest = TT_MAX(longest, busy[*e]);
            }
        }
        cr_assert_eq(tt_topology_bound(&machine, NULL, TT_ALLTOALL, 48, &bound, &error), TUTTI_OK);
        cr_assert(bound <= longest * (1 + 1e-9) && bound > longest / 3, "%zu: %g of %g", i, bound,
                  longest);
    }
}
