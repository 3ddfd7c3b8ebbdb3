/* Bodies for any devices, and up to five ranks. */
#pragma once

#include "experts/layer.h"

#define TT_EXPERT_SCENARIOS(X)                                                                     \
    X(every_shape_and_type_is_exact)                                                               \
    X(streams_that_drift_apart_are_merged)                                                         \
    X(a_graph_is_replayed_with_other_choices)                                                      \
    X(saved_routings_outlive_later_dispatches)                                                     \
    X(queued_calls_outlive_their_object)                                                           \
    X(a_bad_choice_fails_all_ranks)

#define TT_DECLARE_EXPERT_SCENARIO(name) tt_body name;
TT_EXPERT_SCENARIOS(TT_DECLARE_EXPERT_SCENARIO)

static const tt_layer_shape tt_small_layer = {2, 2, 24, 5, 0, TUTTI_BFLOAT16, TUTTI_BFLOAT16, 0};
