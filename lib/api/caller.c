#include "api/caller.h"
#include "fault/failure.h"

/* A failed call may spend a moment finding out why, before it returns. */
#define LEAVING_SECONDS 5.0

_Thread_local tt_caller tt_caller_of_thread;

tutti_status tt_caller_report(tt_caller *caller, tutti_comm *comm)
{
    if (comm) {
        comm->refusal = caller->error;
        comm->explanation = comm->refusal.text;
    }
    if (tt_caller_collects(caller) && caller->group_error.status == TUTTI_OK)
        caller->group_error = caller->error;
    return caller->error.status;
}

tutti_status tt_caller_refuse_use(tt_caller *caller, tutti_comm *comm)
{
    if (!comm) {
        tt_error_set(&caller->error, TUTTI_ERR_ARGUMENT, "the communicator is NULL");
    } else if (comm->forks == tt_forks && tt_comm_failed(comm)) {
        caller->error = comm->failure;
    } else {
        const char *why = comm->forks != tt_forks
                              ? "the communicator belongs to the process that this one forked from"
                              : "another thread is using the communicator";
        comm->explanation = why;
        tt_error_set(&caller->error, TUTTI_ERR_USAGE, "%s", why);
    }
    return tt_caller_report(caller, NULL);
}

bool tt_caller_succeed(tt_caller *caller, tutti_comm *comm)
{
    if (caller->splitting == comm)
        return true;
    for (double start = tt_now();; tt_doze(start)) {
        const void *user = NULL;
        if (atomic_compare_exchange_strong(&comm->user, &user, caller))
            return true;
        bool comes_back =
            user == &tt_background_user && !tt_comm_failed(comm) && !caller->in_callback;
        if (!comes_back && user != &tt_trimming_user)
            return false;
    }
}

tutti_status tt_caller_seize(tt_caller *caller, tutti_comm *comm, const char *verb)
{
    double start = tt_now();
    for (const void *user = NULL; !atomic_compare_exchange_strong(&comm->user, &user, caller);
         user = NULL) {
        if (user == caller)
            return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                           "cannot %s a communicator with calls in an unclosed group or graph: "
                           "call tutti_group_end or tutti_graph_end first",
                           verb);
        if (user != &tt_background_user && user != &tt_trimming_user &&
            (!tt_comm_failed(comm) || tt_now() > start + LEAVING_SECONDS))
            return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                           "cannot %s a communicator that another thread is using: call "
                           "tutti_comm_abort first",
                           verb);
        tt_doze(start);
    }
    comm->uses++;
    return TUTTI_OK;
}

tutti_status tt_caller_may_block(tt_caller *caller, const char *call)
{
    if (!caller->in_callback)
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE, "%s would block inside a stream's callback",
                   call);
}

tutti_status tt_caller_may_run_alone(tt_caller *caller, const char *call)
{
    TT_TRY(tt_caller_may_block(caller, call));
    if (tt_caller_collects(caller))
        return tt_fail(&caller->error, TUTTI_ERR_USAGE, "%s cannot be in a group or a graph", call);
    return TUTTI_OK;
}

tutti_status tt_caller_not_capturing(tt_caller *caller, const char *call)
{
    if (!caller->capturing)
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE, "%s cannot be captured in a graph", call);
}

const char *tutti_last_error(const tutti_comm *comm)
{
    if (!comm)
        return tt_this_caller()->error.text;
    return tt_comm_failed(comm) ? comm->failure.text : comm->explanation;
}

tutti_status tt_caller_take_owner(tt_caller *caller, const void *number, tt_handle_kind kind,
                                  const char *call, tt_handle **found)
{
    tutti_comm *comm;
    if (tt_handle_look_up(number, kind, call, found, &comm, &caller->error) != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    return tt_caller_take(caller, comm) ? TUTTI_OK : tt_caller_refuse_use(caller, comm);
}
