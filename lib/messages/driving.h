/* Who moves the messages. Threads that wait for requests do. When none has for a moment, the
 * progress thread takes over, so that a request ends although its owner computes. */
#pragma once

#include "messages/state.h"

extern const tt_task_ops tt_messages_task;

/* With the lock. One pass over the engaged partners; says whether anything moved. */
bool tt_messages_progress(tt_messages *messages);
/* With the lock. This thread is about to drive, so the progress thread stands back. */
static inline void tt_messages_take_over(tt_messages *messages)
{
    /* Relaxed: only the lock's holder writes it, and it only makes that thread rest. */
    atomic_store_explicit(&messages->waits,
                          atomic_load_explicit(&messages->waits, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (messages->background.asleep)
        tt_alarm_ring(messages->task.alarm);
    messages->background.asleep = false;
}

/* With the lock. Has the progress thread attend, if there is work that nobody sleeps on. */
void tt_messages_hand_over(tt_messages *messages);
/* Lets go of the lock, and leaves any work that remains to the progress thread. */
void tt_messages_leave(tt_messages *messages);
/* With the lock, for a thread that sleeps on the links. Returns what to disarm. */
unsigned tt_messages_arm(tt_messages *messages, tt_wait_set *set);
/* Without the lock. A thread that goes on driving hands nothing over. */
void tt_messages_disarm(tt_messages *messages, unsigned armed, bool hands_over);
/* On the control thread: that rank cannot put its messages down until this one takes some. */
void tt_messages_hear_nudge(tutti_comm *comm, int rank);
