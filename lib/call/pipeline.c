#include "call/pipeline.h"

#include "fault/failure.h"

static void take_steps(tutti_comm *comm)
{
    tt_sequence *sequence = &comm->calls->pipeline.sequence;
    while (!tt_comm_failed(comm) && tt_sequence_may_step(sequence)) {
        tt_error cause;
        if (tt_sequence_step(sequence, NULL, &cause) != TUTTI_OK)
            tt_comm_fail_device(comm, tt_fused_name(sequence->fused->given.shape.collective),
                                &cause);
        tt_alarm_ring(&comm->context->alarm);
    }
}

static void *multiply(void *argument)
{
    tutti_comm *comm = argument;
    tt_pipeline *p = &comm->calls->pipeline;
    for (;; sem_wait(&p->moves)) {
        take_steps(comm);
        if (tt_comm_failed(comm) || p->sequence.steps == tt_fused_steps(p->sequence.fused))
            return NULL;
    }
}

/* The progress thread must not multiply while siblings wait for it. Without a thread the call is
 * only slower. */
static void start_thread(tt_batch *batch)
{
    tutti_comm *comm = batch->comm;
    tt_pipeline *p = &comm->calls->pipeline;
    bool has_siblings = batch->in_background && comm->context->references > 1;
    if (!p->sequence.fused->panels.overlaps && !has_siblings)
        return;
    sem_init(&p->moves, 0, 0);
    p->threaded = tt_thread_start(&p->thread, multiply, comm, &(tt_error){0}) == TUTTI_OK;
    if (!p->threaded) {
        sem_destroy(&p->moves);
        return;
    }
    /* The core is the matmul's: spinning would slow it, and a yield would not end for a message. */
    p->manner = batch->task.manner;
    batch->task.manner = TT_SLEEPS;
}

void tt_pipeline_stop(tt_batch *batch)
{
    tt_pipeline *p = &batch->comm->calls->pipeline;
    if (!p->threaded)
        return;
    sem_post(&p->moves);
    tt_thread_join(p->thread);
    sem_destroy(&p->moves);
    p->threaded = false;
    batch->task.manner = p->manner;
}

static bool begin(tt_batch *batch, tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    const tt_fused *fused = tt_operation_fused(operation);
    tt_error error;
    if (tt_fused_equip(fused, &error) != TUTTI_OK) {
        tt_comm_fail(comm, &error);
        return false;
    }
    if (!tt_operation_is_equipped(operation) && !tt_operation_equip(operation))
        return false;
    tt_sequence_start(&comm->calls->pipeline.sequence, fused);
    operation->stage = TT_MULTIPLYING;
    start_thread(batch);
    return true;
}

tt_progress tt_pipeline_advance(tt_batch *batch, tt_operation *operation)
{
    tt_pipeline *p = &operation->comm->calls->pipeline;
    tt_progress progress = TT_STALLED;
    if (operation->stage == TT_QUEUED && !begin(batch, operation))
        return TT_STALLED;
    if (operation->stage == TT_RUNNING) {
        if ((progress = tt_plan_advance(operation->plan->plan)) != TT_FINISHED)
            return progress;
        operation->stage = TT_MULTIPLYING;
        tt_sequence_moved(&p->sequence);
        if (p->threaded)
            sem_post(&p->moves);
        progress = TT_MOVED;
    }
    /* Ranks should not multiply before they know that their shapes agree. */
    if (!p->threaded && !tt_sequence_may_move(&p->sequence))
        take_steps(operation->comm);
    if (tt_sequence_is_over(&p->sequence)) {
        tt_pipeline_stop(batch);
        return TT_FINISHED;
    }
    if (!tt_sequence_may_move(&p->sequence))
        return progress;
    /* Each counts as a call, as it does in a kernel. */
    tt_sequence_call(&p->sequence, &operation->call, &operation->plan->plan->schedule, &p->call);
    tt_operation_begin(operation, &p->call);
    return TT_MOVED;
}
