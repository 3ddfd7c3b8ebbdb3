/* Bodies for jobs of 3 ranks. Criterion runs them on processes, and test_races on threads. */
#pragma once

#include "support/ranks.h"

#define TT_MESSAGE_SCENARIOS(X)                                                                    \
    X(every_size_arrives_whether_early_or_awaited)                                                 \
    X(tags_match_in_any_order_and_each_keeps_its_own)                                              \
    X(a_receive_from_any_rank_says_what_came)                                                      \
    X(messages_never_match_send_and_recv)                                                          \
    X(a_late_tag_matches_past_more_than_can_be_held)                                               \
    X(requests_move_while_their_owner_is_away)                                                     \
    X(threads_exchange_messages_beside_a_collective)                                               \
    X(running_out_of_time_leaves_the_request_usable)                                               \
    X(a_cancelled_receive_passes_its_message_on)                                                   \
    X(a_cancelled_send_arrives_whole_or_not_at_all)                                                \
    X(a_message_that_does_not_fit_fails_both_ranks)                                                \
    X(a_request_that_outlives_its_communicator_is_refused)                                         \
    X(an_abort_ends_a_wait)                                                                        \
    X(misuse_of_messages_is_named)

#define TT_DECLARE_MESSAGE_SCENARIO(name) tt_body name;
TT_MESSAGE_SCENARIOS(TT_DECLARE_MESSAGE_SCENARIO)
