/* What a call costs when all parties of its class make it at once. Its demands are on the first
 * edge of each class of edges, and may be more than that edge can give. */
#pragma once

#include "sim/rank_classes.h"

#include <search.h>

typedef struct tt_class_prices {
    tt_solos *solos;
    const tt_workload *workload;
    const tt_rank_classes *classes;
} tt_class_prices;

/* The party is the first of its class. `known` starts as NULL and keeps the prices of this one
 * party, or of all rivals, until tt_forget_prices. */
tutti_status tt_price_for_class(const tt_class_prices *prices, void **known, tt_party party,
                                const tt_action *action, size_t bytes, const tt_solo **price,
                                tt_error *error);
tutti_status tt_price_for_rival(const tt_class_prices *prices, void **known, size_t rival,
                                const tt_solo **price, tt_error *error);
static inline void tt_forget_prices(void *known)
{
    tdestroy(known, free);
}
