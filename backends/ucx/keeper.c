/* UCX moves only when it is called, and owes work even after a call of the rank is over: the rest
 * of a message that it has copied, an acknowledgement, or the answer to a new peer. So a thread
 * keeps it moving while the rank is away. */
#include "ucx/internal.h"

#define LOOK_SECONDS 0.01
#define IDLE_SECONDS 1.0

/* Returns how long to sleep. A rank that is asleep must not have its events taken. */
static double look(tt_ucx *ucx, tt_wait_set *set)
{
    /* If it cannot start, its own user will be told why. */
    if (ucx->wanted && tt_now() >= ucx->next_try && tt_ucx_start(ucx, &(tt_error){0}) != TUTTI_OK)
        ucx->next_try = tt_now() + IDLE_SECONDS;
    if (!ucx->worker)
        return IDLE_SECONDS;
    bool away = !ucx->driven && !ucx->armed;
    ucx->driven = false;
    /* No event tells a sleeper that it is time to ask again for an address. */
    if (ucx->armed && ucx->unsettled)
        tt_bell_ring(ucx->mail_bell);
    if (!away)
        return LOOK_SECONDS;
    if (tt_ucx_progress(ucx))
        return 0;
    if (tt_ucp.worker_arm(ucx->worker) != UCS_OK)
        return 1e-4;
    tt_wait_add(set, ucx->events, true, false);
    return ucx->unsettled ? LOOK_SECONDS : IDLE_SECONDS;
}

static void *keep(void *argument)
{
    tt_ucx_shared *shared = argument;
    tt_wait_set set = {0};
    pthread_mutex_lock(&shared->lock);
    while (!shared->closing) {
        double seconds = IDLE_SECONDS;
        TT_EACH_NODE (node, &shared->bundles) {
            tt_ucx *ucx = TT_CONTAINER(node, tt_ucx, node);
            /* One that is busy needs no keeping, and may be so for long while it halts. */
            double next = LOOK_SECONDS;
            if (pthread_mutex_trylock(&ucx->lock) == 0) {
                next = look(ucx, &set);
                pthread_mutex_unlock(&ucx->lock);
            }
            seconds = TT_MIN(seconds, next);
        }
        pthread_mutex_unlock(&shared->lock);
        tt_wait_add(&set, shared->keeper_bell, true, false);
        tt_wait_sleep(&set, seconds);
        tt_bell_silence(shared->keeper_bell);
        pthread_mutex_lock(&shared->lock);
    }
    pthread_mutex_unlock(&shared->lock);
    free(set.entries.items);
    return NULL;
}

tutti_status tt_ucx_keeper_start(tt_ucx_shared *shared, tt_error *error)
{
    TT_TRY(tt_bell_open(&shared->keeper_bell, error));
    TT_TRY(tt_thread_start(&shared->keeper, keep, shared, error));
    shared->kept = true;
    return TUTTI_OK;
}

void tt_ucx_keeper_stop(tt_ucx_shared *shared)
{
    pthread_mutex_lock(&shared->lock);
    shared->closing = true;
    pthread_mutex_unlock(&shared->lock);
    if (shared->kept) {
        tt_bell_ring(shared->keeper_bell);
        tt_thread_join(shared->keeper);
    }
    tt_bell_close(shared->keeper_bell);
}
