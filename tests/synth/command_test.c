/* `tutti synth` and `tutti tune`, and what they write in the simulator and on real processes. */
#include "sim/asking.h"

TestSuite(command, .init = make_folder, .fini = remove_folder);

#define SLOW "cpu-ethernet --nodes 4 --slow node1/nic.0=25% "
#define WRONG "Out of bounds values : 0 OK"

static void expect_output(tt_outcome outcome, const char *text)
{
    tt_expect_exit(outcome, 0, "");
    cr_expect(strstr(outcome.out, text), "%s printed:\n%s", outcome.command, outcome.out);
}

Test(command, a_schedule_takes_the_time_that_was_reported)
{
    const char *command = "tutti synth " SLOW "--collective allreduce --size 16M -o slow.schedule";
    json_t *found = tt_expect_json(in_folder("%s --json", command), 0);
    double own = tt_number(found, "time_us"), built_in = tt_number(found, "builtin_time_us");
    double bound = tt_number(found, "bound_us");
    cr_expect_gt(built_in, 1.4 * own);
    json_t *rows = ask(SLOW "--collective allreduce --sizes 16M --algorithm slow.schedule,auto");
    expect_us(rows, 0, "time_us", own);
    expect_us(rows, 0, "bound_us", bound);
    expect_us(rows, 1, "time_us", built_in);
    expect_output(in_folder("tutti verify slow.schedule"), "proved right");
    expect_output(
        in_folder("mv slow.schedule first && %s --json && cmp first slow.schedule", command),
        "trees");
}

Test(command, schedules_give_the_right_results_on_processes)
{
    static const char *const cases[][3] = {
        {"allreduce", "all_reduce", "-o avg"},    {"allgather", "all_gather", ""},
        {"reduce_scatter", "reduce_scatter", ""}, {"alltoall", "alltoall", ""},
        {"broadcast", "broadcast", "-r 0"},       {"reduce", "reduce", "-r 0"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_output(in_folder("tutti synth mi300x --place 0-3 --cut node0/gpu.0:gpu.1 --slow "
                                "node0/gpu.2:gpu.3=30%% --collective %s --size 8M -o s",
                                cases[i][0]),
                      "Proved and wrote s");
        expect_output(in_folder("TUTTI_ALGORITHM=./s TUTTI_TRANSPORT=%s tutti run -n 4 %s_perf %s "
                                "-b 100 -e 5M -f 200 -n 1 -w 0",
                                i % 2 ? "shm" : "tcp", cases[i][1], cases[i][2]),
                      WRONG);
    }
}

Test(command, a_simulated_table_is_followed)
{
    const char *question = "pcie-8gpu --slow node0/gpu.7=10% --collective allreduce --sizes 4M";
    json_t *rows = tt_expect_json(
        in_folder("tutti tune %s --algorithm halving,tree -o t.yaml --json", question), 0);
    double tuned = number_in(rows, 0, "time_us"), built_in = number_in(rows, 0, "builtin_time_us");
    cr_expect_lt(tuned, built_in);
    expect_us(ask(question), 0, "time_us", built_in);
    rows = tt_expect_json(in_folder("TUTTI_TUNING=t.yaml tutti sim %s --json", question), 0);
    expect_us(rows, 0, "time_us", tuned);
    tt_expect_exit(in_folder("TUTTI_TUNING=t.yaml tutti sim %s --place 0-3", question), 0,
                   "no row with ranks: 4 and nodes: 1");
    tt_expect_exit(in_folder("TUTTI_TUNING=toy.yaml tutti sim %s", question), 1,
                   "TUTTI_TUNING: toy.yaml:");
}

Test(command, a_table_moves_with_its_schedule_file)
{
    tt_expect_exit(in_folder("mkdir a && tutti synth %s --collective allreduce --size 16M -o "
                             "\"a/it's slow\" && tutti tune %s --sizes 64,16M -o a/t.yaml "
                             "--algorithm \"a/it's slow\" && mv a b",
                             SLOW, SLOW),
                   0, "");
    json_t *rows = tt_expect_json(in_folder("TUTTI_TUNING=b/t.yaml tutti sim %s --collective "
                                            "allreduce --sizes 64,16M --json",
                                            SLOW),
                                  0);
    cr_expect_str_eq(text_in(rows, 1, "algorithm"), "b/it's slow");
    expect_output(in_folder("TUTTI_TUNING=b/t.yaml TUTTI_TRANSPORT=tcp TUTTI_DEBUG=info tutti run "
                            "-n 4 all_reduce_perf -b 1M -e 1M -n 1 -w 0 2>&1"),
                  "uses b/it's slow (line ");
    tt_expect_exit(
        in_folder("tutti tune cpu-ethernet --nodes 3 --sizes 64 -o u.yaml --algorithm b/it*"), 0,
        "passing over b/it's slow: ");
    tt_expect_exit(in_folder("sed -i 's/ranks: 4/ranks: 5/' b/t.yaml && TUTTI_TUNING=b/t.yaml "
                             "all_reduce_perf"),
                   1, "is for 4 ranks, not 5");
}

Test(command, a_live_job_tunes_itself)
{
    json_t *rows = tt_expect_json(
        in_folder("TUTTI_TUNING=t.yaml TUTTI_ALGORITHM=tree tutti run -n 2 tutti tune --collective "
                  "all --sizes 1000 --algorithm ring -o t.yaml --json"),
        0);
    cr_assert_eq(json_array_size(rows), 8);
    cr_expect_str_neq(text_in(rows, 0, "builtin"), "tree");
    for (size_t i = 0; i < 8; i++)
        cr_expect(number_in(rows, i, "time_us") > 0 &&
                  number_in(rows, i, "time_us") <= number_in(rows, i, "builtin_time_us"));
    expect_output(in_folder("TUTTI_TUNING=t.yaml TUTTI_DEBUG=info tutti run -n 2 all_reduce_perf "
                            "-b 1000 -e 1000 -n 1 -w 0 2>&1"),
                  "(line 4 of the tuning table)");
}

Test(command, mistakes_are_named_and_write_nothing)
{
    static const struct {
        const char *arguments;
        int status;
        const char *text;
    } cases[] = {
        {"synth --collective allreduce -o f", 2, "the topology is missing"},
        {"synth mi300x -o f", 2, "--collective is missing"},
        {"synth mi300x --collective allreduce", 2, "-o FILE is missing"},
        {"synth mi300x mi300x --collective allreduce -o f", 2, "second topology"},
        {"synth mi300x --collective gather -o f", 2, "gather"},
        {"synth mi300x --collective allreduce --size 0 -o f", 2, "--size"},
        {"synth mi300x --collective allreduce -o none/f", 1, "cannot write none/f"},
        {"synth mi300x --collective allreduce --slow gpu.9=1% -o f", 1, "nothing has this name"},
        {"synth mi300x --collective allreduce --cut node0/gpu.2 -o f", 1, "no links lead"},
        {"synth mi300x --collective allreduce --place 3 -o f", 1, "2 to 256 ranks, not 1"},
        {"synth mi300x --nodes 33 --collective allreduce -o f", 1, "not 264"},
        {"tune -o f", 1, "name a topology"},
        {"tune --nodes 2 -o f", 2, "the topology is missing"},
        {"tune mi300x", 2, "-o FILE is missing"},
        {"tune mi300x --device host -o f", 2, "--device is for a live job"},
        {"tune mi300x --collective allreduce,sendrecv -o f", 2, "sendrecv"},
        {"tune mi300x --algorithm rings -o f", 2, "'rings' is neither"},
        {"tune mi300x --algorithm pairwise -o f", 2, "none of these collectives"},
        {"tune cpu-ethernet -o f", 1, "one rank has nothing to tune"},
        {"run -n 2 tutti tune -o none/f", 1, "cannot write none/f"},
        {"run -n 2 tutti tune --device tpu -o f", 1, "no such device"},
        {"run -n 2 sh -c 'tutti tune --sizes 1${TUTTI_RANK}K -o f'", 1, "the ranks differ"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        tt_expect_exit(in_folder("tutti %s", cases[i].arguments), cases[i].status, cases[i].text);
    tt_expect_exit(in_folder("test ! -e f"), 0, "");
    expect_output(in_folder("tutti synth --help && tutti tune --help"), "--slow PART");
}
