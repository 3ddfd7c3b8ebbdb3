/* The way in for every call that can be in a stream. */
#include "api/caller.h"
#include "call/executor_runner.h"
#include "call/matmul.h"
#include "call/record.h"

/* A lone call that cannot simply run here and now is a group of one. */
static tutti_status defer(tt_caller *caller, tt_operation *operation, void *stream)
{
    operation->stream = caller->capturing ? NULL : stream;
    if (caller->depth > 0)
        return tt_group_add(caller, operation);
    const tt_runner *runner = operation->comm->calls->runner;
    if (runner->launch_one && !caller->capturing && operation->stage == TT_QUEUED &&
        !operation->call.extras && !operation->plan->key.on_host)
        return runner->launch_one(operation, &caller->error);
    tutti_group_start();
    return tt_group_close(tt_group_add(caller, operation));
}

__attribute__((always_inline)) static inline tutti_status
dispatch(tt_caller *caller, tutti_comm *comm, tt_operation *operation, void *stream)
{
    /* Pairs with tt_queue_forget, after which the progress thread leaves the links alone. */
    if (stream || tt_caller_collects(caller) || caller->in_callback ||
        operation->stage == TT_UNPAIRED ||
        atomic_load_explicit(&comm->queued, memory_order_acquire) > 0)
        return defer(caller, operation, stream);
    bool failed = !tt_run_now(operation);
    if (TT_UNLIKELY(operation->call.extras))
        free(operation->call.extras);
    if (TT_UNLIKELY(failed))
        caller->error = comm->failure;
    return failed ? caller->error.status : TUTTI_OK;
}

tutti_status tt_submit_prepared(tt_caller *caller, tutti_comm *comm, tt_operation *operation,
                                void *stream)
{
    return dispatch(caller, comm, operation, stream);
}

__attribute__((always_inline)) static inline tutti_status
run(tt_caller *caller, tutti_comm *comm, const tt_arguments *arguments, void *stream)
{
    tt_operation operation;
    if (stream)
        TT_TRY(tt_check_stream(comm, stream, &caller->error));
    TT_TRY(tt_operation_prepare(&operation, comm, arguments, &caller->error));
    return dispatch(caller, comm, &operation, stream);
}

/* Whether the call that has just been made goes in the record. */
static bool joins_record(tt_caller *caller)
{
    if (caller->capturing)
        return false;
    caller->records = true;
    caller->recorded_in_group = caller->depth > 0;
    return true;
}

void tt_submit_record(tt_caller *caller, tutti_comm *comm, const tt_arguments *arguments,
                      const void *stream, double began)
{
    if (joins_record(caller))
        tt_record_call(comm, arguments, stream != NULL, caller->depth > 0, caller, began);
}

__attribute__((cold, noinline)) static tutti_status
run_recorded(tt_caller *caller, tutti_comm *comm, const tt_arguments *arguments, void *stream)
{
    double began = tt_now();
    TT_TRY(run(caller, comm, arguments, stream));
    tt_submit_record(caller, comm, arguments, stream, began);
    return TUTTI_OK;
}

tutti_status tt_submit(tutti_comm *comm, const tt_arguments *arguments, void *stream)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm,
                              TT_UNLIKELY(comm->recorded)
                                  ? run_recorded(caller, comm, arguments, stream)
                                  : run(caller, comm, arguments, stream));
}

static tutti_status run_fused(tt_caller *caller, tutti_comm *comm,
                              const tt_fused_arguments *arguments, void *stream)
{
    double began = comm->recorded ? tt_now() : 0;
    tt_operation operation;
    if (stream)
        TT_TRY(tt_check_stream(comm, stream, &caller->error));
    TT_TRY(tt_matmul_prepare(&operation, comm, arguments, &caller->error));
    TT_TRY(dispatch(caller, comm, &operation, stream));
    if (comm->recorded && joins_record(caller))
        tt_record_fused(comm, &arguments->shape, stream != NULL, caller->depth > 0, caller, began);
    return TUTTI_OK;
}

tutti_status tt_submit_fused(tutti_comm *comm, const tt_fused_arguments *arguments, void *stream)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm, run_fused(caller, comm, arguments, stream));
}

tutti_status tt_swap_cards(tutti_comm *comm, const void *own, size_t bytes, void **all,
                           tt_error *error)
{
    if (!(*all = malloc((size_t)comm->nranks * bytes)))
        return tt_fail_memory(error);
    comm->calls->on_host = true;
    tutti_status status = tutti_allgather(own, *all, bytes, TUTTI_UINT8, comm, NULL);
    comm->calls->on_host = false;
    if (status != TUTTI_OK)
        free(*all);
    return status;
}
