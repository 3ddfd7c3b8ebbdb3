/* One-sided calls. */
#include "api/caller.h"
#include "api/windows.h"
#include "call/relayed_access.h"

static tutti_status aim(tutti_comm *comm, tt_access *a, size_t count, tutti_dtype dtype,
                        const tutti_window *window, tt_error *error)
{
    const char *call = tt_access_names[a->kind];
    tt_transfer *buffer = &a->transfer;
    tt_window_ends *w;
    TT_TRY(tt_window_look_up(window, comm, call, &w, error));
    TT_TRY(tt_check_buffer(comm, buffer->data, count, dtype, call, &buffer->bytes));
    size_t size = w->ends[a->peer].bytes;
    if (a->offset > size || buffer->bytes > size - a->offset)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "%s: %zu bytes at offset %zu go past the end of rank %d's window of %zu",
                       call, buffer->bytes, a->offset, a->peer, size);
    a->window = w->number;
    w->ends[a->peer].used = true;
    return TUTTI_OK;
}

static tutti_status relay(tt_caller *caller, tutti_comm *comm, const tt_access *a, void *stream)
{
    tt_operation operations[2];
    size_t count;
    TT_TRY(tt_relayed_access_prepare(operations, &count, comm, a, &caller->error));
    tutti_status status = tutti_group_start();
    for (size_t i = 0; i < count && status == TUTTI_OK; i++)
        status = tt_submit_prepared(caller, comm, &operations[i], stream);
    return tt_group_close(status);
}

static tutti_status run(tt_caller *caller, tutti_comm *comm, tt_access *a, size_t count,
                        tutti_dtype dtype, const tutti_window *window, void *stream)
{
    TT_TRY(tt_check_peer(comm, a->peer, tt_access_names[a->kind]));
    if (a->kind == TT_PUTS || a->kind == TT_GETS)
        TT_TRY(aim(comm, a, count, dtype, window, &caller->error));
    if (stream)
        TT_TRY(tt_check_stream(comm, stream, &caller->error));
    if (comm->calls->runner->runs_ahead)
        return relay(caller, comm, a, stream);
    tt_operation operation;
    tt_operation_prepare_access(&operation, comm, a, count, dtype);
    return tt_submit_prepared(caller, comm, &operation, stream);
}

static tutti_status submit(tutti_comm *comm, tt_access access, size_t count, tutti_dtype dtype,
                           const tutti_window *window, void *stream)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm,
                              run(caller, comm, &access, count, dtype, window, stream));
}

tutti_status tutti_put(const void *buf, size_t count, tutti_dtype dtype, int peer,
                       tutti_window *window, size_t offset, tutti_comm *comm, void *stream)
{
    tt_access put = {{.data = (char *)buf}, offset, .peer = peer, .kind = TT_PUTS};
    return submit(comm, put, count, dtype, window, stream);
}

tutti_status tutti_get(void *buf, size_t count, tutti_dtype dtype, int peer, tutti_window *window,
                       size_t offset, tutti_comm *comm, void *stream)
{
    tt_access get = {{.data = buf}, offset, .peer = peer, .kind = TT_GETS};
    return submit(comm, get, count, dtype, window, stream);
}

tutti_status tutti_signal(int peer, tutti_comm *comm, void *stream)
{
    return submit(comm, (tt_access){.peer = peer, .kind = TT_SIGNALS}, 0, TUTTI_UINT8, NULL,
                  stream);
}

tutti_status tutti_wait_signal(int peer, size_t count, tutti_comm *comm, void *stream)
{
    tt_access wait = {.offset = count, .peer = peer, .kind = TT_AWAITS_SIGNALS};
    return submit(comm, wait, count, TUTTI_UINT8, NULL, stream);
}
