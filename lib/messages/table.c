#include "messages/table.h"

enum { FIRST_BITS = 6 };

static tt_dlist *bucket_of(const tt_table *table, uint64_t key)
{
    return &table->buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - table->bits)];
}

/* Without memory it stays as it is, and is only slower. */
static bool resize(tt_table *table, unsigned bits)
{
    tt_table larger = {malloc(sizeof(tt_dlist) << bits), bits, table->count};
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < (size_t)1 << bits; i++)
        tt_dlist_init(&larger.buckets[i]);
    for (size_t i = 0; table->buckets && i < (size_t)1 << table->bits; i++)
        TT_EACH_NODE (node, &table->buckets[i])
            tt_dlist_insert(bucket_of(&larger, ((tt_entry *)node)->key), node);
    free(table->buckets);
    *table = larger;
    return true;
}

bool tt_table_open(tt_table *table)
{
    return table->buckets || resize(table, FIRST_BITS);
}

/* A bucket is sorted by order, and nearly every entry is the newest. */
void tt_table_add(tt_table *table, tt_entry *entry, uint64_t key, uint64_t order)
{
    if (++table->count > (size_t)1 << table->bits)
        resize(table, table->bits + 1);
    entry->key = key;
    entry->order = order;
    tt_dlist *bucket = bucket_of(table, key), *place = bucket;
    while (place->previous != bucket && ((tt_entry *)place->previous)->order > order)
        place = place->previous;
    tt_dlist_insert(place, &entry->node);
}

tt_entry *tt_table_first(const tt_table *table, uint64_t key)
{
    const tt_dlist *bucket = bucket_of(table, key);
    for (tt_dlist *node = bucket->next; node != bucket; node = node->next)
        if (((tt_entry *)node)->key == key)
            return (tt_entry *)node;
    return NULL;
}
