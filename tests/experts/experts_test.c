#include "experts/scenarios.h"
#include "network/observe.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* With "mixed", five ranks are in nodes of different sizes. */
#define EXPERT_TEST(name)                                                                          \
    Test(experts, name)                                                                            \
    {                                                                                              \
        TT_RUN(name, .nranks = 1);                                                                 \
        TT_EACH_TRANSPORT (transport)                                                              \
            TT_RUN(name, .nranks = strcmp(transport, "mixed") ? 3 : 5, .transport = transport);    \
    }                                                                                              \
    Test(opencl, name)                                                                             \
    {                                                                                              \
        if (!tt_device_is_here("opencl"))                                                          \
            cr_skip_test("there is no OpenCL device");                                             \
        TT_RUN(name, .nranks = 3, .transport = "mixed", .device = "opencl,host");                  \
    }
TT_EXPERT_SCENARIOS(EXPERT_TEST)

static void misuse(tt_rank *self)
{
    tutti_comm *comm = self->comm;
    tutti_experts *e;
    TT_FAILS(tutti_experts_create(comm, 7, 2, 8, 8, &e), TUTTI_ERR_ARGUMENT,
             "7 experts do not divide among 2 ranks");
    TT_FAILS(tutti_experts_create(comm, 4, 5, 8, 8, &e), TUTTI_ERR_ARGUMENT, "top_k is 5");
    TT_FAILS(tutti_experts_create(comm, 4, 2, 0, 8, &e), TUTTI_ERR_ARGUMENT, "hidden is 0");
    TT_FAILS(tutti_experts_create(comm, 4, 2, SIZE_MAX, 8, &e), TUTTI_ERR_ARGUMENT, "the most is");
    TT_FAILS(tutti_experts_create(comm, 4, 2, 8, SIZE_MAX / 2, &e), TUTTI_ERR_ARGUMENT, "2^31");

    tt_layer l = tt_layer_create(self, tt_small_layer),
             other = tt_layer_create(self, tt_small_layer);
    int64_t *choices = (int64_t *)l.choices;
    int32_t *counts = (int32_t *)l.counts;
    tutti_routing *routing;
    e = l.experts;
    TT_FAILS(tt_layer_combine(&l, NULL), TUTTI_ERR_USAGE, "combine: there has been no dispatch");
    TT_FAILS(tutti_experts_save(e, &routing), TUTTI_ERR_USAGE, "no dispatch");
    TT_FAILS(tutti_dispatch(l.tokens, 6, TUTTI_INT8, choices, l.rows, counts, e, NULL),
             TUTTI_ERR_ARGUMENT, "dispatch: 6 tokens are more than max_tokens, which is 5");
    TT_FAILS(tutti_dispatch(l.tokens, 5, TUTTI_INT8, NULL, l.rows, counts, e, NULL),
             TUTTI_ERR_ARGUMENT, "choices is NULL");
    TT_FAILS(tutti_dispatch(l.rows + 8, 5, TUTTI_INT8, choices, l.rows, counts, e, NULL),
             TUTTI_ERR_ARGUMENT, "out overlaps tokens");
    TT_FAILS(tutti_dispatch(l.tokens, 5, TUTTI_INT8, choices, l.rows, counts, NULL, NULL),
             TUTTI_ERR_ARGUMENT, "the experts object is NULL");

    /* A dispatch that does not run leaves the last one to be undone. */
    tt_batch batch = {2, TT_WITH_GAPS};
    tt_layer_try(&l, batch, NULL);
    tt_layer_load(&l, batch);
    TT_OK(tutti_experts_save(e, &routing));
    TT_OK(tutti_group_start());
    TT_OK(tt_layer_dispatch(&l, (tt_batch){0}, NULL));
    TT_FAILS(tutti_experts_restore(e, routing), TUTTI_ERR_USAGE, "in a group");
    TT_OK(tutti_group_cancel());
    TT_FAILS(tutti_combine(l.results, (float *)l.weights, l.out, TUTTI_INT16, e, NULL),
             TUTTI_ERR_ARGUMENT, "int16 is not a float");
    TT_OK(tt_layer_combine(&l, NULL));
    tt_layer_check_combine(&l, batch);

    TT_FAILS(tutti_experts_restore(other.experts, routing), TUTTI_ERR_ARGUMENT, "another experts");
    TT_OK(tutti_routing_free(routing));
    TT_FAILS(tutti_experts_restore(e, routing), TUTTI_ERR_ARGUMENT, "was freed");
    tt_layer_destroy(&other);
    tt_layer_destroy(&l);
    TT_FAILS(tutti_experts_destroy(e), TUTTI_ERR_ARGUMENT, "was destroyed");
    TT_FAILS(tutti_experts_create(comm, 4, 2, 8 + (size_t)self->rank, 8, &e), TUTTI_ERR_MISMATCH,
             "top_k 2, hidden ");
}

Test(experts, bad_input_is_named_and_loses_nothing)
{
    TT_RUN(misuse, .nranks = 2);
}

static void disagree(tt_rank *self)
{
    tt_layer_shape shape = tt_small_layer;
    shape.nscales = (size_t)self->rank;
    tt_layer l = tt_layer_create(self, shape);
    tt_layer_load(&l, (tt_batch){0});
    TT_FAILS(tt_layer_dispatch(&l, (tt_batch){0}, NULL), TUTTI_ERR_MISMATCH,
             "dispatch(bfloat16, experts object 1, nscales 1)");
    tt_layer_destroy(&l);
}

Test(experts, ranks_that_disagree_are_told)
{
    TT_RUN(disagree, .nranks = 2);
}

/* All of a token's experts are in the other node, on both its ranks. */
static void count_bytes(tt_rank *self)
{
    enum { TOKENS = 32, HIDDEN = 1 << 16, EXPERTS = 8, ROWS = EXPERTS * TOKENS };
    size_t bytes = (size_t)ROWS * HIDDEN;
    char *out = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *tokens = calloc(TOKENS, HIDDEN);
    TT_CHECK(out != MAP_FAILED && tokens && madvise(out, bytes, MADV_NOHUGEPAGE) == 0);
    int64_t choices[TOKENS][4];
    int32_t counts[2];
    for (int c = 0; c < TOKENS * 4; c++)
        choices[c / 4][c % 4] = (self->rank < 2 ? 4 : 0) + c % 4;
    tutti_experts *e;
    TT_OK(tutti_experts_create(self->comm, EXPERTS, 4, HIDDEN, TOKENS, &e));
    size_t before = tt_bytes_sent("eth0");
    tt_meet(self);
    TT_OK(tutti_dispatch(tokens, TOKENS, TUTTI_UINT8, *choices, out, counts, e, NULL));
    tt_meet(self);
    double crossings = (double)(tt_bytes_sent("eth0") - before) / (2.0 * TOKENS * HIDDEN);
    TT_CHECKF(crossings > 0.99 && crossings < 1.3, "a token crossed %g times", crossings);

    static unsigned char resident[(size_t)ROWS * HIDDEN / 4096];
    size_t touched = 0;
    TT_CHECK(mincore(out, bytes, resident) == 0 && counts[0] == 2 * TOKENS);
    for (size_t page = 0; page < bytes / (size_t)getpagesize(); page++)
        touched += resident[page] & 1 ? (size_t)getpagesize() : 0;
    TT_CHECKF(touched == bytes / 2, "%zu of %zu bytes were touched", touched, bytes);
    free(tokens);
}

Test(experts, a_token_crosses_once_to_a_node_and_touches_only_its_rows)
{
    TT_NEED_HOSTS(2);
    TT_RUN(count_bytes, .nranks = 4);
    TT_RUN(every_shape_and_type_is_exact, .nranks = 4);
}
