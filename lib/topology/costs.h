/* What a library costs on a machine beyond the machine's own figures. Only the simulator reads it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum tt_library { TT_TUTTI, TT_NCCL, TT_LIBRARIES } tt_library;

/* Times are added to the machine's, and efficiencies multiply its rates. */
typedef enum tt_cost {
    TT_CALL,
    TT_HOP,
    TT_NETWORK_HOP,
    TT_LINK_EFFICIENCY,
    TT_NETWORK_EFFICIENCY,
    TT_FENCE, /* this and the rest are NCCL's alone */
    TT_TREE_EFFICIENCY,
    TT_SWITCH_EFFICIENCY,
    TT_ISSUE,
    TT_ISSUE_PEER,
    TT_COSTS
} tt_cost;

typedef struct tt_cost_info {
    const char *key;
    bool efficiency; /* else a time */
    double usual[TT_LIBRARIES];
} tt_cost_info;

extern const tt_cost_info tt_cost_infos[TT_COSTS];
extern const char *const tt_library_keys[TT_LIBRARIES];

/* All zeros stand for the usual costs. */
typedef struct tt_costs {
    double values[TT_COSTS];
    bool given[TT_COSTS];
    uint32_t ranks_per_thread; /* 0 is 1 */
    bool no_ll, no_ll128;      /* as NCCL_PROTO or a network's plug-in rules them out */
} tt_costs;

static inline int tt_cost_count(tt_library library)
{
    return library == TT_NCCL ? TT_COSTS : TT_FENCE;
}

/* With the usual value for each that was not given. */
tt_costs tt_costs_complete(tt_costs costs, tt_library library);
