#include "load/forced.h"
#include "research/texts.h"
#include "select/select.h"

#include <unistd.h>

static void assert_same(tt_schedule *a, tt_schedule *b, const char *name)
{
    bool same = a->nsteps == b->nsteps && a->noperands == b->noperands && a->nwaits == b->nwaits &&
                a->nlinks == b->nlinks && a->widest == b->widest &&
                a->chunks_per_block == b->chunks_per_block &&
                a->scratch_chunks >= b->scratch_chunks;
    for (uint32_t s = 0; same && s < a->nsteps; s++) {
        a->steps[s].shape %= a->chunks_per_block;
        b->steps[s].line = 0;
        same = memcmp(&a->steps[s], &b->steps[s], sizeof(tt_step)) == 0;
    }
    for (uint32_t o = 0; same && o < a->noperands; o++) {
        const tt_operand *x = &a->operands[o], *y = &b->operands[o];
        same = x->space == y->space &&
               (x->space == TT_LINK
                    ? !memcmp(&a->links[x->index], &b->links[y->index], sizeof *a->links)
                    : x->index == y->index);
    }
    if (!same)
        cr_assert_fail("%s: %s of %d ranks, rank %d", name, tt_collectives[a->collective].name,
                       a->nranks, a->rank);
}

static void round_trip(const tt_algorithm *algorithm, tt_request request)
{
    char *text = saved(algorithm, request);
    if (!text)
        return;
    tt_script script;
    tt_error error;
    cr_assert_eq(admit(&script, text, &error), TUTTI_OK, "%s: %s", algorithm->name, error.text);
    for (int i = 0; i < 2 * request.nranks; i++) {
        tt_schedule built, loaded;
        request.rank = i / 2;
        request.in_place = i % 2;
        if (tt_algorithm_build(algorithm, request, &built, &error) != TUTTI_OK) {
            cr_assert_not(tt_script_serves(&script, request.in_place));
            continue;
        }
        if (tt_script_build(&script, request.rank, request.in_place, &loaded, &error) != TUTTI_OK)
            abort();
        assert_same(&built, &loaded, algorithm->name);
        tt_schedule_free(&built);
        tt_schedule_free(&loaded);
    }
    tt_script_free(&script);
    free(text);
}

Test(files, every_built_in_schedule_comes_back_as_it_was_saved)
{
    static const int labels[] = {0, 0, 1, 2, 2, 2, 1, 0, 3, 3, 3}, sizes[] = {1, 2, 5, 8, 11};
    for (size_t i = 0; i < TT_LENGTH(sizes); i++) {
        tt_node_layout layout;
        tt_error error;
        cr_assert_eq(tt_layout_init(&layout, sizes[i], labels, 4, &error), TUTTI_OK);
        tt_request r = {.nranks = sizes[i], .channels = 1 + (int)i % 2, .layout = &layout};
        for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++) {
            for (r.collective = 0; r.collective < TT_BARRIER; r.collective++) {
                r.root = tt_collectives[r.collective].rooted ? sizes[i] / 2 : 0;
                round_trip(*entry, r);
            }
        }
        tt_layout_free(&layout);
    }
}

Test(files, the_samples_prove_and_run)
{
    tt_verdict exchange = text_proves(sample("exchange.schedule"));
    cr_assert(exchange.same_bits && exchange.rank_order && exchange.rounds == 1);
    tt_verdict relay = text_proves(sample("relay.schedule"));
    cr_assert(!relay.rank_order && relay.rounds == 2);
    cr_assert_not(text_proves(edited(sample("exchange.schedule"), "input[0..1] + rank 1",
                                     "rank 1 + input[0..1]"))
                      .same_bits);
}

Test(files, spelling_is_free)
{
    text_proves(
        "\ufeff# first\r\n\r\nTutti-Schedule 1\r\nranks\t1 # one\r\nCollective ALLREDUCE\r\n"
        "Rank 0 :\r\ninput [ 0 .. 0 ]->output[0]\r\nEND");
    text_proves("tutti-schedule 1\ncollective allreduce\nranks 1\nrank 0 in  place:\n"
                "rank 0 out\tof\tplace:\ninput[0] -> output[0]\nend");
}

Test(files, mistakes_have_their_place)
{
    static const char *const cases[][3] = {
        {"tutti-schedule 1", "schedule 1", "FILE:1: this is no schedule"},
        {"schedule 1", "schedule 2", "FILE:1: the file has version 2"},
        {"allreduce", "barrier", "FILE:3: expected one of allreduce, reduce,"},
        {"ranks 2", "", "expected \"ranks N\""},
        {"ranks 2", "ranks 3", "FILE: rank 2 of its 3 ranks is missing"},
        {"ranks 2", "ranks 1", "FILE:8: rank 1 is out of range"},
        {"ranks 2", "ranks 99999999999999999999", "FILE:4: ranks 99999999999999999999 is out of"},
        {"ranks 2", "ranks 2.5", "FILE:4: expected the end of the line, not \".5\""},
        {"chunks 2", "ranks 2", "FILE:5: line 4 has already given \"ranks\""},
        {"chunks 2", "root 1", "FILE:5: allreduce has no root"},
        {"chunks 2", "chunks 16777216", "too large to prove"},
        {"chunks 2", "chunk 2", "FILE:5: expected a heading such as \"rank 0:\""},
        {"rank 1:", "rank 0:", "FILE:11: rank 0 already has its steps"},
        {"rank 1:", "rank 1 in place:", "rank 1 has no steps out of place, but others have"},
        {"+ input[1]", "+ input[2]", "FILE:16: input[2] is out of range: rank 1's input ends with"},
        {"+ input[1]", "+ input[-1]", "FILE:16: expected a whole number"},
        {"+ input[1]", "+ input[0]", "FILE:16: rank 1's input[0] and output[1] lie at different"},
        {"+ input[1]", "+ input[0..1]", "FILE:16: rank 1's scratch[1] and input[0..1] differ in"},
        {"-> rank 1", "-> rank 0", "FILE:8: rank 0 has no link to itself"},
        {"-> rank 1", "-> rank 1 (channel 32)", "FILE:8: rank 0 names channel 32"},
        {"-> scratch[0..1]", "-> rank 0", "FILE:14: a step of rank 1 needs input, output or"},
        {"end", "end\nend", "FILE:19: expected nothing after"},
    };
    const char *text = sample("exchange.schedule");
    for (size_t i = 0; i < TT_LENGTH(cases); i++)
        text_fails(edited(text, cases[i][0], cases[i][1]), cases[i][2]);
    text = sample("relay.schedule");
    text_fails(edited(text, "root 1", "root 3"), "FILE:5: root 3 is out of range for 3 ranks");
    text_fails(edited(text, "root 1", "root 0"), "FILE:15: rank 1 has no output");
    text_fails("tutti-schedule 1\ncollective broadcast\nranks 1\nrank 0 in place:\nend",
               "must run both in and out of place");
}

Test(files, a_truncated_file_is_never_accepted)
{
    const char *names[] = {"exchange.schedule", "relay.schedule",
#ifdef TT_HAVE_EXPAT
                           "halves.xml"
#endif
    };
    for (size_t i = 0; i < TT_LENGTH(names); i++) {
        char *text = strdup(sample(names[i]));
        for (size_t length = strlen(text) - 1; length-- > 0;) {
            text[length] = '\0';
            text_fails(text, "FILE:");
        }
        free(text);
    }
}

Test(files, a_wrong_result_names_rank_chunk_and_line)
{
    const char *text = sample("exchange.schedule");
    text_fails(edited(text, "scratch[1] + input[1]", "input[1]"),
               "rank 1's output[1] lacks rank 0's input[1]; the last to write it is rank 1 (line "
               "16: input[1] -> output[1])");
    text_fails(edited(text, "scratch[1] + input[1]", "scratch[1] + input[1] + scratch[1]"),
               "rank 1's output[1] holds rank 0's input[1] twice");
    text_fails(edited(text, "scratch[1] + input[1]", "scratch[2] + input[1]"),
               "(line 16: scratch[2] + input[1] -> output[1]) reads scratch[2], which nothing");
    text_fails(edited(text, "-> output[1]", "-> input[1]"), "writes the input");
}

static const char *pair(const char *collective, const char *ranks)
{
    return edited(edited("tutti-schedule 1\ncollective C\nranks 2\nR\nend", "R", ranks), "C",
                  collective);
}

Test(files, a_deadlock_names_its_cycle)
{
    text_fails(pair("allreduce", "rank 0:\ninput[0] -> rank 1\ninput[0] + rank 1 -> output[0]\n"
                                 "rank 1:\ninput[0] -> rank 0\nrank 0 + input[0] -> output[0]"),
               "in place, where input and output are one buffer: deadlock: rank 0 (line 6: "
               "output[0] + rank 1 -> output[0]) waits for what it lent to be released by rank 1 "
               "(line 9: rank 0 + output[0] -> output[0]), which waits for what it lent to be "
               "released by rank 0 (line 6");
}

/* Each of these is right with all ranks in place, and with none. */
Test(files, every_mix_of_placements_is_proved)
{
    const char *takes_turns =
        pair("allreduce",
             "rank 0 out of place:\ninput[0] -> rank 1 buffered\ninput[0] + rank 1 -> output[0]\n"
             "rank 1 out of place:\nrank 0 -> scratch[0]\ninput[0] -> rank 0 buffered\n"
             "scratch[0] + input[0] -> output[0]\n"
             "rank 0 in place:\nrank 1 -> scratch[0]\ninput[0] -> rank 1 buffered\n"
             "input[0] + scratch[0] -> output[0]\n"
             "rank 1 in place:\ninput[0] -> rank 0 buffered\nrank 0 + input[0] -> output[0]");
    text_fails(takes_turns, "with only some ranks in place: deadlock");
    text_fails(pair("allreduce", "rank 0:\ninput[0] -> rank 1 buffered\nrank 1 -> output[0]\n"
                                 "rank 1 out of place:\nrank 0 + input[0] -> output[0], rank 0\n"
                                 "rank 1 in place:\ninput[0] + rank 0 -> output[0], rank 0"),
               "with only some ranks in place: rank 1 (line 8");
    text_fails(pair("allgather",
                    "rank 0 out of place:\ninput[0] -> output[0], rank 1\n"
                    "rank 1 -> output[1]\n"
                    "rank 0 in place:\ninput[0] -> rank 1 (channel 1)\nrank 1 -> output[1]\n"
                    "rank 1 out of place:\ninput[0] -> output[1], rank 0\nrank 0 -> output[0]\n"
                    "rank 1 in place:\ninput[0] -> rank 0\nrank 0 (channel 1) -> output[0]"),
               "rank 0 uses other links in place");
}

Test(files, a_premultiplied_sum_would_be_right)
{
    text_fails("tutti-schedule 1\ncollective allreduce\nranks 1\nchunks 2\nrank 0 in place:\n"
               "input[1] -> scratch[0]\nscratch[0] -> output[1]\noutput[0..1] -> scratch[0..1]\n"
               "scratch[0..1] -> output[0..1]\nend",
               "premultiplied");
}

static const tt_algorithm *load(const char *path)
{
    const tt_algorithm *algorithm;
    tt_error error;
    cr_assert_eq(tt_algorithm_load(path, &algorithm, &error), TUTTI_OK, "%s", error.text);
    return algorithm;
}

Test(files, the_digest_is_of_the_steps)
{
    const char *text = sample("exchange.schedule"), *path = file_with(text);
    cr_assert_eq(load(path), load(path));
    cr_assert_eq(load(path)->digest, load(file_with(edited(text, "# Two", "\n# 2")))->digest);
    cr_assert_neq(load(path)->digest, load(file_with(edited(text, "lane 1", "lane 0")))->digest);
}

Test(files, a_file_binds_only_its_collective_and_beats_a_bare_name)
{
    const char *path = file_with(sample("exchange.schedule"));
    tt_forced forced;
    tt_error error;
    cr_assert_eq(tt_forced_parse(&forced, edited("F, tree", "F", path), "", &error), TUTTI_OK);
    cr_assert(forced.algorithm[TT_ALLREDUCE] == load(path) &&
              forced.algorithm[TT_BARRIER] == &tt_tree);
    cr_assert_neq(tt_forced_parse(&forced, edited("reduce:F", "F", path), "", &error), TUTTI_OK);
    assert_contains(error.text, "has no reduce");
}

Test(files, what_cannot_be_read_says_why)
{
    const char *huge = file_with("");
    cr_assert_eq(truncate(huge, (off_t)1 << 40), 0);
    const char *cases[][2] = {{huge, "larger than 256 MiB"},
                              {SAMPLES, "Is a directory"},
                              {SAMPLES "/absent.xml", "absent.xml: cannot open it: No such file"},
                              {file_with(""), ":1: this is no schedule"}};
    for (size_t i = 0; i < TT_LENGTH(cases); i++) {
        const tt_algorithm *algorithm;
        tt_error error;
        cr_assert_eq(tt_algorithm_load(cases[i][0], &algorithm, &error), TUTTI_ERR_ARGUMENT);
        assert_contains(error.text, cases[i][1]);
    }
}

Test(files, the_manuals_example_is_right)
{
    char *start = strstr(sample("../../../docs/schedules.md"), "tutti-schedule 1");
    *strstr(start, "```") = '\0';
    text_proves(start);
}
