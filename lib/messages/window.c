#include "messages/window.h"

#include "fault/failure.h"
#include "messages/bounce.h"
#include "messages/partner.h"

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
    if (messages->windows_made == TT_MOST_WINDOWS)
        return tt_fail(error, TUTTI_ERR_USAGE, "a communicator makes at most 2^30 - 1 windows");
    /* A peer's access has no way to report that this failed. */
    TT_TRY(tt_progress_start(&comm->context->progress, error));
    pthread_mutex_lock(&messages->lock);
    bool added = TT_PUSH(messages->windows, (tt_window){messages->windows_made + 1, base, bytes});
    *number = messages->windows_made += added;
    /* A peer may have stopped listening, after it detached its last window. */
    for (int rank = 0; messages->partners && rank < comm->nranks; rank++)
        if (messages->partners[rank])
            messages->partners[rank]->accesses.welcome = false;
    pthread_mutex_unlock(&messages->lock);
    return added ? TUTTI_OK : tt_fail_memory(error);
}

/* The rank whose access to the window is under way, or -1. */
static int find_user(const tt_messages *messages, const tt_window *window)
{
    for (int rank = 0; messages->partners && rank < messages->comm->nranks; rank++) {
        const tt_partner *p = messages->partners[rank];
        if (!p || !p->out)
            continue;
        tt_frame_type type = (uint8_t)p->frame.call;
        bool puts = p->has_frame && (type == TT_PUT || type == TT_BULK_PUT) &&
                    p->frame.call >> 32 == window->number;
        if (puts || (p->accesses.replies && p->accesses.replied_from == window->number))
            return rank;
    }
    return -1;
}

void tt_window_remove(tutti_comm *comm, uint32_t number)
{
    tt_messages *messages = comm->messages;
    pthread_mutex_lock(&messages->lock);
    int user = find_user(messages, tt_window_find(messages, number));
    if (user >= 0) {
        tt_error error;
        tt_error_set(&error, TUTTI_ERR_USAGE, "rank %d ended a window during an access by rank %d",
                     comm->rank, user);
        tt_comm_fail(comm, &error);
    }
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
    tt_bounces_await(messages);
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
