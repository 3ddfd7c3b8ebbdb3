/* A context's one thread for the tasks that no caller drives: calls in streams, proxies and
 * messages. It starts when one first needs it, and sleeps while none can move. */
#pragma once

#include "progress/driver.h"

/* Zero it and set `alarm` to start. */
typedef struct tt_progress_thread {
    tt_alarm *alarm;
    pthread_mutex_t lock;
    pthread_cond_t roused;
    tt_thread thread;
    _Atomic bool started, has_news;
    bool parked, stopping;
    tt_task *inbox;
} tt_progress_thread;

/* Does nothing if it is running. */
tutti_status tt_progress_start(tt_progress_thread *progress, tt_error *error);
/* From any thread, once it has started. With NULL it only ends its sleep. */
void tt_progress_submit(tt_progress_thread *progress, tt_task *task);
/* It has no task left. */
void tt_progress_stop(tt_progress_thread *progress);
