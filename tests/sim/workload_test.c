#include "asking.h"

TestSuite(workload, .init = make_folder, .fini = remove_folder);

/* Its steps start at line 4. Teams of `across` have a rank in each node, and share the NICs. */
static tt_outcome replay(const char *steps, const char *flags)
{
    return in_folder("printf 'version: 1\\ngroups: {across: {stride: node}, inside: {size: 2}, "
                     "one: [0, 2], other: [1, 3]}\\nsteps:\\n%s\\n' >w && "
                     "tutti sim toy.yaml --workload w --json %s",
                     steps, flags);
}

static json_t *answers(const char *steps)
{
    return tt_expect_json(replay(steps, ""), 0);
}

Test(workload, a_call_costs_what_it_does_alone)
{
    double alone = number_in(ask("toy.yaml --collective allreduce --sizes 3M"), 0, "time_us");
    expect_us(answers("- {repeat: 3, steps: [{allreduce: 3 MiB}]}"), 0, "time_us", 3 * alone);
}

Test(workload, overlap_hides_the_shorter)
{
#define CALL "- {sendrecv: 10 MB, group: one"
    expect_us(answers(CALL "}\\n- {compute: 4 ms}"), 0, "time_us", 14000);
    expect_us(answers(CALL ", overlap: true}\\n- {compute: 4 ms}"), 0, "time_us", 10000);
    expect_us(answers(CALL ", overlap: true}\\n- {wait: other}\\n- {compute: 4 ms}"), 0, "time_us",
              10000);
    /* A blocking call waits for nothing but itself. */
    expect_us(answers(CALL ", overlap: true}\\n- {allreduce: 1 B}\\n- {compute: 4 ms}"), 0,
              "time_us", 10000);
    json_t *rows = answers(CALL ", overlap: true}\\n- {wait: all}\\n- {compute: 4 GFLOP}");
    expect_us(rows, 0, "time_us", 14000);
    expect_us(rows, 0, "compute_us", 4000);
    expect_us(rows, 0, "bottleneck_load", 10.0 / 14);
}

Test(workload, teams_share_links)
{
    json_t *rows = answers("- {sendrecv: 10 MB, group: across}");
    expect_us(rows, 0, "time_us", 20000);
    expect_us(rows, 0, "busbw_gbs", 0.5);
    expect_us(answers("- {sendrecv: 10 MB, group: inside}"), 0, "time_us", 100);
    /* The longer has the link to itself after 4 ms, in which it sent 2 MB. */
    expect_us(answers(CALL "}\\n- {sendrecv: 2 MB, group: other}"), 0, "time_us", 12000);
    /* Opposite directions do not meet. */
    expect_us(
        answers("- {broadcast: 10 MB, group: one}\\n- {broadcast: 10 MB, group: other, root: 1}"),
        0, "time_us", 10000);
}

Test(workload, a_pipeline_fills_and_drains)
{
    static const char steps[] = "- repeat: 5\\n  steps:\\n  - {recv: 1 B, peer: previous}\\n"
                                "  - {compute: 1 ms}\\n  - {send: 1 B, peer: next}";
    expect_us(answers(steps), 0, "time_us", 1000 * (5 + 3));
    expect_us(tt_expect_json(replay(steps, "--straggler 2=50%"), 0), 0, "time_us", 1000 * (10 + 3));
}

Test(workload, a_deadlock_names_the_stuck_step)
{
#define CROSSED(size)                                                                              \
    "- {send: " size ", group: one, peer: 1}\\n- {send: " size ", group: one, peer: 0}\\n"         \
    "- {recv: " size ", group: one, peer: 0}\\n- {recv: " size ", group: one, peer: 1}"
    tt_expect_exit(replay(CROSSED("1 MiB"), ""), 1,
                   "w:4: deadlock: rank 0 is stuck here: rank 2 never joins the send in group one");
    /* One message is buffered. */
    expect_us(answers(CROSSED("1 kB")), 0, "time_us", 1);
    tt_expect_exit(replay("- {recv: 1 B, peer: next, overlap: true}", ""), 1, "w:4: deadlock");
}

Test(workload, the_shipped_ones_run)
{
    static const char *const names[] = {"data-parallel", "tensor-pipeline", "mixture-of-experts"};
    for (size_t i = 0; i < 3; i++) {
        json_t *rows = tt_expect_json(
            in_folder("tutti sim toy.yaml --workload %s --json --report r", names[i]), 0);
        cr_expect_gt(number_in(rows, 0, "bound_us"), number_in(rows, 0, "compute_us"));
        cr_expect_geq(number_in(rows, 0, "time_us"), number_in(rows, 0, "bound_us") * (1 - 1e-9));
    }
    tt_expect_exit(in_folder("tutti sim toy.yaml --workload moe"), 1, " mixture-of-experts");
}

Test(workload, units_are_those_of_the_command_line)
{
    json_t *rows = tt_expect_json(replay("- {allreduce: 2M}\\nefficiency: 50%%", ""), 0);
    double time = number_in(rows, 0, "time_us");
    rows = tt_expect_json(replay("- {allreduce: 2097152 B}", ""), 0);
    cr_expect_eq(number_in(rows, 0, "time_us"), time);
    cr_expect_eq(number_in(ask("toy.yaml --collective allreduce --sizes 100MB"), 0, "bytes"), 1e8);
}

Test(workload, mistakes_have_their_lines)
{
    static const char *const mistakes[][2] = {
        {"- {alreduce: 1 B}", "w:4: unknown key \"alreduce\"; did you mean \"allreduce\"?"},
        {"- {allreduce: 1 B, root: 0}", "w:4: unknown key \"root\""},
        {"- {allreduce: 64}", "w:4: allreduce: \"64\" has no unit"},
        {"- {compute: -1 ms}", "is not from 0"},
        {"- {compute: NaN ms}", "is not a figure"},
        {"- {wait: acros}", "w:4: unknown group \"acros\"; did you mean \"across\"?"},
        {"- {send: 1 B, group: one, peer: 2}", "from 0 to 1"},
        {"- {send: 1 B}", "lacks \"peer\""},
        {"- {group: one}", "a step needs"},
        {"- {wait: all}\\nefficiency: 50", "w:5: efficiency: \"50\" has no unit"},
        {"- {wait: all}\\nefficiency: 150%%", "is not from 1% to 100%"},
        {"- {join: c, size: 1, place: 0}", "name the folder"},
        {"- &s {repeat: 2, steps: [*s]}", "nested more than"},
        {"- {repeat: 4000000, steps: [{repeat: 9, steps: [{wait: all}]}]}",
         "more than 4194304 steps"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        tt_expect_exit(replay(mistakes[i][0], ""), 1, mistakes[i][1]);
    tt_expect_exit(replay("- {wait: all}", "--place 0-2"), 1,
                   "w:2: group across needs a multiple of 2");
    tt_expect_exit(in_folder("tutti sim toy.yaml --workload ."), 1, "has no rank-0.yaml");
}

Test(workload, a_real_program_is_recorded_and_replayed)
{
    tt_expect_exit(in_folder("TUTTI_RECORD=job tutti run -n 4 '%s'", RECORDED), 0, "");
    const char *file = in_folder("sed -E '/compute/d; s/c[0-9a-f]{8}/C/' job/rank-3.yaml").out;
    cr_expect(strstr(file, "- {join: C, size: 2, place: 0}\n"
                           "- {wait: C}\n"
                           "- {broadcast: 1000000 B, group: C, root: 1}\n"
                           "- {send: 2000000 B, group: C, peer: 0, overlap: true}\n"
                           "- {recv: 2000000 B, group: C, peer: 2, overlap: true}\n"
                           "- {wait: C}\n"
                           "- {allgather: 40 B, group: C, overlap: true, blocks: [16]}\n"
                           "- {wait: all}\n"
                           "- {allreduce: 1 B, group: C}\n"),
              "%s", file);
    /* The program sleeps for 20 ms, and never less. */
    cr_expect_geq(number_in(ask("dgx-h100 --workload job"), 0, "compute_us"), 20000);
    /* Two broadcasts share a NIC for 2 ms, and then the sends take 2 ms. */
    tt_expect_exit(in_folder("sed -i /compute/d job/*"), 0, "");
    cr_expect_float_eq(number_in(ask("toy.yaml --workload job"), 0, "time_us"), 4000, 10);
    tt_expect_exit(in_folder("tutti sim toy.yaml --nodes 1 --workload job"), 1,
                   "4 ranks were recorded");

    tt_expect_exit(
        in_folder(
            "sed -i '$s/allreduce/alltoall/' job/rank-1.yaml; tutti sim toy.yaml --workload job"),
        1, "calls alltoall");
    tt_expect_exit(in_folder("sed -i '$d' job/rank-1.yaml; tutti sim toy.yaml --workload job"), 1,
                   "rank 1 never joins the allreduce");
    tt_expect_exit(in_folder("rm job/rank-3.yaml; tutti sim toy.yaml --workload job"), 1,
                   "has 4 ranks, and the job has 3");
    tt_expect_exit(in_folder("TUTTI_RECORD=toy.yaml tutti run -n 4 '%s'", RECORDED), 1,
                   "TUTTI_RECORD: cannot write toy.yaml/rank-");
}

Test(workload, a_long_recording_is_replayed_whole)
{
    tt_expect_exit(in_folder("TUTTI_RECORD=job tutti run -n 2 '%s' 20000", RECORDED), 0, "");
    tt_expect_exit(in_folder("grep -c allreduce job/rank-1.yaml >&2"), 0, "20000");
    tt_expect_exit(in_folder("sed -i '/compute/d; /allreduce/i - {compute: 1000000 ns}' job/*"), 0,
                   "");
    expect_us(ask("toy.yaml --workload job"), 0, "compute_us", 20000 * 1000);
    const char *edits[][2] = {{"39000s/.*/- {computer: 1 s}/", "rank-0.yaml:39000: unknown key"},
                              {"38000s/.*/- {compute: ]/", "rank-0.yaml:38000: "}};
    for (size_t i = 0; i < 2; i++)
        tt_expect_exit(in_folder("sed -i '%s' job/rank-0.yaml; tutti sim toy.yaml --workload job",
                                 edits[i][0]),
                       1, edits[i][1]);
    tt_expect_exit(in_folder("truncate -s 2G job/rank-1.yaml; tutti sim toy.yaml --workload job"),
                   1, "a recording may have 1 GiB");
}

Test(workload, a_recording_that_was_cut_short_says_so)
{
    tt_expect_exit(in_folder("TUTTI_RECORD=job tutti run -n 2 '%s' 3 && "
                             "sed -i '$c truncated: true' job/rank-1.yaml && "
                             "tutti sim toy.yaml --workload job",
                             RECORDED),
                   0, "the recording stopped before its program did");
}

Test(workload, a_recording_keeps_the_counts_of_each_rank)
{
    tt_expect_exit(in_folder("TUTTI_RECORD=job tutti run -n 4 '%s' uneven && "
                             "sed -i /compute/d job/* && cat job/rank-0.yaml >&2",
                             RECORDED),
                   0, "blocks: [0, 1000000, 1000000, 0]");
    /* Only a megabyte of the alltoall and half a megabyte of the scatter cross between nodes. */
    cr_expect_float_eq(number_in(ask("toy.yaml --workload job"), 0, "time_us"), 1500, 30);
    tt_expect_exit(in_folder("sed -i 's/0, 1000000, //' job/rank-0.yaml; "
                             "tutti sim toy.yaml --workload job"),
                   1, "blocks must be a list of 4");
}
