/* A circular list whose nodes lie inside its items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TT_CONTAINER(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

typedef struct tt_dlist {
    struct tt_dlist *previous, *next;
} tt_dlist;

static inline void tt_dlist_init(tt_dlist *list)
{
    list->previous = list->next = list;
}

static inline bool tt_dlist_is_empty(const tt_dlist *list)
{
    return list->next == list;
}

/* Puts `node` before `place`, which for the list itself is at its end. */
static inline void tt_dlist_insert(tt_dlist *place, tt_dlist *node)
{
    *node = (tt_dlist){place->previous, place};
    node->previous->next = place->previous = node;
}

/* Harmless for a node that was removed or initialised. */
static inline void tt_dlist_remove(tt_dlist *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    tt_dlist_init(node);
}

/* The body may remove the present node. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TT_EACH_NODE(node, list)                                                                   \
    for (tt_dlist *node = (list)->next, *node##_next; node##_next = node->next, node != (list);    \
         node = node##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
