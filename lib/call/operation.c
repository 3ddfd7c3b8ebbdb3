#include "call/operation.h"

#include "base/element.h"
#include "call/uneven.h"
#include "fault/failure.h"

#include <string.h>

static inline tutti_status check_scalars(const tutti_comm *comm, const tt_arguments *a,
                                         const tt_factor *factor, tt_error *error)
{
    if ((unsigned)a->dtype >= TT_DTYPES)
        return tt_refuse_call(error, a, "unknown data type %d", (int)a->dtype);
    if (factor && factor->dtype != a->dtype)
        return tt_refuse_call(error, a, "the operator was made for type %s, not %s",
                              tt_dtypes[factor->dtype].name, tt_dtypes[a->dtype].name);
    if (!factor && (unsigned)a->op >= TT_OPS)
        return tt_refuse_call(error, a, "unknown operator %d", (int)a->op);
    if (!factor && !tt_op_applies(a->op, a->dtype))
        return tt_refuse_call(error, a, "operator %s has no meaning for type %s",
                              tt_op_names[a->op], tt_dtypes[a->dtype].name);
    if ((unsigned)a->root >= (unsigned)comm->nranks)
        return tt_refuse_call(error, a, "%s rank %d is out of range for %d ranks",
                              tt_collective_is_paired(a->collective) ? "peer" : "root", a->root,
                              comm->nranks);
    return TUTTI_OK;
}

__attribute__((noinline)) static tutti_status check_owner(const tutti_comm *comm,
                                                          const tt_arguments *a, tt_range buffer,
                                                          const char *which, tt_error *error)
{
    tt_error reason;
    if (buffer.address + buffer.bytes < buffer.address)
        return tt_refuse_call(error, a, "count %zu overflows the end of memory from the %s buffer",
                              a->count, which);
    if (buffer.bytes == 0 ||
        tt_comm_check_buffer(comm, (const void *)buffer.address, buffer.bytes, &reason) == TUTTI_OK)
        return TUTTI_OK;
    return tt_fail_call(error, reason.status, a, "the %s buffer %s", which, reason.text);
}

__attribute__((noinline)) static tutti_status check_on_device(const tutti_comm *comm,
                                                              const tt_arguments *a, tt_range in,
                                                              tt_range out, tt_error *error)
{
    if (tt_collectives[a->collective].reduces && comm->device->lacks >> a->dtype & 1)
        return tt_fail_call(error, TUTTI_ERR_UNSUPPORTED, a,
                            "the %s device of rank %d cannot reduce %s%s", comm->device->ops->name,
                            comm->rank, tt_dtypes[a->dtype].name,
                            comm->selector.reproducible ? " with reproducible bits" : "");
    TT_TRY(check_owner(comm, a, in, "send", error));
    if (out.address == in.address && out.bytes <= in.bytes)
        return TUTTI_OK;
    return check_owner(comm, a, out, "recv", error);
}

static inline tutti_status check_buffer(const tutti_comm *comm, const tt_arguments *a,
                                        tt_range buffer, const char *which, tt_error *error)
{
    if (buffer.bytes == 0)
        return TUTTI_OK;
    if (!buffer.address)
        return tt_refuse_call(error, a, "the %s buffer is NULL, but count is %zu", which, a->count);
    if (buffer.address & (tt_dtype_bytes(a->dtype) - 1))
        return tt_refuse_call(error, a, "the %s buffer is not aligned for %s", which,
                              tt_dtypes[a->dtype].name);
    return buffer.address < TT_FOREIGN_ADDRESSES ? TUTTI_OK
                                                 : check_owner(comm, a, buffer, which, error);
}

/* In place, the smaller buffer is this rank's block of the larger. */
static inline tutti_status check_overlap(const tt_arguments *a, tt_buffers *buffers, size_t rank,
                                         tt_error *error)
{
    tt_range in = buffers->in, out = buffers->out;
    buffers->in_place = tt_overlap(in.address, in.bytes, out.address, out.bytes);
    if (!buffers->in_place || in.address + (in.bytes > out.bytes ? rank * out.bytes : 0) ==
                                  out.address + (in.bytes < out.bytes ? rank * in.bytes : 0))
        return TUTTI_OK;
    return tt_refuse_call(error, a, "the send and recv buffers overlap, but not in place (%s)",
                          in.bytes == out.bytes  ? "send == recv"
                          : in.bytes < out.bytes ? "send == recv + rank * count"
                                                 : "recv == send + rank * count");
}

static inline tutti_status measure_buffers(const tutti_comm *comm, const tt_arguments *a,
                                           tt_buffers *buffers, tt_error *error)
{
    const tt_collective_info *info = &tt_collectives[a->collective];
    unsigned shift = tt_dtypes[a->dtype].log2_bytes;
    size_t blocks = tt_collective_blocks(a->collective, comm->nranks);
    if (__builtin_mul_overflow(a->count, blocks << shift, &buffers->known_bytes) ||
        buffers->known_bytes > PTRDIFF_MAX)
        return tt_refuse_call(error, a, "count %zu of %s overflows the size of a buffer", a->count,
                              tt_dtypes[a->dtype].name);
    size_t block = buffers->block_bytes = a->count << shift;
    buffers->in = (tt_range){(uintptr_t)a->send, block * tt_buffer_blocks(info->input, comm->rank,
                                                                          comm->nranks, a->root)};
    buffers->out = (tt_range){(uintptr_t)a->recv, block * tt_buffer_blocks(info->output, comm->rank,
                                                                           comm->nranks, a->root)};
    buffers->in_place = false;
    return TUTTI_OK;
}

size_t tt_spread_over_blocks(const tutti_comm *comm, size_t chunk_limit, size_t block_bytes)
{
    const tt_grid *blocks = &comm->selector.figures.blocks;
    if (blocks->count == 0)
        return chunk_limit;
    size_t share = tt_divide_up(block_bytes, (size_t)blocks->count);
    return TT_MIN(chunk_limit, tt_align_up(TT_MAX(share, 1), blocks->flagged_bytes));
}

static tt_device *device_for(const tutti_comm *comm, const tt_plan_key *key)
{
    if (key->routed)
        return &comm->calls->routed.merge.rows.base;
    return key->on_host ? comm->context->host : comm->device;
}

tutti_status tt_operation_plan_as(tt_operation *operation, const tt_plan_key *key,
                                  size_t block_bytes, tt_error *error)
{
    tutti_comm *comm = operation->comm;
    tt_cached_plan *plan = tt_plans_find(&comm->calls->plans, key);
    if (TT_UNLIKELY(!plan))
        TT_TRY(tt_plans_add(&comm->calls->plans, comm, key, device_for(comm, key), &plan, error));
    operation->plan = plan;
    size_t limit = tt_halved(plan->chunk_limit, key->choice.halvings);
    if (key->alone || tt_collective_is_paired(key->collective))
        limit = tt_spread_over_blocks(comm, limit, block_bytes);
    operation->call.tiling = tt_tiling_make(&plan->plan->schedule, block_bytes, limit);
    return TUTTI_OK;
}

tutti_status tt_operation_plan(tt_operation *operation, tt_plan_key *key, tt_query query,
                               size_t block_bytes, tt_error *error)
{
    TT_TRY(tt_select(&operation->comm->selector, query, &key->choice, error));
    return tt_operation_plan_as(operation, key, block_bytes, error);
}

tutti_status tt_operation_plan_own(tt_operation *operation, tt_plan_key *key, size_t block_bytes,
                                   tt_error *error)
{
    const tutti_comm *comm = operation->comm;
    tt_query query = {key->collective,
                      .bytes = block_bytes * tt_collective_blocks(key->collective, comm->nranks)};
    if (!comm->selector.forced.algorithm[key->collective])
        return tt_operation_plan(operation, key, query, block_bytes, error);
    key->choice = (tt_choice){.algorithm = &tt_ring, .channels = 1};
    return tt_operation_plan_as(operation, key, block_bytes, error);
}

tutti_status tt_operation_plan_nothing(tt_operation *operation, tt_error *error)
{
    const tutti_comm *comm = operation->comm;
    free(operation->call.extras);
    operation->call = (tt_call){operation->call.signature, .dtype = operation->call.dtype};
    operation->stage = TT_QUEUED;
    tt_plan_key key = {.choice = {.algorithm = &tt_direct, .channels = 1},
                       .collective = TT_BROADCAST,
                       .in_place = true,
                       .alone = true,
                       .on_host = !tt_comm_is_on_host(comm) && comm->calls->on_host};
    return tt_operation_plan_as(operation, &key, 0, error);
}

static tt_recipe *recipe_for(tutti_comm *comm, const tt_arguments *a)
{
    uint64_t mixed = ((a->count << 20) + (uint64_t)a->root * TT_COLLECTIVES + a->collective) *
                     UINT64_C(0x9e3779b97f4a7c15);
    return &comm->calls->plans.recipes[mixed >> 58];
}

static tutti_status add_extras(tt_call *call, size_t nblocks, const tt_factor *factor,
                               tt_error *error)
{
    call->extras = calloc(1, sizeof *call->extras + nblocks * sizeof(tt_block));
    if (!call->extras)
        return tt_fail_memory(error);
    call->extras->premultiplied = factor != NULL;
    if (factor) {
        memcpy(call->extras->factor, factor->bytes, sizeof factor->bytes);
        call->extras->factor_at = factor->address;
    }
    return TUTTI_OK;
}

/* Two hosts need no plan, unless the user has chosen one. */
static bool is_transfer(const tutti_comm *comm, const tt_arguments *a)
{
    return tt_collective_is_paired(a->collective) && tt_comm_is_on_host(comm) &&
           tt_comm_peer(comm, a->root)->on_host && !comm->selector.forced.algorithm[TT_SEND] &&
           !comm->selector.forced.algorithm[TT_RECV];
}

static inline tutti_status plan_call(tt_operation *operation, const tt_arguments *a,
                                     tt_error *error)
{
    tutti_comm *comm = operation->comm;
    tt_buffers buffers;
    TT_TRY(a->uneven ? tt_uneven_prepare(&operation->call, comm, a, &buffers, error)
                     : measure_buffers(comm, a, &buffers, error));
    TT_TRY(check_buffer(comm, a, buffers.in, "send", error));
    TT_TRY(check_buffer(comm, a, buffers.out, "recv", error));
    bool on_device = !tt_comm_is_on_host(comm) && !comm->calls->on_host;
    if (on_device)
        TT_TRY(check_on_device(comm, a, buffers.in, buffers.out, error));
    if (!a->uneven)
        TT_TRY(check_overlap(a, &buffers, (size_t)comm->rank, error));
    operation->call.streaming =
        !buffers.in_place && buffers.in.bytes + buffers.out.bytes > comm->context->cacheable_bytes;
    tt_plan_key key = {.collective = a->collective,
                       .root = a->root,
                       .in_place = buffers.in_place,
                       .on_host = !tt_comm_is_on_host(comm) && !on_device};
    const tt_call_extras *extras = operation->call.extras;
    /* A lone rank's schedule in place has no step to multiply in. */
    if (TT_UNLIKELY(extras))
        key.in_place &= !extras->premultiplied || comm->nranks > 1;
    bool takes_part = buffers.block_bytes || tt_collective_is_paired(a->collective) ||
                      a->collective == TT_BARRIER || (extras && extras->pairwise);
    if (!takes_part)
        return tt_operation_plan_nothing(operation, error);
    bool to_oneself = tt_collective_is_paired(a->collective) && a->root == comm->rank;
    operation->stage = to_oneself ? TT_UNPAIRED : TT_QUEUED;
    if (operation->stage != TT_QUEUED)
        return TUTTI_OK;
    if (TT_UNLIKELY(comm->calls->on_host))
        return tt_operation_plan_own(operation, &key, buffers.block_bytes, error);
    tt_query query = {a->collective, buffers.known_bytes, a->uneven != NULL};
    if (!is_transfer(comm, a))
        TT_TRY(tt_operation_plan(operation, &key, query, buffers.block_bytes, error));
    if (!extras)
        *recipe_for(comm, a) =
            (tt_recipe){operation->plan,  a->count,          a->collective,    a->root,
                        buffers.in.bytes, buffers.out.bytes, operation->turns, operation->call};
    return TUTTI_OK;
}

__attribute__((noinline)) static tutti_status
prepare_anew(tt_operation *operation, tutti_comm *comm, const tt_arguments *a, tt_error *error)
{
    const tt_factor *factor =
        TT_UNLIKELY((unsigned)a->op >= TT_OPS) ? tt_comm_factor(comm, a->op) : NULL;
    TT_TRY(check_scalars(comm, a, factor, error));
    operation->plan = NULL;
    operation->turns =
        tt_collective_is_paired(a->collective)
            ? &comm->calls->transfers[TT_TURNS_A_PEER * a->root + (a->collective == TT_RECV)]
            : &comm->calls->collectives;
    tt_call *call = &operation->call;
    call->signature =
        tt_signature_make(a->collective, a->count, a->dtype, factor ? TT_MULSUM : a->op, a->root);
    call->input = a->send;
    call->output = a->recv;
    call->dtype = a->dtype;
    call->op = factor ? TUTTI_SUM : a->op;
    call->extras = NULL;
    if (TT_UNLIKELY(a->uneven || factor))
        TT_TRY(add_extras(call, a->uneven ? 2 * (size_t)comm->nranks : 0, factor, error));
    tutti_status status = plan_call(operation, a, error);
    if (TT_UNLIKELY(call->extras) && status != TUTTI_OK)
        free(call->extras);
    return status;
}

tutti_status tt_operation_prepare(tt_operation *operation, tutti_comm *comm, const tt_arguments *a,
                                  tt_error *error)
{
    operation->comm = comm;
    operation->collective = a->collective;
    operation->failed = operation->holds = operation->ends_phase = false;
    const tt_recipe *recipe = recipe_for(comm, a);
    if (!recipe->turns || recipe->count != a->count || recipe->collective != a->collective ||
        recipe->root != a->root || recipe->call.dtype != a->dtype || recipe->call.op != a->op ||
        a->uneven || comm->calls->on_host)
        return prepare_anew(operation, comm, a, error);
    tt_buffers buffers;
    buffers.in = (tt_range){(uintptr_t)a->send, recipe->in_bytes};
    buffers.out = (tt_range){(uintptr_t)a->recv, recipe->out_bytes};
    TT_TRY(check_buffer(comm, a, buffers.in, "send", error));
    TT_TRY(check_buffer(comm, a, buffers.out, "recv", error));
    if (TT_UNLIKELY(!tt_comm_is_on_host(comm)))
        TT_TRY(check_on_device(comm, a, buffers.in, buffers.out, error));
    TT_TRY(check_overlap(a, &buffers, (size_t)comm->rank, error));
    if (recipe->plan && buffers.in_place != recipe->plan->key.in_place)
        return prepare_anew(operation, comm, a, error);
    operation->plan = recipe->plan;
    operation->turns = recipe->turns;
    operation->stage = TT_QUEUED;
    operation->call = recipe->call;
    operation->call.input = a->send;
    operation->call.output = a->recv;
    return TUTTI_OK;
}

void tt_operation_prepare_access(tt_operation *operation, tutti_comm *comm, const tt_access *access,
                                 size_t count, tutti_dtype dtype)
{
    bool waits = access->kind == TT_AWAITS_SIGNALS;
    operation->comm = comm;
    operation->plan = NULL;
    operation->turns =
        &comm->calls->transfers[TT_TURNS_A_PEER * access->peer + (waits ? TT_WAITS : TT_ACCESSES)];
    operation->stage = TT_QUEUED;
    operation->collective = waits || access->kind == TT_GETS ? TT_RECV : TT_SEND;
    operation->failed = operation->holds = operation->ends_phase = false;
    operation->call = (tt_call){tt_signature_make(TT_SEND, count, dtype, TT_ONE_SIDED, 0),
                                .input = access->transfer.data};
    operation->call.signature.call |= (uint64_t)access->kind << 16;
    operation->access = *access;
}

tutti_status tt_operation_pair(tt_operation *send, tt_operation *receive, tt_error *error)
{
    tt_signature sent = send->call.signature, expected = receive->call.signature;
    if (sent.count != expected.count || sent.call != expected.call)
        return tt_fail(error, TUTTI_ERR_MISMATCH, "rank %d made %s to itself, but %s",
                       send->comm->rank, tt_signature_describe(sent, false).text,
                       tt_signature_describe(expected, true).text);
    size_t bytes = sent.count << tt_dtypes[send->call.dtype].log2_bytes;
    tt_buffers buffers = {.in = {(uintptr_t)send->call.input, bytes},
                          .out = {(uintptr_t)receive->call.output, bytes}};
    TT_TRY(check_overlap(&(tt_arguments){.collective = TT_SEND}, &buffers, 0, error));
    receive->call.input = send->call.input;
    send->stage = TT_OVER;
    tt_plan_key key = {.choice = {.algorithm = &tt_direct, .channels = 1},
                       .collective = TT_BROADCAST,
                       .in_place = buffers.in_place,
                       .alone = true};
    TT_TRY(tt_operation_plan_as(receive, &key, bytes, error));
    receive->plan->holders++;
    receive->stage = TT_QUEUED;
    return TUTTI_OK;
}

static tutti_status find_link(void *context, tt_link_name name, tt_link **link, tt_error *error)
{
    const tutti_comm *comm = context;
    return tt_comm_connect_link(comm, comm->links, name.peer, name.channel, link, error);
}

static tutti_status equip(tt_operation *operation, tt_error *error)
{
    tutti_comm *comm = operation->comm;
    tt_cached_plan *plan = operation->plan;
    if (tt_operation_is_access(operation))
        return TUTTI_OK;
    if (!plan) {
        int peer = (int)(operation->turns - comm->calls->transfers) / TT_TURNS_A_PEER;
        return find_link(comm, (tt_link_name){peer, TT_P2P_CHANNEL}, &operation->turns->link,
                         error);
    }
    if (!plan->bound)
        TT_TRY(tt_plan_bind(plan->plan, find_link, comm, error));
    plan->bound = true;
    size_t bytes = tt_call_scratch_bytes(&operation->call);
    tt_workspace *scratch = tt_operation_scratch(operation);
    if (bytes <= scratch->bytes)
        return TUTTI_OK;
    return tt_workspace_grow(scratch, &comm->claims, plan->plan->device,
                             (size_t)1 << tt_log2_up(bytes), false, error);
}

bool tt_operation_equip(tt_operation *operation)
{
    tt_error error;
    if (equip(operation, &error) == TUTTI_OK)
        return true;
    tt_comm_fail(operation->comm, &error);
    return false;
}

bool tt_operation_uses(const tt_operation *operation, const void *memory, size_t bytes)
{
    const tt_fused *fused = tt_operation_fused(operation);
    const void *buffers[] = {operation->call.input, operation->call.output,
                             fused ? fused->given.b : NULL, fused ? fused->given.bias : NULL};
    bool uses = false;
    for (size_t i = 0; i < TT_LENGTH(buffers); i++)
        uses |= (uintptr_t)buffers[i] - (uintptr_t)memory < bytes;
    const tt_routed *routed = tt_operation_routed(operation);
    if (!routed)
        return uses;
    const tt_routed_arguments *a = &routed->given;
    const void *more[] = {a->from[0],
                          a->from[1],
                          a->to[0],
                          a->to[1],
                          a->given,
                          a->counts,
                          operation->routing ? operation->routing->experts : NULL};
    for (size_t i = 0; i < TT_LENGTH(more); i++)
        uses |= (uintptr_t)more[i] - (uintptr_t)memory < bytes;
    return uses;
}

void tt_operations_break_off(const tt_operation *first, const tt_operation *rest,
                             const tt_operation *end)
{
    while (first < rest && !tt_comm_failed(first->comm))
        first++;
    for (const tt_operation *later = rest; first < rest && later < end; later++) {
        tt_comm_fail_after(later->comm, &first->comm->failure);
        tt_comm_has_announced(later->comm, true);
    }
}
