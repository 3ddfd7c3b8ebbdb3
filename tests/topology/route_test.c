/* The router against a plain search of the whole graph, and at scale. */
#include "loading.h"
#include "support/random.h"
#include "topology/parallel.h"
#include "topology/regions.h"

#include <time.h>

TestSuite(router, .fini = unload);

static uint64_t cost_of(uint32_t e, uint32_t origin)
{
    const tt_edge *edge = &machine.edges.items[e];
    const tt_vertex *from = &machine.vertices.items[edge->from];
    bool relays = from->kind == TT_DEVICE && edge->from != origin;
    bool exits = from->kind == TT_NIC && machine.vertices.items[edge->to].node != from->node;
    return (uint64_t)(TT_MAX_RATE / edge->rate) + relays * TT_DEVICE_COST + exits * TT_EXIT_COST;
}

/* Bellman and Ford's. */
static void search_plainly(uint32_t origin, uint64_t *costs)
{
    memset(costs, 0xff, machine.vertices.count * sizeof *costs);
    costs[origin] = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t e = 0; e < machine.edges.count; e++) {
            const tt_edge *edge = &machine.edges.items[e];
            if (costs[edge->from] != TT_UNREACHED &&
                costs[edge->from] + cost_of(e, origin) < costs[edge->to]) {
                costs[edge->to] = costs[edge->from] + cost_of(e, origin);
                changed = true;
            }
        }
    }
}

static bool is_plain_route(const tt_route *route, const uint64_t *costs, int from, int to,
                           int channel)
{
    int n = tt_topology_nranks(&machine);
    uint32_t turn = (uint32_t)(from + (to - from + n) % n / 2 + channel);
    uint32_t origin = machine.ranks.items[from], vertex = machine.ranks.items[to];
    for (uint32_t hop = route->nedges; hop-- > 0;) {
        uint32_t ties[512], count = 0;
        TT_EACH_EDGE (e, &machine, vertex)
            if (costs[machine.edges.items[e].to] + cost_of(e ^ 1, origin) == costs[vertex])
                ties[count++] = e ^ 1;
        if (count == 0 || route->edges[hop] != ties[turn % count])
            return false;
        vertex = machine.edges.items[route->edges[hop]].from;
    }
    return vertex == origin;
}

static void expect_plain_routes(tt_router *router, int from, const char *what)
{
    static uint64_t costs[1 << 16];
    cr_assert_leq(machine.vertices.count, TT_LENGTH(costs));
    search_plainly(machine.ranks.items[from], costs);
    for (int to = 0; to < tt_topology_nranks(&machine); to++) {
        tt_route route;
        bool found = tt_route_find(router, from, to, to % 5, &route, &error) == TUTTI_OK;
        if (found != (costs[machine.ranks.items[to]] != TT_UNREACHED) ||
            (found && !is_plain_route(&route, costs, from, to, to % 5)))
            cr_assert_fail("%s: from %d to %d", what, from, to);
    }
}

static void cut_links(uint64_t *seed, int count)
{
    for (int i = 0; i < count; i++) {
        size_t e = tt_draw(seed, machine.edges.count);
        machine.edges.items[e].rate = machine.edges.items[e ^ 1].rate = 0;
    }
    tt_topology_drop_dead(&machine, NULL);
    cr_assert_eq(tt_topology_join_parallel(&machine, NULL, &error), TUTTI_OK);
}

static void expect_plain_with_cuts(uint64_t *seed, const char *what)
{
    for (int cuts = 0; cuts <= 8; cuts += 4) {
        cut_links(seed, cuts);
        tt_router router = {.topology = &machine};
        for (int i = 0; i < 12; i++)
            expect_plain_routes(&router, (int)tt_draw(seed, machine.ranks.count), what);
        tt_router_free(&router);
    }
}

Test(router, agrees_with_a_plain_search_on_every_machine_and_fabric)
{
    static const char *const names[] = {"dgx1-v100",   "dgx-a100",    "dgx-h100", "mi300x",
                                        "ascend-910b", "aws-p4d",     "aws-p5",   "gb200-nvl72",
                                        "pcie-8gpu",   "cpu-ethernet"};
    static const char *const fabrics[] = {
        "fabric.kind=switch", "fabric.kind=torus", "fabric={kind: rail, spines: 0, latency: 1 us}",
        "fabric={kind: rail, nodes_per_leaf: 2, spines: 3, oversubscription: 4, latency: 1 us}",
        "fabric={kind: fat_tree, nodes_per_leaf: 2, spines: 3, latency: 1 us}"};
    uint64_t seed = 1;
    for (size_t m = 0; m < TT_LENGTH(names); m++) {
        for (size_t f = 0; f < TT_LENGTH(fabrics); f++) {
            char what[200];
            snprintf(what, sizeof what, "%s with %s", names[m], fabrics[f]);
            load(names[m], 6, SET(fabrics[f]));
            expect_plain_with_cuts(&seed, what);
        }
    }
    load(FILES "/graph.yaml", 0);
    expect_plain_with_cuts(&seed, "nodes with direct links");
}

/* Any part of a node may have links to the fabric, so ways may lead through other nodes. */
Test(router, agrees_with_a_plain_search_on_random_graphs)
{
    static const double rates[] = {1e6, 1e9, 1e9, 2e9};
    enum { NODES = 4, EACH = 5, ALL = NODES * EACH + 4 };
    for (uint64_t round = 0, seed = 2; round < 400; round++) {
        unload();
        for (int v = 0; v < ALL; v++) {
            tt_vertex vertex = {TT_SWITCH, .node = -1};
            if (v < NODES * EACH)
                vertex = (tt_vertex){v % EACH ? tt_draw(&seed, 3) : TT_DEVICE, .node = v / EACH};
            cr_assert_eq(tt_topology_add(&machine, vertex, &error), TUTTI_OK);
        }
        for (int link = 0; link < 45; link++) {
            uint32_t a = (uint32_t)tt_draw(&seed, ALL);
            uint32_t b = NODES * EACH + (uint32_t)tt_draw(&seed, 4);
            if (a < NODES * EACH && tt_draw(&seed, 3) > 0)
                b = a / EACH * EACH + (uint32_t)tt_draw(&seed, EACH);
            if (a != b)
                cr_assert_eq(tt_topology_link(&machine, a, b, TT_PICK(&seed, rates), 0, &error), 0);
        }
        tt_router router = {.topology = &machine};
        for (int from = 0; from < tt_topology_nranks(&machine); from++)
            expect_plain_routes(&router, from, "a random graph");
        tt_router_free(&router);
    }
}

/* A search of the whole graph for each would take half a minute. */
Test(router, serves_16384_ranks_in_any_order)
{
    load("dgx-h100", 2048, SET("fabric.kind=rail", "fabric.spines=4"));
    uint64_t seed = 3;
    cut_links(&seed, 20);
    tt_router router = {.topology = &machine};
    clock_t start = clock();
    int failures = 0;
    for (int i = 0; i < 20000; i++) {
        tt_route route;
        int from = (int)tt_draw(&seed, 16384), to = (int)tt_draw(&seed, 16384);
        failures += tt_route_find(&router, from, to, 0, &route, &error) != TUTTI_OK;
    }
    cr_assert_lt(clock() - start, 3 * CLOCKS_PER_SEC);
    cr_assert_eq(failures, 0);
    expect_plain_routes(&router, 9999, "2,048 nodes");
    tt_router_free(&router);
}
