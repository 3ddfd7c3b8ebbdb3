#include "api/handles.h"

#include "call/calls.h"

#include <search.h>

static struct {
    pthread_mutex_t lock;
    void *handles; /* a search tree */
    uintptr_t issued;
} live = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void forget_in_child(void)
{
    live.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    live.handles = NULL;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static int compare(const void *left, const void *right)
{
    const tt_handle *a = left, *b = right;
    return a->kind != b->kind ? TT_COMPARE(a->kind, b->kind) : TT_COMPARE(a->number, b->number);
}

bool tt_handle_issue(tt_handle *handle)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&live.lock);
    if (!handle->number)
        handle->number = ++live.issued;
    bool added = tsearch(handle, &live.handles, compare);
    pthread_mutex_unlock(&live.lock);
    tt_dlist_init(&handle->node);
    if (!added)
        free(handle);
    else if (handle->comm)
        tt_dlist_insert(&handle->comm->calls->handles, &handle->node);
    return added;
}

tt_handle *tt_handle_find(const void *number, tt_handle_kind kind, tutti_comm **owner)
{
    pthread_mutex_lock(&live.lock);
    tt_handle **entry =
        tfind(&(tt_handle){(uintptr_t)number, .kind = kind}, &live.handles, compare);
    tt_handle *found = entry ? *entry : NULL;
    *owner = found ? found->comm : NULL;
    pthread_mutex_unlock(&live.lock);
    return found;
}

tutti_status tt_handle_look_up(const void *number, tt_handle_kind kind, const char *call,
                               tt_handle **found, tutti_comm **owner, tt_error *error)
{
    static const char *const words[][2] = {
        [TT_WINDOW_HANDLE] = {"window", "or its communicator was destroyed, or it is not from "
                                        "tutti_window_create in this process"},
        [TT_EXPERTS_HANDLE] = {"experts object", "or its communicator was destroyed, or it is not "
                                                 "from tutti_experts_create in this process"},
        [TT_ROUTING_HANDLE] = {"routing", "was freed, or its experts object destroyed, or it is "
                                          "not from tutti_experts_save in this process"}};
    if ((*found = tt_handle_find(number, kind, owner)))
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: the %s %s", call, words[kind][0],
                   number ? words[kind][1] : "is NULL");
}

void tt_handle_end(tt_handle *handle)
{
    pthread_mutex_lock(&live.lock);
    tdelete(handle, &live.handles, compare);
    pthread_mutex_unlock(&live.lock);
    tt_dlist_remove(&handle->node);
    free(handle);
}

void tt_handles_end(tutti_comm *comm)
{
    if (comm->calls)
        TT_EACH_NODE (node, &comm->calls->handles)
            tt_handle_end(TT_CONTAINER(node, tt_handle, node));
}
