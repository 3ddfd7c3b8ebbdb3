#include "sim/bound.h"
#include "toolkit/topology/cluster.h"
#include "topology/route.h"

#include <criterion/criterion.h>
#include <string.h>

static tt_topology machine;
static tt_router router = {.topology = &machine};
static tt_error error;

static void clean_up(void)
{
    tt_router_free(&router);
    tt_topology_free(&machine);
}

TestSuite(route, .fini = clean_up);
TestSuite(bound, .fini = clean_up);

/* Returns the first of them. */
static uint32_t add(tt_vertex_kind kind, int count, double rate)
{
    uint32_t first = (uint32_t)machine.vertices.count;
    for (int i = 0; i < count; i++)
        cr_assert_eq(tt_topology_add(&machine, (tt_vertex){.kind = kind, .rate = rate}, &error), 0);
    return first;
}

static void join(uint32_t a, uint32_t b, double rate)
{
    cr_assert_eq(tt_topology_link(&machine, a, b, rate, 1e-6, &error), TUTTI_OK);
}

/* Each of four devices has 100 GB/s to a switch, and 30 GB/s to each of its own 10 GB/s NICs. */
static void make_cluster(int nnodes, int nics_each)
{
    add(TT_DEVICE, 4, 1e12);
    uint32_t hub = add(TT_SWITCH, 1, 0);
    for (uint32_t device = 0; device < 4; device++) {
        join(device, hub, 100e9);
        for (int i = 0; i < nics_each; i++)
            join(device, add(TT_NIC, 1, 10e9), 30e9);
    }
    tt_topology node = machine;
    machine = (tt_topology){0};
    tt_fabric fabric = {.kind = TT_ONE_SWITCH, .latency = 5e-6};
    cr_assert_eq(tt_topology_cluster(&machine, &node, nnodes, fabric, &error), TUTTI_OK);
    tt_topology_free(&node);
}

static tt_route find(int from, int to, int channel)
{
    tt_route route;
    cr_assert_eq(tt_route_find(&router, from, to, channel, &route, &error), 0, "%s", error.text);
    uint32_t at = machine.ranks.items[from];
    for (uint32_t i = 0; i < route.nedges; i++) {
        cr_assert_eq(machine.edges.items[route.edges[i]].from, at);
        at = machine.edges.items[route.edges[i]].to;
    }
    cr_assert_eq(at, machine.ranks.items[to]);
    return route;
}

Test(route, stays_in_a_node_and_leaves_it_by_a_ranks_own_nic)
{
    make_cluster(3, 1);
    for (int from = 0; from < 12; from++) {
        for (int to = 0; to < 12; to++) {
            tt_route route = find(from, to, 0);
            bool near = from / 4 == to / 4;
            cr_assert_eq(route.nedges, from == to ? 0 : near ? 2 : 4);
            if (from != to) {
                cr_assert_eq(route.rate, near ? 100e9 : 10e9);
                cr_assert_float_eq(route.latency, near ? 2e-6 : 7e-6, 1e-18);
            }
        }
    }
}

Test(route, channels_take_equal_ways_in_turn)
{
    make_cluster(2, 3);
    tt_route first = find(1, 6, 0);
    for (int channel = 1; channel < 3; channel++)
        for (int hop = 0; hop < 4; hop++)
            cr_assert_neq(find(1, 6, channel).edges[hop], first.edges[hop]);
    find(7, 0, 0);
    cr_assert_arr_eq(find(1, 6, 3).edges, first.edges, 4 * sizeof *first.edges);
}

Test(route, prefers_fast_links_and_relays_only_where_it_must)
{
    add(TT_DEVICE, 4, 1e12);
    uint32_t hub = add(TT_SWITCH, 1, 0);
    join(0, 1, 100e9);
    join(1, 2, 100e9);
    join(2, 3, 100e9);
    for (uint32_t device = 0; device < 3; device++)
        join(device, hub, 1e9);
    cr_assert_eq(find(0, 1, 0).rate, 100e9);
    cr_assert_eq(find(0, 2, 0).rate, 1e9);
    cr_assert_eq(find(1, 3, 0).nedges, 2);
}

Test(route, names_ranks_that_are_apart_or_too_far)
{
    add(TT_DEVICE, TT_MAX_HOPS + 3, 1e12);
    for (uint32_t device = 0; device <= TT_MAX_HOPS; device++)
        join(device, device + 1, 1e9);
    tt_route route = find(0, TT_MAX_HOPS, 0);
    cr_assert_neq(tt_route_find(&router, 0, TT_MAX_HOPS + 1, 0, &route, &error), TUTTI_OK);
    cr_assert(strstr(error.text, "more than 32 links"), "%s", error.text);
    cr_assert_neq(tt_route_find(&router, 0, TT_MAX_HOPS + 2, 0, &route, &error), TUTTI_OK);
    cr_assert(strstr(error.text, "to rank 34"), "%s", error.text);
}

static void expect_bound(tt_collective collective, double expected)
{
    double seconds;
    cr_assert_eq(tt_topology_bound(&machine, NULL, collective, 1000000000, &seconds, &error),
                 TUTTI_OK);
    cr_assert_float_eq(seconds, expected, 1e-12, "%s: %g", tt_collectives[collective].name,
                       seconds);
}

/* A NIC leads to the neighbours too, but no route takes it. */
Test(bound, around_a_rank)
{
    make_cluster(1, 1);
    expect_bound(TT_ALLREDUCE, 1 / 100.0);
    expect_bound(TT_ALLGATHER, 0.75 / 100);
    expect_bound(TT_ALLTOALL, 0.75 / 100);
    expect_bound(TT_SEND, 1 / 100.0);
}

Test(bound, around_a_node)
{
    make_cluster(3, 1);
    expect_bound(TT_ALLREDUCE, 1 / 40.0);
    expect_bound(TT_BROADCAST, 1 / 40.0);
    expect_bound(TT_REDUCE_SCATTER, 8 / 12.0 / 40);
    expect_bound(TT_GATHER, 8 / 12.0 / 40);
    expect_bound(TT_ALLTOALL, 4 * 8 / 12.0 / 40);
    expect_bound(TT_SEND, 1 / 40.0);
}

Test(bound, around_a_switchs_subtree)
{
    add(TT_DEVICE, 4, 1e12);
    uint32_t left = add(TT_SWITCH, 2, 0);
    for (uint32_t device = 0; device < 4; device++)
        join(device, left + device % 2, 100e9);
    join(left, left + 1, 5e9);
    expect_bound(TT_ALLREDUCE, 1 / 5.0);
    expect_bound(TT_ALLGATHER, 0.5 / 5);
    expect_bound(TT_SEND, 2 / 5.0);
}

Test(bound, is_zero_for_one_rank)
{
    add(TT_DEVICE, 1, 1e12);
    expect_bound(TT_ALLREDUCE, 0);
}
