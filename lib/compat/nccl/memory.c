/* Memory, and its registration. NCCL lets any thread register any range at any time, and Tutti does
 * not. Registration only makes calls faster, so what Tutti cannot take is just noted here. */
#include "layer.h"

#include <stdlib.h>

typedef struct tt_nccl_registration {
    void *address;
    size_t bytes;
    bool is_in_tutti, is_stale;
    tutti_window *window; /* or NULL */
    struct tt_nccl_registration *next;
} registration;

static ncclResult_t allocate(void **memory, size_t bytes)
{
    TT_NCCL_NEED(memory);
    *memory = NULL;
    return bytes ? tt_nccl_allocate(memory, bytes) : ncclSuccess;
}

TT_NCCL(ncclMemAlloc, void **memory, size_t bytes)
{
    return tt_nccl_report(allocate(memory, bytes));
}

TT_NCCL(ncclMemFree, void *memory)
{
    return memory ? tt_nccl_report(tt_nccl_free(memory)) : ncclSuccess;
}

static bool overlaps_one_in_tutti(ncclComm_t comm, const registration *added)
{
    uintptr_t begin = (uintptr_t)added->address;
    for (const registration *r = comm->registrations; r; r = r->next)
        if (r->is_in_tutti && (begin - (uintptr_t)r->address < r->bytes ||
                               (uintptr_t)r->address - begin < added->bytes))
            return true;
    return false;
}

/* On the host it would gain nothing. */
static ncclResult_t offer(ncclComm_t comm, registration *added)
{
    if (comm->device.is_host || !comm->tutti || overlaps_one_in_tutti(comm, added) ||
        pthread_mutex_trylock(&comm->lock) != 0)
        return ncclSuccess;
    tutti_status status = tutti_mem_register(comm->tutti, added->address, added->bytes);
    pthread_mutex_unlock(&comm->lock);
    added->is_in_tutti = status == TUTTI_OK;
    return tt_nccl_translate(status == TUTTI_ERR_ARGUMENT ? status : TUTTI_OK);
}

static ncclResult_t add(ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    TT_NCCL_NEED(comm);
    TT_NCCL_NEED(handle);
    *handle = NULL;
    if (bytes == 0)
        return ncclSuccess;
    TT_NCCL_NEED(buffer);
    registration *added = malloc(sizeof *added);
    if (!added)
        return tt_nccl_fail_memory();
    pthread_mutex_lock(&comm->registry_lock);
    *added = (registration){buffer, bytes, .next = comm->registrations};
    ncclResult_t result = offer(comm, added);
    if (result == ncclSuccess)
        *handle = comm->registrations = added;
    else
        free(added);
    pthread_mutex_unlock(&comm->registry_lock);
    return result;
}

static void drop_stale(ncclComm_t comm, bool may_call_tutti)
{
    bool some_stay = false;
    for (registration **link = &comm->registrations, *r; (r = *link);) {
        if (r->is_stale && may_call_tutti && tutti_window_detach(r->window) == TUTTI_OK)
            r->window = NULL;
        if (r->is_stale && !r->window &&
            (!r->is_in_tutti ||
             (may_call_tutti && tutti_mem_deregister(comm->tutti, r->address) == TUTTI_OK))) {
            *link = r->next;
            free(r);
        } else {
            some_stay |= r->is_stale;
            link = &r->next;
        }
    }
    comm->has_stale_registrations = some_stay;
}

void tt_nccl_drop_stale_registrations(ncclComm_t comm)
{
    pthread_mutex_lock(&comm->registry_lock);
    drop_stale(comm, true);
    pthread_mutex_unlock(&comm->registry_lock);
}

/* Under the registry's lock. NULL if it is not registered. */
static registration *find(ncclComm_t comm, const void *handle)
{
    registration *found = comm->registrations;
    while (found && (found != handle || found->is_stale))
        found = found->next;
    return found;
}

/* It never waits for a call, since a watchdog deregisters before it aborts one that hangs. */
static ncclResult_t withdraw(ncclComm_t comm, const void *handle)
{
    TT_NCCL_NEED(comm);
    if (!handle)
        return ncclSuccess;
    pthread_mutex_lock(&comm->registry_lock);
    registration *found = find(comm, handle);
    bool is_known = found != NULL;
    if (is_known) {
        found->is_stale = true;
        bool has_lock = pthread_mutex_trylock(&comm->lock) == 0;
        drop_stale(comm, has_lock);
        if (has_lock)
            pthread_mutex_unlock(&comm->lock);
    }
    pthread_mutex_unlock(&comm->registry_lock);
    return is_known ? ncclSuccess
                    : tt_nccl_fail(ncclInvalidUsage,
                                   "handle %p is not registered with this communicator", handle);
}

void tt_nccl_free_registrations(ncclComm_t comm)
{
    for (registration *r; (r = comm->registrations); free(r))
        comm->registrations = r->next;
}

TT_NCCL(ncclCommRegister, ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    return tt_nccl_conclude(add(comm, buffer, bytes, handle));
}

TT_NCCL(ncclCommDeregister, ncclComm_t comm, void *handle)
{
    return tt_nccl_conclude(withdraw(comm, handle));
}

static ncclResult_t make_window(ncclComm_t comm, const tt_nccl_task *task)
{
    registration *r = task->registration;
    tutti_window *window;
    pthread_mutex_lock(&comm->registry_lock);
    drop_stale(comm, true);
    registration wanted = find(comm, r) ? *r : (registration){0};
    tutti_status status = TUTTI_OK;
    if (wanted.bytes > 0 && !overlaps_one_in_tutti(comm, r))
        r->is_in_tutti =
            (status = tutti_mem_register(comm->tutti, r->address, r->bytes)) == TUTTI_OK;
    pthread_mutex_unlock(&comm->registry_lock);
    TT_NCCL_TRY(tt_nccl_translate(status));
    TT_NCCL_TRY(
        tt_nccl_translate(tutti_window_create(comm->tutti, wanted.address, wanted.bytes, &window)));
    pthread_mutex_lock(&comm->registry_lock);
    if (find(comm, r))
        r->window = window;
    else
        tutti_window_detach(window);
    pthread_mutex_unlock(&comm->registry_lock);
    return ncclSuccess;
}

static ncclResult_t add_window(ncclComm_t comm, void *buffer, size_t bytes, ncclWindow_t *window)
{
    TT_NCCL_NEED(window);
    *window = NULL;
    TT_NCCL_TRY(tt_nccl_comm_check(comm));
    if (bytes > 0)
        TT_NCCL_NEED(buffer);
    registration *added = malloc(sizeof *added);
    if (!added)
        return tt_nccl_fail_memory();
    pthread_mutex_lock(&comm->registry_lock);
    *added = (registration){buffer, bytes, .next = comm->registrations};
    *window = (ncclWindow_t)(comm->registrations = added);
    pthread_mutex_unlock(&comm->registry_lock);
    ncclResult_t result = tt_nccl_submit(comm, (tt_nccl_task){make_window, .registration = added});
    if (result != ncclSuccess && result != ncclInProgress) {
        withdraw(comm, added);
        *window = NULL;
    }
    return result;
}

ncclResult_t tt_nccl_find_window(ncclComm_t comm, ncclWindow_t handle, tutti_window **window)
{
    pthread_mutex_lock(&comm->registry_lock);
    const registration *found = find(comm, handle);
    *window = found ? found->window : NULL;
    pthread_mutex_unlock(&comm->registry_lock);
    if (*window)
        return ncclSuccess;
    return tt_nccl_fail(ncclInvalidArgument,
                        "%p is no window of this communicator, or its registration is not over",
                        (void *)handle);
}

/* The flags only promise or ask for what makes no difference here. */
TT_NCCL(ncclCommWindowRegister, ncclComm_t comm, void *buffer, size_t bytes, ncclWindow_t *window,
        int flags)
{
    (void)flags;
    return tt_nccl_conclude(add_window(comm, buffer, bytes, window));
}

TT_NCCL(ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t window)
{
    return tt_nccl_conclude(withdraw(comm, window));
}
