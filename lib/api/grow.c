#include "launch/grow.h"
#include "api/caller.h"

static tutti_status check_member(tt_caller *caller, const tutti_comm *comm, int nranks, int rank)
{
    tt_error *error = &caller->error;
    TT_TRY(tt_caller_may_run_alone(caller, "a member's tutti_comm_grow"));
    if (rank != -1)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "tutti_comm_grow: a member keeps its number, and passes -1 for rank, not %d",
                       rank);
    if (nranks <= comm->nranks)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "tutti_comm_grow: nranks is the new total, but %d is not above %d", nranks,
                       comm->nranks);
    return tt_check_rank("rank", comm->rank, nranks, error);
}

static tutti_status grow(tt_caller *caller, tutti_comm *comm, const tutti_id *id, int nranks,
                         int rank, const tutti_config *config, tutti_comm **child)
{
    if (!child)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT,
                       "the place for the communicator is NULL");
    TT_TRY(check_member(caller, comm, nranks, rank));
    tt_settings settings = comm->context->settings;
    settings.timeout = tt_comm_timeout(comm);
    if (config) {
        TT_TRY(tt_settings_read(&settings, config, &caller->error));
        settings.device_params.turn = comm->context->settings.device_params.turn;
        if (settings.device->settle_place)
            settings.device->settle_place(&settings.device_params);
    }
    return tt_grow(comm, id, nranks, &settings, child, &caller->error);
}

tutti_status tutti_comm_grow(tutti_comm *comm, const tutti_id *id, int nranks, int rank,
                             const tutti_config *config, tutti_comm **child)
{
    if (!comm)
        return tutti_comm_init(child, id, nranks, rank, config);
    if (child)
        *child = NULL;
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm, grow(caller, comm, id, nranks, rank, config, child));
}
