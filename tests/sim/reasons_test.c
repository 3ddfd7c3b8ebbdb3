/* What an answer blames for its time. */
#include "asking.h"

TestSuite(reasons, .init = make_folder, .fini = remove_folder);

/* The links inside the nodes are busy for 30 ms, and the NICs for 2 ms. */
#define STEP                                                                                       \
    "{repeat: 3, steps: [{sendrecv: 1 GB, group: inside}, {compute: 5 ms}]}, "                     \
    "{sendrecv: 1 MB, group: across}"

static json_t *explain(const char *steps, const char *flags)
{
    return tt_expect_json(
        in_folder("echo '{version: 1, groups: {inside: {size: node}, across: {stride: node}}, "
                  "steps: [%s]}' >w && tutti sim toy.yaml --workload w --json %s",
                  steps, flags),
        0);
}

static json_t *list_in(const json_t *rows, const char *key)
{
    return json_object_get(json_array_get(rows, 0), key);
}

Test(reasons, the_critical_path_adds_up)
{
    json_t *rows = explain(STEP, ""), *path = list_in(rows, "critical_path");
    cr_assert_eq(json_array_size(path), 3);
    cr_expect_str_eq(text_in(path, 0, "step"), "sendrecv in inside");
    expect_us(path, 0, "time_us", 30000);
    expect_us(path, 1, "time_us", 15000);
    expect_us(path, 2, "time_us", 2000);
    cr_expect(strstr(text_in(path, 2, "link"), "fabric") &&
              strstr(text_in(rows, 0, "bottleneck"), "gpu"));
    cr_expect_eq(json_array_size(list_in(rows, "faults")), 0);
}

Test(reasons, a_hidden_call_is_not_blamed)
{
    json_t *rows = explain("{sendrecv: 4 MB, group: across, overlap: true}, {compute: 9 ms}, "
                           "{sendrecv: 100 MB, group: inside}",
                           "--slow node1/nic.0=95%");
    cr_expect(strstr(text_in(rows, 0, "bottleneck"), "gpu"));
    cr_expect_eq(json_array_size(list_in(rows, "critical_path")), 2);
    cr_expect_float_eq(number_in(rows, 0, "faults_us"), 0, 1);
}

Test(reasons, a_slow_nic_is_blamed_though_other_links_are_busier)
{
    json_t *rows = explain(STEP, "--slow node1/nic.0:fabric.0=25% --straggler 0=50%");
    cr_expect(strstr(text_in(rows, 0, "bottleneck"), "node1/nic.0"));
    json_t *faults = list_in(rows, "faults");
    cr_expect_str_eq(text_in(faults, 0, "fault"), "--straggler 0=50%");
    cr_expect_float_eq(number_in(faults, 0, "cost_us"), 15000, 1000);
    expect_us(faults, 1, "cost_us", 6000);
    rows = explain(STEP, "--slow node1/nic.0:fabric.0=99% --straggler 0=50%");
    cr_expect(strstr(text_in(rows, 0, "bottleneck"), "gpu"));
    cr_expect(
        strstr(in_folder("tutti sim toy.yaml --workload w --slow node1/nic.0:fabric.0=25%%").out,
               "=25% costs 6 ms, which is 12.8% of the 47 ms"));
}

Test(reasons, the_trace_ends_when_a_long_step_does)
{
    json_t *rows =
        explain("{repeat: 1100, steps: [{compute: 1 ms}, {allreduce: 1K, group: inside}]}",
                "--nodes 64 --trace t");
    double time_us = number_in(rows, 0, "time_us"), end = 0;
    json_t *events = json_object_get(tt_expect_json(in_folder("cat t"), 0), "traceEvents");
    cr_expect(strstr(json_string_value(json_object_get(
                         json_object_get(json_array_get(events, 1), "args"), "name")),
                     "rank 0 and 127 alike"));
    for (size_t i = 0; i < json_array_size(events); i++)
        if (strcmp(text_in(events, i, "name"), "allreduce") == 0)
            end = number_in(events, i, "ts") + number_in(events, i, "dur");
    cr_expect_float_eq(end, time_us, 0.01);
}
