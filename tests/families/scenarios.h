/* Bodies for jobs of 3 ranks. Criterion runs them on processes, and test_races on threads. */
#pragma once

#include "support/ranks.h"

#define TT_FAMILY_SCENARIOS(X)                                                                     \
    X(a_failure_with_messages_half_sent_spares_the_siblings)                                       \
    X(a_full_queue_holds_up_no_sibling)                                                            \
    X(a_blocked_callback_holds_up_no_sibling)                                                      \
    X(siblings_work_on_threads_of_their_own)                                                       \
    X(children_outlive_their_parent)

#define TT_DECLARE_FAMILY_SCENARIO(name) tt_body name;
TT_FAMILY_SCENARIOS(TT_DECLARE_FAMILY_SCENARIO)
