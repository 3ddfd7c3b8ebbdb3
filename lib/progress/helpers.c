#include "progress/helpers.h"

/* With the lock, which is dropped for the work. */
static void run_strand(tt_helpers *helpers)
{
    tt_strand *strand = helpers->waiting;
    helpers->waiting = strand->next;
    for (tt_work *work; (work = strand->first);) {
        strand->first = work->next;
        pthread_mutex_unlock(&helpers->lock);
        work->run(work);
        pthread_mutex_lock(&helpers->lock);
    }
    helpers->nbusy--;
    strand->busy = false;
}

static void *help(void *argument)
{
    tt_helpers *helpers = argument;
    pthread_mutex_lock(&helpers->lock);
    while (!helpers->stopping) {
        if (helpers->waiting)
            run_strand(helpers);
        else
            pthread_cond_wait(&helpers->roused, &helpers->lock);
    }
    pthread_mutex_unlock(&helpers->lock);
    return NULL;
}

static bool add_thread(tt_helpers *helpers)
{
    if (!TT_PUSH(helpers->threads, (tt_thread){0}))
        return false;
    tt_thread *thread = &helpers->threads.items[helpers->threads.count - 1];
    bool started = tt_thread_start(thread, help, helpers, &(tt_error){0}) == TUTTI_OK;
    helpers->threads.count -= !started;
    return started;
}

/* Where no thread can be had, the work runs here and now. */
void tt_helpers_run(tt_helpers *helpers, tt_strand *strand, tt_work *work)
{
    work->next = NULL;
    pthread_mutex_lock(&helpers->lock);
    *(strand->first ? &strand->last->next : &strand->first) = work;
    strand->last = work;
    if (!strand->busy) {
        strand->busy = true;
        strand->next = helpers->waiting;
        helpers->waiting = strand;
        if (++helpers->nbusy <= helpers->threads.count)
            pthread_cond_signal(&helpers->roused);
        else if (!add_thread(helpers))
            run_strand(helpers);
    }
    pthread_mutex_unlock(&helpers->lock);
}

void tt_helpers_stop(tt_helpers *helpers)
{
    pthread_mutex_lock(&helpers->lock);
    helpers->stopping = true;
    pthread_cond_broadcast(&helpers->roused);
    pthread_mutex_unlock(&helpers->lock);
    for (size_t i = 0; i < helpers->threads.count; i++)
        tt_thread_join(helpers->threads.items[i]);
    free(helpers->threads.items);
}
