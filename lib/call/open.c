#include "call/open.h"

#include "call/batch.h"
#include "call/calls.h"
#include "call/device_runner.h"
#include "call/executor_runner.h"
#include "call/held.h"

tutti_status tt_calls_open(tutti_comm *comm, tt_gather *gather, void *context, tt_error *error)
{
    size_t turns = TT_TURNS_A_PEER * (size_t)comm->nranks;
    tt_calls *calls = calloc(1, sizeof *calls + turns * sizeof(tt_turns));
    if (!calls)
        return tt_fail_memory(error);
    comm->calls = calls;
    calls->runner = comm->device->ops->kernel ? &tt_device_runner : &tt_executor_runner;
    calls->transfers = (tt_turns *)(calls + 1);
    calls->inbox_end = &calls->inbox;
    calls->watch.moved = true;
    pthread_mutex_init(&calls->lock, NULL);
    tt_dlist_init(&calls->queued);
    tt_dlist_init(&calls->handles);
    tt_dlist_init(&calls->experts);
    calls->routed.merge.rows.base.opaque = true;
    tt_batch_init(&calls->foreground, comm, false);
    tt_batch_init(&calls->background, comm, true);
    tt_held_init(comm);
    tt_log(comm, TT_LOG_INFO, "runs its calls on %s, %s", comm->device->ops->name,
           calls->runner->runs_ahead ? "as programs of the device" : "by the executor");
    TT_TRY(tt_kernels_meet(comm, gather, context, error));
    return calls->runner->open ? calls->runner->open(comm, error) : TUTTI_OK;
}

/* A call that ends may start a callback, and so the order of these looks matters. */
void tt_calls_drain(tutti_comm *comm)
{
    tt_calls *calls = comm->calls;
    if (!calls)
        return;
    if (calls->runner->close)
        calls->runner->close(comm);
    for (double start = tt_now(); comm->queued > 0 || comm->visitors > 0 || calls->callbacks.busy;)
        tt_doze(start);
}

void tt_calls_free(tutti_comm *comm)
{
    tt_calls *calls = comm->calls;
    if (!calls)
        return;
    TT_EACH_NODE (node, &calls->experts)
        tt_experts_free(TT_CONTAINER(node, tt_experts, node));
    free(calls->routed.extras);
    tt_plans_destroy(&calls->plans);
    pthread_mutex_destroy(&calls->lock);
    free(calls->factors.items);
    free(calls);
    comm->calls = NULL;
}
