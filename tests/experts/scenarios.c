#include "experts/scenarios.h"

static void *make_stream(tt_rank *self)
{
    void *stream;
    TT_NO_PROBLEM(self->session->adapter->create_stream(self->session, &stream));
    return stream;
}

static void drop_stream(tt_rank *self, void *stream)
{
    self->session->adapter->destroy_stream(self->session, stream);
}

void every_shape_and_type_is_exact(tt_rank *self)
{
    static const tt_layer_shape shapes[] = {
        {1, 1, 1, 1, 0, TUTTI_UINT8, TUTTI_FLOAT8_E5M2, 0},
        {4, 4, 256, 9, 2, TUTTI_FLOAT8_E4M3, TUTTI_BFLOAT16, 0},
        {3, 3, 77, 7, 5, TUTTI_INT16, TUTTI_FLOAT16, 1},
        {12, 11, 1100, 4, 0, TUTTI_FLOAT32, TUTTI_FLOAT32, 3},
        {2, 2, 33, 14, 1, TUTTI_INT64, TUTTI_FLOAT64, 1},
        {2, 2, 2500, 3, 0, TUTTI_BOOL, TUTTI_FLOAT8_E4M3, 5},
    };
    void *stream = make_stream(self);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        tt_layer layer = tt_layer_create(self, shapes[i]);
        for (tt_skew skew = 0; skew < TT_SKEWS; skew++)
            tt_layer_try(&layer, (tt_batch){i + skew / 2, skew},
                         skew % 2 ? stream : self->session->adapter->default_stream);
        tt_layer_destroy(&layer);
    }
    drop_stream(self, stream);
}

/* Blocks have more tiles than the executor's window, and the second shape has rows of several. */
void streams_that_drift_apart_are_merged(tt_rank *self)
{
    static const tt_layer_shape shapes[] = {
        {2, 2, 3001, 40, 3, TUTTI_UINT8, TUTTI_FLOAT64, 0},
        {2, 2, 50001, 3, 0, TUTTI_FLOAT32, TUTTI_FLOAT64, 0},
    };
    for (size_t i = 0; i < 2; i++) {
        tt_layer layer = tt_layer_create(self, shapes[i]);
        for (tt_skew skew = 0; skew < TT_SKEWS; skew++)
            tt_layer_try(&layer, (tt_batch){1, skew}, self->session->adapter->default_stream);
        tt_layer_destroy(&layer);
    }
}

/* The last rank makes the calls without a graph. */
void a_graph_is_replayed_with_other_choices(tt_rank *self)
{
    tt_layer layer = tt_layer_create(self, tt_small_layer);
    void *stream = make_stream(self);
    tutti_graph *graphs[2];
    for (int i = 0; i < 2; i++) {
        TT_OK(tutti_graph_begin());
        TT_OK(i ? tt_layer_combine(&layer, NULL) : tt_layer_dispatch(&layer, (tt_batch){0}, NULL));
        TT_OK(tutti_graph_end(&graphs[i]));
    }
    TT_FAILS(tutti_graph_launch(graphs[1], stream), TUTTI_ERR_USAGE, "no dispatch");
    for (uint64_t seed = 0; seed < 3; seed++) {
        tt_batch batch = {seed, seed == 1 ? TT_ALL_TO_FIRST : TT_EVENLY};
        if (self->rank == self->nranks - 1 && self->rank > 0) {
            tt_layer_try(&layer, batch, stream);
            continue;
        }
        tt_layer_load(&layer, batch);
        TT_OK(tutti_graph_launch(graphs[0], stream));
        TT_OK(tutti_graph_launch(graphs[1], stream));
        tt_layer_finish(&layer, stream);
        tt_layer_check_dispatch(&layer, batch);
        tt_layer_check_combine(&layer, batch);
    }
    tt_layer_destroy(&layer);
    TT_FAILS(tutti_graph_launch(graphs[0], stream), TUTTI_ERR_USAGE, "was destroyed");
    TT_OK(tutti_graph_destroy(graphs[0]));
    TT_OK(tutti_graph_destroy(graphs[1]));
    drop_stream(self, stream);
}

void saved_routings_outlive_later_dispatches(tt_rank *self)
{
    enum { LAYERS = 3 };
    tt_layer layer = tt_layer_create(self, tt_small_layer);
    void *stream = make_stream(self);
    tutti_routing *saved[LAYERS];
    for (uint64_t step = 0; step < 2; step++) {
        for (uint64_t i = 0; i < LAYERS; i++) {
            tt_layer_try(&layer, (tt_batch){LAYERS * step + i, TT_WITH_GAPS}, stream);
            TT_OK(tutti_experts_save(layer.experts, &saved[i]));
        }
        for (uint64_t i = LAYERS; i-- > 0;) {
            tt_batch batch = {LAYERS * step + i, TT_WITH_GAPS};
            tt_layer_try(&layer, (tt_batch){99, TT_EVENLY}, stream);
            tt_layer_load(&layer, batch);
            TT_OK(tutti_experts_restore(layer.experts, saved[i]));
            TT_OK(tt_layer_combine(&layer, stream));
            if (step == 0)
                TT_OK(tutti_routing_free(saved[i]));
            tt_layer_finish(&layer, stream);
            tt_layer_check_combine(&layer, batch);
        }
    }
    tt_layer_destroy(&layer);
    TT_FAILS(tutti_routing_free(saved[0]), TUTTI_ERR_ARGUMENT, "experts object destroyed");
    drop_stream(self, stream);
}

/* Two layers share a group. */
void queued_calls_outlive_their_object(tt_rank *self)
{
    static const tt_layer_shape wide = {1, 1, 7000, 2, 0, TUTTI_UINT8, TUTTI_FLOAT64, 0};
    tt_layer layers[] = {tt_layer_create(self, tt_small_layer), tt_layer_create(self, wide)};
    void *stream = make_stream(self);
    for (int i = 0; i < 2; i++)
        tt_layer_load(&layers[i], (tt_batch){1, TT_EVENLY});
    if (self->rank == 1)
        tt_await_signals(1);
    TT_OK(tutti_group_start());
    for (int i = 0; i < 4; i++)
        TT_OK(i < 2 ? tt_layer_dispatch(&layers[i], (tt_batch){1, TT_EVENLY}, stream)
                    : tt_layer_combine(&layers[i - 2], stream));
    TT_OK(tutti_group_end());
    for (int i = 2; i-- > 0; layers[i].experts = NULL)
        TT_OK(tutti_experts_destroy(layers[i].experts));
    if (self->rank == 0)
        tt_signal();
    tt_layer_finish(&layers[0], stream);
    for (int i = 0; i < 2; i++) {
        tt_layer_check_dispatch(&layers[i], (tt_batch){1, TT_EVENLY});
        tt_layer_check_combine(&layers[i], (tt_batch){1, TT_EVENLY});
        tt_layer_destroy(&layers[i]);
    }
    drop_stream(self, stream);
}

void a_bad_choice_fails_all_ranks(tt_rank *self)
{
    static const struct {
        int64_t choices[2];
        const char *words;
    } faults[] = {{{0, -2}, "token 3 of rank 0 chooses expert -2, which is out of range"},
                  {{(INT64_C(1) << 32) + 1, 0}, "expert 4294967297, which is out of range"},
                  {{1, 1}, "token 3 of rank 0 chooses expert 1 twice"}};
    tutti_comm *parent = self->comm;
    void *stream = make_stream(self);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        TT_OK(tutti_comm_split(parent, 0, 0, &self->comm));
        tt_layer layer = tt_layer_create(self, tt_small_layer);
        tt_layer_load(&layer, (tt_batch){0});
        tt_meet(self);
        if (self->rank == 0)
            tt_layer_upload(&layer, layer.choices + 3 * sizeof faults->choices, faults[i].choices,
                            sizeof faults->choices);
        TT_CHECK(tt_layer_dispatch(&layer, (tt_batch){0}, stream) != TUTTI_OK ||
                 tt_session_finish(self->session, self->comm, stream));
        TT_FAILS(tutti_comm_query(self->comm, NULL),
                 self->rank ? TUTTI_ERR_PEER : TUTTI_ERR_ARGUMENT, faults[i].words);
        tt_layer_destroy(&layer);
        TT_OK(tutti_comm_destroy(self->comm));
    }
    self->comm = parent;
    drop_stream(self, stream);
}
