/* Ranks swap their colors in an allgather, and each then derives its child by itself. */
#include "api/caller.h"
#include "fault/failure.h"
#include "launch/children.h"
#include "launch/life.h"

enum { NO_CHILD = -1, UNHEARD = -2 }; /* colors */

/* Before the allgather, which is what tells a peer that the child exists. */
static tutti_status open_child(tt_pending_split *split, tt_error *error)
{
    tutti_comm *parent = split->parent;
    tt_child_name name = {TT_BY_SPLIT, 0, parent->children->splits++};
    split->counted = true;
    return split->cards[parent->rank].color < 0
               ? TUTTI_OK
               : tt_child_open(&split->child, parent, name, false, error);
}

/* A group can fail after the allgather has run. The peers then have a child of that number. */
static void take_back(tt_pending_split *split)
{
    const tutti_comm *parent = split->parent;
    if (split->counted && split->cards[(parent->rank + 1) % parent->nranks].color == UNHEARD)
        parent->children->splits--;
    if (split->child)
        tt_comm_close(split->child);
    *split->destination = split->child = NULL;
}

static int by_key(const void *a, const void *b, void *cards)
{
    int left = *(const int *)a, right = *(const int *)b;
    const tt_split_card *all = cards;
    return all[left].key != all[right].key ? TT_COMPARE(all[left].key, all[right].key)
                                           : left - right;
}

static tutti_status place_child(const tt_pending_split *split, tt_error *error)
{
    const tutti_comm *parent = split->parent;
    int *ranks = malloc((size_t)parent->nranks * sizeof *ranks), count = 0;
    if (!ranks)
        return tt_fail_memory(error);
    for (int rank = 0; rank < parent->nranks; rank++)
        if (split->cards[rank].color == split->cards[parent->rank].color)
            ranks[count++] = rank;
    qsort_r(ranks, (size_t)count, sizeof *ranks, by_key, split->cards);
    tutti_status status = tt_comm_place(split->child, parent, ranks, count, error);
    free(ranks);
    return status;
}

/* After the allgather, with its error in the split's. Leaves the outcome there too. */
static void *finish_child(void *argument)
{
    tt_pending_split *split = argument;
    tutti_comm *child = split->child;
    if (!child)
        return NULL;
    if (split->error.status == TUTTI_OK)
        place_child(split, &split->error);
    pthread_mutex_lock(&child->lock);
    child->parent = NULL;
    pthread_mutex_unlock(&child->lock);
    if (split->error.status == TUTTI_OK)
        tt_child_finish(child, &split->error);
    else
        tt_comm_conclude_init(child, &split->error);
    return NULL;
}

tutti_status tt_splits_open(tt_pending_split *splits, size_t count, tt_error *error)
{
    for (size_t i = 0; i < count; i++)
        TT_TRY(open_child(&splits[i], error));
    return TUTTI_OK;
}

/* Children with kernels wait for each other, so those of one thread are finished side by side. */
tutti_status tt_splits_finish(tt_pending_split *splits, size_t count, tutti_status status,
                              tt_error *error)
{
    tt_pending_split *end = splits + count;
    for (tt_pending_split *split = splits; split < end; split++) {
        if (status != TUTTI_OK)
            take_back(split);
        split->threaded = split->child && count > 1 && split->parent->context->any_kernel &&
                          !tt_thread_start(&split->thread, finish_child, split, &split->error);
        if (!split->threaded)
            finish_child(split);
    }
    for (tt_pending_split *split = splits; split < end; split++) {
        if (split->threaded)
            tt_thread_join(split->thread);
        if (split->error.status == TUTTI_OK) {
            *split->destination = split->child;
            continue;
        }
        tt_comm_close(split->child);
        if (status == TUTTI_OK)
            status = (*error = split->error).status;
    }
    return status;
}

static tutti_status swap_cards(const tt_pending_split *split)
{
    tutti_comm *comm = split->parent;
    comm->calls->on_host = true;
    tutti_status status = tutti_allgather(&split->cards[comm->rank], split->cards,
                                          sizeof(tt_split_card), TUTTI_UINT8, comm, NULL);
    comm->calls->on_host = false;
    return status;
}

/* One parent's splits, of which the last is followed by one that has no parent. */
static void *split_in_background(void *argument)
{
    tt_pending_split *split = argument;
    tutti_comm *parent = split->parent;
    tt_caller *caller = tt_this_caller();
    caller->splitting = parent;
    do {
        if (swap_cards(split) != TUTTI_OK)
            split->error = caller->error;
        finish_child(split);
        if (split->child)
            split->child->user = NULL;
        free(split->cards);
    } while ((++split)->parent);
    free(argument);
    tt_caller_leave(parent);
    return NULL;
}

/* Hands the parent of `splits[0]`, with all its splits, to a thread. Those are then struck off. */
static tutti_status hand_over(tt_pending_split *splits, size_t count, tt_error *error)
{
    tutti_comm *parent = splits->parent;
    tt_pending_split *own = calloc(count + 1, sizeof *own), *end = own;
    if (!own)
        return tt_fail_memory(error);
    for (tt_pending_split *split = splits; split < splits + count; split++) {
        if (split->parent == parent) {
            *end++ = *split;
            split->parent = NULL;
        }
    }
    parent->uses = 1;
    parent->user = &tt_background_user;
    tutti_status status = tt_splits_open(own, (size_t)(end - own), error);
    for (tt_pending_split *split = own; status == TUTTI_OK && split < end; split++) {
        if ((*split->destination = split->child)) {
            split->child->parent = parent;
            split->child->user = &tt_background_user;
        }
    }
    if (status == TUTTI_OK)
        status = tt_background_start(parent, split_in_background, own, error);
    if (status == TUTTI_OK)
        return TUTTI_OK;
    for (tt_pending_split *split = own; split < end; split++) {
        take_back(split);
        free(split->cards);
    }
    free(own);
    tt_caller_leave(parent);
    return status;
}

tutti_status tt_splits_start(tt_pending_split *splits, size_t count, tutti_status status,
                             tt_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (splits[i].parent && status == TUTTI_OK)
            status = hand_over(splits + i, count - i, error);
        if (splits[i].parent) {
            free(splits[i].cards);
            tt_caller_leave(splits[i].parent);
        }
    }
    return status;
}

static tutti_status begin(tt_caller *caller, tutti_comm *comm, int color, int key,
                          tutti_comm **child)
{
    if (!child)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT, "the place for the child is NULL");
    TT_TRY(tt_caller_may_block(caller, "tutti_comm_split"));
    TT_TRY(tt_caller_not_capturing(caller, "tutti_comm_split"));
    tt_pending_split split = {child, comm,
                              .cards = calloc((size_t)comm->nranks, sizeof(tt_split_card))};
    bool waits = !comm->context->settings.nonblocking;
    if (!split.cards ||
        !(waits ? TT_PUSH(caller->splits, split) : TT_PUSH(caller->background_splits, split))) {
        free(split.cards);
        return tt_fail_memory(&caller->error);
    }
    split.cards[(comm->rank + 1) % comm->nranks].color = UNHEARD;
    split.cards[comm->rank] = (tt_split_card){TT_MAX(color, NO_CHILD), key};
    comm->uses += !waits;
    return waits ? swap_cards(&split) : TUTTI_OK;
}

tutti_status tutti_comm_split(tutti_comm *comm, int color, int key, tutti_comm **child)
{
    tt_caller *caller = tt_this_caller();
    if (child)
        *child = NULL;
    TT_TRY(tt_caller_enter(caller, comm));
    tutti_group_start();
    tutti_status status = begin(caller, comm, color, key, child);
    if (comm->context->settings.nonblocking)
        return tt_group_close(tt_caller_conclude(caller, comm, status));
    return tt_caller_conclude(caller, comm, tt_group_close(status));
}
