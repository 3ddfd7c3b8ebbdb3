/* Dispatch and combine. */
#include "api/caller.h"
#include "call/record.h"
#include "call/routed.h"

/* The tokens of the dispatch that a combine would undo, which may be in the open group or graph. A
 * graph may also hold a combine alone, whose dispatch another has. */
static tutti_status count_tokens(tt_caller *caller, const tt_experts_handle *h, size_t *ntokens)
{
    const tt_experts *e = h->experts;
    *ntokens = e->last.routing ? e->last.ntokens : SIZE_MAX;
    if (caller->capturing && e->captured_tokens != SIZE_MAX)
        *ntokens = e->captured_tokens;
    for (size_t i = 0; i < caller->operations.count; i++) {
        const tt_routed *r = tt_operation_routed(&caller->operations.items[i]);
        if (r && r->handle == h->handle.number)
            *ntokens = r->given.ntokens;
    }
    if (*ntokens != SIZE_MAX)
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE, "combine: there has been no dispatch to undo");
}

tutti_status tutti_experts_tokens(tutti_experts *experts, size_t *ntokens)
{
    tt_caller *caller = tt_this_caller();
    tt_experts_handle *h;
    TT_TRY(tt_caller_take_owner(caller, experts, TT_EXPERTS_HANDLE, "tutti_experts_tokens",
                                (tt_handle **)&h));
    return tt_caller_conclude(
        caller, h->handle.comm,
        ntokens ? count_tokens(caller, h, ntokens)
                : tt_caller_fail(TUTTI_ERR_ARGUMENT, "the place for the count is NULL"));
}

static tutti_status add_operations(tt_caller *caller, const tt_experts *e, tt_routed r,
                                   void *stream)
{
    static const tt_hop hops[] = {TT_CHOICES, TT_TO_NODES, TT_TO_RANKS, TT_BACK};
    for (size_t i = 0; i < TT_LENGTH(hops); i++) {
        tt_operation operation;
        r.hop = hops[i];
        if (!tt_routed_takes_hop(&r, e->comm))
            continue;
        TT_TRY(tt_routed_prepare(&operation, e, r, &caller->error));
        TT_TRY(tt_submit_prepared(caller, e->comm, &operation, stream));
    }
    return TUTTI_OK;
}

static tutti_status run(tt_caller *caller, const tt_experts_handle *h, tt_routed_arguments a,
                        void *stream)
{
    tt_experts *e = h->experts;
    if (tt_comm_failed(e->comm))
        return (caller->error = e->comm->failure).status;
    if (a.combines)
        TT_TRY(count_tokens(caller, h, &a.ntokens));
    if (stream)
        TT_TRY(tt_check_stream(e->comm, stream, &caller->error));
    tt_routed routed = {a, .handle = h->handle.number};
    TT_TRY(tt_routed_check(&routed, e, &caller->error));
    double began = e->comm->recorded ? tt_now() : 0;
    tutti_group_start();
    TT_TRY(tt_group_close(add_operations(caller, e, routed, stream)));
    if (!a.combines)
        e->captured_tokens = caller->capturing ? a.ntokens : SIZE_MAX;
    if (e->comm->recorded)
        tt_submit_record(caller, e->comm,
                         &(tt_arguments){TT_ALLTOALL, .count = tt_routed_even_count(&routed, e),
                                         .dtype = a.dtype},
                         stream, began);
    return TUTTI_OK;
}

static tutti_status submit(const tutti_experts *experts, tt_routed_arguments a, void *stream)
{
    tt_caller *caller = tt_this_caller();
    tt_experts_handle *h;
    TT_TRY(tt_caller_take_owner(caller, experts, TT_EXPERTS_HANDLE,
                                a.combines ? "combine" : "dispatch", (tt_handle **)&h));
    return tt_caller_conclude(caller, h->handle.comm, run(caller, h, a, stream));
}

tutti_status tutti_dispatch_scaled(const void *tokens, const float *scales, size_t nscales,
                                   size_t ntokens, tutti_dtype dtype, const int64_t *choices,
                                   void *out, float *out_scales, int32_t *counts,
                                   tutti_experts *experts, void *stream)
{
    tt_routed_arguments a = {false,  {tokens, scales}, {out, out_scales}, choices,
                             counts, ntokens,          nscales,           dtype};
    return submit(experts, a, stream);
}

tutti_status tutti_dispatch(const void *tokens, size_t ntokens, tutti_dtype dtype,
                            const int64_t *choices, void *out, int32_t *counts,
                            tutti_experts *experts, void *stream)
{
    return tutti_dispatch_scaled(tokens, NULL, 0, ntokens, dtype, choices, out, NULL, counts,
                                 experts, stream);
}

tutti_status tutti_combine(const void *in, const float *weights, void *out, tutti_dtype dtype,
                           tutti_experts *experts, void *stream)
{
    tt_routed_arguments a = {true, {in}, {out}, weights, .dtype = dtype};
    return submit(experts, a, stream);
}
