/* Connects a new communicator, on the caller's thread or in the background. */
#include "api/caller.h"
#include "fault/failure.h"
#include "launch/init.h"
#include "launch/life.h"
#include "launch/rendezvous.h"

/* The launcher's inits are told apart by their order, so each waits for one in the background. This
 * is tt_forks + 1 while there is one. */
static _Atomic unsigned launcher_busy;

static tutti_status interrupt(void *context, tt_error *error)
{
    const tutti_comm *comm = context;
    return comm->aborted && tt_comm_failed(comm) ? (*error = comm->failure).status : TUTTI_OK;
}

static tutti_status join(tt_pending_init *init)
{
    tt_venue venue = {.id = &init->id, .interrupt = interrupt, .context = init->made};
    tutti_status status = init->launched
                              ? tt_launch_connect(init->made, &init->launch, venue, &init->error)
                              : tt_init_connect(init->made, &venue, &init->error);
    init->error.status = status;
    tt_comm_conclude_init(init->made, &init->error);
    return status;
}

static void release(const tt_pending_init *init)
{
    if (init->launched)
        launcher_busy = 0;
    init->made->user = NULL;
}

static void *join_in_background(void *init)
{
    join(init);
    release(init);
    free(init);
    return NULL;
}

void tt_background_join(tutti_comm *comm)
{
    pthread_mutex_lock(&comm->lock);
    bool has = comm->has_background;
    comm->has_background = false;
    pthread_mutex_unlock(&comm->lock);
    if (has)
        tt_thread_join(comm->background);
}

tutti_status tt_background_start(tutti_comm *comm, void *(*run)(void *), void *argument,
                                 tt_error *error)
{
    tt_background_join(comm);
    pthread_mutex_lock(&comm->lock);
    tutti_status status = tt_thread_start(&comm->background, run, argument, error);
    comm->has_background = status == TUTTI_OK;
    pthread_mutex_unlock(&comm->lock);
    return status;
}

/* Connects `init->made`, whose user is tt_background_user. An error sticks to it. */
static void launch(const tt_pending_init *init)
{
    if (init->launched)
        launcher_busy = tt_forks + 1;
    tt_error error;
    tt_pending_init *copy = malloc(sizeof *copy);
    if (copy)
        *copy = *init;
    if ((copy ? tt_background_start(init->made, join_in_background, copy, &error)
              : tt_fail_memory(&error)) == TUTTI_OK)
        return;
    free(copy);
    tt_comm_conclude_init(init->made, &error);
    release(init);
}

void *tt_pending_init_run(void *argument)
{
    tt_pending_init *init = argument;
    for (double start = tt_now(); init->launched && launcher_busy == tt_forks + 1;)
        tt_doze(start);
    init->made = tt_init_begin(init->nranks, init->rank, &init->settings);
    if (!init->made) {
        (void)tt_fail_memory(&init->error);
    } else if (init->settings.nonblocking) {
        init->made->user = &tt_background_user;
        launch(init);
    } else if (join(init) != TUTTI_OK) {
        tt_comm_close(init->made);
        init->made = NULL;
    }
    return NULL;
}

bool tt_comm_is_made(const tutti_comm *comm)
{
    if (!comm || comm->forks != tt_forks)
        return false;
    if (!comm->made)
        for (double start = tt_now(); !comm->made && !tt_comm_failed(comm);)
            tt_doze(start);
    return comm->made;
}
