/* Synthesis on machines whose best times are known, and on random ones. */
#include "save/save.h"
#include "sim/bound.h"
#include "sim/synth/synth.h"
#include "support/random.h"
#include "toolkit/script/load.h"
#include "variant/variant.h"

#include <criterion/criterion.h>
#include <string.h>

static tt_topology machine;
static tt_forest forest;
static tt_paths paths;
static tt_error error;

static void forget(void)
{
    tt_forest_free(&forest);
    tt_paths_free(&paths);
    tt_topology_free(&machine);
}

TestSuite(synth, .fini = forget);

#define OK(call) cr_assert_eq(call, TUTTI_OK, "%s", error.text)

static void load(const char *path, int nnodes, const char *setting)
{
    forget();
    OK(tt_variant_load(&machine, &(tt_variant){path, nnodes, &setting, setting != NULL, NULL}, NULL,
                       &error));
}

/* Short samples spare the processor. The tests then judge by every tile. */
static tt_sim_request synthesise(tt_collective collective, size_t bytes, const double *health)
{
    tt_sim_request request = {collective, bytes, .health = health, .sample_tiles = 2};
    tt_sim_result result;
    tt_forest_free(&forest);
    OK(tt_synthesise(&machine, &request, &forest, &result, &error));
    request.algorithm = &forest.algorithm;
    request.every_tile = true;
    return request;
}

static tt_sim_result simulate(tt_sim_request request)
{
    tt_sim_result result;
    OK(tt_simulate(&machine, &request, &result, &error));
    return result;
}

static void expect_near_bound(tt_collective collective, size_t bytes, const double *health)
{
    tt_sim_result result = simulate(synthesise(collective, bytes, health));
    cr_expect(result.seconds >= result.bound && result.seconds <= 1.1 * result.bound,
              "%s takes %.3f of its bound", tt_collectives[collective].name,
              result.seconds / result.bound);
}

Test(synth, fills_a_cube_mesh)
{
    load(SHIPPED "/dgx1-v100.yaml", 1, NULL);
    expect_near_bound(TT_ALLGATHER, 1024 * TT_MIB, NULL);
    expect_near_bound(TT_REDUCE_SCATTER, 1024 * TT_MIB, NULL);
}

Test(synth, fills_a_full_mesh)
{
    load(SHIPPED "/mi300x.yaml", 1, NULL);
    expect_near_bound(TT_ALLGATHER, 1024 * TT_MIB, NULL);
    cr_expect_eq(tt_forest_depth(&forest), 1);
    expect_near_bound(TT_BROADCAST, 1024 * TT_MIB, NULL);
    expect_near_bound(TT_REDUCE, 1024 * TT_MIB, NULL);
}

Test(synth, enters_each_node_once)
{
    load(SHIPPED "/dgx-h100.yaml", 3, NULL);
    expect_near_bound(TT_ALLGATHER, 256 * TT_MIB, NULL);
}

/* Only a pair's channels tell these NICs apart. */
Test(synth, uses_every_way_between_a_pair)
{
    load(SHIPPED "/cpu-ethernet.yaml", 2, "node.nics.nic.count=3");
    expect_near_bound(TT_ALLGATHER, 96 * TT_MIB, NULL);
    expect_near_bound(TT_ALLREDUCE, 96 * TT_MIB, NULL);
}

/* The slow rank must send and receive the buffer once. In a ring it does so 1.6 times. */
Test(synth, makes_a_slow_rank_a_leaf)
{
    load(SHIPPED "/cpu-ethernet.yaml", 5, NULL);
    double health[64];
    cr_assert_leq(machine.edges.count, TT_LENGTH(health));
    for (size_t e = 0; e < machine.edges.count; e++) {
        const tt_edge *edge = &machine.edges.items[e & ~(size_t)1];
        bool slow = machine.vertices.items[edge->from].node == 2 ||
                    machine.vertices.items[edge->to].node == 2;
        health[e] = slow ? 0.25 : 1;
    }
    expect_near_bound(TT_ALLREDUCE, 64 * TT_MIB, health);
}

/* The slow NVLink keeps its routes, so the faster PCIe beside it must not count. */
Test(synth, the_bound_follows_the_routes_of_the_healthy_machine)
{
    load(SHIPPED "/dgx1-v100.yaml", 1, NULL);
    double health[128], seconds;
    cr_assert_leq(machine.edges.count, TT_LENGTH(health));
    for (size_t e = 0; e < machine.edges.count; e++)
        health[e] = machine.edges.items[e].rate >= 25e9 ? 0.01 : 1;
    OK(tt_topology_bound(&machine, health, TT_ALLGATHER, 8000000000, &seconds, &error));
    cr_expect_geq(seconds, 7 / (1.5 + 6) * (1 - 1e-9));
    OK(tt_topology_bound(&machine, NULL, TT_ALLGATHER, 8000000000, &seconds, &error));
    cr_expect_float_eq(seconds, 7.0 / (150 + 6), 1e-9);
}

/* A random tree of devices and switches, and some more links, at rates a thousand apart. */
static void make_random_machine(uint64_t *seed)
{
    static const double rates[] = {1e8, 1e9, 1e10, 1e10, 2.5e10, 1e11};
    forget();
    machine.nnodes = 1;
    uint32_t devices = 2 + (uint32_t)tt_draw(seed, 5), all = devices + (uint32_t)tt_draw(seed, 3);
    for (uint32_t v = 0; v < all; v++) {
        OK(tt_topology_add(&machine, (tt_vertex){v < devices ? TT_DEVICE : TT_SWITCH, .rate = 1e12},
                           &error));
        for (uint64_t links = v ? 1 + tt_draw(seed, 2) : 0; links > 0; links--)
            OK(tt_topology_link(&machine, v, (uint32_t)tt_draw(seed, v), TT_PICK(seed, rates), 1e-6,
                                &error));
    }
}

Test(synth, any_machine_gets_a_proved_schedule)
{
    uint64_t seed = 1;
    FILE *sink = fopen("/dev/null", "w");
    for (int i = 0; i < 10; i++) {
        make_random_machine(&seed);
        tt_collective collective = (tt_collective)(i % (TT_REDUCE_SCATTER + 1));
        tt_sim_result result = simulate(synthesise(collective, i % 3 ? 4 * TT_MIB : 100, NULL));
        cr_expect_geq(result.seconds, result.bound, "machine %d", i);
        tt_request request = {collective, .nranks = forest.nranks, .channels = 1};
        OK(tt_algorithm_save(&forest.algorithm, request, NULL, sink, &error));
    }
    fclose(sink);
}

static tt_sim_result synthesise_alltoall(size_t bytes, const double *health)
{
    tt_sim_request request = {TT_ALLTOALL, bytes, .health = health, .sample_tiles = 2};
    tt_sim_result result;
    OK(tt_synthesise_paths(&machine, &request, &paths, &result, &error));
    return result;
}

/* A block for the rank behind the slow NIC must be relayed in its own node, or in both. */
Test(synth, an_alltoall_goes_round_a_slow_nic)
{
    load(SHIPPED "/polaris.yaml", 2, "node.nics.nic.rate=25Gb/s");
    double health[128];
    cr_assert_leq(machine.edges.count, TT_LENGTH(health));
    for (size_t e = 0, slowed = 0; e < machine.edges.count; e++)
        health[e] = machine.edges.items[e].rate < 4e9 && slowed++ < 2 ? 0.25 : 1;
    tt_sim_result own = synthesise_alltoall(32 * TT_MIB, health);
    cr_expect(own.seconds >= own.bound && own.seconds <= 1.15 * own.bound, "%.3f of its bound",
              own.seconds / own.bound);
    for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++) {
        tt_sim_request request = {TT_ALLTOALL, 32 * TT_MIB, *entry, .health = health};
        if (tt_algorithm_serves(*entry, TT_ALLTOALL))
            cr_expect_gt(simulate(request).seconds, 2 * own.seconds, "%s", (*entry)->name);
    }
}

Test(synth, an_alltoall_relays_only_for_a_gain)
{
    load(SHIPPED "/dgx-h100.yaml", 1, NULL);
    synthesise_alltoall(32 * TT_MIB, NULL);
    cr_expect(paths.chunks == 1 && tt_paths_relayed(&paths) == 0);
}

Test(synth, any_machine_gets_a_proved_alltoall)
{
    uint64_t seed = 2;
    FILE *sink = fopen("/dev/null", "w");
    int relayed = 0;
    for (int i = 0; i < 10; i++) {
        make_random_machine(&seed);
        tt_sim_result result = synthesise_alltoall(i % 3 ? 4 * TT_MIB : 100, NULL);
        cr_expect_geq(result.seconds, result.bound, "machine %d", i);
        tt_request request = {TT_ALLTOALL, .nranks = paths.nranks, .channels = 1};
        OK(tt_algorithm_save(&paths.algorithm, request, NULL, sink, &error));
        relayed += tt_paths_relayed(&paths);
    }
    cr_expect_gt(relayed, 0);
    fclose(sink);
}

Test(synth, refuses_what_trees_cannot_do)
{
    tt_sim_result result;
    load(SHIPPED "/cpu-ethernet.yaml", 2, NULL);
    tt_sim_request request = {TT_ALLTOALL, .bytes = TT_MIB};
    cr_expect_eq(tt_synthesise(&machine, &request, &forest, &result, &error), TUTTI_ERR_ARGUMENT);
    cr_expect(strstr(error.text, "alltoall"), "%s", error.text);
}
