#include "call/device_runner.h"

#include "call/operation.h"
#include "call/proxy.h"
#include "call/relayed_access.h"
#include "call/routed_device.h"
#include "fault/failure.h"
#include "select/gpus.h"

static tt_memory *offer(void *context, int rank, size_t bytes)
{
    tutti_comm *comm = context;
    tt_transport *transport = comm->context->transports[tt_comm_peer(comm, rank)->transport];
    void *address;
    if (!transport->ops->takes || !transport->ops->takes(transport, NULL) ||
        tt_claims_alloc(&comm->claims, comm->device, bytes, TT_COARSE, &address, &(tt_error){0}))
        return NULL;
    tt_finder finder = tt_registry_finder(&comm->context->registry);
    tt_memory *memory = tt_memory_find(&finder, address, bytes);
    if (memory && transport->ops->takes(transport, memory))
        return memory;
    tt_claims_release(&comm->claims, TT_ALLOCATED, address);
    return NULL;
}

tutti_status tt_kernels_meet(tutti_comm *comm, tt_gather *gather, void *context, tt_error *error)
{
    tt_kernel_params params = {comm->rank,
                               comm->nranks,
                               comm->rank,
                               comm->selector.message_bytes,
                               tt_comm_timeout(comm),
                               &comm->failed,
                               comm->log_level >= TT_LOG_INFO,
                               offer,
                               comm};
    bool any = false;
    for (int rank = 0; rank < comm->nranks; rank++) {
        any |= tt_comm_peer(comm, rank)->has_kernel;
        if (tt_comm_peer(comm, rank)->seat.node == tt_comm_peer(comm, comm->rank)->seat.node)
            params.node = TT_MIN(params.node, rank);
    }
    if (!any)
        return TUTTI_OK;
    tt_kernel_card *all = calloc((size_t)comm->nranks, sizeof *all);
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    tutti_status status = all ? TUTTI_OK : tt_fail_memory(error);
    for (int round = 0; round <= TT_KERNEL_ROUNDS && status == TUTTI_OK; round++) {
        tt_kernel_card mine = {{0}};
        if (kernel)
            status = kernel->meet(comm->device, &params, round, all, &mine, error);
        if (status == TUTTI_OK && round < TT_KERNEL_ROUNDS)
            status = gather(context, &mine, sizeof mine, all, error);
    }
    free(all);
    if (kernel && status == TUTTI_OK)
        tt_gpus_shape(&comm->selector, kernel->shape(comm->device));
    return status;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_OWN(o, group)                                                                         \
    for (const tt_operation *o = (group)->operations; o < (group)->operations + (group)->count;    \
         o++)                                                                                      \
        if (o->comm->calls->runner == &tt_device_runner)
/* NOLINTEND(bugprone-macro-parentheses) */

static const tt_kernel_ops *kernel_of(const tt_operation *operation)
{
    return operation->comm->device->ops->kernel;
}

/* Whether this operation stands for its communicator's launch, which has all its plain calls. */
static bool leads(const tt_operation *operation)
{
    return operation->comm->calls->proxy->leader == operation;
}

static tt_kernel_call describe(const tt_operation *o, const tt_call *call)
{
    return (tt_kernel_call){&o->plan->plan->schedule, &o->plan->program, call, o->turns, o->stream,
                            o->plan->key.on_host};
}

static void trace(const tt_operation *o)
{
    tt_signature signature = o->call.signature;
    tt_log(o->comm, TT_LOG_TRACE, "launches %s",
           tt_signature_describe(tt_operation_is_access(o) ? tt_relayed_access_signature(signature)
                                                           : signature,
                                 o->collective == TT_RECV)
               .text);
}

static tutti_status collect(const tt_operation *o, tt_error *error)
{
    tt_proxy *proxy = o->comm->calls->proxy;
    trace(o);
    if (!proxy->leader)
        proxy->leader = o;
    const tt_operation *fused = tt_operation_fused(o) ? o : proxy->leader;
    /* A fused call is many launches, so other calls of its communicator cannot start with it. */
    if (o != proxy->leader && tt_operation_fused(fused))
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "on %s, %s must be its communicator's only call in a group",
                       o->comm->device->ops->name, tt_fused_name(fused->collective));
    if (!tt_operation_routed(o) != !tt_operation_routed(proxy->leader))
        return tt_fail(
            error, TUTTI_ERR_UNSUPPORTED,
            "on %s, dispatches and combines must be their communicator's only calls in a group",
            o->comm->device->ops->name);
    return TT_PUSH(proxy->calls, describe(o, &o->call)) ? TUTTI_OK : tt_fail_memory(error);
}

/* A wait that a communicator's failure has cut short returns that. */
static tutti_status explain(const tutti_comm *comm, tt_error *error)
{
    if (tt_comm_failed(comm))
        *error = comm->failure;
    return error->status;
}

static tutti_status compile(const tt_group *group, tt_error *error)
{
    EACH_OWN (o, group) {
        o->comm->calls->proxy->leader = NULL;
        o->comm->calls->proxy->calls.count = 0;
    }
    EACH_OWN (o, group)
        TT_TRY(collect(o, error));
    EACH_OWN (o, group) {
        tutti_comm *comm = o->comm;
        const tt_proxy *proxy = comm->calls->proxy;
        if (tt_operation_fused(o)) {
            TT_TRY(tt_fused_equip(tt_operation_fused(o), error));
            TT_TRY(kernel_of(o)->take_turn(comm->device, o->stream, error));
            tt_sequence_start(&comm->calls->pipeline.sequence, tt_operation_fused(o));
        } else if (tt_operation_routed(o)) {
            if (leads(o))
                TT_TRY(kernel_of(o)->take_turn(comm->device, o->stream, error));
        } else if (leads(o) && kernel_of(o)->prepare(comm->device, proxy->calls.items,
                                                     proxy->calls.count, error)) {
            return explain(comm, error);
        }
    }
    return TUTTI_OK;
}

static bool shares_a_stream(const tutti_comm *comm, const tt_group *group)
{
    const tt_proxy *proxy = comm->calls->proxy;
    EACH_OWN (o, group) {
        for (size_t i = 0; o->comm != comm && i < proxy->calls.count; i++)
            if (proxy->calls.items[i].stream == o->stream)
                return true;
    }
    return false;
}

/* Kernels that are running may be waiting for one that will now never start. */
static tutti_status fail_all(const tt_group *group, const tt_error *error)
{
    EACH_OWN (o, group) {
        tt_comm_fail(o->comm, error);
        tt_comm_has_announced(o->comm, true);
    }
    return error->status;
}

/* A collective waits for all that is in the stream. Aside, it leaves that free for the next step.
 */
static tutti_status launch_panel(const tt_operation *o, tt_sequence *sequence, bool alone,
                                 tt_error *error)
{
    tt_device *device = o->comm->device;
    tt_call call;
    tt_sequence_call(sequence, &o->call, &o->plan->plan->schedule, &call);
    tt_kernel_call launched = describe(o, &call);
    TT_TRY(kernel_of(o)->prepare(device, &launched, 1, error));
    TT_TRY(kernel_of(o)->launch(device, !alone || tt_sequence_may_step(sequence), error));
    tt_proxy_rouse(o->comm);
    return TUTTI_OK;
}

/* Puts a step in the stream, to run beside the collective if there is one, and then joins that. */
static tutti_status step_beside(const tt_operation *o, tt_sequence *sequence, tt_error *error)
{
    tt_device *device = o->comm->device;
    bool moving = tt_sequence_may_move(sequence);
    if (tt_sequence_may_step(sequence))
        TT_TRY(tt_sequence_step(sequence, o->stream, error));
    if (moving) {
        TT_TRY(kernel_of(o)->finish(device, error));
        tt_sequence_moved(sequence);
    }
    /* The next call, in whatever stream, finds the slots free. */
    return tt_sequence_is_over(sequence) ? kernel_of(o)->take_turn(device, o->stream, error)
                                         : TUTTI_OK;
}

/* All ranks that this thread drives keep in step, since a driver may block until a kernel ends. */
static tutti_status launch_fused(const tt_group *group, tt_error *error)
{
    for (bool busy = true; busy;) {
        EACH_OWN (o, group) {
            tt_sequence *sequence = &o->comm->calls->pipeline.sequence;
            if (tt_operation_fused(o) && tt_sequence_may_move(sequence))
                TT_TRY(launch_panel(o, sequence, group->count == 1, error));
        }
        busy = false;
        EACH_OWN (o, group) {
            tt_sequence *sequence = &o->comm->calls->pipeline.sequence;
            if (tt_operation_fused(o) && !tt_sequence_is_over(sequence)) {
                TT_TRY(step_beside(o, sequence, error));
                busy = true;
            }
        }
    }
    return TUTTI_OK;
}

/* Each communicator's leader moves on through its operations, and they keep in step likewise. */
static tutti_status launch_routed(const tt_group *group, tt_error *error)
{
    for (bool first = true, busy = true; busy; first = false) {
        EACH_OWN (o, group) {
            if (leads(o) && tt_operation_routed(o))
                TT_TRY(tt_routed_begin(o, first, error));
        }
        EACH_OWN (o, group) {
            if (!leads(o) || !tt_operation_routed(o))
                continue;
            TT_TRY(tt_routed_launch(o, shares_a_stream(o->comm, group), error));
            tt_proxy_rouse(o->comm);
        }
        busy = false;
        for (const tt_operation *end = group->operations + group->count, *o = end;
             o-- > group->operations;) {
            if (o->comm->calls->runner != &tt_device_runner || !leads(o) || !tt_operation_routed(o))
                continue;
            TT_TRY(tt_routed_finish(o, error));
            const tt_operation *next = o + 1;
            while (next < end && next->comm != o->comm)
                next++;
            o->comm->calls->proxy->leader = next < end ? next : NULL;
            busy |= next < end;
        }
    }
    return TUTTI_OK;
}

static tutti_status launch(const tt_group *group, tt_error *error)
{
    EACH_OWN (o, group) {
        if (!leads(o) || tt_operation_fused(o) || tt_operation_routed(o))
            continue;
        if (kernel_of(o)->launch(o->comm->device, shares_a_stream(o->comm, group), error))
            return fail_all(group, error);
        tt_proxy_rouse(o->comm);
    }
    return launch_fused(group, error) || launch_routed(group, error) ? fail_all(group, error)
                                                                     : TUTTI_OK;
}

static tutti_status finish(const tt_group *group, tt_error *error)
{
    EACH_OWN (o, group) {
        if (leads(o) && !tt_operation_fused(o) && kernel_of(o)->finish(o->comm->device, error)) {
            explain(o->comm, error);
            return fail_all(group, error);
        }
    }
    EACH_OWN (o, group) {
        if (o->plan->key.on_host && tt_comm_failed(o->comm))
            return (*error = o->comm->failure).status;
    }
    return TUTTI_OK;
}

static tutti_status launch_one(const tt_operation *o, tt_error *error)
{
    tutti_comm *comm = o->comm;
    trace(o);
    tt_kernel_call call = describe(o, &o->call);
    if (kernel_of(o)->prepare(comm->device, &call, 1, error))
        return explain(comm, error);
    if (kernel_of(o)->launch(comm->device, false, error))
        return fail_all(&(tt_group){(tt_operation *)o, 1, true}, error);
    tt_proxy_rouse(comm);
    return TUTTI_OK;
}

const tt_runner tt_device_runner = {
    .runs_ahead = true,
    .open = tt_proxy_start,
    .close = tt_proxy_stop,
    .compile = compile,
    .launch = launch,
    .launch_one = launch_one,
    .finish = finish,
    .advance = tt_proxy_advance,
    .stalled = tt_proxy_stalled,
    .holds = tt_proxy_holds,
    .abort = tt_proxy_abort,
    .retire = tt_proxy_retire,
};
