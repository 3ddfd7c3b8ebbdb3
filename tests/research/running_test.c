/* Files and plug-ins on real ranks. */
#include "support/trial.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct expectation {
    const char *kind;
    int root;
    bool serves[2];      /* out of place, and in place */
    const char *refusal; /* of the placements that it does not serve */
} expectation;

static void try_both_placements(tt_rank *self)
{
    static const struct {
        size_t count;
        tutti_dtype dtype;
        tutti_op op;
    } calls[] = {{1, TUTTI_INT32, TUTTI_SUM},
                 {1001, TUTTI_FLOAT16, TUTTI_AVG},
                 {777, TUTTI_INT64, TT_PREMULTIPLIED},
                 {200003, TUTTI_UINT8, TUTTI_MAX}};
    const expectation *e = self->job->argument;
    const tt_kind *kind = tt_kind_named(e->kind);
    for (size_t i = 0; i < 2 * sizeof calls / sizeof *calls; i++) {
        tt_case c = {kind, calls[i / 2].count, calls[i / 2].dtype, TUTTI_SUM, e->root, TT_EXACT, i};
        c.op = kind->origin == TT_FROM_ALL ? calls[i / 2].op : TUTTI_SUM;
        bool mixes = e->serves[0] && e->serves[1];
        tt_placement placement = {.in_place = (i + (mixes ? (size_t)self->rank : 0)) % 2};
        if (e->serves[placement.in_place]) {
            tt_try(self, c, placement);
        } else if (!placement.in_place || kind->has_in_place) {
            tt_trial trial = tt_trial_prepare(self, c, placement);
            TT_FAILS(tt_trial_call(&trial), TUTTI_ERR_UNSUPPORTED, e->refusal);
            tt_trial_finish(&trial, TT_REFUSED);
        }
    }
    TT_OK(tutti_barrier(self->comm, NULL));
    tutti_comm *child;
    TT_OK(tutti_comm_split(self->comm, 0, 0, &child));
    TT_OK(tutti_comm_destroy(child));
}

#define EXPECT(path, ranks, reproduces, ...)                                                       \
    TT_RUN(try_both_placements, .nranks = (ranks), .algorithm = (path), .transport = "mixed",      \
           .reproducible = (reproduces), .argument = &(expectation){__VA_ARGS__})

Test(running, a_file_serves_what_it_is_for_and_refuses_the_rest)
{
    const char *exchange = SAMPLES "/exchange.schedule", *relay = SAMPLES "/relay.schedule";
    EXPECT(exchange, 2, false, "allreduce", 0, {true, true}, NULL);
    EXPECT(exchange, 2, true, "allreduce", 0, {true, true}, NULL);
    EXPECT(exchange, 3, false, "allreduce", .refusal = "on 3 ranks: it is for 2 ranks");
    EXPECT(relay, 3, false, "reduce", 1, {true, true}, NULL);
    EXPECT(relay, 3, false, "reduce", 2, .refusal = "its root is rank 1, not rank 2");
    EXPECT(relay, 3, true, "reduce", 1, .refusal = "TUTTI_REPRODUCIBLE");
}

#ifdef TT_HAVE_EXPAT
Test(running, msccls_published_files)
{
    static const struct {
        const char *name, *kind;
        int nranks;
        bool in_place;
    } files[] = {{"allreduce-ring-8", "allreduce", 8, true},
                 {"allreduce-allpairs-4", "allreduce", 4, true},
                 {"allgather-hier-4", "allgather", 4, false},
                 {"alltoall-8", "alltoall", 8, false}};
    if (!getenv("TUTTI_TEST_DATA"))
        cr_skip_test("TUTTI_TEST_DATA does not name a folder with msccl/");
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        char path[2048];
        bool in_place = files[i].in_place;
        snprintf(path, sizeof path, "%s/msccl/%s.xml", getenv("TUTTI_TEST_DATA"), files[i].name);
        EXPECT(path, files[i].nranks, false, files[i].kind, 0, {!in_place, in_place},
               in_place ? "it runs only in place" : "it runs only out of place");
    }
}
#endif

Test(running, a_plug_in_is_proved_for_each_number_of_ranks)
{
    setenv("TUTTI_PLUGINS", PLUGINS "/hub.so", 1);
    EXPECT("hub", 3, true, "allreduce", 0, {true, true}, NULL);
    EXPECT("allreduce:hub", 2, true, "allreduce", .refusal = "TUTTI_REPRODUCIBLE");
    EXPECT(PLUGINS "/hub.so", 4, false, "allreduce", 0, {true, false}, "only out of place");
    EXPECT("hub", 5, false, "allreduce", .refusal = "rank 0's output[0] lacks rank 0's input[0]");
    EXPECT("hub", 6, false, "allreduce",
           .refusal = "plugin.c:40: rank 0 names 1 chunks from input[-1]");
    EXPECT("hub", 8, false, "allreduce", .refusal = "that is too many ranks");
}

static void ask_about_hub(tt_rank *self)
{
    char text[400];
    TT_OK(tutti_comm_explain(self->comm, "allreduce", 64, text, sizeof text));
    TT_CHECK((strstr(text, "hub") != NULL) == *(const bool *)self->job->argument);
    tt_try(self, (tt_case){tt_kind_named("allreduce"), 16, TUTTI_INT32, TUTTI_SUM, 0, TT_EXACT, 1},
           (tt_placement){.in_place = true});
}

/* Among the few that fold in rank order, it is always named as the winner or as a rival. */
Test(running, a_plug_in_competes_where_it_is_right_in_both_placements)
{
    setenv("TUTTI_PLUGINS", PLUGINS "/hub.so", 1);
    for (int nranks = 2; nranks <= 5; nranks++)
        TT_RUN(ask_about_hub, .nranks = nranks, .reproducible = true,
               .argument = &(bool){nranks == 3});
}

static void init_with_own_file(tt_rank *self)
{
    const char *const *paths = self->job->argument;
    self->config.algorithm = paths[self->rank];
    tutti_status status = tutti_comm_init(&self->comm, &self->id, 2, self->rank, &self->config);
    if (paths[2])
        TT_FAILS(status, TUTTI_ERR_MISMATCH, "rank 1", paths[2]);
    else
        TT_OK(status);
}

Test(running, ranks_compare_contents_and_not_paths)
{
    const char *same[] = {SAMPLES "/exchange.schedule", SAMPLES "/./exchange.schedule", NULL};
    TT_RUN(init_with_own_file, .nranks = 2, .unjoined = true, .argument = same);
    const char *other[] = {PLUGINS "/hub.so", PLUGINS "/hub_again.so", "plug-ins"};
    TT_RUN(init_with_own_file, .nranks = 2, .unjoined = true, .argument = other);
}
