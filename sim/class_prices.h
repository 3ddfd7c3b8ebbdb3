/* What a call costs when all parties of its class make it at once. Its demands are on the first
 * edge of each class of edges, and may be more than that edge can give. */
#pragma once

#include "sim/rank_classes.h"

/* Set the first three fields and zero the last. */
typedef struct tt_class_prices {
    tt_solos *solos;
    const tt_workload *workload;
    const tt_rank_classes *classes;
    void *known;
} tt_class_prices;

/* The party is the first of its class. A price lasts until tt_class_prices_free. */
tutti_status tt_price_for_class(tt_class_prices *prices, tt_party party, const tt_action *action,
                                size_t bytes, const tt_solo **price, tt_error *error);
tutti_status tt_price_for_rival(tt_class_prices *prices, size_t rival, const tt_solo **price,
                                tt_error *error);
void tt_class_prices_free(tt_class_prices *prices);
