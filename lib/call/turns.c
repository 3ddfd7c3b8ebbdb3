#include "call/turns.h"

/* Skew heaps, since streams may reach their calls in any order. `next` is the left child. */
static tt_operation *merge(tt_operation *a, tt_operation *b)
{
    tt_operation *root, **place = &root;
    while (a && b) {
        tt_operation *first = a->turn < b->turn ? a : b;
        b = first == a ? b : a;
        a = first->right;
        first->right = first->next;
        *place = first;
        place = &first->next;
    }
    *place = a ? a : b;
    return root;
}

void tt_batch_admit(tt_batch *batch, tt_operation *operation)
{
    tt_turns *turns = operation->turns;
    if (operation->turn == turns->over) {
        tt_batch_activate(batch, operation);
        return;
    }
    operation->next = operation->right = NULL;
    /* Most come in order, and then the heap is a list, which is kinder to the cache. */
    if (turns->newest && !turns->newest->next && turns->newest->turn < operation->turn)
        turns->newest->next = operation;
    else
        turns->parked = merge(turns->parked, operation);
    turns->newest = operation;
    batch->parked++;
}

tt_operation *tt_batch_unpark(tt_batch *batch, tt_turns *turns, bool due)
{
    tt_operation *first = turns->parked;
    if (!first || (due && first->turn != turns->over))
        return NULL;
    turns->parked = merge(first->next, first->right);
    if (first == turns->newest)
        turns->newest = NULL;
    batch->parked--;
    return first;
}
