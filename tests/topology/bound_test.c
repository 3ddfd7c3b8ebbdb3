/* The bound where it tries only some cuts: it must still find the one that differs. */
#include "loading.h"
#include "sim/bound.h"
#include "sim/cuts/flow.h"
#include "support/random.h"

#include <math.h>
#include <time.h>

static double *health;

static void clean_up(void)
{
    free(health);
    unload();
}

TestSuite(cuts, .fini = clean_up);

/* For 1 GB, in seconds. */
static void expect_bound(tt_collective collective, double expected)
{
    double seconds;
    cr_assert_eq(tt_topology_bound(&machine, health, collective, 1000000000, &seconds, &error),
                 TUTTI_OK);
    cr_assert_float_eq(seconds, expected, expected * 1e-9, "%s: %g, not %g",
                       tt_collectives[collective].name, seconds, expected);
}

/* The links of one part are at this share, and all others whole. */
static void slow_only(int node, const char *name, double share)
{
    free(health);
    health = calloc(machine.edges.count, sizeof *health);
    for (size_t e = 0; e < machine.edges.count; e++)
        health[e] = 1;
    for (size_t e = 0; e < machine.edges.count; e++) {
        const tt_vertex *from = &machine.vertices.items[machine.edges.items[e].from];
        if (from->node == node && strcmp(from->name, name) == 0)
            health[e] = health[e ^ 1] = share;
    }
}

Test(cuts, one_slow_part_among_16384_ranks_is_found)
{
    load("dgx-h100", 2048, SET("fabric.kind=fat_tree", "fabric.oversubscription=2"));
    clock_t start = clock();
    expect_bound(TT_ALLREDUCE, 1 / 400.0);
    expect_bound(TT_ALLTOALL, 32 * 16352 / 16384.0 / 800);
    slow_only(1234, "nic.5", 0.25);
    expect_bound(TT_ALLREDUCE, 1 / 362.5);
    slow_only(777, "gpu.2", 0.1);
    expect_bound(TT_ALLREDUCE, 1 / (45 + 6.3));
    slow_only(-1, "leaf.300", 0.125);
    expect_bound(TT_ALLREDUCE, 1 / 50.0);
    cr_assert_lt(clock() - start, 5 * CLOCKS_PER_SEC);
}

Test(cuts, racks_are_bound_by_their_nics_or_a_devices_links)
{
    load("gb200-nvl72", 8);
    expect_bound(TT_ALLREDUCE, 1 / 950.0);
    expect_bound(TT_ALLTOALL, 72 * 504 / 576.0 / 3600);
}

Test(cuts, gather_and_scatter_follow_the_root)
{
    load("dgx-h100", 4);
    uint32_t *devices = machine.ranks.items, first = devices[0];
    devices[0] = devices[21];
    devices[21] = first;
    for (tt_collective collective = TT_GATHER; collective <= TT_SCATTER; collective++) {
        slow_only(0, "gpu.0", 1);
        expect_bound(collective, 31 / 32.0 / 500);
        slow_only(2, "gpu.5", 0.5);
        expect_bound(collective, 31 / 32.0 / (225 + 31.5));
        slow_only(0, "gpu.0", 0.01);
        expect_bound(collective, 1 / 32.0 / (4.5 + 0.63));
    }
}

/* Rank 0 has only rail 0 and rank 1 only rail 1, once their NVLinks are next to nothing. */
Test(cuts, an_idle_node_counts_only_where_it_leads_somewhere)
{
    load("dgx-h100", 3, SET("fabric.kind=rail", "fabric.spines=0"));
    machine.ranks.items[1] = machine.ranks.items[9];
    machine.ranks.count = 2;
    slow_only(0, "nvswitch.0", 1e-12);
    for (size_t e = 0; e < machine.edges.count; e++)
        if (machine.edges.items[e].rate == 450e9 &&
            machine.vertices.items[machine.edges.items[e].from].node == 1)
            health[e] = 1e-12;
    expect_bound(TT_ALLREDUCE, 1 / 50.0);

    load("dgx-h100", 64);
    machine.ranks.items[0] = machine.ranks.items[80];
    machine.ranks.items[1] = machine.ranks.items[500];
    machine.ranks.count = 2;
    slow_only(62, "nic.0", 0.5);
    expect_bound(TT_ALLREDUCE, 1 / 375.0);
}

/* Ranks 0 and 1 are inside, 2 and 3 outside, and each switch is tried on either side. */
static double narrowest_cut(uint32_t nswitches)
{
    double least = INFINITY;
    for (uint32_t sides = 0; sides < 1U << nswitches; sides++) {
        uint32_t inside = sides << 4 | 3;
        double rate = 0;
        for (const tt_edge *e = machine.edges.items; e < machine.edges.items + machine.edges.count;
             e++)
            if (inside >> e->from & 1 && !(inside >> e->to & 1))
                rate += e->rate;
        least = fmin(least, rate);
    }
    return least;
}

Test(cuts, the_flow_equals_the_narrowest_cut)
{
    enum { SWITCHES = 8, ALL = 4 + SWITCHES };
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        unload();
        for (int v = 0; v < ALL; v++)
            cr_assert_eq(tt_topology_add(
                             &machine, (tt_vertex){.kind = v < 4 ? TT_DEVICE : TT_SWITCH}, &error),
                         TUTTI_OK);
        for (int link = 0; link < 24; link++) {
            uint32_t a = (uint32_t)tt_draw(&seed, ALL), b = 4 + (uint32_t)tt_draw(&seed, SWITCHES);
            double rate = 1e9 * (double)(1 + tt_draw(&seed, 9));
            cr_assert(a == b || tt_topology_link(&machine, a, b, rate, 0, &error) == TUTTI_OK);
        }
        tt_flow_network network;
        tt_max_flow flow;
        cr_assert_eq(tt_flow_network_init(&network, &machine, NULL, &error), TUTTI_OK);
        cr_assert(tt_max_flow_init(&flow, &network));
        bool inside[ALL] = {true, true};
        cr_assert_eq(tt_max_flow_find(&flow, inside, NULL, INFINITY), narrowest_cut(SWITCHES));
        tt_max_flow_free(&flow);
        tt_flow_network_free(&network);
    }
}
