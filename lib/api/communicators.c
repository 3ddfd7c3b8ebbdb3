#include "api/caller.h"
#include "api/handles.h"
#include "fault/dump.h"
#include "fault/failure.h"
#include "fault/hold.h"
#include "launch/life.h"

#include <math.h>
#include <string.h>

tutti_status tt_check_rank(const char *role, int rank, int nranks, tt_error *error)
{
    if (nranks < 1 || nranks > TT_MAX_RANKS)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "nranks is %d, but must be from 1 to %d", nranks,
                       TT_MAX_RANKS);
    if (rank < 0 || rank >= nranks)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s %d is out of range for %d ranks", role, rank,
                       nranks);
    return TUTTI_OK;
}

static tutti_status begin(tt_caller *caller, tt_pending_init *init, const tutti_config *config)
{
    TT_TRY(tt_caller_may_block(caller, "making a communicator"));
    TT_TRY(tt_caller_not_capturing(caller, "making a communicator"));
    TT_TRY(tt_settings_read(&init->settings, config, &caller->error));
    init->settings.device_params.turn = (unsigned)init->launch.device;
    if (init->settings.device->settle_place)
        init->settings.device->settle_place(&init->settings.device_params);
    if (caller->depth > 0)
        return TT_PUSH(caller->inits, *init) ? TUTTI_OK : tt_fail_memory(&caller->error);
    tt_pending_init_run(init);
    *init->destination = init->made;
    if (init->made)
        return TUTTI_OK;
    caller->error = init->error;
    return init->error.status;
}

static tutti_status read_launch(tt_pending_init *init, tt_error *error)
{
    TT_TRY(tt_launch_read(&init->launch, error));
    init->launched = true;
    init->rank = init->launch.rank;
    init->nranks = init->launch.nranks;
    return TUTTI_OK;
}

static tutti_status clear_destination(tutti_comm **comm, tt_error *error)
{
    if (!comm)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the place for the communicator is NULL");
    *comm = NULL;
    return TUTTI_OK;
}

static tutti_status init_by_id(tt_caller *caller, tt_pending_init *init, const tutti_id *id,
                               const tutti_config *config)
{
    TT_TRY(clear_destination(init->destination, &caller->error));
    if (!id)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT, "the id is NULL");
    TT_TRY(tt_check_rank("rank", init->rank, init->nranks, &caller->error));
    init->id = *id;
    return begin(caller, init, config);
}

tutti_status tutti_comm_init(tutti_comm **comm, const tutti_id *id, int nranks, int rank,
                             const tutti_config *config)
{
    tt_caller *caller = tt_this_caller();
    tt_pending_init init = {.destination = comm, .nranks = nranks, .rank = rank};
    return init_by_id(caller, &init, id, config) ? tt_caller_report(caller, NULL) : TUTTI_OK;
}

tutti_status tutti_comm_init_env(tutti_comm **comm, const tutti_config *config)
{
    tt_caller *caller = tt_this_caller();
    tt_pending_init init = {.destination = comm};
    bool failed = clear_destination(comm, &caller->error) || read_launch(&init, &caller->error) ||
                  begin(caller, &init, config);
    return failed ? tt_caller_report(caller, NULL) : TUTTI_OK;
}

static tutti_status init_each(tt_caller *caller, tutti_comm **comms, int nranks,
                              const tutti_config *const *configs)
{
    TT_TRY(tt_check_rank("rank", 0, nranks, &caller->error));
    TT_TRY(clear_destination(comms, &caller->error));
    memset(comms, 0, (size_t)nranks * sizeof(tutti_comm *));
    tutti_id id;
    TT_TRY(tutti_id_create(&id));
    for (int rank = 0; rank < nranks; rank++)
        TT_TRY(tutti_comm_init(&comms[rank], &id, nranks, rank, configs ? configs[rank] : NULL));
    return TUTTI_OK;
}

tutti_status tutti_comm_init_all(tutti_comm **comms, int nranks, const tutti_config *const *configs)
{
    tutti_group_start();
    return tt_group_close(init_each(tt_this_caller(), comms, nranks, configs));
}

static tutti_status explain(const tutti_comm *comm, const char *name, size_t bytes, char *text,
                            size_t capacity, tt_error *error)
{
    if (!name || !text || capacity == 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "explain: %s",
                       name ? "there is no room for the text" : "the collective is NULL");
    *text = '\0';
    tt_query query = {tt_collective_find(name), .bytes = bytes};
    if (query.collective == TT_COLLECTIVES)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "explain: unknown collective \"%.100s\"", name);
    return tt_select_explain(&comm->selector, query, text, capacity, error);
}

tutti_status tutti_comm_explain(tutti_comm *comm, const char *collective, size_t bytes, char *text,
                                size_t capacity)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm,
                              explain(comm, collective, bytes, text, capacity, &caller->error));
}

/* A nonblocking split must first find out. */
static bool is_placed(const tutti_comm *comm)
{
    if (comm && comm->parent && comm->forks == tt_forks)
        for (double start = tt_now(); comm->parent;)
            tt_doze(start);
    return comm != NULL;
}

int tutti_comm_rank(const tutti_comm *comm)
{
    return is_placed(comm) ? comm->rank : -1;
}

int tutti_comm_size(const tutti_comm *comm)
{
    return is_placed(comm) ? comm->nranks : -1;
}

int tutti_comm_parent_rank(const tutti_comm *comm, int rank)
{
    bool known = tt_comm_is_made(comm) && rank >= 0 && rank < comm->nranks;
    return known ? comm->members[rank].parent_rank : -1;
}

tutti_status tt_check_handle(const tutti_comm *comm, const char *call)
{
    if (!comm)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: the communicator is NULL", call);
    if (comm->forks != tt_forks)
        return tt_caller_fail(
            TUTTI_ERR_USAGE,
            "%s: the communicator belongs to the process that this one forked from", call);
    return TUTTI_OK;
}

tutti_status tutti_comm_query(tutti_comm *comm, int *ready)
{
    if (ready)
        *ready = !comm || comm->user != &tt_background_user;
    TT_TRY(tt_check_handle(comm, "tutti_comm_query"));
    tt_error death;
    if (!tt_comm_failed(comm) && tt_comm_check_deaths(comm, tt_now(), &death) != TUTTI_OK)
        tt_comm_stick(comm, &death);
    if (!tt_comm_failed(comm))
        return TUTTI_OK;
    tt_this_caller()->error = comm->failure;
    return comm->failure.status;
}

tutti_status tutti_comm_dump(tutti_comm *comm, char *text, size_t capacity)
{
    if (!text || capacity == 0)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "tutti_comm_dump: there is no room for the text");
    *text = '\0';
    TT_TRY(tt_check_handle(comm, "tutti_comm_dump"));
    comm->visitors++;
    tutti_status status = tt_dump(comm, text, capacity, &tt_this_caller()->error);
    comm->visitors--;
    return status;
}

tutti_status tutti_comm_set_timeout(tutti_comm *comm, double seconds)
{
    TT_TRY(tt_check_handle(comm, "tutti_comm_set_timeout"));
    if (!(seconds > 0 && isfinite(seconds)))
        return tt_caller_fail(TUTTI_ERR_ARGUMENT,
                              "tutti_comm_set_timeout: %g is not a positive number of seconds",
                              seconds);
    comm->timeout = seconds;
    tt_alarm_ring(&comm->context->alarm);
    return TUTTI_OK;
}

tutti_status tutti_comm_set_interrupt(tutti_comm *comm, tutti_interrupt *interrupt, void *context)
{
    TT_TRY(tt_check_handle(comm, "tutti_comm_set_interrupt"));
    comm->interrupt = interrupt;
    comm->interrupt_context = context;
    return TUTTI_OK;
}

/* A split's child that has no rank yet is stuck in its parent's allgather, so that must end too. */
tutti_status tutti_comm_abort(tutti_comm *comm)
{
    if (!comm || comm->forks != tt_forks)
        return TUTTI_OK;
    comm->visitors++;
    tt_error error;
    pthread_mutex_lock(&comm->lock);
    tutti_comm *parent = comm->parent;
    if (parent)
        parent->visitors++;
    tt_error_set(&error, TUTTI_ERR_ABORTED, "rank %d aborted %s", (parent ? parent : comm)->rank,
                 parent ? "a split" : "the communicator");
    pthread_mutex_unlock(&comm->lock);
    comm->aborted = true;
    tt_hold_acknowledge(comm);
    tt_comm_fail(comm, &error);
    tt_comm_has_announced(comm, true);
    if (parent) {
        tt_hold_acknowledge(parent);
        tt_comm_fail(parent, &error);
        tt_comm_has_announced(parent, true);
        parent->visitors--;
    }
    comm->visitors--;
    return TUTTI_OK;
}

tutti_status tutti_comm_destroy(tutti_comm *comm)
{
    if (!comm || comm->forks != tt_forks)
        return TUTTI_OK;
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_may_block(caller, "tutti_comm_destroy"));
    if (!comm->made)
        tutti_comm_abort(comm);
    TT_TRY(tt_caller_seize(caller, comm, "destroy"));
    bool is_unaware = !tt_comm_failed(comm) && !tt_hold_is_waived(comm);
    tt_hold_acknowledge(comm);
    tt_background_join(comm);
    tt_handles_end(comm);
    comm->references++;
    tt_comm_close(comm);
    /* Work behind a call that failed meanwhile has run on its output, and nobody else can tell. */
    tutti_status status = TUTTI_OK;
    if (is_unaware && comm->let_go) {
        status = (caller->error = comm->failure).status;
        tt_log_print(
            comm->rank, comm->nranks,
            "%s. The communicator was being destroyed, so the failed call's stream went on",
            comm->failure.text);
    }
    tt_comm_unreference(comm);
    return status;
}
