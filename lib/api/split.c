/* Each rank offers a fresh id in an allgather, and a child meets at the id of its rank 0. */
#include "api/caller.h"
#include "fault/failure.h"

bool tt_pending_init_resolve(tt_pending_init *init)
{
    const tt_split_card *mine = &init->cards[init->rank], *first = NULL;
    const tt_split_card *end = init->cards + init->nranks;
    init->rank = init->nranks = 0;
    for (const tt_split_card *card = init->cards; card < end; card++) {
        if (card->color != mine->color)
            continue;
        init->nranks++;
        init->rank += card->key < mine->key || (card->key == mine->key && card < mine);
        first = !first || card->key < first->key ? card : first;
    }
    if (first)
        init->id = first->id;
    return mine->color >= 0;
}

static tutti_status swap_cards(const tt_pending_init *init)
{
    tutti_comm *comm = init->parent;
    comm->calls_on_host = true;
    tutti_status status = tutti_allgather(&init->cards[comm->rank], init->cards,
                                          sizeof(tt_split_card), TUTTI_UINT8, comm, NULL);
    comm->calls_on_host = false;
    return status;
}

/* Gives a nonblocking split's child its place or its error, and frees the cards. */
static void settle(tt_pending_init *init, const tt_error *error)
{
    tutti_comm *child = init->made;
    bool placed = !error && tt_pending_init_resolve(init);
    free(init->cards);
    if (!child)
        return;
    pthread_mutex_lock(&child->lock);
    child->rank = placed ? init->rank : -1;
    child->nranks = placed ? init->nranks : -1;
    child->parent = NULL;
    pthread_mutex_unlock(&child->lock);
    if (!error) {
        tt_pending_init_launch(init);
        return;
    }
    tt_comm_conclude_init(child, error);
    child->user = NULL;
}

/* One parent's splits, of which the last is followed by one that has no parent. */
static void *split_in_background(void *argument)
{
    tt_pending_init *splits = argument;
    tutti_comm *parent = splits->parent;
    tt_caller *caller = tt_this_caller();
    caller->splitting = parent;
    tt_pending_init *init = splits;
    do
        settle(init, swap_cards(init) == TUTTI_OK ? NULL : &caller->error);
    while ((++init)->parent);
    free(splits);
    tt_caller_leave(parent);
    return NULL;
}

static tutti_status make_children(tt_pending_init *splits, tt_error *error)
{
    for (tt_pending_init *init = splits; init->parent; init++) {
        tutti_comm *parent = init->parent;
        if (init->cards[parent->rank].color < 0)
            continue;
        if (!(init->made = tt_comm_new(-1, -1, parent->rank, &init->settings)))
            return tt_fail_memory(error);
        init->made->parent = parent;
        init->made->user = &tt_background_user;
        *init->destination = init->made;
    }
    return TUTTI_OK;
}

/* Hands the parent of `splits[0]`, with all its splits, to a thread. Those are then struck off. */
static tutti_status hand_over(tt_pending_init *splits, size_t count, tt_error *error)
{
    tutti_comm *parent = splits->parent;
    tt_pending_init *own = calloc(count + 1, sizeof *own), *end = own;
    if (!own)
        return tt_fail_memory(error);
    for (tt_pending_init *init = splits; init < splits + count; init++) {
        if (init->parent == parent) {
            *end++ = *init;
            init->parent = NULL;
        }
    }
    parent->uses = 1;
    parent->user = &tt_background_user;
    tutti_status status = make_children(own, error);
    if (status == TUTTI_OK)
        status = tt_background_start(parent, split_in_background, own, error);
    if (status == TUTTI_OK)
        return TUTTI_OK;
    for (tt_pending_init *init = own; init < end; init++) {
        settle(init, error);
        tutti_comm_destroy(init->made);
        *init->destination = NULL;
    }
    free(own);
    tt_caller_leave(parent);
    return status;
}

tutti_status tt_splits_start(tt_pending_init *splits, size_t count, tutti_status status,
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
    tt_split_card mine = {.color = color, .key = key};
    TT_TRY(tutti_id_create(&mine.id));
    tt_pending_init init = {.destination = child,
                            .splits = true,
                            .nranks = comm->nranks,
                            .rank = comm->rank,
                            .settings = comm->settings,
                            .parent = comm,
                            .cards = calloc((size_t)comm->nranks, sizeof mine)};
    bool waits = !comm->settings.nonblocking;
    if (!init.cards || !(waits ? TT_PUSH(caller->inits, init) : TT_PUSH(caller->splits, init))) {
        free(init.cards);
        return tt_fail_memory(&caller->error);
    }
    init.cards[comm->rank] = mine;
    comm->uses += !waits;
    return waits ? swap_cards(&init) : TUTTI_OK;
}

tutti_status tutti_comm_split(tutti_comm *comm, int color, int key, tutti_comm **child)
{
    tt_caller *caller = tt_this_caller();
    if (child)
        *child = NULL;
    TT_TRY(tt_caller_enter(caller, comm));
    tutti_group_start();
    tutti_status status = begin(caller, comm, color, key, child);
    if (comm->settings.nonblocking)
        return tt_group_close(tt_caller_conclude(caller, comm, status));
    return tt_caller_conclude(caller, comm, tt_group_close(status));
}
