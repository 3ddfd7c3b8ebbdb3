#include "call/device_runner.h"

#include "call/proxy.h"
#include "fault/failure.h"
#include "fused/fused.h"

static tutti_status take_rounds(tutti_comm *comm, tt_meeting *meeting,
                                const tt_kernel_params *params, tt_kernel_card *all,
                                tt_error *error)
{
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    for (int round = 0; round <= TT_KERNEL_ROUNDS; round++) {
        tt_kernel_card mine = {{0}};
        if (kernel)
            TT_TRY(kernel->meet(comm->device, params, round, all, &mine, error));
        all[0] = mine;
        if (meeting && round < TT_KERNEL_ROUNDS)
            TT_TRY(tt_meeting_gather(meeting, &mine, sizeof mine, all,
                                     (size_t)comm->nranks * sizeof mine, error));
    }
    return kernel ? tt_proxy_start(comm, error) : TUTTI_OK;
}

tutti_status tt_kernels_meet(tutti_comm *comm, tt_meeting *meeting, int node, uint64_t secret,
                             tt_error *error)
{
    tt_kernel_params params = {comm->rank, comm->nranks, node, secret,
                               comm->selector.message_bytes};
    tt_kernel_card *all = calloc((size_t)comm->nranks, sizeof *all);
    tutti_status status =
        all ? take_rounds(comm, meeting, &params, all, error) : tt_fail_memory(error);
    free(all);
    return status;
}

/* Whether this operation stands for its communicator in the group. */
static bool leads(const tt_operation *operations, const tt_operation *operation)
{
    const tt_operation *first = operations;
    while (first->comm != operation->comm)
        first++;
    return first == operation && tt_has_kernel(operation);
}

static bool leads_plain(const tt_operation *operations, const tt_operation *operation)
{
    return leads(operations, operation) && !tt_operation_fused(operation);
}

static tutti_status prepare(tutti_comm *comm, const tt_operation *first, const tt_operation *end,
                            tt_error *error)
{
    comm->kernel_calls.count = 0;
    for (const tt_operation *o = first; o < end; o++) {
        if (o->comm != comm)
            continue;
        tt_log(comm, TT_LOG_TRACE, "launches %s",
               tt_signature_describe(o->call.signature, o->collective == TT_RECV).text);
        tt_kernel_call call = {&o->plan->plan->schedule, &o->call, o->turns, o->stream,
                               o->plan->key.on_host};
        if (!TT_PUSH(comm->kernel_calls, call))
            return tt_fail_memory(error);
    }
    return comm->device->ops->kernel->prepare(comm->device, comm->kernel_calls.items,
                                              comm->kernel_calls.count, error);
}

static bool shares_a_stream(const tutti_comm *comm, const tt_operation *first,
                            const tt_operation *end)
{
    for (const tt_operation *o = first; o < end; o++)
        for (size_t i = 0; o->comm != comm && tt_has_kernel(o) && i < comm->kernel_calls.count; i++)
            if (comm->kernel_calls.items[i].stream == o->stream)
                return true;
    return false;
}

/* Kernels that are running may be waiting for one that will now never start. */
static tutti_status fail_all(const tt_operation *first, const tt_operation *end,
                             const tt_error *error)
{
    for (const tt_operation *o = first; o < end; o++)
        if (leads(first, o))
            tt_comm_fail(o->comm, error);
    return error->status;
}

/* The fused call of an operation that has a kernel, or NULL. */
static const tt_fused *fused_on_kernel(const tt_operation *operation)
{
    return tt_has_kernel(operation) ? tt_operation_fused(operation) : NULL;
}

/* A fused call is many launches, so other calls of its communicator cannot start with it. */
static tutti_status prepare_fused(const tt_operation *fused, const tt_operation *first,
                                  const tt_operation *end, tt_error *error)
{
    tutti_comm *comm = fused->comm;
    for (const tt_operation *o = first; o < end; o++)
        if (o != fused && o->comm == comm)
            return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                           "on %s, %s must be its communicator's only call in a group",
                           comm->device->ops->name, tt_fused_name(fused->collective));
    TT_TRY(tt_fused_equip(comm, tt_operation_fused(fused), error));
    return comm->device->ops->kernel->take_turn(comm->device, fused->stream, error);
}

static tutti_status launch_panel(const tt_operation *o, size_t panel, bool aside, tt_error *error)
{
    tt_device *device = o->comm->device;
    tt_call call;
    tt_fused_call(o, panel, &call);
    tt_kernel_call launched = {&o->plan->plan->schedule, &call, o->turns, o->stream, false};
    TT_TRY(device->ops->kernel->prepare(device, &launched, 1, error));
    TT_TRY(device->ops->kernel->launch(device, aside, error));
    tt_proxy_rouse(o->comm);
    return TUTTI_OK;
}

/* Round 0 has the handshake, and round r panel r - 1. The first half launches the collective, which
 * waits for all that is in the stream. The second puts step r in the stream, to run beside it. */
static tutti_status take_half_round(const tt_operation *o, size_t round, int half, bool alone,
                                    tt_error *error)
{
    const tt_fused *f = tt_operation_fused(o);
    tt_device *device = o->comm->device;
    bool moves = round == 0 ? f->panels.shakes_hands : f->nslots > 0 && round <= f->panels.count;
    if (half == 0)
        return moves ? launch_panel(o, round == 0 ? TT_HANDSHAKE : round - 1,
                                    !alone || round == 0 || f->panels.overlaps, error)
                     : TUTTI_OK;
    /* With one slot, the step needs what this collective has in it. */
    bool joins = moves && round > 0;
    if (joins && !f->panels.overlaps)
        TT_TRY(device->ops->kernel->finish(device, error));
    if (round < tt_fused_steps(f))
        TT_TRY(tt_fused_step(o->comm, f, round, o->stream, error));
    if (joins && f->panels.overlaps)
        TT_TRY(device->ops->kernel->finish(device, error));
    /* The next call, in whatever stream, finds the slots free. */
    return round == f->panels.count + 1 ? device->ops->kernel->take_turn(device, o->stream, error)
                                        : TUTTI_OK;
}

/* All ranks that this thread drives keep in step, since a driver may block until a kernel ends. */
static tutti_status launch_fused(const tt_operation *first, const tt_operation *end, size_t rounds,
                                 tt_error *error)
{
    for (size_t round = 0; round < rounds; round++)
        for (int half = 0; half < 2; half++)
            for (const tt_operation *o = first; o < end; o++)
                if (fused_on_kernel(o))
                    TT_TRY(take_half_round(o, round, half, end == first + 1, error));
    return TUTTI_OK;
}

tutti_status tt_kernels_launch(tt_operation *operations, size_t count, size_t *others,
                               tt_error *error)
{
    tt_operation *end = operations + count;
    size_t rounds = 0;
    for (const tt_operation *o = operations; o < end; o++) {
        if (!fused_on_kernel(o))
            continue;
        TT_TRY(prepare_fused(o, operations, end, error));
        rounds = TT_MAX(rounds, fused_on_kernel(o)->panels.count + 2);
    }
    for (const tt_operation *o = operations; o < end; o++)
        if (leads_plain(operations, o))
            TT_TRY(prepare(o->comm, o, end, error));
    for (const tt_operation *o = operations; o < end; o++) {
        if (!leads_plain(operations, o))
            continue;
        tt_device *device = o->comm->device;
        if (device->ops->kernel->launch(device, shares_a_stream(o->comm, operations, end), error))
            return fail_all(operations, end, error);
        tt_proxy_rouse(o->comm);
    }
    if (launch_fused(operations, end, rounds, error) != TUTTI_OK)
        return fail_all(operations, end, error);
    *others = 0;
    for (tt_operation *o = operations; o < end; o++) {
        if (tt_has_kernel(o))
            continue;
        tt_operation other = *o;
        *o = operations[*others];
        operations[(*others)++] = other;
    }
    return TUTTI_OK;
}

tutti_status tt_kernels_finish(const tt_operation *operations, size_t count, tt_error *error)
{
    const tt_operation *end = operations + count;
    for (const tt_operation *o = operations; o < end; o++)
        if (leads_plain(operations, o) &&
            o->comm->device->ops->kernel->finish(o->comm->device, error))
            return fail_all(operations, end, error);
    for (const tt_operation *o = operations; o < end; o++) {
        if (o->plan->key.on_host && tt_comm_failed(o->comm)) {
            *error = o->comm->failure;
            return error->status;
        }
    }
    return TUTTI_OK;
}
