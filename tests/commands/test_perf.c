/* The flags and the output of the *_perf programs. */
#include "commands/shell.h"

#include <math.h>
#include <stdio.h>

/* Prints the given fields of each row, and fails on a row that does not have 13. */
#define FIELDS(list) " | awk '!/^#/ { if (NF != 13) exit 9; printf \"%%s;\", " list " }'"

static void expect_out(tt_outcome outcome, const char *text)
{
    tt_expect_exit(outcome, 0, "");
    cr_assert_str_eq(outcome.out, text, "`%s` printed %s", outcome.command, outcome.out);
}

Test(perf, table_has_the_fields_of_nccl_tests)
{
#define ROW FIELDS("$1 \" \" $2 \" \" $3 \" \" $4 \" \" $5 \" \" $9 \" \" $13")
    expect_out(tt_shell("all_reduce_perf -g 2 -b 1k -e 1K" ROW), "1024 256 float sum -1 0 0;");
    expect_out(tt_shell("reduce_perf -g 2 -b 7 -e 7 -d half -o max -r all" ROW),
               "6 3 half max 0 0 0;6 3 half max 1 0 0;");
    expect_out(tt_shell("all_gather_perf -g 3 -b 40 -e 160 -f 4 -o all" ROW),
               "0 0 float none -1 0 0;144 12 float none -1 0 0;");
    expect_out(tt_shell("broadcast_perf -b 8 -e 8 -c 0" ROW), "8 2 float none 0 N/A N/A;");
    expect_out(tt_shell("alltoallv_perf -g 3 -b 160 -e 160" ROW), "144 12 float none -1 0 0;");
    expect_out(tt_shell("gather_perf -g 2 -b 64 -e 64 -r 1" ROW), "64 8 float none 1 0 0;");
    expect_out(tt_shell("all_reduce_perf -g 2 -b 8 -e 8 -o mulsum" ROW),
               "8 2 float mulsum -1 0 0;");
    expect_out(tt_shell("sendrecv_perf -g 2 -b 8 -e 8" ROW), "8 2 float none -1 0 N/A;");
}

Test(perf, sizes_step_or_multiply)
{
    expect_out(tt_shell("broadcast_perf -d int8 -b 1 -e 10 -i 4" FIELDS("$1")), "1;5;9;");
    expect_out(tt_shell("broadcast_perf -d int8 -b 0 -e 10 -i 4 -f 3" FIELDS("$1")), "0;1;3;9;");
    expect_out(tt_shell("broadcast_perf -n 1 -w 0" FIELDS("$1")), "33554432;");
}

Test(perf, header_lists_every_rank_once)
{
    tt_outcome run = tt_shell("tutti run -n 2 all_reduce_perf -t 2 -g 3 -b 8 -e 8 -n 1 -w 0");
    tt_expect_exit(run, 0, "");
    cr_assert_eq(tt_occurrences(run.out, "\n#  Rank "), 12);
    for (int rank = 0; rank < 12; rank++) {
        char line[32];
        snprintf(line, sizeof line, "\n#  Rank %2d ", rank);
        cr_assert(strstr(run.out, line));
    }
    cr_assert_eq(tt_occurrences(run.out, "\n# Avg bus bandwidth    : "), 1);
}

Test(perf, bandwidths_follow_from_the_time)
{
    static const struct {
        const char *program;
        double factor;
    } cases[] = {{"all_reduce", 1.5}, {"all_gather", 0.75}, {"reduce_scatter", 0.75},
                 {"broadcast", 1},    {"reduce", 1},        {"sendrecv", 1},
                 {"alltoall", 0.75},  {"alltoallv", 0.75},  {"gather", 0.75},
                 {"scatter", 0.75}};
    for (int i = 0; i < 10; i++) {
        json_t *report = tt_expect_json(
            tt_shell("%s_perf -t 2 -g 2 -b 4K -e 4K -a %d --json", cases[i].program, i % 4), 0);
        int ranks = 0, bytes = 0;
        double time_us = 0, algbw = 0, busbw = 0;
        cr_assert_eq(json_unpack(report, "{si s[{si s{sf sf sf}}!]}", "ranks", &ranks, "results",
                                 "bytes", &bytes, "out_of_place", "time_us", &time_us, "algbw_gbs",
                                 &algbw, "busbw_gbs", &busbw),
                     0);
        cr_assert(ranks == 4 && bytes == 4096);
        cr_assert(fabs(algbw * time_us * 1e3 - bytes) < 1e-6);
        cr_assert(fabs(busbw / algbw - cases[i].factor) < 1e-9);
    }
}

Test(perf, long_flags_are_those_of_nccl_tests)
{
    expect_out(tt_shell("reduce_perf --nthreads 2 --ngpus 2 --minbytes 8 --maxbytes 16 "
                        "--stepbytes 8 --stepfactor 1 --iters 1 --warmup_iters 0 --agg_iters 1 "
                        "--op min --datatype int64 --root 3 --parallel_init 1 --check 1 "
                        "--blocking 0 --average 3 --cudagraph 0 --local_register 1 --timeout 60 "
                        "--device host -y 1 -Y host" FIELDS("$2 $3 $4 $5")),
               "1int64min3;2int64min3;");
}

Test(perf, help_runs_nothing)
{
    tt_outcome run = tt_shell("all_gather_perf --help");
    tt_expect_exit(run, 0, "");
    cr_assert(strstr(run.out, "Usage: all_gather_perf") && !strstr(run.out, "#"));
}

Test(perf, bad_flags_are_named)
{
    static const char *const cases[][2] = {
        {"-Q", "unknown option '-Q'"},
        {"--bogus", "unknown option '--bogus'"},
        {"-b", "'-b' needs a value"},
        {"extra", "unexpected argument 'extra'"},
        {"-b 8X", "-b: '8X' is not a size"},
        {"-b 0x10", "-b: '0x10' is not a size"},
        {"-b 1.0001kB", "is not a whole number of bytes"},
        {"-b 2MiB -e 1.1kB", "2097152"},
        {"-e -1", "-e: '-1' is not a size"},
        {"-e 99999999999G", "too large"},
        {"-b 2K -e 1K", "-b (2048 bytes) is above -e"},
        {"-b 1 -e 2 -i 0", "-i: a step of 0"},
        {"-f 0", "-f: '0'"},
        {"-g 0", "-g: '0'"},
        {"-t two", "-t: 'two'"},
        {"-t 64 -g 64", "-t times -g"},
        {"-n 0", "-n: '0'"},
        {"-a 4", "-a: '4'"},
        {"-d int7", "-d: 'int7' is not one of: int8"},
        {"-o xor", "-o: 'xor' is not one of: sum"},
        {"-y managed", "-y: 'managed' is not one of: coarse"},
        {"-g 2 -r 2", "-r: there is no rank 2 among 2"},
        {"--device tpu", "--device: 'tpu'"},
        {"-G -1", "-G: '-1'"},
        {"-G 1 -z 1", "-z 1 cannot wait inside the graph of -G"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tt_outcome run = tt_shell("reduce_perf %s", cases[i][0]);
        tt_expect_exit(run, 2, cases[i][1]);
        cr_assert_str_empty(run.out);
    }
}

Test(perf, errors_fail_the_run)
{
    tt_expect_exit(tt_shell("TUTTI_ALGORITHM=guess all_reduce_perf -g 2 -b 8 -e 8"), 1, "guess");
    tt_expect_exit(tt_shell("TUTTI_RANK=x TUTTI_NRANKS=2 all_reduce_perf"), 1, "TUTTI_RANK");
    tt_expect_exit(tt_shell("all_reduce_perf -b 8 -e 8 >/dev/full"), 1, "cannot write to stdout");
}
