/* The thread that moves the messages runs one panel's collective after another. Where panels
 * overlap, a second thread keeps the matrix library busy meanwhile. */
#include "call/executor_runner.h"
#include "fault/failure.h"
#include "fault/watch.h"
#include "fused/fused.h"

static bool take_step(tutti_comm *comm)
{
    tt_pipeline *p = &comm->pipeline;
    size_t step = atomic_load_explicit(&p->steps, memory_order_relaxed);
    tt_error cause, error;
    if (tt_comm_failed(comm))
        return false;
    if (tt_fused_step(comm, p->fused, step, NULL, &cause) == TUTTI_OK) {
        atomic_store_explicit(&p->steps, step + 1, memory_order_release);
        return true;
    }
    tt_error_set(&error, TUTTI_ERR_DEVICE, "the device of rank %d failed in %s: %s", comm->rank,
                 tt_fused_name(p->fused->given.shape.collective), cause.text);
    tt_comm_fail(comm, &error);
    return false;
}

static void *take_all_steps(void *argument)
{
    tutti_comm *comm = argument;
    tt_pipeline *p = &comm->pipeline;
    while (p->steps < tt_fused_steps(p->fused)) {
        if (sem_wait(&p->allowance) != 0)
            continue;
        if (!take_step(comm))
            break;
        tt_bell_ring(comm->bell);
    }
    return NULL;
}

/* Without a thread the call is only slower. */
static void start_thread(tutti_comm *comm)
{
    tt_pipeline *p = &comm->pipeline;
    if (!p->fused->panels.overlaps)
        return;
    sem_init(&p->allowance, 0, (unsigned)tt_fused_lead(p->fused));
    p->threaded = tt_thread_start(&p->thread, take_all_steps, comm, &(tt_error){0}) == TUTTI_OK;
    if (!p->threaded)
        sem_destroy(&p->allowance);
}

static tt_progress end(tt_pipeline *p, tt_progress outcome)
{
    if (p->threaded) {
        sem_post(&p->allowance);
        tt_thread_join(p->thread);
        sem_destroy(&p->allowance);
        p->threaded = false;
    }
    return outcome;
}

/* Each counts as a call, as it does in a kernel. */
static void start_collective(tt_operation *operation, size_t panel)
{
    tutti_comm *comm = operation->comm;
    tt_call *call = &comm->pipeline.call;
    tt_comm_record(comm, &operation->call.signature);
    tt_log(comm, TT_LOG_TRACE, "%s", tt_signature_describe(operation->call.signature, false).text);
    tt_fused_call(operation, panel, call);
    call->scratch = operation->plan->scratch->memory;
    tt_plan_start(operation->plan->plan, call);
    operation->stage = TT_RUNNING;
}

static bool begin(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    tt_pipeline *p = &comm->pipeline;
    tt_error error;
    p->fused = tt_operation_fused(operation);
    if (tt_fused_equip(comm, p->fused, &error) != TUTTI_OK) {
        tt_comm_fail(comm, &error);
        return false;
    }
    if (!tt_operation_is_equipped(operation) && !tt_operation_equip(operation))
        return false;
    p->moved = 0;
    atomic_store_explicit(&p->steps, 0, memory_order_relaxed);
    p->shaking_hands = p->fused->panels.shakes_hands;
    operation->stage = TT_MULTIPLYING;
    if (p->shaking_hands)
        start_collective(operation, TT_HANDSHAKE);
    else
        start_thread(comm);
    return true;
}

static void end_collective(tt_operation *operation)
{
    tt_pipeline *p = &operation->comm->pipeline;
    operation->stage = TT_MULTIPLYING;
    if (p->shaking_hands) {
        p->shaking_hands = false;
        start_thread(operation->comm);
        return;
    }
    p->moved++;
    if (p->threaded)
        sem_post(&p->allowance);
}

tt_progress tt_pipeline_advance(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    tt_pipeline *p = &comm->pipeline;
    tt_progress progress = operation->stage == TT_QUEUED ? TT_MOVED : TT_STALLED;
    if (tt_comm_failed(comm) || (operation->stage == TT_QUEUED && !begin(operation)))
        return end(p, TT_FAULTED);
    if (operation->stage == TT_RUNNING) {
        tt_progress moving = tt_plan_advance(operation->plan->plan);
        if (moving == TT_FAULTED) {
            tt_watch_fault(operation);
            return end(p, TT_FAULTED);
        }
        if (moving != TT_FINISHED)
            return moving == TT_MOVED ? TT_MOVED : progress;
        end_collective(operation);
        progress = TT_MOVED;
    }
    size_t all = tt_fused_steps(p->fused);
    while (!p->threaded && p->steps < TT_MIN(p->moved + tt_fused_lead(p->fused), all))
        if (!take_step(comm))
            return TT_FAULTED;
    if (p->moved == p->fused->panels.count)
        return p->steps == all ? end(p, TT_FINISHED) : progress;
    if (p->steps <= p->moved)
        return progress;
    start_collective(operation, p->moved);
    return TT_MOVED;
}
