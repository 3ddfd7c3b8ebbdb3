#include "call/queue.h"

void tt_queue_expect(tt_operation *operation)
{
    tt_calls *calls = operation->comm->calls;
    operation->turn = operation->turns->taken++;
    pthread_mutex_lock(&calls->lock);
    tt_dlist_insert(&calls->queued, &operation->node);
    operation->comm->queued++;
    pthread_mutex_unlock(&calls->lock);
}

void tt_queue_hand(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    tt_calls *calls = comm->calls;
    pthread_mutex_lock(&calls->lock);
    operation->next = NULL;
    *calls->inbox_end = operation;
    calls->inbox_end = &operation->next;
    bool had_inbox = atomic_exchange(&calls->has_inbox, true);
    if (!calls->attended) {
        calls->attended = true;
        comm->visitors++;
        tt_progress_submit(&comm->context->progress, &calls->background.task);
    } else if (!had_inbox && !tt_thread_is_current(comm->context->progress.thread)) {
        tt_progress_submit(&comm->context->progress, NULL);
    }
    pthread_mutex_unlock(&calls->lock);
}

bool tt_queue_uses(tutti_comm *comm, const void *memory, size_t bytes)
{
    bool used = false;
    pthread_mutex_lock(&comm->calls->lock);
    TT_EACH_NODE (node, &comm->calls->queued)
        used |= tt_operation_uses(TT_CONTAINER(node, tt_operation, node), memory, bytes);
    pthread_mutex_unlock(&comm->calls->lock);
    return used;
}

tt_operation *tt_queue_take(tt_calls *calls)
{
    /* Relaxed: the inbox itself is read under the lock. */
    if (!atomic_load_explicit(&calls->has_inbox, memory_order_relaxed))
        return NULL;
    pthread_mutex_lock(&calls->lock);
    tt_operation *taken = calls->inbox;
    calls->inbox = NULL;
    calls->inbox_end = &calls->inbox;
    calls->has_inbox = false;
    pthread_mutex_unlock(&calls->lock);
    return taken;
}

void tt_queue_forget(tt_operation *operation)
{
    tt_calls *calls = operation->comm->calls;
    pthread_mutex_lock(&calls->lock);
    tt_dlist_remove(&operation->node);
    operation->comm->queued--;
    pthread_mutex_unlock(&calls->lock);
}

void tt_queue_retire(tt_batch *batch)
{
    tutti_comm *comm = batch->comm;
    pthread_mutex_lock(&comm->calls->lock);
    bool again = comm->calls->attended = comm->calls->inbox != NULL;
    if (again)
        tt_progress_submit(&comm->context->progress, &batch->task);
    pthread_mutex_unlock(&comm->calls->lock);
    comm->visitors -= !again;
}
