#include "call/routed_device.h"

#include "ports/kernel.h"

static tutti_status run_job(const tt_operation *o, tt_row_task task, void *result, tt_error *error)
{
    const tt_routed *r = tt_operation_routed(o);
    tt_routing *routing = o->routing;
    tt_experts *e = routing->experts;
    tt_row_job job = {e->layout,
                      routing->tables,
                      (uintptr_t)r->given.given,
                      (uintptr_t)r->rows,
                      (uintptr_t)result,
                      task,
                      (uint32_t)r->given.ntokens,
                      (uint32_t)e->shape.hidden,
                      r->given.dtype};
    bool captured;
    TT_TRY(o->comm->device->ops->kernel->route(o->comm->device, &job, o->stream, &captured, error));
    if (captured && task == TT_CHECK_CHOICES) {
        routing->captured = true;
        e->last.captured = true;
    }
    return TUTTI_OK;
}

/* Earlier launches, in whatever stream, may still read the tables. */
tutti_status tt_routed_begin(const tt_operation *o, bool has_turn, tt_error *error)
{
    tt_device *device = o->comm->device;
    if (tt_operation_routed(o)->hop != TT_CHOICES)
        return TUTTI_OK;
    if (!has_turn)
        TT_TRY(device->ops->kernel->take_turn(device, o->stream, error));
    return run_job(o, TT_CHECK_CHOICES, NULL, error);
}

tutti_status tt_routed_launch(const tt_operation *o, bool aside, tt_error *error)
{
    const tt_routed *r = tt_operation_routed(o);
    const tt_schedule *schedule = &o->plan->plan->schedule;
    tt_device *device = o->comm->device;
    tt_call call = tt_routed_call(o);
    tt_row_maps maps = tt_routed_maps(o);
    tt_call_extras extras = {true, true, .rows = &maps};
    if (r->hop != TT_CHOICES) {
        /* No list is longer, on any rank, so all launch the same blocks. */
        const tt_expert_layout *layout = &o->routing->experts->layout;
        size_t rows = (size_t)layout->max_tokens * TT_MAX(layout->top_k, layout->nranks);
        call.tiling = tt_tiling_make(schedule, rows * maps.pitch, r->chunk_limit);
        call.extras = &extras;
    }
    tt_kernel_call launched = {schedule, &o->plan->program, &call, o->turns, o->stream, false};
    TT_TRY(device->ops->kernel->prepare(device, &launched, 1, error));
    return device->ops->kernel->launch(device, aside, error);
}

tutti_status tt_routed_finish(const tt_operation *o, tt_error *error)
{
    const tt_routed *r = tt_operation_routed(o);
    tt_device *device = o->comm->device;
    TT_TRY(device->ops->kernel->finish(device, error));
    if (r->hop == TT_CHOICES)
        return run_job(o, TT_MAKE_LISTS, r->given.counts, error);
    if (r->hop != TT_BACK)
        return TUTTI_OK;
    TT_TRY(run_job(o, TT_WEIGH_ROWS, r->given.to[0], error));
    /* The next call, in whatever stream, finds the staged rows free. */
    return device->ops->kernel->take_turn(device, o->stream, error);
}
