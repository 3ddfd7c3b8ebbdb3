/* Who moves the messages. Threads that wait for requests do. When none has for a moment, the
 * progress thread takes over, so that a request ends although its owner computes. */
#pragma once

#include "messages/state.h"

extern const tt_task_ops tt_messages_task;

/* With the lock. One pass over the engaged partners; says whether anything moved. */
bool tt_messages_progress(tt_messages *messages);
/* Lets go of the lock, and leaves any work that remains to the progress thread. */
void tt_messages_leave(tt_messages *messages);
/* On the control thread: that rank cannot put its messages down until this one takes some. */
void tt_messages_hear_nudge(tutti_comm *comm, int rank);
