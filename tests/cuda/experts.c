/* Dispatch and combine. */
#include "experts/scenarios.h"
#include "suite.h"

#define SCENARIO(name, body)                                                                       \
    static const char *name(void)                                                                  \
    {                                                                                              \
        RUN(body, 2, .device = "cuda");                                                            \
        RUN(body, 3, .device = "cuda,host,cuda", .transport = "mixed");                            \
        return NULL;                                                                               \
    }
SCENARIO(tiles, streams_that_drift_apart_are_merged)
SCENARIO(graph, a_graph_is_replayed_with_other_choices)
SCENARIO(saved, saved_routings_outlive_later_dispatches)
SCENARIO(queued, queued_calls_outlive_their_object)
SCENARIO(bad_choice, a_bad_choice_fails_all_ranks)

static const char *shapes(void)
{
    RUN(every_shape_and_type_is_exact, 1, .device = "cuda");
    RUN(every_shape_and_type_is_exact, 4, .device = "cuda", .transport = "mixed");
    RUN(every_shape_and_type_is_exact, 2, .device = "cuda,host");
    return NULL;
}

static void replay(tt_rank *self)
{
    tt_layer layer = tt_layer_create(self, tt_small_layer);
    void *stream = make_stream(self);
    tutti_routing *routing;
    begin_capture(stream);
    TT_OK(tt_layer_dispatch(&layer, (tt_batch){0}, stream));
    TT_OK(tt_layer_combine(&layer, stream));
    CUgraphExec executable = end_capture(stream);
    for (uint64_t seed = 0; seed < 3; seed++) {
        tt_batch batch = {seed, seed == 1 ? TT_ALL_TO_FIRST : TT_EVENLY};
        tt_layer_load(&layer, batch);
        CU(FROM_DRIVER(cuGraphLaunch, 10000)(executable, stream));
        finish(self, stream);
        tt_layer_check_dispatch(&layer, batch);
        tt_layer_check_combine(&layer, batch);
        tt_layer_try(&layer, (tt_batch){seed, TT_WITH_GAPS}, stream);
    }
    TT_FAILS(tutti_experts_save(layer.experts, &routing), TUTTI_ERR_USAGE, "next replay");
    tt_layer_destroy(&layer);
}

static const char *captured(void)
{
    RUN(replay, 3, .device = "cuda", .transport = "mixed");
    return NULL;
}

const scenario expert_scenarios[] = {
    {"experts/shapes", shapes},         {"experts/tiles", tiles},
    {"experts/graph", graph},           {"experts/captured", captured},
    {"experts/saved", saved},           {"experts/queued", queued},
    {"experts/bad_choice", bad_choice}, {NULL, NULL},
};
