#include "comm/comm.h"

#include "call/proxy.h"
#include "ports/platform.h"

#include <stdarg.h>

tutti_comm *tt_comm_new(int nranks, int rank, int parent_rank, const tt_settings *settings)
{
    tutti_comm *comm = calloc(1, sizeof *comm);
    if (!comm)
        return NULL;
    comm->rank = rank;
    comm->nranks = nranks;
    comm->parent_rank = parent_rank;
    comm->forks = tt_forks;
    comm->settings = *settings;
    if (settings->seat < 0)
        comm->settings.seat = rank;
    comm->selector =
        (tt_selector){.reproducible = settings->reproducible, .forced = settings->forced};
    comm->explanation = "";
    comm->bell = -1;
    comm->killed = -1;
    comm->references = 1;
    pthread_mutex_init(&comm->lock, NULL);
    return comm;
}

void tt_comm_free(tutti_comm *comm)
{
    tt_proxy_stop(comm);
    tt_note last_word;
    if (comm->mailbox)
        tt_mailbox_close(comm->mailbox, tt_vote_last_word(comm, &last_word) ? &last_word : NULL);
    pthread_mutex_lock(&comm->lock);
    comm->destroyed = true;
    comm->failed = true;
    tt_error_set(&comm->failure, TUTTI_ERR_USAGE, "the communicator of rank %d has been destroyed",
                 comm->rank);
    tt_plans_destroy(&comm->plans);
    pthread_mutex_unlock(&comm->lock);
    while (comm->registrations.count > 0)
        tt_comm_deregister(comm, comm->registrations.items[0].address, &(tt_error){0});
    free(comm->registrations.items);
    free(comm->factors.items);
    free(comm->kernel_calls.items);
    free(comm->waits.entries.items);
    for (size_t t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (comm->transports[t])
            comm->transports[t]->ops->close(comm->transports[t]);
    tt_selector_free(&comm->selector);
    if (comm->device && comm->device != comm->host)
        comm->device->ops->close(comm->device);
    tt_pool_free(&comm->pool);
    tt_heap_destroy(&comm->heap);
    if (comm->host) {
        comm->host->ops->unmap(comm->host, &comm->pool_region);
        comm->host->ops->close(comm->host);
    }
    for (int rank = 0; comm->remotes && rank < comm->nranks; rank++)
        free(comm->remotes[rank].links);
    free(comm->remotes);
    tt_bell_close(comm->bell);
    tt_comm_unreference(comm);
}

void tt_comm_unreference(tutti_comm *comm)
{
    if (--comm->references > 0)
        return;
    pthread_mutex_destroy(&comm->lock);
    free(comm);
}

tutti_status tt_comm_find_link(void *context, tt_link_name name, tt_link **link, tt_error *error)
{
    tt_remote *remote = &((tutti_comm *)context)->remotes[name.peer];
    if (!remote->links && !(remote->links = calloc(TT_CHANNELS, sizeof(tt_link *))))
        return tt_fail_memory(error);
    if (!remote->links[name.channel])
        TT_TRY(remote->transport->ops->connect(remote->transport, name.peer, (int)name.channel,
                                               &remote->links[name.channel], error));
    *link = remote->links[name.channel];
    return TUTTI_OK;
}

tutti_status tt_comm_alloc(tutti_comm *comm, tt_device *device, size_t bytes, tt_memory_kind kind,
                           void **memory, tt_error *error)
{
    if (device->ops->alloc)
        return device->ops->alloc(device, bytes, kind, memory, error);
    pthread_mutex_lock(&comm->lock);
    size_t known = comm->heap.nregions;
    tutti_status status = tt_heap_alloc(&comm->heap, bytes, memory, error);
    for (size_t t = 0; t < TT_MAX_TRANSPORTS && comm->heap.nregions > known; t++)
        if (comm->transports[t] && comm->transports[t]->ops->attach)
            comm->transports[t]->ops->attach(comm->transports[t], &comm->heap.regions[known]);
    pthread_mutex_unlock(&comm->lock);
    /* Not under the lock: a transport may wait for the control thread, and that for the lock. */
    for (size_t t = 0; t < TT_MAX_TRANSPORTS && status == TUTTI_OK; t++)
        if (comm->transports[t] && comm->transports[t]->ops->pin)
            comm->transports[t]->ops->pin(comm->transports[t], *memory, bytes);
    return status;
}

bool tt_comm_release(tutti_comm *comm, tt_device *device, const void *memory)
{
    if (device->ops->free)
        return device->ops->free(device, memory);
    for (size_t t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (comm->transports[t] && comm->transports[t]->ops->unpin)
            comm->transports[t]->ops->unpin(comm->transports[t], memory);
    pthread_mutex_lock(&comm->lock);
    bool known = tt_heap_free(&comm->heap, memory);
    pthread_mutex_unlock(&comm->lock);
    return known;
}

tutti_status tt_comm_check_buffer(const tutti_comm *comm, const void *address, size_t bytes,
                                  tt_error *error)
{
    if (comm->device->ops->check)
        return comm->device->ops->check(comm->device, address, bytes, error);
    if ((uintptr_t)address < TT_FOREIGN_ADDRESSES)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "is not in host memory, which this communicator uses");
}

void tt_comm_print(const tutti_comm *comm, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tutti [%d/%d] %s\n", comm->rank, comm->nranks, line);
}
