/* Hashed and adaptive routing, judged by simulated time. */
#include "sim/sim.h"
#include "topology/parallel.h"

#include "collisions.h"
#include "loading.h"

TestSuite(simulated_routing, .fini = unload);

/* Two leaves of eight nodes. Ranks alternate between them, so each send to the next crosses. */
static void load_two_leaves(const char *routing)
{
    load("cpu-ethernet", 16, SET("fabric.kind=fat_tree", "fabric.nodes_per_leaf=8", routing));
    cr_assert_eq(tt_topology_join_parallel(&machine, NULL, &error), TUTTI_OK);
    uint32_t devices[16];
    memcpy(devices, machine.ranks.items, sizeof devices);
    for (int rank = 0; rank < 16; rank++)
        machine.ranks.items[rank] = devices[rank / 2 + rank % 2 * 8];
}

static double time_permutation(void)
{
    tt_sim_result result;
    tt_sim_request request = {TT_SEND, .bytes = 16 * TT_MIB};
    cr_assert_eq(tt_simulate(&machine, &request, &result, &error), TUTTI_OK, "%s", error.text);
    cr_assert_geq(result.seconds, result.bound);
    return result.seconds;
}

Test(simulated_routing, collisions_slow_a_permutation_as_theory_says)
{
    enum { SEEDS = 40 };
    load_two_leaves("fabric.routing=adaptive");
    double adaptive = time_permutation(), sum = 0;
    load_two_leaves("fabric.routing=ecmp");
    for (machine.seed = 0; machine.seed < SEEDS; machine.seed++) {
        double hashed = time_permutation();
        cr_assert_geq(hashed, adaptive * 0.999);
        sum += hashed;
    }
    double slowdown = sum / SEEDS / adaptive, theory = tt_fullest_bin(8, 2);
    cr_assert_float_eq(slowdown, theory, 0.12 * theory, "%g, not %g", slowdown, theory);
}
