#include "api/caller.h"
#include "call/queue.h"
#include "messages/messages.h"
#include "messages/window.h"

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
    else if (bytes == 0 || tt_claims_alloc(&comm->claims, comm->device, bytes,
                                           comm->context->settings.device_params.memory, ptr,
                                           &caller->error) == TUTTI_OK)
        return TUTTI_OK;
    return report(caller, comm);
}

/* Peers would read zeros in place of memory that has gone. */
static tutti_status check_unused(tt_caller *caller, tutti_comm *comm, const char *call,
                                 const void *ptr, size_t bytes)
{
    bool uses = false;
    for (size_t i = 0; i < caller->operations.count; i++)
        uses |= tt_operation_uses(&caller->operations.items[i], ptr, bytes);
    for (unsigned i = 0; i < caller->exchange.count; i++)
        uses |= (uintptr_t)caller->exchange.legs[i].transfer.data - (uintptr_t)ptr < bytes;
    if (uses)
        return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                       "%s: a call in an unclosed group or graph uses %p", call, ptr);
    if (tt_messages_use(comm, ptr, bytes))
        return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                       "%s: a request uses %p; wait for it or cancel it first", call, ptr);
    if (!tt_queue_uses(comm, ptr, bytes))
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                   "%s: a queued call uses %p; wait for its stream first", call, ptr);
}

static tutti_status check_no_window(tt_caller *caller, tutti_comm *comm, const char *call,
                                    const void *ptr, size_t bytes)
{
    if (!tt_windows_use(comm, ptr, bytes))
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE, "%s: a window lies in %p; destroy that first",
                   call, ptr);
}

tutti_status tutti_mem_free(tutti_comm *comm, void *ptr)
{
    tt_caller *caller = tt_this_caller();
    if (!tt_comm_is_made(comm))
        return tt_caller_refuse_use(caller, comm);
    size_t bytes = tt_claims_bytes(&comm->claims, TT_ALLOCATED, ptr);
    /* With calls, a device's memory follows its own rules. */
    if (check_no_window(caller, comm, "tutti_mem_free", ptr, bytes) != TUTTI_OK ||
        check_unused(caller, comm, "tutti_mem_free", ptr, tt_comm_is_on_host(comm) ? bytes : 0))
        return report(caller, comm);
    if (!ptr || tt_claims_release(&comm->claims, TT_ALLOCATED, ptr))
        return TUTTI_OK;
    tt_error_set(&caller->error, TUTTI_ERR_ARGUMENT,
                 "tutti_mem_free: %p is not from tutti_mem_alloc on this communicator, or is "
                 "already free",
                 ptr);
    return report(caller, comm);
}

static tutti_status register_buffer(tutti_comm *comm, void *ptr, size_t bytes, tt_error *error)
{
    if (!ptr || bytes == 0 || bytes > UINTPTR_MAX / 2 - (uintptr_t)ptr % TT_FOREIGN_ADDRESSES)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "tutti_mem_register: %zu bytes at %s are no buffer", bytes,
                       ptr ? "that address" : "NULL");
    tt_error reason;
    if (tt_comm_check_buffer(comm, ptr, bytes, &reason) != TUTTI_OK)
        return tt_fail(error, reason.status, "tutti_mem_register: the buffer %s", reason.text);
    const char *outcome;
    TT_TRY(tt_claims_register(&comm->claims, comm->device, ptr, bytes, &outcome, error));
    tt_log(comm, TT_LOG_INFO, "the registered buffer of %zu bytes at %p %s", bytes, ptr, outcome);
    return TUTTI_OK;
}

tutti_status tutti_mem_register(tutti_comm *comm, void *ptr, size_t bytes)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm, register_buffer(comm, ptr, bytes, &caller->error));
}

tutti_status tutti_mem_deregister(tutti_comm *comm, void *ptr)
{
    tt_caller *caller = tt_this_caller();
    if (!tt_caller_take(caller, comm))
        return tt_caller_refuse_use(caller, comm);
    size_t bytes = tt_claims_bytes(&comm->claims, TT_REGISTERED, ptr);
    tutti_status status =
        bytes ? check_unused(caller, comm, "tutti_mem_deregister", ptr, bytes)
              : tt_fail(&caller->error, TUTTI_ERR_ARGUMENT,
                        "tutti_mem_deregister: %p is not registered with this communicator", ptr);
    if (status == TUTTI_OK && !tt_claims_hold(&comm->claims, TT_ALLOCATED, ptr, bytes))
        status = check_no_window(caller, comm, "tutti_mem_deregister", ptr, bytes);
    if (status == TUTTI_OK)
        tt_claims_release(&comm->claims, TT_REGISTERED, ptr);
    tt_caller_leave(comm);
    return status == TUTTI_OK ? TUTTI_OK : report(caller, comm);
}
