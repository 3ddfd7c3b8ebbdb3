#include "messages/window.h"

static int by_number(const void *a, const void *b)
{
    return TT_COMPARE(((const tt_window *)a)->number, ((const tt_window *)b)->number);
}

const tt_window *tt_window_find(const tt_messages *messages, uint32_t number)
{
    if (messages->windows.count == 0)
        return NULL;
    return bsearch(&(tt_window){.number = number}, messages->windows.items, messages->windows.count,
                   sizeof(tt_window), by_number);
}

tutti_status tt_window_add(tutti_comm *comm, void *base, size_t bytes, uint32_t *number,
                           tt_error *error)
{
    tt_messages *messages = comm->messages;
    if (messages->windows_made == UINT32_MAX)
        return tt_fail(error, TUTTI_ERR_USAGE, "a communicator makes at most 2^32 - 1 windows");
    /* A peer's access has no way to report that this failed. */
    TT_TRY(tt_progress_start(&comm->context->progress, error));
    pthread_mutex_lock(&messages->lock);
    bool added = TT_PUSH(messages->windows, (tt_window){messages->windows_made + 1, base, bytes});
    *number = messages->windows_made += added;
    pthread_mutex_unlock(&messages->lock);
    return added ? TUTTI_OK : tt_fail_memory(error);
}

void tt_window_remove(tutti_comm *comm, uint32_t number)
{
    tt_messages *messages = comm->messages;
    pthread_mutex_lock(&messages->lock);
    if (tt_comm_failed(comm))
        tt_links_revoke(messages->links);
    size_t at = (size_t)(tt_window_find(messages, number) - messages->windows.items);
    memmove(&messages->windows.items[at], &messages->windows.items[at + 1],
            (--messages->windows.count - at) * sizeof(tt_window));
    for (int rank = 0; messages->partners && rank < comm->nranks; rank++) {
        tt_partner *p = messages->partners[rank];
        if (p && messages->windows.count == 0)
            p->accesses.served = p->accesses.welcome = false;
    }
    pthread_mutex_unlock(&messages->lock);
}

bool tt_windows_use(tutti_comm *comm, const void *memory, size_t bytes)
{
    tt_messages *messages = comm->messages;
    bool used = false;
    pthread_mutex_lock(&messages->lock);
    for (size_t i = 0; i < messages->windows.count; i++)
        used |= (uintptr_t)messages->windows.items[i].base - (uintptr_t)memory < bytes;
    pthread_mutex_unlock(&messages->lock);
    return used;
}
