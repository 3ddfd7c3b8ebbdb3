/* A hash table of queues, whose entries lie inside their items. Zero it to start. */
#pragma once

#include "base/list.h"
#include "base/util.h"

typedef struct tt_entry {
    tt_dlist node;
    uint64_t key;
    uint64_t order; /* among those of one key, the lowest is first */
} tt_entry;

typedef struct tt_table {
    tt_dlist *buckets;
    unsigned bits;
    size_t count;
} tt_table;

/* False if memory ran out. Once it has succeeded, adding cannot fail. */
bool tt_table_open(tt_table *table);
void tt_table_add(tt_table *table, tt_entry *entry, uint64_t key, uint64_t order);
/* NULL if there is none. */
tt_entry *tt_table_first(const tt_table *table, uint64_t key);

/* Harmless for a zeroed entry, and for one that was removed. */
static inline void tt_table_remove(tt_table *table, tt_entry *entry)
{
    if (!entry->node.next)
        return;
    tt_dlist_remove(&entry->node);
    entry->node.next = NULL;
    table->count--;
}
