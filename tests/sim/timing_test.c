#include "machine.h"

#include <criterion/criterion.h>
#include <math.h>

TestSuite(timing, .fini = free_machine);

#define GIB (1024 * TT_MIB)

static void expect_near(double actual, double expected, double tolerance, const char *what)
{
    cr_expect_leq(fabs(actual / expected - 1), tolerance, "%s: %.12g us is not %.12g us", what,
                  actual * 1e6, expected * 1e6);
}

Test(timing, one_flow_takes_latency_plus_bytes_over_rate)
{
    static const size_t sizes[] = {1, 1000, TT_MIB, 40 * TT_MIB + 3, GIB, 64 * GIB + 1};
    for (int nnodes = 1; nnodes <= 2; nnodes++) {
        const tt_topology *pair = make_machine(nnodes, 2 / nnodes);
        double latency = nnodes == 1 ? NEAR_LATENCY : FAR_LATENCY;
        double rate = nnodes == 1 ? NEAR_RATE : FAR_RATE;
        for (size_t i = 0; i < TT_LENGTH(sizes); i++) {
            tt_sim_request request = {.collective = TT_SEND, .bytes = sizes[i]};
            expect_near(simulate(pair, request).seconds, LAUNCH + latency + (double)sizes[i] / rate,
                        1e-9, "one flow");
        }
    }
}

Test(timing, flows_share_a_link)
{
    tt_sim_request request = {.collective = TT_BROADCAST, .bytes = 100000, .algorithm = &tt_direct};
    expect_near(simulate(make_machine(5, 1), request).seconds,
                LAUNCH + FAR_LATENCY + 4 * 100000 / FAR_RATE, 1e-9, "four flows");
}

/* Each tile makes 2(n - 1) hops, and in half of them a fold reads twice and writes once. */
Test(timing, a_ring_matches_its_closed_form)
{
    static const int counts[] = {2, 3, 8, 32};
    static const size_t shares[] = {256, 64 * TT_KIB, 2 * TT_MIB, 128 * TT_MIB};
    for (size_t c = 0; c < TT_LENGTH(counts); c++) {
        const tt_topology *machine = make_machine(counts[c], 1);
        for (size_t s = 0; s < TT_LENGTH(shares); s++) {
            double hops = counts[c] - 1, share = (double)shares[s];
            double round =
                hops * (ceil(share / TT_SIM_MESSAGE_BYTES) * FAR_LATENCY + share / FAR_RATE);
            double folds = hops * 3 * share / MEMORY_RATE;
            tt_sim_request request = {
                .bytes = counts[c] * shares[s], .algorithm = &tt_ring, .channels = 1};
            request.collective = TT_ALLREDUCE;
            expect_near(simulate(machine, request).seconds, LAUNCH + 2 * round + folds, 0.01,
                        "allreduce");
            request.collective = TT_REDUCE_SCATTER;
            expect_near(simulate(machine, request).seconds, LAUNCH + round + folds, 0.01,
                        "reduce_scatter");
        }
    }
}

Test(timing, nothing_beats_the_bound)
{
    static const size_t sizes[] = {7, 3 * TT_MIB, 16 * GIB};
    const tt_topology *machine = make_machine(3, 2);
    for (const tt_algorithm *const *algorithm = tt_algorithms; *algorithm; algorithm++) {
        for (tt_collective c = 0; c < TT_BARRIER; c++) {
            for (size_t s = 0; tt_algorithm_serves(*algorithm, c) && s < TT_LENGTH(sizes); s++) {
                tt_sim_request request = {
                    .collective = c, .bytes = sizes[s], .algorithm = *algorithm};
                tt_sim_result result = simulate(machine, request);
                cr_expect_eq(result.algorithm, *algorithm);
                cr_expect_gt(result.bound, 0);
                cr_expect_geq(result.seconds, result.bound, "%s %s of %zu bytes",
                              (*algorithm)->name, tt_collectives[c].name, sizes[s]);
            }
        }
    }
}

Test(timing, sampled_tiles_stay_close_to_all_tiles)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("it compares simulated times, which the plain build does far sooner");
#endif
    const tt_topology *machine = make_machine(2, 3);
    for (const tt_algorithm *const *algorithm = tt_algorithms; *algorithm; algorithm++) {
        for (tt_collective c = 0; c < TT_BARRIER; c++) {
            if (!tt_algorithm_serves(*algorithm, c))
                continue;
            tt_sim_request request = {.collective = c,
                                      .bytes = 1100 * TT_MIB + 77,
                                      .algorithm = *algorithm,
                                      .channels = 1};
            tt_sim_result sampled = simulate(machine, request);
            request.every_tile = true;
            tt_sim_result full = simulate(machine, request);
            cr_expect_lt(sampled.messages, full.messages);
            expect_near(sampled.seconds, full.seconds, 0.02, (*algorithm)->name);
        }
    }
}

Test(timing, events_do_not_grow_with_the_message)
{
    const tt_topology *machine = make_machine(2, 4);
    tt_sim_result large = simulate(machine, (tt_sim_request){.bytes = GIB});
    tt_sim_result huge = simulate(machine, (tt_sim_request){.bytes = 1024 * GIB});
    cr_assert_eq(huge.messages, large.messages);
    expect_near(huge.seconds, 1024 * large.seconds, 0.01, "a TiB");
}

Test(timing, a_kept_sample_saves_events_and_changes_no_time)
{
    const tt_topology *machine = make_machine(2, 4);
    tt_sim_sample *kept = tt_sim_sample_create(machine);
    const tt_sim_request requests[] = {{.bytes = 4 * GIB},
                                       {.bytes = 8 * GIB},
                                       {.bytes = 8 * GIB + 4096},
                                       {TT_ALLGATHER, .bytes = 8 * GIB + 4096},
                                       {TT_ALLGATHER, .bytes = 8 * GIB + 4096, .library = TT_NCCL}};
    for (size_t i = 0; i < TT_LENGTH(requests); i++) {
        tt_sim_request request = requests[i];
        tt_sim_result anew = simulate(machine, request);
        request.kept = kept;
        tt_sim_result result = simulate(machine, request);
        cr_expect_eq(result.seconds, anew.seconds, "request %zu", i);
        cr_expect_eq(result.messages, i == 1 ? 0 : anew.messages, "request %zu", i);
    }
    tt_sim_sample_free(kept);
}

Test(timing, channels_hide_latency)
{
    const tt_topology *machine = make_machine(1, 4);
    tt_sim_request request = {.bytes = 64 * TT_MIB, .algorithm = &tt_ring, .channels = 1};
    tt_sim_result one = simulate(machine, request);
    request.channels = 4;
    tt_sim_result four = simulate(machine, request);
    cr_assert_eq(four.channels, 4);
    cr_assert_lt(four.seconds, one.seconds);
}

Test(timing, equal_requests_get_equal_bits)
{
    const tt_topology *machine = make_machine(3, 3);
    tt_sim_request request = {.bytes = 20 * TT_MIB + 5, .algorithm = &tt_twoshot};
    double first = simulate(machine, request).seconds;
    simulate(machine, (tt_sim_request){.collective = TT_BROADCAST, .bytes = GIB});
    cr_assert_eq(simulate(machine, request).seconds, first);
}
