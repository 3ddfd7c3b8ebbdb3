#include "call/executor_runner.h"

#include "call/held.h"
#include "call/pipeline.h"
#include "call/queue.h"
#include "call/routed_executor.h"
#include "call/stream.h"
#include "call/turns.h"
#include "fault/failure.h"

#include <math.h>

/* ---- One operation ---- */

static inline bool start(tt_operation *operation)
{
    if (operation->plan) {
        if (TT_UNLIKELY(!tt_operation_is_equipped(operation)) && !tt_operation_equip(operation))
            return false;
        tt_operation_begin(operation, &operation->call);
        return true;
    }
    if (TT_UNLIKELY(!operation->turns->link) && !tt_operation_equip(operation))
        return false;
    tt_operation_record(operation, &operation->call);
    if (tt_operation_is_access(operation))
        return true;
    bool sends = operation->collective == TT_SEND;
    operation->transfer = (tt_transfer){
        sends ? (char *)operation->call.input : operation->call.output,
        .bytes = operation->call.signature.count * tt_dtype_bytes(operation->call.dtype)};
    return true;
}

static tt_progress advance_transfer(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    tt_transfer *transfer = &operation->transfer;
    tt_link *link = operation->turns->link;
    tt_fault fault = {0};
    bool moved = false;
    if (!tt_transfer_is_through(transfer))
        moved = operation->collective == TT_SEND
                    ? tt_transfer_send(transfer, operation->call.signature, link, comm->links, comm)
                    : tt_transfer_receive(transfer, operation->call.signature, link, comm, &fault);
    if (tt_transfer_is_through(transfer) && tt_link_settled(link, transfer->pinned))
        return TT_FINISHED;
    if (moved)
        return TT_MOVED;
    if (fault.kind == TT_NO_FAULT && !link->broken)
        return TT_STALLED;
    operation->comm->calls->fault = fault.kind == TT_NO_FAULT ? tt_link_fault(link) : fault;
    return TT_FAULTED;
}

/* After a fault it stands still, while the watch finds the words for that. */
static inline tt_progress advance_operation(tt_batch *batch, tt_operation *operation, bool *busy)
{
    tt_progress progress;
    if (TT_UNLIKELY(operation->stage == TT_BROKEN))
        return TT_STALLED;
    if (tt_operation_fused(operation))
        progress = tt_pipeline_advance(batch, operation);
    else if (tt_operation_routed(operation))
        progress = tt_routed_advance(operation);
    else if (operation->stage == TT_QUEUED && !start(operation))
        return TT_STALLED;
    else if (operation->plan)
        progress = tt_plan_advance(operation->plan->plan);
    else if (tt_operation_is_access(operation))
        progress = tt_access_advance(operation->comm, &operation->access, busy);
    else
        progress = advance_transfer(operation);
    if (TT_UNLIKELY(progress == TT_FAULTED)) {
        operation->stage = TT_BROKEN;
        return TT_MOVED;
    }
    return progress;
}

/* ---- A batch ---- */

static void conclude(const tt_batch *batch, tt_operation *operation)
{
    if (!batch->in_background)
        return;
    /* First, so that the links are the user's by the time that its stream says so. */
    tt_queue_forget(operation);
    if (TT_UNLIKELY(operation->failed))
        tt_held_add(operation);
    tt_stream_finish(operation);
}

static void admit_handed(tt_batch *batch)
{
    for (tt_operation *operation = tt_queue_take(batch->comm->calls), *next; operation;
         operation = next) {
        next = operation->next;
        tt_batch_admit(batch, operation);
    }
}

static tt_progress advance(tt_batch *batch)
{
    tutti_comm *comm = batch->comm;
    if (batch->in_background)
        admit_handed(batch);
    bool moved = batch->active && comm->links->polls && tt_links_poll(comm->links);
    bool busy = false; /* with others' accesses, which put off no timeout */
    tt_operation *over = NULL, **over_end = &over, *due = NULL;
    for (tt_operation **link = &batch->active, *operation; (operation = *link);) {
        tt_progress progress = advance_operation(batch, operation, &busy);
        moved |= progress != TT_STALLED;
        if (progress != TT_FINISHED) {
            link = &operation->next;
            continue;
        }
        if (!(*link = operation->next))
            batch->end = link;
        *over_end = operation;
        over_end = &operation->next;
        operation->turns->over++;
        tt_operation *next =
            operation->turns->parked ? tt_batch_unpark(batch, operation->turns, true) : NULL;
        if (next) {
            next->next = due;
            due = next;
        }
    }
    for (tt_operation *operation; (operation = due); tt_batch_activate(batch, operation))
        due = operation->next;
    if (moved)
        comm->calls->watch.moved = true;
    *over_end = NULL;
    for (tt_operation *operation; batch->in_background && (operation = over);) {
        over = operation->next;
        conclude(batch, operation);
    }
    if (!batch->active && batch->parked == 0 && !(batch->in_background && comm->calls->has_inbox)) {
        tt_context_rest(comm->context);
        return TT_FINISHED;
    }
    return moved || busy ? TT_MOVED : TT_STALLED;
}

static void find_awaited(const tt_operation *operation, tt_stall *stall)
{
    if (!operation->plan) {
        const tt_link *link = operation->turns->link;
        if (operation->stage == TT_BROKEN)
            stall->fault = operation->comm->calls->fault;
        tt_stall_await(stall, link->peer, link->watched);
        return;
    }
    const tt_plan *plan = operation->plan->plan;
    stall->fault = plan->fault;
    for (uint32_t i = 0; i <= plan->schedule.nlanes; i++) {
        const tt_link *link = tt_plan_awaited(plan, i);
        if (link)
            tt_stall_await(stall, link->peer, link->watched);
    }
}

static double stalled(tt_batch *batch, double now, bool *awaits_links)
{
    tt_calls *calls = batch->comm->calls;
    double until = INFINITY;
    for (tt_operation *o = batch->active; o; o = o->next) {
        *awaits_links = true;
        if (o->stage != TT_RUNNING && o->stage != TT_BROKEN)
            continue;
        tt_stall stall = {o->call.signature, o->turns == &calls->collectives,
                          .receiving = o->collective == TT_RECV};
        if (tt_operation_is_access(o)) {
            double due = tt_access_stall(batch->comm, &o->access, &stall, now);
            until = TT_MIN(until, due);
            batch->awaits_messages = true;
        } else {
            find_awaited(o, &stall);
        }
        double next = tt_watch_stall(batch->comm, &calls->watch, &stall, now);
        until = TT_MIN(until, next);
    }
    return until;
}

/* The callers get their buffers back, so neither the device nor a peer may go on using them. The
 * device comes first, since it may be reading what a peer lent. */
static void abort_batch(tt_batch *batch)
{
    tutti_comm *comm = batch->comm;
    tt_calls *calls = comm->calls;
    if (batch->in_background)
        admit_handed(batch);
    if (!batch->active && batch->parked == 0)
        return;
    tt_pipeline_stop(batch);
    while (comm->device->ops->wait && comm->device->ops->wait(comm->device))
        continue;
    tt_links_revoke(comm->links);
    for (int i = -1; batch->parked > 0; i++) {
        tt_turns *turns = i < 0 ? &calls->collectives : &calls->transfers[i];
        for (tt_operation *operation; (operation = tt_batch_unpark(batch, turns, false));)
            tt_batch_activate(batch, operation);
    }
    tt_operation *failed = batch->active;
    while (failed && !tt_operation_is_access(failed))
        failed = failed->next;
    if (failed)
        tt_accesses_abort(comm);
    failed = batch->active;
    batch->active = NULL;
    batch->end = &batch->active;
    for (tt_operation *operation; (operation = failed); conclude(batch, operation)) {
        failed = operation->next;
        operation->failed = true;
        if (operation->plan)
            tt_plan_abandon(operation->plan->plan);
    }
}

/* ---- Groups and graphs ---- */

bool tt_run_now(tt_operation *operation)
{
    tt_batch *batch = &operation->comm->calls->foreground;
    tt_assert(batch->runner == &tt_executor_runner && operation->comm->queued == 0);
    operation->turns->taken++;
    tt_batch_activate(batch, operation);
    batch->task.next = NULL;
    tt_driver_run(&(tt_driver){.live = &batch->task});
    return !operation->failed;
}

static bool is_own(const tt_operation *operation)
{
    return operation->comm->calls->runner == &tt_executor_runner;
}

static tutti_status run_here(tt_operation *first, const tt_operation *end, tt_error *error)
{
    tt_driver driver = {0};
    tt_task **tail = &driver.live;
    for (tt_operation *operation = first; operation < end; operation++) {
        if (!is_own(operation))
            continue;
        tt_batch *batch = &operation->comm->calls->foreground;
        if (!batch->active && batch->parked == 0) {
            *tail = &batch->task;
            tail = &batch->task.next;
        }
        operation->turn = operation->turns->taken++;
        tt_batch_admit(batch, operation);
    }
    *tail = NULL;
    tt_driver_run(&driver);
    for (const tt_operation *operation = first; operation < end; operation++)
        if (TT_UNLIKELY(operation->failed))
            return (*error = operation->comm->failure).status;
    return TUTTI_OK;
}

/* Blocking calls cannot take the links from the progress thread, so they then queue too. */
static bool must_queue(const tt_operation *first, const tt_operation *end)
{
    for (const tt_operation *operation = first; operation < end; operation++)
        if (is_own(operation) && (operation->stream || operation->comm->queued > 0))
            return true;
    return false;
}

static tutti_status start_threads(const tt_operation *first, const tt_operation *end,
                                  tt_error *error)
{
    for (const tt_operation *operation = first; operation < end; operation++)
        TT_TRY(tt_progress_start(&operation->comm->context->progress, error));
    return TUTTI_OK;
}

static tutti_status compile(const tt_group *group, tt_error *error)
{
    for (size_t i = 0; !group->may_block && i < group->count; i++)
        if (is_own(&group->operations[i]) && !group->operations[i].stream)
            return tt_fail(error, TUTTI_ERR_USAGE,
                           "a call without a stream would block inside a stream's callback");
    return TUTTI_OK;
}

static tutti_status launch(const tt_group *group, tt_error *error)
{
    tt_operation *first = group->operations, *end = first + group->count;
    if (!must_queue(first, end))
        return run_here(first, end, error);
    TT_TRY(start_threads(first, end, error));
    return tt_streams_queue(first, group->count, is_own, error);
}

static tutti_status replay(tt_job *job, void *stream, tt_error *error)
{
    tt_operation *next = job->operations, *end = next + job->count;
    tutti_status status = TUTTI_OK;
    if (stream || must_queue(next, end)) {
        if ((status = start_threads(next, end, error)) == TUTTI_OK)
            return tt_job_queue(job, stream, error);
    }
    for (tt_operation *first = next; first < end && status == TUTTI_OK; first = next) {
        while (!next++->ends_phase)
            continue;
        if ((status = run_here(first, next, error)) != TUTTI_OK)
            tt_operations_break_off(first, next, end);
    }
    job->retire(job);
    return status;
}

const tt_runner tt_executor_runner = {
    .compile = compile,
    .launch = launch,
    .replay = replay,
    .advance = advance,
    .stalled = stalled,
    .abort = abort_batch,
    .retire = tt_queue_retire,
};
