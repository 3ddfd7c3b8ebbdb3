#include "call/batch.h"

#include "call/calls.h"
#include "fault/failure.h"

/* Between two looks at a communicator that has failed. They get rarer as time passes. */
#define FIRST_LOOK_SECONDS 1e-3
#define LAST_LOOK_SECONDS 20e-3

static tt_progress advance(tt_task *task)
{
    tt_batch *batch = (tt_batch *)task;
    if (!tt_comm_failed(batch->comm))
        return batch->runner->advance(batch);
    if (!tt_comm_has_announced(batch->comm, false) ||
        (batch->runner->holds && batch->runner->holds(batch)))
        return TT_STALLED;
    batch->runner->abort(batch);
    return TT_FINISHED;
}

static double watch(tt_task *task, double now, tt_wait_set *set)
{
    tt_batch *batch = (tt_batch *)task;
    const tutti_comm *comm = batch->comm;
    bool awaits_links = batch->awaits_messages = false;
    double next;
    if (tt_comm_failed(comm))
        next = now + TT_MIN(FIRST_LOOK_SECONDS + (now - comm->failed_at) / 16, LAST_LOOK_SECONDS);
    else
        next = batch->runner->stalled(batch, now, &awaits_links);
    batch->armed = set && awaits_links ? tt_links_arm(batch->comm->links, set) : 0;
    if (set && batch->awaits_messages)
        batch->sleep = tt_accesses_arm(batch->comm, set);
    return next;
}

static void disarm(tt_task *task)
{
    tt_batch *batch = (tt_batch *)task;
    tt_links_disarm(batch->comm->links, batch->armed);
    if (batch->sleep.messages)
        tt_accesses_disarm(&batch->sleep);
}

static bool await_device(tt_task *task)
{
    const tt_batch *batch = (tt_batch *)task;
    tt_device *device = batch->comm->device;
    return batch->active && device->ops->wait && device->ops->wait(device);
}

static void retire(tt_task *task)
{
    tt_batch *batch = (tt_batch *)task;
    batch->runner->retire(batch);
}

void tt_batch_init(tt_batch *batch, tutti_comm *comm, bool in_background)
{
    static const tt_task_ops ops = {advance, watch, disarm, await_device, retire};
    *batch = (tt_batch){
        {&ops, &comm->context->alarm, .manner = in_background ? TT_YIELDS : tt_comm_manner(comm)},
        comm,
        comm->calls->runner,
        .end = &batch->active,
        .in_background = in_background};
}
