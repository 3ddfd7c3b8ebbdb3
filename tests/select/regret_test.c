/* A quick part of what tests/bench/selection.c measures. */
#include "load/topology.h"
#include "select/regret.h"
#include "variant/variant.h"

#include <criterion/criterion.h>

static void expect_close(const char *path, int nnodes, const size_t *sizes, size_t nsizes)
{
    tt_topology machine;
    tt_error error;
    tt_topology_request request = {path, .nnodes = nnodes};
    cr_assert_eq(tt_topology_load(&machine, &request, NULL, &error), TUTTI_OK);
    for (size_t s = 0; s < nsizes; s++) {
        for (tt_collective c = 0; c < TT_BARRIER; c++) {
            tt_regret r;
            cr_assert_eq(
                tt_measure_regret(&machine, (tt_sim_request){c, .bytes = sizes[s]}, &r, &error),
                TUTTI_OK);
            cr_expect_leq(tt_regret_ratio(&r), 1.10, "%s of %zu bytes: %s loses to %s",
                          tt_collectives[c].name, sizes[s], r.pick.algorithm->name,
                          r.best.algorithm->name);
        }
    }
    tt_topology_free(&machine);
}

Test(regret, on_one_switched_node)
{
    expect_close(SHIPPED "/dgx-h100.yaml", 1, (size_t[]){TT_KIB, TT_MIB}, 2);
}

Test(regret, on_two_nodes)
{
    expect_close(SHIPPED "/dgx-h100.yaml", 2, (size_t[]){4 * TT_KIB, TT_MIB}, 2);
}

Test(regret, an_alltoall_keeps_off_a_thin_spine)
{
    const char *fabric =
        "fabric={kind: rail, nodes_per_leaf: 8, latency: 2us, oversubscription: 4}";
    tt_variant variant = {SHIPPED "/dgx-h100.yaml", 8, .settings = &fabric, .nsettings = 1};
    tt_topology machine;
    tt_error error;
    tt_regret r;
    cr_assert_eq(tt_variant_load(&machine, &variant, &(tt_provenance){0}, &error), TUTTI_OK);
    tt_sim_request request = {TT_ALLTOALL, .bytes = 32 * TT_MIB};
    cr_assert_eq(tt_measure_regret(&machine, request, &r, &error), TUTTI_OK);
    cr_expect_leq(tt_regret_ratio(&r), 1.05);
    tt_topology_free(&machine);
}

Test(regret, on_a_cube_mesh)
{
    expect_close(SHIPPED "/dgx1-v100.yaml", 1, (size_t[]){TT_MIB}, 1);
}
