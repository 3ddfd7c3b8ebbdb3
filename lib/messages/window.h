/* The memory that a communicator's peers may write and read. */
#pragma once

#include "messages/state.h"

enum { TT_MOST_WINDOWS = (1 << 30) - 1 };

/* For the communicator's user. Peers may reach the window from now on. */
tutti_status tt_window_add(tutti_comm *comm, void *base, size_t bytes, uint32_t *number,
                           tt_error *error);
/* Once no peer's access is on its way, or the communicator has failed. */
void tt_window_remove(tutti_comm *comm, uint32_t number);
/* Whether a window lies in these bytes. */
bool tt_windows_use(tutti_comm *comm, const void *memory, size_t bytes);

/* With the messages' lock. NULL if there is none. */
const tt_window *tt_window_find(const tt_messages *messages, uint32_t number);
