/* Children that need neither the parent's links nor all of its ranks. */
#include "api/caller.h"
#include "fault/hold.h"
#include "launch/shrink.h"
#include "launch/subset.h"

static tutti_status enter(tt_caller *caller, tutti_comm *comm, tutti_comm **child, const char *call)
{
    if (!child)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: the place for the child is NULL", call);
    *child = NULL;
    TT_TRY(tt_caller_may_run_alone(caller, call));
    if (!tt_comm_is_made(comm))
        return tt_caller_refuse_use(caller, comm);
    TT_TRY(tt_caller_seize(caller, comm, "make a child of"));
    comm->aborted = false;
    return TUTTI_OK;
}

tutti_status tutti_comm_shrink(tutti_comm *comm, tutti_comm **child)
{
    tt_caller *caller = tt_this_caller();
    if (enter(caller, comm, child, "tutti_comm_shrink") != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    tt_hold_acknowledge(comm);
    tutti_status status = tt_shrink(comm, child, &caller->error);
    /* A parent that is still sound may be used on, and the program cannot know of a later failure.
     */
    if (!tt_comm_failed(comm) && !comm->aborted)
        comm->acknowledged = false;
    return tt_caller_conclude(caller, comm, status);
}

static tutti_status check_list(const tutti_comm *comm, const int *ranks, int count, tt_error *error)
{
    if (!ranks && count > 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_comm_subset: ranks is NULL");
    uint8_t listed[TT_MAX_RANKS / 8] = {0};
    for (int i = 0; i < count; i++) {
        TT_TRY(tt_check_rank("tutti_comm_subset: rank", ranks[i], comm->nranks, error));
        if (listed[ranks[i] / 8] >> ranks[i] % 8 & 1)
            return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_comm_subset: rank %d is listed twice",
                           ranks[i]);
        listed[ranks[i] / 8] |= (uint8_t)(1 << ranks[i] % 8);
    }
    if (listed[comm->rank / 8] >> comm->rank % 8 & 1)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_comm_subset: rank %d calls, but is not listed",
                   comm->rank);
}

tutti_status tutti_comm_subset(tutti_comm *comm, const int *ranks, int count, tutti_comm **child)
{
    tt_caller *caller = tt_this_caller();
    if (enter(caller, comm, child, "tutti_comm_subset") != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    tutti_status status = check_list(comm, ranks, count, &caller->error);
    if (status == TUTTI_OK)
        status = tt_subset(comm, ranks, count, child, &caller->error);
    return tt_caller_conclude(caller, comm, status);
}
