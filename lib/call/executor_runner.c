/* Drives operations: spin briefly, yield, then sleep until a link or the control thread rings. */
#include "call/executor_runner.h"

#include "comm/links.h"
#include "fault/failure.h"
#include "fault/watch.h"
#include "ports/platform.h"

enum { SPINS = 512 };
#define YIELD_SECONDS 2e-3

bool tt_operation_equip(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    size_t scratch_bytes = tt_call_scratch_bytes(&operation->call);
    tt_error error = {0};
    if (!operation->plan->bound)
        operation->plan->bound =
            tt_plan_bind(operation->plan->plan, tt_comm_find_link, comm, &error) == TUTTI_OK;
    tt_workspace *scratch = operation->plan->scratch;
    if (operation->plan->bound && scratch_bytes > scratch->bytes) {
        tt_device *device = operation->plan->plan->device;
        tt_comm_release(comm, device, scratch->memory);
        scratch->bytes = (size_t)1 << tt_log2_up(scratch_bytes);
        tt_comm_alloc(comm, device, scratch->bytes, TT_COARSE, &scratch->memory, &error);
    }
    if (error.status != TUTTI_OK)
        tt_comm_fail(comm, &error);
    return error.status == TUTTI_OK;
}

static inline bool start(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    tt_call *call = &operation->call;
    const tt_workspace *scratch = operation->plan->scratch;
    if (TT_UNLIKELY(!tt_operation_is_equipped(operation)) && !tt_operation_equip(operation))
        return false;
    if (operation->turns == &comm->collectives)
        tt_comm_record(comm, &call->signature);
    else
        tt_comm_record_transfer(comm, call->signature, operation->turns);
    tt_log(comm, TT_LOG_TRACE, "%s",
           tt_signature_describe(call->signature, operation->collective == TT_RECV).text);
    call->scratch = scratch->memory;
    tt_plan_start(operation->plan->plan, call);
    operation->stage = TT_RUNNING;
    comm->moved = true;
    return true;
}

static bool wait_for_device(tt_device *device)
{
    return device->ops->wait && device->ops->wait(device);
}

/* The caller gets its buffers back, so neither the device nor a peer may go on using them. The
 * device comes first, since it may be reading what a peer lent. */
__attribute__((cold, noinline)) static tt_progress give_up(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    while (wait_for_device(comm->device))
        continue;
    tt_links_revoke(comm);
    operation->failed = true;
    return TT_FINISHED;
}

__attribute__((noinline)) static tt_progress advance_fused(tt_batch *batch, tt_operation *operation)
{
    if (operation->stage == TT_QUEUED && operation->turns->over != operation->turn)
        return tt_comm_failed(operation->comm) ? give_up(operation) : TT_STALLED;
    tt_progress progress = tt_pipeline_advance(operation);
    /* The core is the matmul's: spinning would slow it, and a yield would not end for a message. */
    if (progress == TT_STALLED && operation->comm->pipeline.threaded && batch->idle_since == 0) {
        batch->spins = SPINS;
        batch->idle_since = tt_now() - YIELD_SECONDS;
    }
    return progress == TT_FAULTED ? give_up(operation) : progress;
}

static inline tt_progress advance_operation(tt_batch *batch, tt_operation *operation)
{
    if (tt_operation_fused(operation))
        return advance_fused(batch, operation);
    if (tt_comm_failed(operation->comm))
        return give_up(operation);
    if (operation->stage == TT_QUEUED) {
        if (operation->turns->over != operation->turn)
            return TT_STALLED;
        if (!start(operation))
            return give_up(operation);
    }
    tt_progress progress = tt_plan_advance(operation->plan->plan);
    if (progress != TT_FAULTED)
        return progress;
    tt_watch_fault(operation);
    return give_up(operation);
}

/* Says whether anything moved. */
static inline bool advance(tt_batch *batch)
{
    bool moved = false;
    const tutti_comm *polled = NULL;
    for (tt_operation **link = &batch->live, *operation; (operation = *link);) {
        tutti_comm *comm = operation->comm;
        if (comm->polls && comm != polled) {
            moved |= tt_links_poll(comm);
            polled = comm;
        }
        tt_progress progress = advance_operation(batch, operation);
        if (progress != TT_STALLED)
            moved = comm->moved = true;
        if (progress == TT_FINISHED) {
            operation->turns->over++;
            *link = operation->next;
            operation->next = batch->over;
            batch->over = operation;
        } else {
            link = &operation->next;
        }
    }
    return moved;
}

static void arm(tutti_comm *comm, tutti_comm **armed, tt_wait_set *set)
{
    comm->armed = true;
    comm->next_armed = *armed;
    *armed = comm;
    tt_wait_add(set, comm->bell, true, false);
    tt_links_arm(comm, set);
}

static void disarm(tutti_comm *comm)
{
    comm->armed = false;
    tt_bell_silence(comm->bell);
    tt_links_disarm(comm);
}

/* Sleeps for at most `longest`, unless a last look finds work. Says whether it did. */
static bool rest(tt_batch *batch, double now, double longest)
{
    tt_wait_set *set = &batch->live->comm->waits;
    tutti_comm *armed = NULL;
    double until = now + longest;
    for (tt_operation *operation = batch->live; operation; operation = operation->next) {
        double next = operation->stage == TT_RUNNING ? tt_watch(operation, now) : until;
        until = TT_MIN(until, next);
        if (!operation->comm->armed)
            arm(operation->comm, &armed, set);
    }
    bool moved = advance(batch);
    if (!moved)
        tt_wait_sleep(set, until - now);
    set->entries.count = 0;
    for (; armed; armed = armed->next_armed)
        disarm(armed);
    return moved;
}

__attribute__((noinline)) static bool idle(tt_batch *batch)
{
    for (const tt_operation *operation = batch->live; operation; operation = operation->next)
        if (wait_for_device(operation->comm->device))
            return true;
    double now = tt_now();
    if (batch->idle_since == 0)
        batch->idle_since = now;
    if (now - batch->idle_since >= YIELD_SECONDS)
        return rest(batch, now, now - batch->idle_since);
    tt_yield();
    return false;
}

static inline void step(tt_batch *batch)
{
    bool moved = advance(batch);
    if (!moved && !batch->polite && batch->spins++ < SPINS) {
        tt_relax();
    } else if (moved || idle(batch)) {
        batch->spins = 0;
        batch->idle_since = 0;
    }
}

void tt_batch_step(tt_batch *batch)
{
    step(batch);
}

const tt_operation *tt_batch_run(tt_operation *operations, size_t count)
{
    tt_batch batch = {0};
    tt_operation **tail = &batch.live;
    for (tt_operation *operation = operations; operation < operations + count; operation++) {
        operation->stage = TT_QUEUED;
        operation->turn = operation->turns->taken++;
        batch.polite |= operation->comm->crowded;
        *tail = operation;
        tail = &operation->next;
    }
    *tail = NULL;
    while (batch.live)
        step(&batch);
    const tt_operation *failed = NULL;
    for (const tt_operation *operation = batch.over; operation; operation = operation->next)
        failed = operation->failed ? operation : failed;
    return failed;
}
