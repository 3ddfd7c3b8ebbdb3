#include "sim/class_prices.h"

#include <search.h>

#define RIVALS UINT32_MAX /* in place of a group */

typedef struct key {
    tt_party party;
    tt_collective collective;
    int root;
    size_t bytes;
    const tt_pattern *pattern;
} key;

typedef struct record {
    key key;
    tt_solo price;
    tt_demand demands[];
} record;

static int compare_keys(const void *left, const void *right)
{
    const key *a = left, *b = right;
    int order = tt_party_compare(a, b);
    if (order)
        return order;
    if (a->collective != b->collective)
        return TT_COMPARE(a->collective, b->collective);
    if (a->root != b->root)
        return a->root - b->root;
    if (a->bytes != b->bytes)
        return TT_COMPARE(a->bytes, b->bytes);
    return TT_COMPARE((uintptr_t)a->pattern, (uintptr_t)b->pattern);
}

static int compare_demands(const void *left, const void *right)
{
    return TT_COMPARE(((const tt_demand *)left)->edge, ((const tt_demand *)right)->edge);
}

/* The edges of a class carry equal shares of what all those parties ask of them. */
static size_t spread(const tt_rank_classes *c, const tt_solo *solo, uint32_t nparties,
                     tt_demand *demands)
{
    size_t count = 0;
    for (size_t i = 0; i < solo->demands.count; i++) {
        uint32_t edge = tt_first_edge_alike(c, solo->demands.items[i].edge);
        double share = (double)nparties / c->count[c->first_edge + edge];
        demands[i] = (tt_demand){edge, solo->demands.items[i].load * share};
    }
    qsort(demands, solo->demands.count, sizeof *demands, compare_demands);
    for (size_t i = 0; i < solo->demands.count; i++) {
        if (count > 0 && demands[count - 1].edge == demands[i].edge)
            demands[count - 1].load += demands[i].load;
        else
            demands[count++] = demands[i];
    }
    return count;
}

/* Replaces the lone price with the class's. */
static tutti_status remember(tt_class_prices *p, key k, uint32_t nparties, const tt_solo **price,
                             tt_error *error)
{
    size_t ndemands = p->classes->first ? (*price)->demands.count : 0;
    record *made = malloc(sizeof *made + ndemands * sizeof *made->demands);
    if (!made)
        return tt_fail_memory(error);
    made->key = k;
    made->price = **price;
    if (ndemands > 0) {
        made->price.demands.items = made->demands;
        made->price.demands.count = spread(p->classes, *price, nparties, made->demands);
        made->price.busiest = tt_first_edge_alike(p->classes, made->price.busiest);
    }
    if (!tsearch(made, &p->known, compare_keys)) {
        free(made);
        return tt_fail_memory(error);
    }
    *price = &made->price;
    return TUTTI_OK;
}

static bool recall(const tt_class_prices *p, key k, const tt_solo **price)
{
    record **known = tfind(&k, &p->known, compare_keys);
    if (known)
        *price = &(*known)->price;
    return known != NULL;
}

tutti_status tt_price_for_class(tt_class_prices *p, tt_party party, const tt_action *action,
                                size_t bytes, const tt_solo **price, tt_error *error)
{
    key k = {party, action->collective, action->peer, bytes, action->pattern};
    if (recall(p, k, price))
        return TUTTI_OK;
    TT_TRY(tt_party_solo(p->solos, p->workload, party, action, bytes, price, error));
    return remember(p, k, tt_first_party_alike(p->classes, &party), price, error);
}

tutti_status tt_price_for_rival(tt_class_prices *p, size_t rival, const tt_solo **price,
                                tt_error *error)
{
    key k = {.party = {RIVALS, (int)rival, -1}};
    if (recall(p, k, price))
        return TUTTI_OK;
    TT_TRY(tt_rival_solo(p->solos, &p->solos->scenario->rivals.items[rival], price, error));
    return remember(p, k, 1, price, error);
}

void tt_class_prices_free(tt_class_prices *p)
{
    tdestroy(p->known, free);
    p->known = NULL;
}
