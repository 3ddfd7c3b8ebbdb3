/* The one waiting loop. A thread drives some tasks: it spins briefly, yields, and then sleeps until
 * a link or an alarm wakes it. Blocking calls, waits for requests and the progress thread use it.
 */
#pragma once

#include "base/list.h"
#include "ports/platform.h"

#include <pthread.h>
#include <stdatomic.h>

/* Wakes the threads that sleep on a context's tasks. It lends them their bells, so that descriptors
 * go by threads and not by communicators. */
typedef struct tt_alarm {
    pthread_mutex_t lock;
    _Atomic int count; /* of `asleep` */
    tt_dlist asleep;
    struct tt_bed *spare;
} tt_alarm;

void tt_alarm_open(tt_alarm *alarm);
void tt_alarm_close(tt_alarm *alarm);
/* Comes after the change that a sleeper is to see. `alarm` is a tt_alarm. */
void tt_alarm_ring(void *alarm);

typedef struct tt_task tt_task;

/* None of these waits for another rank. */
typedef struct tt_task_ops {
    tt_progress (*advance)(tt_task *task);
    /* Looks for the cause of a stall, and returns when to look again. With `set` a sleep follows,
     * and it adds what should end that. */
    double (*watch)(tt_task *task, double now, tt_wait_set *set);
    /* Follows the sleep, even if the task has finished meanwhile. */
    void (*disarm)(tt_task *task);
    /* Optional. Waits for its device, and says whether there was anything to wait for. */
    bool (*await_device)(tt_task *task);
    /* On the progress thread, which has then let go of it. */
    void (*retire)(tt_task *task);
} tt_task_ops;

/* The most that a task does while it waits, since others may need its core. */
typedef enum tt_manner { TT_SPINS, TT_YIELDS, TT_SLEEPS } tt_manner;

struct tt_task {
    const tt_task_ops *ops;
    tt_alarm *alarm;
    tt_manner manner;
    tt_task *next;
    int bell;      /* these two are set during a sleep */
    tt_dlist node; /* in the alarm */
};

typedef struct tt_driver {
    tt_task *live, *over;         /* lists */
    const _Atomic bool *has_news; /* optional: forbids a sleep. Whoever sets it rings the alarm */
    unsigned steps, spins;
    double idle_since, watched;
} tt_driver;

/* One pass over the live tasks, and a wait if none can move. */
void tt_driver_step(tt_driver *driver);
/* Steps until no task is live. */
void tt_driver_run(tt_driver *driver);
