/* The making and the end of experts objects, and their routings. */
#include "api/caller.h"
#include "call/queue.h"
#include "call/routed.h"
#include "fault/failure.h"

#include <string.h>

typedef struct saved_routing {
    tt_handle handle;
    tt_dispatched dispatched;
} saved_routing;

static tutti_status take(tt_caller *caller, const tutti_experts *experts, const char *call,
                         tt_experts_handle **found)
{
    return tt_caller_take_owner(caller, experts, TT_EXPERTS_HANDLE, call, (tt_handle **)found);
}

static void free_ended(tutti_comm *comm)
{
    TT_EACH_NODE (node, &comm->calls->experts) {
        tt_experts *e = TT_CONTAINER(node, tt_experts, node);
        if (e->ended && !tt_queue_uses(comm, e, sizeof *e))
            tt_experts_free(e);
    }
}

static tutti_status agree(tutti_comm *comm, tt_expert_shape own, tt_error *error)
{
    tt_expert_shape *all;
    TT_TRY(tt_swap_cards(comm, &own, sizeof own, (void **)&all, error));
    int rank = 0;
    while (rank < comm->nranks - 1 && memcmp(&all[rank], &own, sizeof own) == 0)
        rank++;
    tt_expert_shape other = all[rank];
    free(all);
    if (memcmp(&other, &own, sizeof own) == 0)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_MISMATCH,
                   "rank %d made tutti_experts_create(nexperts %zu, top_k %zu, hidden %zu, "
                   "max_tokens %zu), but rank %d gave %zu, %zu, %zu and %zu",
                   comm->rank, own.nexperts, own.top_k, own.hidden, own.max_tokens, rank,
                   other.nexperts, other.top_k, other.hidden, other.max_tokens);
}

static tutti_status make(tutti_comm *comm, tt_expert_shape shape, tutti_experts **made,
                         tt_error *error)
{
    TT_TRY(agree(comm, shape, error));
    tt_experts *e = malloc(sizeof *e);
    if (!e)
        return tt_fail_memory(error);
    tutti_status status = tt_experts_open(e, comm, shape, error);
    tt_dlist_insert(&comm->calls->experts, &e->node);
    e->number = ++comm->calls->experts_made;
    TT_TRY(status);
    tt_experts_handle *h = malloc(sizeof *h);
    if (h)
        *h = (tt_experts_handle){{.kind = TT_EXPERTS_HANDLE, .comm = comm}, e};
    if (!h || !tt_handle_issue(&h->handle))
        return tt_fail_memory(error);
    *made = (tutti_experts *)h->handle.number;
    return TUTTI_OK;
}

/* Peers count on the object being there, so a failure to make it is the communicator's. */
static tutti_status create(tt_caller *caller, tutti_comm *comm, tt_expert_shape shape,
                           tutti_experts **made)
{
    tt_error *error = &caller->error;
    if (!made)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the place for the experts object is NULL");
    TT_TRY(tt_caller_may_run_alone(caller, "tutti_experts_create"));
    TT_TRY(tt_experts_check(comm, shape, error));
    free_ended(comm);
    tutti_status status = make(comm, shape, made, error);
    if (status != TUTTI_OK) {
        tt_comm_fail(comm, error);
        tt_comm_has_announced(comm, true);
    }
    return status;
}

tutti_status tutti_experts_create(tutti_comm *comm, size_t nexperts, size_t top_k, size_t hidden,
                                  size_t max_tokens, tutti_experts **experts)
{
    tt_caller *caller = tt_this_caller();
    if (experts)
        *experts = NULL;
    TT_TRY(tt_caller_enter(caller, comm));
    tt_expert_shape shape = {nexperts, top_k, hidden, max_tokens};
    return tt_caller_conclude(caller, comm, create(caller, comm, shape, experts));
}

tutti_status tutti_experts_destroy(tutti_experts *experts)
{
    tt_experts_handle *h;
    if (!experts)
        return TUTTI_OK;
    TT_TRY(take(tt_this_caller(), experts, "tutti_experts_destroy", &h));
    tutti_comm *comm = h->handle.comm;
    TT_EACH_NODE (node, &comm->calls->handles) {
        saved_routing *saved = TT_CONTAINER(node, saved_routing, handle.node);
        if (saved->handle.kind == TT_ROUTING_HANDLE &&
            saved->dispatched.routing->experts == h->experts)
            tt_handle_end(&saved->handle);
    }
    h->experts->ended = true;
    tt_handle_end(&h->handle);
    free_ended(comm);
    tt_caller_leave(comm);
    return TUTTI_OK;
}

/* A call that is being collected gets its routing only when it is launched. */
static tutti_status check_not_collecting(tt_caller *caller, const char *call)
{
    if (!tt_caller_collects(caller))
        return TUTTI_OK;
    return tt_fail(&caller->error, TUTTI_ERR_USAGE, "%s cannot be in a group or a graph", call);
}

static tutti_status save(tt_caller *caller, const tt_experts *e, tutti_routing **made)
{
    tt_error *error = &caller->error;
    tt_routing *routing = e->last.routing;
    if (!made)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the place for the routing is NULL");
    TT_TRY(check_not_collecting(caller, "tutti_experts_save"));
    if (!routing)
        return tt_fail(error, TUTTI_ERR_USAGE, "tutti_experts_save: there has been no dispatch");
    if (routing->captured && !e->last.captured)
        return tt_fail(
            error, TUTTI_ERR_USAGE,
            "tutti_experts_save: a captured dispatch would overwrite this routing at its "
            "next replay; give the graph an experts object of its own");
    saved_routing *saved = malloc(sizeof *saved);
    if (saved)
        *saved = (saved_routing){{.kind = TT_ROUTING_HANDLE, .comm = e->comm}, e->last};
    if (!saved || !tt_handle_issue(&saved->handle))
        return tt_fail_memory(error);
    routing->saves++;
    routing->frozen = routing->captured;
    *made = (tutti_routing *)saved->handle.number;
    return TUTTI_OK;
}

tutti_status tutti_experts_save(tutti_experts *experts, tutti_routing **routing)
{
    tt_caller *caller = tt_this_caller();
    tt_experts_handle *h;
    if (routing)
        *routing = NULL;
    TT_TRY(take(caller, experts, "tutti_experts_save", &h));
    return tt_caller_conclude(caller, h->handle.comm, save(caller, h->experts, routing));
}

static tutti_status restore(tt_caller *caller, tt_experts *e, const tutti_routing *routing)
{
    static const char call[] = "tutti_experts_restore";
    tt_handle *found;
    tutti_comm *owner;
    TT_TRY(check_not_collecting(caller, call));
    TT_TRY(tt_handle_look_up(routing, TT_ROUTING_HANDLE, call, &found, &owner, &caller->error));
    const saved_routing *saved = (saved_routing *)found;
    if (owner != e->comm || saved->dispatched.routing->experts != e)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT,
                       "%s: the routing is another experts object's", call);
    e->last = e->settled = saved->dispatched;
    return TUTTI_OK;
}

tutti_status tutti_experts_restore(tutti_experts *experts, tutti_routing *routing)
{
    tt_caller *caller = tt_this_caller();
    tt_experts_handle *h;
    TT_TRY(take(caller, experts, "tutti_experts_restore", &h));
    return tt_caller_conclude(caller, h->handle.comm, restore(caller, h->experts, routing));
}

tutti_status tutti_routing_free(tutti_routing *routing)
{
    tt_handle *found;
    if (!routing)
        return TUTTI_OK;
    TT_TRY(tt_caller_take_owner(tt_this_caller(), routing, TT_ROUTING_HANDLE, "tutti_routing_free",
                                &found));
    tutti_comm *comm = found->comm;
    ((saved_routing *)found)->dispatched.routing->saves--;
    tt_handle_end(found);
    tt_caller_leave(comm);
    return TUTTI_OK;
}
