/* Bodies for 2 or more ranks, which the race detector runs too. */
#pragma once

#include "support/ranks.h"

#define TT_WINDOW_SCENARIOS(X)                                                                     \
    X(a_signal_follows_puts_of_every_size)                                                         \
    X(the_target_need_not_be_in_a_call)                                                            \
    X(all_ranks_write_and_read_all_windows)                                                        \
    X(the_end_of_a_window_completes_its_puts)                                                      \
    X(signals_are_counted_and_need_no_window)                                                      \
    X(accesses_run_in_streams_and_graphs)                                                          \
    X(accesses_run_beside_messages_and_collectives)

#define TT_DECLARE_WINDOW_SCENARIO(name) tt_body name;
TT_WINDOW_SCENARIOS(TT_DECLARE_WINDOW_SCENARIO)
