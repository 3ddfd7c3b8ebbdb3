/* Other programs' formats, on small files written for these tests. */
#include "loading.h"

#include <glob.h>

TestSuite(import, .fini = unload);

Test(import, every_fixture_survives_converting_and_pasting)
{
    glob_t files;
    cr_assert_eq(glob(FILES "/*", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        expect_steady(files.gl_pathv[i]);
    globfree(&files);
}

Test(import, nvidia_smi_tells_a_switch_from_bridges)
{
    load(FILES "/nvswitch.txt", 0);
    cr_assert_str_eq(provenance.format, "nvidia-smi");
    expect_totals(1, 4, 2);
    cr_assert_eq(count_links("gpu", "nvswitch", 450), 4);
    cr_assert_eq(count_links("gpu", "gpu", 0), 0);
    cr_assert_eq(count_links("gpu.2", "pcie.1", 63) + count_links("nic.1", "pcie.1", 63), 2);
    cr_assert_eq(count_links("gpu.3", "pcie.3", 63) + count_links("pcie.1", "pcie.3", 63), 2);
    cr_assert_eq(count_links("cpu", "cpu", 0), 1);
    load(FILES "/bridged.txt", 0);
    expect_totals(1, 4, 0);
    cr_assert_eq(count_links("gpu", "gpu", 100), 2);
    cr_assert_eq(count_links("gpu", "cpu.0", 0), 4);
}

Test(import, nvidia_smi_finds_a_switch_that_some_gpus_are_off)
{
    load(FILES "/degraded.txt", 0);
    cr_assert_eq(count_links("gpu", "gpu", 0) + count_links("gpu.0", "nvswitch", 0), 0);
    cr_assert_eq(count_links("gpu", "nvswitch", 450), 3);
    cr_assert_eq(count_links("gpu.4", "nvswitch", 400), 1);
    load(FILES "/halves.txt", 0);
    cr_assert_eq(count_links("gpu", "nvswitch.1", 300), 3);
    cr_assert_eq(route_between(0, 5, 0).rate, 31e9);
}

Test(import, nics_are_assumed_only_to_join_nodes)
{
    load(FILES "/npu.txt", 1);
    expect_totals(1, 4, 0);
    cr_assert_eq(count_links("npu", "npu", 28), 2);
    cr_assert_eq(count_links("npu", "cpu.1", 0), 2);
    cr_assert_not(assumes("nic"));
    load(FILES "/npu.txt", 8);
    expect_totals(8, 32, 32);
    cr_assert(assumes("node.nics.nic.count=4"));
}

Test(import, rocm_smi_links_only_neighbours)
{
    load(FILES "/rocm.txt", 0);
    cr_assert_eq(count_links("gpu", "gpu", 64), 4);
    cr_assert_eq(count_links("gpu.0", "gpu.2", 0), 0);
    cr_assert_eq(count_links("gpu.3", "cpu.1", 0), 1);
}

Test(import, nccl_dumps_keep_their_figures)
{
    load(FILES "/dump.xml", 0);
    expect_totals(1, 2, 3);
    cr_assert_eq(count_links("gpu", "gpu", 100), 1);
    cr_assert_eq(count_links("gpu", "nvswitch", 200), 2);
    cr_assert_eq(count_links("gpu.1", "pcie.0", 15.75), 1);
    cr_assert_eq(count_links("gpu.0", "cpu.1", 31), 1);
    cr_assert_eq(count_links("nic", "pcie.1", 31.51), 2);
    cr_assert_eq(count_links("nic", "fabric", 12.5), 2);
    cr_assert_eq(count_links("nic2", "fabric", 1.25), 1);
    cr_assert(assumes("pcie_assumed.rate") && !assumes("nic.rate"));
}

Test(import, rccl_dumps_get_the_figures_of_the_gpu_that_they_name)
{
    static const struct {
        const char *name;
        double memory, link;
    } gpus[] = {{"gfx906", 1024, 50}, {"908", 1228, 46},
                {"910", 1600, 50},    {"gfx90a:xnack-", 1600, 50},
                {"gfx942", 5300, 64}, {"", 1228, 46}}; /* then the PCI id tells */
    for (size_t i = 0; i < TT_LENGTH(gpus); i++) {
        load(edited(FILES "/rccl.xml", "gfx90a", gpus[i].name), 0);
        cr_expect_eq(tt_topology_device(&machine, 0)->rate, gpus[i].memory * 1e9);
        cr_expect_eq(count_links("gpu", "gpu", 4 * gpus[i].link), 1, "%s", gpus[i].name);
    }
}

Test(import, nccl_hints_say_that_links_are_missing)
{
    load(FILES "/hint.xml", 0);
    expect_totals(1, 2, 1);
    cr_assert(assumes("nvswitch.count=1") && assumes("nic.rate=100Gb/s"));
    cr_assert_eq(route_between(0, 1, 0).rate, 15.75e9);
    load(FILES "/hint.xml", SET("node.switches.nvswitch.count=1"));
    cr_assert_eq(route_between(0, 1, 0).rate, 300e9);
}

Test(import, slurm_gives_the_fabric_of_any_node)
{
    load(FILES "/tree.conf", 0);
    expect_totals(11, 11, 11);
    load("dgx-h100+" FILES "/tree.conf", SET("fabric.links.level1.oversubscription=2"));
    expect_totals(11, 88, 88);
    cr_assert_not(assumes("node."));
    cr_assert_eq(count_links("nic", "rack2", 50), 3 * 8);
    cr_assert_eq(count_links("rack2", "spine_a", 3 * 400 / 4.0), 1);
    load(FILES "/rocm.txt+" FILES "/blocks.conf", 3);
    expect_totals(3, 12, 12);
    cr_assert(assumes("nic.count") && assumes("nodes.between") && !assumes("fabric.kind"));
    cr_assert_eq(count_links("nic", "_b_one__b_", 0), 8);
    expect_refusal(try_load("dgx-h100+" FILES "/tree.conf", 12), "lists 11 nodes, not 12");
    expect_refusal(try_load(FILES "/tree.conf+dgx-h100", 0), "comes after the +");
}

Test(import, amd_smi_links_only_neighbours)
{
    load(FILES "/amd.txt", 0);
    cr_assert_str_eq(provenance.format, "amd-smi");
    expect_totals(1, 5, 0);
    cr_assert_eq(count_links("gpu", "gpu", 64), 4);
    cr_assert_eq(count_links("gpu.0", "gpu.2", 0), 0);
    cr_assert_eq(count_links("gpu", "cpu.0", 0), 4);
    cr_assert_eq(count_links("gpu.4", "cpu.1", 0), 1);
}

Test(import, slurms_yaml_gives_its_default_topology)
{
    load("dgx-h100+" FILES "/slurm.yaml", 0);
    expect_totals(6, 48, 48);
    cr_assert_eq(count_links("edge2", "core", 3 * 400), 1);
    load(edited(FILES "/slurm.yaml", "default: true", "default: false"), 0);
    expect_totals(4, 4, 4);
    cr_assert_eq(count_links("nic", "r2", 0), 2);
}

static const char *written(const char *text)
{
    return file_with(text, strlen(text));
}

Test(import, slurms_files_as_people_and_programs_write_them)
{
    load(written("[{\"block\": {\"blocks\": [{\"block\": \"b\", \"nodes\": \"n[1-3]\"}]}, "
                 "\"topology\": \"t\"}]"),
         0);
    expect_totals(3, 3, 3);
    expect_refusal(try_load(edited(FILES "/slurm.yaml", "nodes: gpu[1-3]", "node: gpu[1-3]"), 0),
                   "did you mean");
    load(written("SwitchName = a  Switches= Nodes = n[1-5]\nSwitchName=b\nInclude more.conf\n"), 0);
    expect_totals(5, 5, 5);
    cr_assert(strstr(provenance.assumptions[0].text, "b on line 2") &&
              strstr(provenance.assumptions[1].text, "line 3 includes"));
    load(written("BlockName=b1 BlockIndex=0 Nodes=n[1-4] BlockSize=4\n"), 0);
    expect_totals(4, 4, 4);
}

Test(import, ibnetdiscover_gives_hosts_rails_and_rates)
{
    load(FILES "/infiniband.txt", 0);
    expect_totals(2, 2, 4);
    cr_assert_eq(count_links("rail-a", "rail-b", 0), 1);
    cr_assert_eq(count_links("rail-a", "rail-b", 50), 1);
    cr_assert_eq(count_links("nic.0", "rail-a", 12.5), 1);
    cr_assert_eq(count_links("nic.1", "rail-b", 12.5), 1);
    cr_assert(assumes("unknown.rate"));
    load("dgx-h100+" FILES "/infiniband.txt", 1);
    cr_assert_eq(count_links("nic.0", "rail-a", 25) + count_links("nic.1", "rail-b", 50), 2);
    load(edited(FILES "/infiniband.txt", "gpu10", "localhost"), 0);
    expect_totals(3, 3, 6);
    expect_refusal(try_load(FILES "/infiniband.txt", 3), "lists 2 nodes, not 3");
}

Test(import, an_unknown_format_gets_the_list_of_known_ones)
{
    static const char *const texts[] = {"CA 'mlx5_0'\n\tCA type: MT4123\n",
                                        "00:00.0 Host bridge: a: b\n",
                                        "[{\"gpu\": 0}]",
                                        "Version: 3\nName: x: y\n",
                                        "gpu,link\n0,1\n",
                                        "# hosts\nn01 slots=8\n",
                                        "<html></html>"};
    for (size_t i = 0; i < TT_LENGTH(texts); i++)
        expect_refusal(try_load(file_with(texts[i], strlen(texts[i])), 0), "or ibnetdiscover");
    const char *flow =
        "{\"version\": 1, \"node\": {\"devices\": {\"a\": {\"memory_bandwidth\": \"1 GB/s\"}}}}";
    load(file_with(flow, strlen(flow)), 0);
}

Test(import, mistakes_get_a_line_and_a_cause)
{
#define DOCTYPE "<!DOCTYPE system [<!ENTITY e SYSTEM \"hint.xml\">]>\n<system"
#define PCI8 "<pci><pci><pci><pci><pci><pci><pci><pci>"
    static const char *const mistakes[][4] = {
        {"nvswitch.txt", "\nNIC1", "\n", ":7: the row of NIC1 is missing"},
        {"nvswitch.txt", "\tSYS\t0-15", "\n", ":2: the row of GPU0 ends before NIC1"},
        {"nvswitch.txt", "PXB", "FAST", ":3: \"FAST\" cannot stand between GPU1 and NIC0"},
        {"nvswitch.txt", "PIX", "NV2", ":2: \"NV2\" cannot stand"},
        {"nvswitch.txt", "GPU1\tNV18", "GPU1\tNV2", ":3: GPU1 has \"NV2\" for GPU0, whose own"},
        {"nvswitch.txt", "\tGPU0", "\tthe", ":2: the table's heading is missing"},
        {"nvswitch.txt", "Legend", "GPU0", ":9: a second table"},
        {"rocm.txt", "Link Type", "Kind",
         ":1: the table \"Link Type between two GPUs\" is missing"},
        {"rocm.txt", "GPU3\tXGMI", "GPU3\tUSB", ":14: \"USB\""},
        {"dump.xml", "<system", DOCTYPE, ":2: a DOCTYPE is not allowed"},
        {"dump.xml", "eth0", "&e;", ":24: bad XML: undefined entity"},
        {"dump.xml", "</system>", "", "lacks </system>"},
        {"dump.xml", "</system>", "</system><system/>", ":26: a second <system>"},
        {"dump.xml", "system", "topology", ":2: NCCL's topology starts with <system>"},
        {"dump.xml", "\"10000\"", "\"nan\"", ":24: speed: \"nan\" is not a number"},
        {"dump.xml", "width=\"8\"", "width=\"-8\"", ":5: link_width: \"-8\""},
        {"dump.xml", " count=\"3\"", "", ":8: this link lacks"},
        {"dump.xml", "<nic>", "<nic><gpu/>", ":13: <gpu> is out of place"},
        {"dump.xml", "<nic>", PCI8 PCI8 PCI8 PCI8, ":13: nested more than 32"},
        {"hint.xml", "class", "kind",
         ":4: the file names no GPU: 4 <pci> elements lack a \"class\""},
        {"tree.conf", "rack[1-3]", "rack[1-4]", ":2: no switch is named rack4"},
        {"tree.conf", "rack[1-3]", "rack[3-1]", ":2: \"rack[3-1]\" is not a list"},
        {"tree.conf", "[01-04]", "[01-04", ":4: \"r1n[01-04\" is not a list"},
        {"tree.conf", "[01-04]", "[0-999999999]", ":4: more than 32768 nodes"},
        {"tree.conf", "rack[1-3]", "spine.a", ":2: spine.a is above a loop"},
        {"tree.conf", "LinkSpeed", "Speed", ":3: \"Speed\" is not one of"},
        {"tree.conf", "=rack3 N", "=rack1 N", ":7: \"rack1\" is already named on line 4"},
        {"amd.txt", "LINK TYPE", "KIND", ":1: the LINK TYPE TABLE is missing"},
        {"amd.txt", "PCIE", "USB", ":27: \"USB\" cannot stand"},
        {"slurm.yaml", "edge[1-2]", "edge[1-3]", ":16: no switch is named edge3"},
        {"slurm.yaml", "switches", "hubs", ":15: tree lacks \"switches\""},
        {"infiniband.txt", "Switch", "Hub", ":8: a line with Switch or Ca is missing"},
        {"infiniband.txt", "[2]\t\"H", "[2]\n\"H", ":9: this port lacks its peer"},
        {"npu.txt", "NPU", "TPU", ":1: this is none of"},
    };
    for (size_t i = 0; i < TT_LENGTH(mistakes); i++) {
        char path[4096];
        snprintf(path, sizeof path, FILES "/%s", mistakes[i][0]);
        expect_refusal(try_load(edited(path, mistakes[i][1], mistakes[i][2]), .nnodes = 0),
                       mistakes[i][3]);
    }
    expect_refusal(try_load(file_with("\x7f"
                                      "ELF\0\0",
                                      6),
                            0),
                   "not text");
}

Test(import, this_host_has_accelerators_or_else_cores)
{
#ifndef TT_HAVE_HWLOC
    cr_skip_test("the build has no hwloc");
#endif
    load("host", 2);
    cr_assert_geq(tt_topology_nranks(&machine), 2);
    setenv("HWLOC_XMLFILE", FILES "/../hwloc.xml", true);
    load("host", 0);
    expect_totals(1, 2, 1);
    cr_assert_eq(count_links("gpu", "pcie.0", 63), 2);
    cr_assert_eq(count_links("nic", "pcie.0", 31.5), 1);
    cr_assert_eq(count_links("pcie", "cpu", 63), 1);
    unsetenv("HWLOC_XMLFILE");
    setenv("HWLOC_SYNTHETIC", "package:2 core:3 pu:2", true);
    load("host", 0);
    expect_totals(1, 6, 0);
    cr_assert_eq(route_between(0, 2, 0).nedges, 2);
    cr_assert_eq(route_between(0, 3, 0).nedges, 3);
}
