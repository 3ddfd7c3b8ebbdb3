/* The making and the end of windows. */
#include "api/windows.h"

#include "api/caller.h"
#include "fault/failure.h"
#include "messages/window.h"

#include <inttypes.h>

tutti_status tt_window_look_up(const tutti_window *window, const tutti_comm *comm, const char *call,
                               tt_window_ends **found, tt_error *error)
{
    tutti_comm *owner;
    TT_TRY(tt_handle_look_up(window, TT_WINDOW_HANDLE, call, (tt_handle **)found, &owner, error));
    if (owner == comm)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: the window is another communicator's", call);
}

/* What the ranks tell each other. Making and ending differ in the number's sign. */
typedef struct card {
    int64_t number;
    uint64_t bytes;
} card;

static tutti_status swap_cards(tt_window_ends *w, card own, tt_error *error)
{
    tutti_comm *comm = w->handle.comm;
    card *cards;
    TT_TRY(tt_swap_cards(comm, &own, sizeof own, (void **)&cards, error));
    tutti_status status = TUTTI_OK;
    for (int rank = 0; status == TUTTI_OK && rank < comm->nranks; rank++) {
        int64_t other = cards[rank].number;
        w->ends[rank].bytes = cards[rank].bytes;
        if (other != own.number)
            status = tt_fail(error, TUTTI_ERR_MISMATCH,
                             "rank %d %s window %" PRIu32 ", but rank %d %s window %" PRIu32,
                             comm->rank, own.number > 0 ? "creates" : "destroys", w->number, rank,
                             other > 0 ? "creates" : "destroys",
                             (uint32_t)(other > 0 ? (uint64_t)other : -(uint64_t)other));
    }
    free(cards);
    return status;
}

/* Peers count on the window being there, or gone, so a failure is the communicator's. */
static tutti_status end(tt_window_ends *w, tutti_status status, const tt_error *error)
{
    if (status != TUTTI_OK) {
        tt_comm_fail(w->handle.comm, error);
        tt_comm_has_announced(w->handle.comm, true);
    }
    tt_window_remove(w->handle.comm, w->number);
    tt_handle_end(&w->handle);
    return status;
}

static tutti_status check_memory(tutti_comm *comm, const void *ptr, size_t bytes, tt_error *error)
{
    if (bytes == 0 || tt_claims_hold(&comm->claims, TT_ALLOCATED, ptr, bytes) ||
        tt_claims_hold(&comm->claims, TT_REGISTERED, ptr, bytes))
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "tutti_window_create: the %zu bytes at %p are not within memory from "
                   "tutti_mem_alloc or tutti_mem_register on this communicator",
                   bytes, ptr);
}

static tutti_status create(tt_caller *caller, tutti_comm *comm, void *ptr, size_t bytes,
                           tutti_window **window)
{
    tt_error *error = &caller->error;
    if (!window)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the place for the window is NULL");
    TT_TRY(tt_caller_may_run_alone(caller, "tutti_window_create"));
    TT_TRY(check_memory(comm, ptr, bytes, error));
    tt_window_ends *w = calloc(1, sizeof *w + (size_t)comm->nranks * sizeof *w->ends);
    if (!w)
        return tt_fail_memory(error);
    w->handle = (tt_handle){.kind = TT_WINDOW_HANDLE, .comm = comm};
    if (!tt_handle_issue(&w->handle))
        return tt_fail_memory(error);
    if (tt_window_add(comm, bytes ? ptr : NULL, bytes, &w->number, error) != TUTTI_OK) {
        tt_handle_end(&w->handle);
        return error->status;
    }
    tutti_status status = swap_cards(w, (card){w->number, bytes}, error);
    if (status != TUTTI_OK)
        return end(w, status, error);
    *window = (tutti_window *)w->handle.number;
    return TUTTI_OK;
}

tutti_status tutti_window_create(tutti_comm *comm, void *ptr, size_t bytes, tutti_window **window)
{
    tt_caller *caller = tt_this_caller();
    if (window)
        *window = NULL;
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm, create(caller, comm, ptr, bytes, window));
}

/* An empty get comes after this rank's earlier accesses, even those in streams, and its answer says
 * that they have arrived. */
static tutti_status flush(const tt_window_ends *w)
{
    tutti_status status = tutti_group_start();
    /* On a device, they then take none of the program's streams. */
    w->handle.comm->calls->on_host = true;
    for (int rank = 0; status == TUTTI_OK && rank < w->handle.comm->nranks; rank++)
        if (w->ends[rank].used)
            status = tutti_get(NULL, 0, TUTTI_UINT8, rank, (tutti_window *)w->handle.number, 0,
                               w->handle.comm, NULL);
    w->handle.comm->calls->on_host = false;
    return tt_group_close(status);
}

static tutti_status destroy(tt_caller *caller, tt_window_ends *w)
{
    TT_TRY(tt_caller_may_run_alone(caller, "tutti_window_destroy"));
    tutti_status status = flush(w);
    if (status == TUTTI_OK)
        status = swap_cards(w, (card){-(int64_t)w->number, 0}, &caller->error);
    return end(w, status, &caller->error);
}

static tutti_status detach(tt_caller *caller, tt_window_ends *w)
{
    return end(w, TUTTI_OK, &caller->error);
}

static tutti_status close_window(tutti_window *window, const char *call,
                                 tutti_status (*close)(tt_caller *caller, tt_window_ends *w))
{
    tt_caller *caller = tt_this_caller();
    tt_handle *w;
    if (!window)
        return TUTTI_OK;
    TT_TRY(tt_caller_take_owner(caller, window, TT_WINDOW_HANDLE, call, &w));
    tutti_comm *comm = w->comm;
    return tt_caller_conclude(caller, comm, close(caller, (tt_window_ends *)w));
}

tutti_status tutti_window_destroy(tutti_window *window)
{
    return close_window(window, "tutti_window_destroy", destroy);
}

tutti_status tutti_window_detach(tutti_window *window)
{
    return close_window(window, "tutti_window_detach", detach);
}
