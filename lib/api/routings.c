#include "api/routings.h"

#include "api/handles.h"
#include "call/routed.h"

static tutti_status bind(tt_operation *operation, const tt_routed *r, tt_error *error)
{
    const tt_experts_handle *h = (tt_experts_handle *)tt_handle_find(
        (void *)r->handle, TT_EXPERTS_HANDLE, &(tutti_comm *){NULL});
    if (!h)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "the experts object of a call in this group or graph was destroyed");
    tt_experts *e = h->experts;
    if (r->hop == TT_CHOICES) {
        TT_TRY(tt_experts_renew(e, error));
        e->last = (tt_dispatched){e->last.routing, .ntokens = r->given.ntokens};
    }
    if (!e->last.routing)
        return tt_fail(error, TUTTI_ERR_USAGE, "combine: there has been no dispatch to undo");
    if (e->last.ntokens != r->given.ntokens)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "combine: it was made for %zu tokens, but the last dispatch had %zu",
                       r->given.ntokens, e->last.ntokens);
    operation->routing = e->last.routing;
    return TUTTI_OK;
}

tutti_status tt_routings_bind(tt_operation *operations, size_t count, tt_error *error)
{
    for (tt_operation *operation = operations; operation < operations + count; operation++)
        if (tt_operation_routed(operation))
            TT_TRY(bind(operation, tt_operation_routed(operation), error));
    return TUTTI_OK;
}

void tt_routings_settle(const tt_operation *operations, size_t count, bool launched)
{
    for (const tt_operation *operation = operations; operation < operations + count; operation++) {
        if (!tt_signature_is_routed(operation->call.signature))
            continue;
        TT_EACH_NODE (node, &operation->comm->calls->experts) {
            tt_experts *e = TT_CONTAINER(node, tt_experts, node);
            e->last = e->settled = launched ? e->last : e->settled;
        }
    }
}
