/* Registration only makes calls faster. What cannot move into the heap is copied as before. */
#include "comm/comm.h"
#include "ports/platform.h"

static tt_heap_block find_block(tutti_comm *comm, const void *twin, bool abandon)
{
    pthread_mutex_lock(&comm->lock);
    tt_heap_block *block = tt_heap_find(&comm->heap, twin);
    block->abandoned = abandon;
    tt_heap_block copy = *block;
    pthread_mutex_unlock(&comm->lock);
    return copy;
}

static bool has_use_for_aliases(const tutti_comm *comm)
{
    bool attaches = false;
    for (size_t t = 0; t < TT_MAX_TRANSPORTS; t++)
        attaches |= comm->transports[t] && comm->transports[t]->ops->attach;
    return attaches && comm->device == comm->host;
}

static tutti_status move_in(tutti_comm *comm, tt_registration *registration, tt_error *error)
{
    uintptr_t address = (uintptr_t)registration->address, page = tt_page_bytes();
    uintptr_t begin = tt_align_up(address, page), end = (address + registration->bytes) & -page;
    if (begin >= end || !has_use_for_aliases(comm))
        return TUTTI_OK;
    void *twin;
    TT_TRY(tt_comm_alloc(comm, comm->host, end - begin, TT_COARSE, &twin, error));
    tt_heap_block block = find_block(comm, twin, false);
    if (comm->host->ops->move_in(comm->host, block.region, block.offset, (void *)begin,
                                 end - begin))
        registration->alias = (tt_alias){begin, end - begin, twin};
    else
        tt_comm_release(comm, comm->host, twin);
    return TUTTI_OK;
}

tutti_status tt_comm_register(tutti_comm *comm, void *address, size_t bytes, tt_error *error)
{
    tt_error reason;
    if (tt_comm_check_buffer(comm, address, bytes, &reason) != TUTTI_OK)
        return tt_fail(error, reason.status, "tutti_mem_register: the buffer %s", reason.text);
    for (size_t i = 0; i < comm->registrations.count; i++) {
        const tt_registration *other = &comm->registrations.items[i];
        if (tt_overlap((uintptr_t)address, bytes, (uintptr_t)other->address, other->bytes))
            return tt_fail(error, TUTTI_ERR_ARGUMENT,
                           "tutti_mem_register: %p overlaps the registered buffer at %p", address,
                           other->address);
    }
    if (!TT_PUSH(comm->registrations, (tt_registration){.address = address, .bytes = bytes}))
        return tt_fail_memory(error);
    tutti_status status =
        move_in(comm, &comm->registrations.items[comm->registrations.count - 1], error);
    comm->registrations.count -= status != TUTTI_OK;
    if (status == TUTTI_OK && comm->device->ops->kernel)
        comm->device->ops->kernel->offer(comm->device, address, bytes);
    return status;
}

static void move_out(tutti_comm *comm, tt_alias alias)
{
    tt_heap_block block = find_block(comm, alias.twin, false);
    if (comm->host->ops->move_out(comm->host, block.region, block.offset, (void *)alias.begin,
                                  alias.bytes))
        tt_comm_release(comm, comm->host, alias.twin);
    else
        find_block(comm, alias.twin, true);
}

tutti_status tt_comm_deregister(tutti_comm *comm, const void *address, tt_error *error)
{
    for (size_t i = 0; i < comm->registrations.count; i++) {
        tt_registration *registration = &comm->registrations.items[i];
        if (registration->address != address)
            continue;
        if (registration->alias.bytes)
            move_out(comm, registration->alias);
        if (comm->device->ops->kernel)
            comm->device->ops->kernel->offer(comm->device, address, 0);
        *registration = comm->registrations.items[--comm->registrations.count];
        return TUTTI_OK;
    }
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "tutti_mem_deregister: %p is not registered with this communicator", address);
}

tt_alias tt_comm_alias(const tutti_comm *comm, uintptr_t address, size_t bytes)
{
    for (size_t i = 0; i < comm->registrations.count; i++) {
        tt_alias alias = comm->registrations.items[i].alias;
        if (tt_overlap(address, bytes, alias.begin, alias.bytes))
            return alias;
    }
    return (tt_alias){0};
}
