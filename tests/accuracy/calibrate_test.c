/* The reader of logs, and `tutti calibrate` as a user runs it. */
#include "commands/shell.h"
#include "sim/calibrate/log.h"
#include "toolkit/text/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static tt_runs read_log(const char *path)
{
    tt_runs runs = {0};
    tt_error error;
    char *text;
    cr_assert_eq(tt_text_read_session(path, &text, &error), TUTTI_OK, "%s", error.text);
    cr_assert_eq(tt_log_parse(&runs, path, text, &error), TUTTI_OK, "%s", error.text);
    free(text);
    return runs;
}

static void expect_run(tt_run run, tt_collective collective, int nranks, int nhosts, int threaded,
                       double first_us)
{
    cr_assert_eq(run.collective, collective);
    cr_assert(run.nranks == nranks && run.nhosts == nhosts && run.ranks_per_thread == threaded);
    cr_assert_eq(run.rows.count, 4);
    cr_assert(run.rows.items[0].bytes == 1024 && run.rows.items[3].bytes == 1 << 30);
    cr_assert_float_eq(run.rows.items[0].seconds, first_us * 1e-6, 1e-12);
}

Test(log, old_and_new_layouts)
{
    tt_runs old = read_log(LOGS "/old.txt"), new = read_log(LOGS "/new.txt");
    cr_assert(old.count == 1 && new.count == 2);
    expect_run(old.items[0], TT_ALLGATHER, 8, 1, 8, 40);
    expect_run(new.items[0], TT_ALLREDUCE, 16, 2, 1, 50.01);
    expect_run(new.items[1], TT_BROADCAST, 16, 2, 1, 50.01);
    tt_runs_free(&old);
    tt_runs_free(&new);
}

Test(calibrate, pasted_text_gives_the_same_report)
{
    tt_outcome clean = tt_shell("tutti calibrate dgx-a100 - < '" LOGS "/old.txt'");
    tt_expect_exit(clean, 0, "");
    char *report = strdup(clean.out);
    cr_assert_str_eq(tt_shell("sed 's/^ *//; s/  */\t/g; s/$/\r/' '" LOGS "/old.txt' | "
                              "iconv -t UTF-16 | tutti calibrate dgx-a100 -")
                         .out,
                     report);
    free(report);
}

Test(calibrate, keeps_what_is_not_fitted)
{
    tt_outcome outcome = tt_shell("tutti calibrate aws-p4d '" LOGS "/old.txt' --fit call");
    tt_expect_exit(outcome, 0, "");
    cr_assert(strstr(outcome.out, "no_ll: true, no_ll128: true}"), "%s", outcome.out);
}

Test(calibrate, errors_name_their_cause)
{
    static const char *const cases[][3] = {
        {"/float/d", "", "found no table"},
        {"s/ 40.00    0.03/ 0.04    0.03/", "", "-:20: this row has no time in us"},
        {"/_perf/d", "", "give --collective"},
        {"/_perf/d", "--collective allreduce", "are not those of allreduce on 8 ranks"},
        {"", "--nodes 2", "the run has 8 ranks, but"},
        {"", "--set nccl.link_efficiency=80", "has no unit"},
        {"", "--set nccl.fense=1us", "fence"},
        {"", "-o /dev/full", "cannot write /dev/full"},
    };
    for (size_t i = 0; i < TT_LENGTH(cases); i++)
        tt_expect_exit(tt_shell("sed '%s' '" LOGS "/old.txt' | tutti calibrate dgx-a100 - %s",
                                cases[i][0], cases[i][1]),
                       1, cases[i][2]);
    tt_expect_exit(tt_shell("tutti calibrate dgx-a100"), 2, "a log is missing");
}

static json_t *sweep(const char *machine, const char *like, const char *collective)
{
    return tt_expect_json(tt_shell("tutti sim %s %s --collective %s --json --sizes "
                                   "256,4K,64K,1M,8M,64M,256M,1G",
                                   machine, like, collective),
                          0);
}

static double field(const json_t *rows, size_t row, const char *key)
{
    return json_number_value(json_object_get(json_array_get(rows, row), key));
}

/* Fits `start` to an allreduce on `truth`, and must then predict an allgather. */
static void recover(const char *start, const char *truth, const char *like, const char *heading)
{
    char log[2048] = "", fitted[] = "/tmp/tutti-fitted-XXXXXX";
    json_t *rows = sweep(truth, like, "allreduce");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        double bytes = field(rows, i, "bytes"), time_us = field(rows, i, "time_us");
        tt_append(log, sizeof log, "%.0f 1 float sum -1 %.2f %.2f %.2f 0\n", bytes, time_us,
                  bytes / time_us / 1e3, field(rows, i, "busbw_gbs"));
    }
    cr_assert_eq(fclose(fdopen(mkstemp(fitted), "w")), 0);
    tt_expect_exit(
        tt_shell("echo '%s\n%s' | tutti calibrate %s - -o %s", heading, log, start, fitted), 0, "");
    json_t *expected = json_incref(sweep(truth, like, "allgather"));
    json_t *before = json_incref(sweep(start, like, "allgather"));
    json_t *after = sweep(fitted, like, "allgather");
    remove(fitted);
    for (size_t i = 0; i < json_array_size(expected); i++) {
        double time_us = field(expected, i, "time_us");
        cr_assert_gt(fabs(field(before, i, "time_us") / time_us - 1), 0.2, "row %zu", i);
        cr_assert_float_eq(field(after, i, "time_us") / time_us, 1, 0.08, "row %zu: %g, not %g", i,
                           field(after, i, "time_us"), time_us);
    }
    json_decref(expected);
    json_decref(before);
}

Test(calibrate, recovers_the_costs_of_nccl)
{
    recover("dgx-a100 --set 'nccl={}'",
            "dgx-a100 --set 'nccl={hop: 1.5 us, fence: 5 us, link_efficiency: 55%}'", "--like nccl",
            "# all_reduce_perf");
}

Test(calibrate, recovers_the_costs_of_tutti)
{
    recover("cpu-ethernet --nodes 2",
            "cpu-ethernet --nodes 2 --set 'tutti={network_hop: 30 us, network_efficiency: 60%}'",
            "", "# all_reduce_perf, Tutti 0.1.0");
}
