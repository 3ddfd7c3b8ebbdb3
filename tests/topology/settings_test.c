/* Shipped topologies, and changing figures by their path. */
#include "loading.h"

TestSuite(settings, .fini = unload);

Test(settings, every_promised_topology_serves_eight_nodes)
{
    static const struct {
        const char *name;
        int ndevices, nnics;
    } shipped[] = {{"dgx1-v100", 8, 4},    {"dgx-a100", 8, 8},      {"dgx-h100", 8, 8},
                   {"mi300x", 8, 8},       {"ascend-910b", 8, 8},   {"aws-p4d", 8, 4},
                   {"aws-p5", 8, 32},      {"gb200-nvl72", 72, 72}, {"pcie-8gpu", 8, 2},
                   {"cpu-ethernet", 1, 1}, {"polaris", 4, 2},       {"rtx4090-8gpu", 8, 1}};
    for (size_t i = 0; i < TT_LENGTH(shipped); i++) {
        load(shipped[i].name, 8);
        expect_totals(8, 8 * shipped[i].ndevices, 8 * shipped[i].nnics);
        cr_assert_eq(provenance.nassumptions, 0);
        char path[4096];
        snprintf(path, sizeof path, SHIPPED "/%s.yaml", shipped[i].name);
        expect_steady(path);
    }
    expect_refusal(try_load("dgx", 1), "dgx-h100");
}

Test(settings, paths_reach_keys_names_and_indices)
{
    load("dgx-h100", 2,
         SET("node.nics.nic.rate=200Gb/s", "node.nics.nic.count=4", "node.links.nvlink.rate=1 TB/s",
             "node.links.1.count=2", "node.devices.*.flops.float64=34TFLOP/s"));
    cr_assert_eq(count_links("nic", "fabric", 25), 8);
    cr_assert_eq(count_links("gpu", "nvswitch", 1000), 16);
    cr_assert_eq(count_links("gpu", "nic", 126), 16);
    cr_assert_eq(tt_topology_device(&machine, 9)->flops[TUTTI_FLOAT64], 34e12);
    load("dgx1-v100", SET("node.links.nvlink.rate=10GB/s", "nodes=3", "node.nics.nic.count=3"));
    expect_totals(3, 24, 9);
    cr_assert_eq(count_links("gpu", "gpu", 10), 24);
    cr_assert_eq(count_links("gpu", "gpu", 20), 24);
}

/* Ranks compare the hash, and cut a fused matmul by the flops. */
Test(settings, flops_change_the_hash)
{
    load("dgx-h100", 1);
    uint64_t shipped = tt_topology_hash(&machine);
    load("dgx-h100", SET("node.devices.*.flops.float16=1TFLOP/s"));
    cr_assert_neq(tt_topology_hash(&machine), shipped);
}

Test(settings, a_new_name_adds_a_link)
{
    load("pcie-8gpu", SET("node.links.pair={between: [gpu.0, gpu.7], rate: 1 GB/s, latency: 0 s}",
                          "node.links.pair.rate=99GB/s"));
    cr_assert_eq(route_between(7, 0, 0).rate, 99e9);
}

Test(settings, an_alias_keeps_its_own_value)
{
    load(FILES "/graph.yaml", 1, SET("node.devices.spare.memory_bandwidth=3TB/s"));
    cr_assert_eq(tt_topology_device(&machine, 0)->rate, 1e12);
    cr_assert_eq(tt_topology_device(&machine, 3)->rate, 3e12);
}

Test(settings, mistakes_name_the_setting)
{
    static const char *const mistakes[][2] = {
        {"node.nics.nic.rate=200", "node.nics.nic.rate=200: rate: \"200\" has no unit"},
        {"node.nics.nic.rte=1Gb/s", "rte=1Gb/s: unknown key \"rte\"; did you mean \"rate\"?"},
        {"node.nics.nik.rate=1Gb/s", "nics has no \"nik\"; did you mean \"nic\"?"},
        {"node.links.ethernet.rate=1Gb/s", "links has no \"ethernet\", only nvlink, pcie"},
        {"node.links.7.rate=1Gb/s", "links has no \"7\""},
        {"node.links.extra=1", "links has no \"extra\""},
        {"version.x=1", "version has no \"x\""},
        {"fabric.latency=[1", "fabric.latency=[1: did not find"},
        {"fabric.latency", "a path and a value"},
        {"fabric.latency=", "a path and a value"},
        {"fabric..latency=1us", "a path and a value"},
        {"a.b.c.d.e.f.g.h.i=1", "a path and a value"},
        {"nodes=\033", "nodes=?"},
    };
    for (size_t i = 0; i < TT_LENGTH(mistakes); i++)
        expect_refusal(try_load("dgx-h100", SET(mistakes[i][0])), mistakes[i][1]);
}

Test(settings, work_alike_on_imported_files)
{
    load(FILES "/nvswitch.txt", 2, SET("node.nics.nic.rate=100Gb/s", "node.links.*.latency=1us"));
    cr_assert_eq(count_links("nic", "fabric", 12.5), 4);
    cr_assert(!assumes("nic.rate") && !assumes("pcie.latency") && assumes("pcie.rate"));
}
