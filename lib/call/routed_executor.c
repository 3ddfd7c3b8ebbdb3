#include "call/routed_executor.h"

#include "experts/lists.h"
#include "fault/failure.h"
#include "ports/copy.h"

/* Blocks for both buffers, and then the inflows. */
static bool equip(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    tt_routed_run *run = &comm->calls->routed;
    size_t each = 2 * sizeof(tt_block) + sizeof(tt_inflow);
    tt_error error;
    if (!run->extras &&
        !(run->extras = malloc(sizeof *run->extras + (size_t)comm->nranks * each))) {
        (void)tt_fail_memory(&error);
        tt_comm_fail(comm, &error);
        return false;
    }
    return tt_operation_is_equipped(operation) || tt_operation_equip(operation);
}

static void lay_out_blocks(const tt_operation *operation, tt_routed_run *run)
{
    const tt_row_maps *maps = &run->merge.rows.maps;
    size_t nranks = (size_t)operation->comm->nranks, largest = 0;
    tt_block *blocks = run->extras->storage;
    *run->extras = (tt_call_extras){true, true, .blocks = {blocks, blocks + nranks}};
    for (size_t i = 0; i < 2 * nranks; i++) {
        tt_row_span span = ((tt_row_span *)maps->spans)[i];
        blocks[i] = (tt_block){span.start * maps->pitch, span.count * maps->pitch};
        largest = TT_MAX(largest, blocks[i].bytes);
    }
    run->call.input = TT_SENT_ROWS;
    run->call.output = TT_RECEIVED_ROWS;
    run->call.extras = run->extras;
    run->call.tiling = tt_tiling_make(&operation->plan->plan->schedule, largest,
                                      tt_operation_routed(operation)->chunk_limit);
}

static void open_inflows(const tutti_comm *comm, tt_routed_run *run)
{
    tt_merge *merge = &run->merge;
    const tt_block *received = run->extras->blocks[1];
    merge->rows.base.ops = &tt_merge_ops;
    merge->slice_bytes = run->call.tiling.full.slice_bytes;
    merge->inflows = (tt_inflow *)(received + comm->nranks);
    for (int rank = 0; rank < comm->nranks; rank++) {
        size_t start = received[rank].offset;
        merge->inflows[rank] = (tt_inflow){start, start, .arrived = start};
    }
}

static void set_up_exchange(const tt_operation *operation, const tt_routed *r, tt_routed_run *run)
{
    const tutti_comm *comm = operation->comm;
    const tt_routed_arguments *a = &r->given;
    tt_row_maps maps = tt_routed_maps(operation);
    size_t written = a->ntokens * operation->routing->experts->shape.top_k * maps.pitch;
    /* Not as a whole, since the user's thread reads `rows.base.opaque` when it makes a plan. */
    tt_merge *m = &run->merge;
    m->rows.base.ops = &tt_row_device_ops;
    m->rows.real = comm->device;
    m->rows.maps = maps;
    m->rows.streaming = r->hop == TT_TO_RANKS && written > comm->context->cacheable_bytes;
    m->routing = operation->routing;
    m->host = comm->context->host;
    m->weights = r->given_copy ? (float *)r->given_copy : a->given;
    m->out = r->result_copy ? r->result_copy : a->to[0];
    m->dtype = a->dtype;
    m->ntokens = a->ntokens;
    m->token = 0;
    m->awaited = m->inflows = NULL;
    lay_out_blocks(operation, run);
    if (r->hop == TT_BACK && !comm->device->opaque)
        open_inflows(comm, run);
}

static bool begin(tt_operation *operation, const tt_routed *r, tt_routed_run *run)
{
    const void *choices = r->given_copy ? r->given_copy : r->given.given;
    tt_bad_choice bad;
    run->call = tt_routed_call(operation);
    if (r->hop != TT_CHOICES) {
        set_up_exchange(operation, r, run);
    } else if (!tt_choices_check(operation->routing, choices, r->given.ntokens, &bad)) {
        tt_fail_for_choice(operation->comm, bad);
        return false;
    }
    tt_operation_begin(operation, &run->call);
    return true;
}

/* Brings the choices or weights to the host. */
static tt_ticket fetch(const tt_operation *operation, const tt_routed *r)
{
    size_t width = r->hop == TT_CHOICES ? sizeof(int64_t) : r->hop == TT_BACK ? sizeof(float) : 0;
    size_t bytes = r->given.ntokens * operation->routing->experts->shape.top_k * width;
    return tt_device_copy(operation->comm->device, r->given_copy, r->given.given,
                          r->given_copy ? bytes : 0, false);
}

static tt_ticket conclude(const tt_operation *operation, const tt_routed *r, tt_routed_run *run)
{
    void *result = r->hop == TT_CHOICES ? r->given.counts : r->given.to[0];
    size_t bytes = 0;
    if (r->hop == TT_CHOICES) {
        tt_lists_make(operation->routing, r->result_copy ? (void *)r->result_copy : result);
        bytes = operation->routing->experts->layout.local_experts * sizeof(int32_t);
    } else if (r->hop == TT_BACK) {
        tt_merge_advance(&run->merge);
        bytes = r->given.ntokens * run->merge.rows.maps.bytes[0];
    }
    return tt_device_copy(operation->comm->device, result, r->result_copy,
                          r->result_copy ? bytes : 0, false);
}

static bool is_done(tutti_comm *comm, tt_ticket ticket)
{
    if (ticket == TT_TICKET_DONE || comm->device->ops->done(comm->device, ticket))
        return true;
    if (comm->device->failure)
        tt_comm_fail_device(comm, "a dispatch or combine", comm->device->failure);
    return false;
}

tt_progress tt_routed_advance(tt_operation *operation)
{
    const tt_routed *r = tt_operation_routed(operation);
    tt_routed_run *run = &operation->comm->calls->routed;
    tt_stage before = operation->stage;
    if (operation->stage == TT_QUEUED) {
        if (!equip(operation))
            return TT_STALLED;
        run->ticket = fetch(operation, r);
        operation->stage = TT_FETCHING;
    }
    if (operation->stage == TT_FETCHING &&
        (!is_done(operation->comm, run->ticket) || !begin(operation, r, run)))
        return TT_STALLED;
    if (operation->stage == TT_RUNNING) {
        tt_progress progress = tt_plan_advance(operation->plan->plan);
        if (progress != TT_FINISHED)
            return progress;
        run->ticket = conclude(operation, r, run);
        operation->stage = TT_STORING;
    }
    if (is_done(operation->comm, run->ticket))
        return TT_FINISHED;
    return before == TT_STORING ? TT_STALLED : TT_MOVED;
}
