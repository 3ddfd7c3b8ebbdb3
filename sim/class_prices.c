#include "sim/class_prices.h"

#include "sim/party_solo.h"

#include <search.h>

typedef struct key {
    tt_collective collective;
    int root; /* or the number of a rival */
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
static tutti_status remember(const tt_class_prices *p, void **known, key k, uint32_t nparties,
                             const tt_solo **price, tt_error *error)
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
    if (!tsearch(made, known, compare_keys)) {
        free(made);
        return tt_fail_memory(error);
    }
    *price = &made->price;
    return TUTTI_OK;
}

static bool recall(void **known, key k, const tt_solo **price)
{
    record **found = tfind(&k, known, compare_keys);
    if (found)
        *price = &(*found)->price;
    return found != NULL;
}

tutti_status tt_price_for_class(const tt_class_prices *p, void **known, tt_party party,
                                const tt_action *action, size_t bytes, const tt_solo **price,
                                tt_error *error)
{
    key k = {action->collective, action->peer, bytes, action->pattern};
    if (recall(known, k, price))
        return TUTTI_OK;
    TT_TRY(tt_party_solo(p->solos, p->workload, party, action, bytes, price, error));
    return remember(p, known, k, tt_first_party_alike(p->classes, &party), price, error);
}

tutti_status tt_price_for_rival(const tt_class_prices *p, void **known, size_t rival,
                                const tt_solo **price, tt_error *error)
{
    TT_TRY(tt_rival_solo(p->solos, &p->solos->scenario->rivals.items[rival], price, error));
    return remember(p, known, (key){.root = (int)rival}, 1, price, error);
}
