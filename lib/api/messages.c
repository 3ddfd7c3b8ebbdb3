/* These take no part in groups, and any thread may call them, so their errors are the thread's. */
#include "messages/messages.h"
#include "api/caller.h"

#include <math.h>

tutti_status tt_check_peer(const tutti_comm *comm, int peer, const char *call)
{
    if ((unsigned)peer < (unsigned)comm->nranks)
        return TUTTI_OK;
    return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: peer rank %d is out of range for %d ranks", call,
                          peer, comm->nranks);
}

static tutti_status check_host_peer(const tutti_comm *comm, int peer, bool or_any, const char *call)
{
    bool any = or_any && peer == TUTTI_ANY_PEER;
    if (!any)
        TT_TRY(tt_check_peer(comm, peer, call));
    if (!tt_comm_is_on_host(comm))
        return tt_caller_fail(TUTTI_ERR_UNSUPPORTED,
                              "%s needs a communicator on the host, but this one's device is %s",
                              call, comm->device->ops->name);
    if (!any && !tt_comm_peer(comm, peer)->on_host)
        return tt_caller_fail(TUTTI_ERR_UNSUPPORTED, "%s: the device of rank %d is not the host",
                              call, peer);
    return TUTTI_OK;
}

tutti_status tt_check_buffer(const tutti_comm *comm, const void *buffer, size_t count,
                             tutti_dtype dtype, const char *call, size_t *bytes)
{
    if ((unsigned)dtype >= TT_DTYPES)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: unknown data type %d", call, (int)dtype);
    const char *type = tt_dtypes[dtype].name;
    if (__builtin_mul_overflow(count, tt_dtype_bytes(dtype), bytes) || *bytes > PTRDIFF_MAX)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT,
                              "%s: count %zu of %s overflows the size of a buffer", call, count,
                              type);
    if (count == 0)
        return TUTTI_OK;
    if (!buffer)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: the buffer is NULL, but count is %zu", call,
                              count);
    if ((uintptr_t)buffer & (tt_dtype_bytes(dtype) - 1))
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: the buffer is not aligned for %s", call,
                              type);
    tt_error reason;
    if (tt_comm_check_buffer(comm, buffer, *bytes, &reason) != TUTTI_OK)
        return tt_caller_fail(reason.status, "%s: the buffer %s", call, reason.text);
    return TUTTI_OK;
}

static tutti_status start(tutti_comm *comm, tt_message_arguments a, size_t count,
                          tutti_request **request)
{
    const char *call = a.sends ? "isend" : "irecv";
    if (!request)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: the place for the request is NULL", call);
    *request = NULL;
    TT_TRY(tt_check_handle(comm, call));
    if (!tt_comm_is_made(comm))
        return (tt_this_caller()->error = comm->failure).status;
    if (a.tag < 0)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "%s: tag %d is negative", call, a.tag);
    TT_TRY(check_host_peer(comm, a.peer, !a.sends, call));
    TT_TRY(tt_check_buffer(comm, a.buffer, count, a.dtype, call, &a.bytes));
    return tt_request_start(comm, &a, request, &tt_this_caller()->error);
}

tutti_status tutti_isend(const void *buf, size_t count, tutti_dtype dtype, int peer, int tag,
                         tutti_comm *comm, tutti_request **request)
{
    return start(comm, (tt_message_arguments){true, (void *)buf, 0, dtype, peer, tag}, count,
                 request);
}

tutti_status tutti_irecv(void *buf, size_t count, tutti_dtype dtype, int peer, int tag,
                         tutti_comm *comm, tutti_request **request)
{
    return start(comm, (tt_message_arguments){false, buf, 0, dtype, peer, tag}, count, request);
}

tutti_status tutti_request_wait(tutti_request *request, double seconds, tutti_message_info *info)
{
    if (!request)
        return tt_caller_fail(TUTTI_ERR_ARGUMENT, "tutti_request_wait: the request is NULL");
    if (!isnan(seconds))
        return tt_request_wait(request, seconds, info, &tt_this_caller()->error);
    TT_TRY(tutti_request_cancel(request));
    return tt_caller_fail(TUTTI_ERR_ARGUMENT,
                          "tutti_request_wait: seconds is not a number; the request is cancelled");
}

tutti_status tutti_request_cancel(tutti_request *request)
{
    return request ? tt_request_cancel(request, &tt_this_caller()->error) : TUTTI_OK;
}
