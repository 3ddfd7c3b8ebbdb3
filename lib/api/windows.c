/* The making and the end of windows. */
#include "api/windows.h"

#include "api/caller.h"
#include "fault/failure.h"
#include "messages/window.h"

#include <inttypes.h>
#include <search.h>

/* A forked child starts with none. */
static struct {
    pthread_mutex_t lock;
    void *windows; /* a search tree */
    uintptr_t made;
} live = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void forget_in_child(void)
{
    live.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    live.windows = NULL;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static int by_handle(const void *a, const void *b)
{
    return TT_COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

static bool enlist(tt_window_ends *w)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&live.lock);
    w->handle = ++live.made;
    bool added = tsearch(w, &live.windows, by_handle);
    pthread_mutex_unlock(&live.lock);
    tt_dlist_insert(&w->comm->calls->windows, &w->node);
    return added;
}

static void forget(tt_window_ends *w)
{
    pthread_mutex_lock(&live.lock);
    tdelete(w, &live.windows, by_handle);
    pthread_mutex_unlock(&live.lock);
    tt_dlist_remove(&w->node);
    free(w);
}

void tt_windows_forget(tutti_comm *comm)
{
    if (comm->calls)
        TT_EACH_NODE (node, &comm->calls->windows)
            forget(TT_CONTAINER(node, tt_window_ends, node));
}

/* Only the user of `*owner` may touch `*found`. */
static tutti_status find(const tutti_window *window, const char *call, tt_window_ends **found,
                         tutti_comm **owner, tt_error *error)
{
    pthread_mutex_lock(&live.lock);
    tt_window_ends **entry = tfind(&(uintptr_t){(uintptr_t)window}, &live.windows, by_handle);
    *found = entry ? *entry : NULL;
    *owner = entry ? (*entry)->comm : NULL;
    pthread_mutex_unlock(&live.lock);
    if (*found)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: the window %s", call,
                   window ? "or its communicator was destroyed, or it is not from "
                            "tutti_window_create in this process"
                          : "is NULL");
}

tutti_status tt_window_look_up(const tutti_window *window, const tutti_comm *comm, const char *call,
                               tt_window_ends **found, tt_error *error)
{
    tutti_comm *owner;
    TT_TRY(find(window, call, found, &owner, error));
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
    tutti_comm *comm = w->comm;
    card *cards = malloc((size_t)comm->nranks * sizeof own);
    if (!cards)
        return tt_fail_memory(error);
    comm->calls->on_host = true;
    tutti_status status = tutti_allgather(&own, cards, sizeof own, TUTTI_UINT8, comm, NULL);
    comm->calls->on_host = false;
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
        tt_comm_fail(w->comm, error);
        tt_comm_has_announced(w->comm, true);
    }
    tt_window_remove(w->comm, w->number);
    forget(w);
    return status;
}

static tutti_status check_memory(tutti_comm *comm, const void *ptr, size_t bytes, tt_error *error)
{
    for (int rank = 0; rank < comm->nranks; rank++)
        if (rank == comm->rank ? !tt_comm_is_on_host(comm) : !tt_comm_peer(comm, rank)->on_host)
            return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                           "tutti_window_create: the device of rank %d is not the host", rank);
    if (bytes == 0 || tt_claims_hold(&comm->claims, TT_ALLOCATED, ptr, bytes))
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "tutti_window_create: the %zu bytes at %p are not within memory from "
                   "tutti_mem_alloc on this communicator",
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
    w->comm = comm;
    if (tt_window_add(comm, bytes ? ptr : NULL, bytes, &w->number, error) != TUTTI_OK) {
        free(w);
        return error->status;
    }
    tutti_status status =
        enlist(w) ? swap_cards(w, (card){w->number, bytes}, error) : tt_fail_memory(error);
    if (status != TUTTI_OK)
        return end(w, status, error);
    *window = (tutti_window *)w->handle;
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
    for (int rank = 0; status == TUTTI_OK && rank < w->comm->nranks; rank++)
        if (w->ends[rank].used)
            status =
                tutti_get(NULL, 0, TUTTI_UINT8, rank, (tutti_window *)w->handle, 0, w->comm, NULL);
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

tutti_status tutti_window_destroy(tutti_window *window)
{
    tt_caller *caller = tt_this_caller();
    tt_window_ends *w;
    tutti_comm *comm;
    if (!window)
        return TUTTI_OK;
    if (find(window, "tutti_window_destroy", &w, &comm, &caller->error) != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    if (!tt_caller_take(caller, comm))
        return tt_caller_refuse_use(caller, comm);
    return tt_caller_conclude(caller, comm, destroy(caller, w));
}
