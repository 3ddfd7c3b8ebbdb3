#include "progress/driver.h"

enum { SPINS = 512, STEPS_A_LOOK = 256 };
#define YIELD_SECONDS 2e-3
#define WATCH_SECONDS 0.01

/* What a sleep needs. It is kept, so that the next allocates nothing. */
typedef struct tt_bed {
    int bell;
    tt_wait_set set;
    struct tt_bed *next;
} tt_bed;

void tt_alarm_open(tt_alarm *alarm)
{
    *alarm = (tt_alarm){.lock = PTHREAD_MUTEX_INITIALIZER};
    tt_dlist_init(&alarm->asleep);
}

void tt_alarm_close(tt_alarm *alarm)
{
    tt_assert(alarm->count == 0);
    for (tt_bed *bed; (bed = alarm->spare); free(bed)) {
        alarm->spare = bed->next;
        tt_bell_close(bed->bell);
        free(bed->set.entries.items);
    }
}

void tt_alarm_ring(void *argument)
{
    tt_alarm *alarm = argument;
    /* Sequentially consistent, as in `enlist`: a sleeper is counted here, or sees the change. */
    if (alarm->count == 0)
        return;
    pthread_mutex_lock(&alarm->lock);
    int last = -1;
    TT_EACH_NODE (node, &alarm->asleep) {
        int bell = TT_CONTAINER(node, tt_task, node)->bell;
        if (bell != last)
            tt_bell_ring(last = bell);
    }
    pthread_mutex_unlock(&alarm->lock);
}

/* NULL if memory or descriptors have run out. */
static tt_bed *take_bed(tt_alarm *alarm)
{
    pthread_mutex_lock(&alarm->lock);
    tt_bed *bed = alarm->spare;
    if (bed)
        alarm->spare = bed->next;
    pthread_mutex_unlock(&alarm->lock);
    if (bed || !(bed = calloc(1, sizeof *bed)) ||
        tt_bell_open(&bed->bell, &(tt_error){0}) == TUTTI_OK)
        return bed;
    free(bed);
    return NULL;
}

static void return_bed(tt_alarm *alarm, tt_bed *bed)
{
    bed->set.entries.count = 0;
    tt_bell_silence(bed->bell);
    pthread_mutex_lock(&alarm->lock);
    bed->next = alarm->spare;
    alarm->spare = bed;
    pthread_mutex_unlock(&alarm->lock);
}

static void enlist(tt_task *task, int bell)
{
    task->bell = bell;
    pthread_mutex_lock(&task->alarm->lock);
    tt_dlist_insert(&task->alarm->asleep, &task->node);
    task->alarm->count++;
    pthread_mutex_unlock(&task->alarm->lock);
}

static void discharge(tt_task *first, const tt_task *end)
{
    for (tt_task *task = first; task != end; task = task->next) {
        pthread_mutex_lock(&task->alarm->lock);
        tt_dlist_remove(&task->node);
        task->alarm->count--;
        pthread_mutex_unlock(&task->alarm->lock);
        task->ops->disarm(task);
    }
}

/* Says whether anything moved, and finds the most modest manner of those that go on. */
static inline bool advance(tt_driver *driver, tt_manner *manner)
{
    bool moved = false;
    for (tt_task **link = &driver->live, *task; (task = *link);) {
        tt_progress progress = task->ops->advance(task);
        moved |= progress != TT_STALLED;
        if (progress == TT_FINISHED) {
            *link = task->next;
            task->next = driver->over;
            driver->over = task;
        } else {
            *manner = TT_MAX(*manner, task->manner);
            link = &task->next;
        }
    }
    return moved;
}

static double watch(tt_driver *driver, double now, double until, tt_wait_set *set)
{
    driver->watched = now;
    for (tt_task *task = driver->live; task; task = task->next) {
        double next = task->ops->watch(task, now, set);
        until = TT_MIN(until, next);
    }
    return until;
}

/* Sleeps for at most `longest`, unless a last look finds work. Says whether it did. */
static bool rest(tt_driver *driver, double now, double longest)
{
    tt_alarm *alarm = driver->live->alarm;
    tt_bed *bed = take_bed(alarm);
    if (!bed) {
        tt_nap(watch(driver, now, now + YIELD_SECONDS / 2, NULL) - now);
        return false;
    }
    for (tt_task *task = driver->live; task; task = task->next)
        enlist(task, bed->bell);
    tt_wait_add(&bed->set, bed->bell, true, false);
    double until = watch(driver, now, now + longest, &bed->set);
    const tt_task *over = driver->over;
    bool moved = advance(driver, &(tt_manner){0});
    if (!moved && !(driver->has_news && *driver->has_news))
        tt_wait_sleep(&bed->set, until - now);
    discharge(driver->live, NULL);
    discharge(driver->over, over);
    return_bed(alarm, bed);
    return moved;
}

__attribute__((noinline)) static bool idle(tt_driver *driver, tt_manner manner)
{
    for (tt_task *task = driver->live; task; task = task->next)
        if (task->ops->await_device && task->ops->await_device(task))
            return true;
    double now = tt_now();
    if (driver->idle_since == 0)
        driver->idle_since = now;
    double idle_seconds = now - driver->idle_since;
    if (manner == TT_SLEEPS || idle_seconds >= YIELD_SECONDS)
        return rest(driver, now, TT_MAX(idle_seconds, YIELD_SECONDS));
    tt_yield();
    return false;
}

/* A driver that one task keeps busy never sleeps, and another's stall must still be noticed. */
__attribute__((noinline)) static void watch_in_passing(tt_driver *driver)
{
    double now = tt_now();
    if (driver->watched == 0)
        driver->watched = now;
    else if (now > driver->watched + WATCH_SECONDS)
        watch(driver, now, now, NULL);
}

static inline void step(tt_driver *driver)
{
    tt_manner manner = TT_SPINS;
    bool moved = advance(driver, &manner);
    if (!moved && manner == TT_SPINS && driver->spins++ < SPINS) {
        tt_relax();
    } else if (moved || idle(driver, manner)) {
        driver->spins = 0;
        driver->idle_since = 0;
        if (++driver->steps % STEPS_A_LOOK == 0)
            watch_in_passing(driver);
    }
}

void tt_driver_step(tt_driver *driver)
{
    step(driver);
}

void tt_driver_run(tt_driver *driver)
{
    while (driver->live)
        step(driver);
}
