#include "api/caller.h"
#include "progress/thread.h"

/* Alloc and free work from any thread, so the error goes to the communicator only if nobody is
 * using it. */
static tutti_status report(tt_caller *caller, tutti_comm *comm)
{
    if (tt_caller_take(caller, comm)) {
        comm->refusal = caller->error;
        comm->explanation = comm->refusal.text;
        tt_caller_leave(comm);
    }
    return caller->error.status;
}

tutti_status tutti_mem_alloc(tutti_comm *comm, size_t bytes, void **ptr)
{
    tt_caller *caller = tt_this_caller();
    if (ptr)
        *ptr = NULL;
    if (!tt_comm_is_made(comm))
        return tt_caller_refuse_use(caller, comm);
    if (!ptr)
        tt_error_set(&caller->error, TUTTI_ERR_ARGUMENT, "tutti_mem_alloc: ptr is NULL");
    else if (bytes == 0 ||
             tt_comm_alloc(comm, comm->device, bytes, comm->settings.device_params.memory, ptr,
                           &caller->error) == TUTTI_OK)
        return TUTTI_OK;
    return report(caller, comm);
}

/* Peers would read zeros in place of memory that has gone. */
static tutti_status check_unused(tt_caller *caller, tutti_comm *comm, const char *call,
                                 const void *ptr, size_t bytes)
{
    for (size_t i = 0; i < caller->operations.count; i++)
        if (tt_operation_uses(&caller->operations.items[i], ptr, bytes))
            return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                           "%s: a call in an unclosed group or graph uses %p", call, ptr);
    if (!tt_worker_uses(comm, ptr, bytes))
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                   "%s: a queued call uses %p; wait for its stream first", call, ptr);
}

/* 0 for all but the heap's blocks, since a device's memory follows its own rules. */
static size_t allocated_bytes(tutti_comm *comm, const void *ptr)
{
    pthread_mutex_lock(&comm->lock);
    const tt_heap_block *block = tt_heap_find(&comm->heap, ptr);
    size_t bytes = block ? block->bytes : 0;
    pthread_mutex_unlock(&comm->lock);
    return bytes;
}

static size_t registered_bytes(const tutti_comm *comm, const void *ptr)
{
    for (size_t i = 0; i < comm->registrations.count; i++)
        if (comm->registrations.items[i].address == ptr)
            return comm->registrations.items[i].bytes;
    return 0;
}

tutti_status tutti_mem_free(tutti_comm *comm, void *ptr)
{
    tt_caller *caller = tt_this_caller();
    if (!tt_comm_is_made(comm))
        return tt_caller_refuse_use(caller, comm);
    if (check_unused(caller, comm, "tutti_mem_free", ptr, allocated_bytes(comm, ptr)) != TUTTI_OK)
        return report(caller, comm);
    if (!ptr || tt_comm_release(comm, comm->device, ptr))
        return TUTTI_OK;
    tt_error_set(&caller->error, TUTTI_ERR_ARGUMENT,
                 "tutti_mem_free: %p is not from tutti_mem_alloc on this communicator, or is "
                 "already free",
                 ptr);
    return report(caller, comm);
}

tutti_status tutti_mem_register(tutti_comm *comm, void *ptr, size_t bytes)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    if (!ptr || bytes == 0 || bytes > UINTPTR_MAX / 2 - (uintptr_t)ptr % TT_FOREIGN_ADDRESSES)
        return tt_caller_conclude(caller, comm,
                                  tt_fail(&caller->error, TUTTI_ERR_ARGUMENT,
                                          "tutti_mem_register: %zu bytes at %s are no buffer",
                                          bytes, ptr ? "that address" : "NULL"));
    return tt_caller_conclude(caller, comm, tt_comm_register(comm, ptr, bytes, &caller->error));
}

tutti_status tutti_mem_deregister(tutti_comm *comm, void *ptr)
{
    tt_caller *caller = tt_this_caller();
    if (!tt_caller_take(caller, comm))
        return tt_caller_refuse_use(caller, comm);
    tutti_status status =
        check_unused(caller, comm, "tutti_mem_deregister", ptr, registered_bytes(comm, ptr));
    if (status == TUTTI_OK)
        status = tt_comm_deregister(comm, ptr, &caller->error);
    tt_caller_leave(comm);
    return status == TUTTI_OK ? TUTTI_OK : report(caller, comm);
}
