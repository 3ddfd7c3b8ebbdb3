#include "progress/thread.h"

/* Adds new tasks to the driver, and waits for some if it has none. False once it should end. */
static bool collect(tt_progress_thread *progress, tt_driver *driver)
{
    /* Relaxed: the inbox itself is read under the lock. */
    if (driver->live && !atomic_load_explicit(&progress->has_news, memory_order_relaxed))
        return true;
    pthread_mutex_lock(&progress->lock);
    progress->parked = true;
    while (!driver->live && !progress->inbox && !progress->stopping)
        pthread_cond_wait(&progress->roused, &progress->lock);
    for (tt_task *task; (task = progress->inbox); driver->live = task) {
        progress->inbox = task->next;
        task->next = driver->live;
    }
    progress->has_news = progress->parked = false;
    pthread_mutex_unlock(&progress->lock);
    return driver->live != NULL;
}

static void *run(void *argument)
{
    tt_progress_thread *progress = argument;
    tt_driver driver = {.has_news = &progress->has_news};
    while (collect(progress, &driver)) {
        tt_driver_step(&driver);
        for (tt_task *task; (task = driver.over); task->ops->retire(task))
            driver.over = task->next;
    }
    return NULL;
}

tutti_status tt_progress_start(tt_progress_thread *progress, tt_error *error)
{
    if (progress->started)
        return TUTTI_OK;
    pthread_mutex_lock(&progress->lock);
    tutti_status status =
        progress->started ? TUTTI_OK : tt_thread_start(&progress->thread, run, progress, error);
    progress->started = status == TUTTI_OK;
    pthread_mutex_unlock(&progress->lock);
    return status;
}

void tt_progress_submit(tt_progress_thread *progress, tt_task *task)
{
    tt_assert(progress->started);
    pthread_mutex_lock(&progress->lock);
    if (task) {
        /* The thread shares a core with the user's work. */
        task->manner = TT_MAX(task->manner, TT_YIELDS);
        task->next = progress->inbox;
        progress->inbox = task;
    }
    bool had_news = atomic_exchange(&progress->has_news, true);
    if (progress->parked)
        pthread_cond_signal(&progress->roused);
    else if (!had_news)
        tt_alarm_ring(progress->alarm);
    pthread_mutex_unlock(&progress->lock);
}

void tt_progress_stop(tt_progress_thread *progress)
{
    if (!progress->started)
        return;
    pthread_mutex_lock(&progress->lock);
    progress->stopping = true;
    pthread_cond_signal(&progress->roused);
    pthread_mutex_unlock(&progress->lock);
    tt_thread_join(progress->thread);
}
