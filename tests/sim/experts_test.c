/* Calls with per-rank counts, and the dispatch and combine that are made of them. */
#include "asking.h"

TestSuite(uneven, .init = make_folder, .fini = remove_folder);

/* A rank's tokens are a megabyte, which a NIC takes a millisecond for. Each rank has one expert. */
#define LAYER "toy.yaml --experts 4 --tokens 100 --hidden 5000 "

static double step_us(const json_t *rows, const char *step)
{
    const json_t *path = json_object_get(json_array_get(rows, 0), "critical_path");
    for (size_t i = 0; i < json_array_size(path); i++)
        if (strcmp(text_in(path, i, "step"), step) == 0)
            return number_in(path, i, "time_us");
    return 0;
}

Test(uneven, a_token_crosses_once_to_a_node_and_comes_back_for_each_choice)
{
    json_t *rows = ask(LAYER "--collective dispatch --top-k 4");
    cr_expect_float_eq(step_us(rows, "to nodes"), 2000, 1);
    /* Each relays its own tokens and those of its column, at 100 GB/s. */
    cr_expect_float_eq(step_us(rows, "to ranks"), 20, 0.1);
    cr_expect_gt(step_us(rows, "share choices"), 0);
    expect_us(rows, 0, "bytes", 4e6);
    expect_us(ask(LAYER "--collective combine --top-k 4"), 0, "time_us", 4000);
    /* Five of the six pairs of experts have one on the other node. */
    rows = ask(LAYER "--collective dispatch --top-k 2");
    cr_expect_float_eq(step_us(rows, "to nodes"), 2000 * 5.0 / 6, 1);
    expect_us(ask(LAYER "--collective combine --top-k 2"), 0, "time_us", 2000);
}

Test(uneven, types_scales_and_kernels_count)
{
    json_t *rows = ask(LAYER "--collective dispatch --top-k 4 --type float8_e4m3 --scales 48");
    cr_expect_float_eq(step_us(rows, "to nodes"), 2 * 100 * (5008 + 192) / 1e3, 1);
#define ALONE LAYER "--top-k 4 --place 0 --set node.devices.gpu.launch=1ms --collective "
    cr_expect_float_eq(number_in(ask(ALONE "dispatch"), 0, "time_us"), 4000, 1);
    rows = ask(ALONE "combine --set node.devices.gpu.memory_bandwidth=1GB/s");
    cr_expect_float_eq(step_us(rows, "weigh rows"), 1000 + 5000, 1);
}

Test(uneven, popular_experts_load_their_node)
{
    /* Of eight shares, rank 0 has five and its neighbour one. */
    json_t *rows = ask(LAYER "--collective combine --top-k 1 --skew 5");
    expect_us(rows, 0, "time_us", 2000 * 6.0 / 8);
    expect_us(rows, 0, "bound_us", 2000 * 6.0 / 8);
    cr_expect_str_eq(text_in(rows, 0, "bottleneck"), "node0/nic.0:fabric.0");
    /* The other node is missed only by experts 0 and 1, drawn in either order. */
    rows = ask(LAYER "--collective dispatch --top-k 2 --skew 5");
    cr_expect_float_eq(step_us(rows, "to nodes"), 2000 * (1 - 2.0 / 8 * 1 / 7), 1);
}

Test(uneven, a_skew_moves_the_time_and_the_bound)
{
    /* Blocks of 5, 1, 1 and 1 MB, or of 2 MB each. */
    static const struct {
        const char *collective;
        double even_us, skewed_us;
    } calls[] = {{"alltoall", 8000, 12000},
                 {"gather", 4000, 2000},
                 {"scatter", 4000, 2000},
                 {"allgather", 4000, 6000},
                 {"reduce_scatter", 4000, 6000}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        for (int skewed = 0; skewed < 2; skewed++) {
            json_t *rows = tt_expect_json(
                in_folder("tutti sim toy.yaml --json --sizes 8MB --collective %s %s",
                          calls[i].collective, skewed ? "--skew 5 --algorithm all" : ""),
                0);
            double bound_us = skewed ? calls[i].skewed_us : calls[i].even_us;
            expect_us(rows, 0, "bound_us", bound_us);
            for (size_t row = 0; row < json_array_size(rows); row++)
                cr_expect_geq(number_in(rows, row, "time_us"), bound_us * 0.9999, "%s by %s",
                              calls[i].collective, text_in(rows, row, "algorithm"));
        }
    }
}

Test(uneven, mistakes_are_named)
{
    static const char *const mistakes[][2] = {
        {"dispatch --experts 10", "10 experts do not divide among 4 ranks"},
        {"dispatch --experts 4", "--top-k: 8 is more than 4"},
        {"dispatch --tokens 0", "--tokens: '0'"},
        {"dispatch --tokens 60000000", "60000000 tokens are too many"},
        {"dispatch --tokens 60000000 --hidden 60000000", "more than 256 TiB"},
        {"dispatch --sizes 1K", "no --sizes"},
        {"dispatch --algorithm ring", "one way to run"},
        {"dispatch --type float7", "'float7' is not one of"},
        {"combine --type int8", "'int8' is not one of"},
        {"combine --scales 4", "only a dispatch"},
        {"combine --skew nan", "not a number from 1 to 1000"},
        {"alltoall --sizes 1K --skew 0.5", "not a number from 1 to 1000"},
        {"allreduce --sizes 1K --skew 2", "--skew is for alltoall"},
        {"allgather --sizes 1K --skew 2 --like nccl", "no per-rank counts"},
        {"alltoall --sizes 1K --hidden 8", "--hidden is for --collective dispatch"},
        {"alltoall --sizes 1K --type float16", "--type is for"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        tt_outcome outcome = in_folder("tutti sim toy.yaml --collective %s", mistakes[i][0]);
        cr_expect(outcome.status == 1 || outcome.status == 2, "%s", mistakes[i][0]);
        cr_expect(strstr(outcome.err, mistakes[i][1]), "wanted '%s' in: %s", mistakes[i][1],
                  outcome.err);
    }
}
