/* Children that need neither the parent's links nor all of its ranks. */
#include "api/caller.h"
#include "fault/failure.h"
#include "launch/subset.h"

static tutti_comm *start_child(tutti_comm *parent, const tutti_id *id, int nranks, int rank)
{
    tt_pending_init init = {.id = *id,
                            .in_background = true,
                            .nranks = nranks,
                            .rank = rank,
                            .settings = parent->settings,
                            .parent = parent};
    tt_pending_init_run(&init);
    return init.made;
}

/* Its thread has only to leave it, and the user is promised one that is ready. */
static tutti_status hand_out(tutti_comm *child)
{
    tt_background_join(child);
    return TUTTI_OK;
}

static tutti_status enter(tt_caller *caller, tutti_comm *comm, tutti_comm **child, const char *call)
{
    if (!child)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: the place for the child is NULL", call);
    *child = NULL;
    TT_TRY(tt_caller_may_block(caller, call));
    if (tt_caller_collects(caller))
        return tt_caller_fail(TUTTI_ERR_USAGE, "%s cannot be in a group or a graph", call);
    if (!tt_comm_is_made(comm))
        return tt_caller_refuse_use(caller, comm);
    TT_TRY(tt_caller_seize(caller, comm, "make a child of"));
    comm->aborted = false;
    return TUTTI_OK;
}

tutti_status tutti_comm_shrink(tutti_comm *comm, tutti_comm **child)
{
    static const tt_nursery nursery = {start_child, tutti_comm_destroy};
    tt_caller *caller = tt_this_caller();
    if (enter(caller, comm, child, "tutti_comm_shrink") != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    tutti_status status = tt_vote_shrink(comm, &nursery, child, &caller->error);
    return tt_caller_conclude(caller, comm, status == TUTTI_OK ? hand_out(*child) : status);
}

static tutti_status find_place(const tutti_comm *comm, const int *ranks, int count, int *place,
                               tt_error *error)
{
    if (!ranks && count > 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_comm_subset: ranks is NULL");
    uint8_t listed[TT_MAX_RANKS / 8] = {0};
    *place = -1;
    for (int i = 0; i < count; i++) {
        TT_TRY(tt_check_rank("tutti_comm_subset: rank", ranks[i], comm->nranks, error));
        if (listed[ranks[i] / 8] >> ranks[i] % 8 & 1)
            return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_comm_subset: rank %d is listed twice",
                           ranks[i]);
        listed[ranks[i] / 8] |= (uint8_t)(1 << ranks[i] % 8);
        *place = ranks[i] == comm->rank ? i : *place;
    }
    if (*place >= 0)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_comm_subset: rank %d calls, but is not listed",
                   comm->rank);
}

static tutti_status await_child(const tutti_comm *comm, const tutti_comm *child, tt_error *error)
{
    for (double start = tt_now(); child->user && !comm->aborted;)
        tt_doze(start);
    if (child->connected)
        return TUTTI_OK;
    if (child->user)
        return tt_fail(error, TUTTI_ERR_ABORTED, "rank %d aborted the communicator", comm->rank);
    *error = child->failure;
    return error->status;
}

static tutti_status make_subset(tutti_comm *comm, const int *ranks, int count, tutti_comm **made,
                                tt_error *error)
{
    int place;
    tutti_id id;
    TT_TRY(find_place(comm, ranks, count, &place, error));
    TT_TRY(place == 0 ? tt_meeting_make_id(&id, error)
                      : tt_summons_await(comm, ranks, count, &id, error));
    tutti_comm *child = start_child(comm, &id, count, place);
    if (!child)
        return tt_fail_memory(error);
    tutti_status status =
        place == 0 ? tt_summons_issue(comm, ranks, count, &id, child, error) : TUTTI_OK;
    if (status == TUTTI_OK)
        status = await_child(comm, child, error);
    if (status == TUTTI_OK)
        return hand_out(*made = child);
    /* So that the others learn why. */
    tt_comm_stick(child, error);
    tutti_comm_destroy(child);
    return status;
}

tutti_status tutti_comm_subset(tutti_comm *comm, const int *ranks, int count, tutti_comm **child)
{
    tt_caller *caller = tt_this_caller();
    if (enter(caller, comm, child, "tutti_comm_subset") != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    return tt_caller_conclude(caller, comm, make_subset(comm, ranks, count, child, &caller->error));
}
