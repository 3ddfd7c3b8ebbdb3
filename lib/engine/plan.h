/* A plan is a schedule bound to links, with the state of the one call that is running it.
 *
 * The executor is a state machine that never blocks, reads no clock and touches no element, so a
 * caller's thread, a thread with many ranks and the simulator all drive it the same way. */
#pragma once

#include "engine/link.h"
#include "ports/call.h"

/* An operand, resolved as far as is possible without a call. */
typedef struct tt_bound_operand {
    tt_link *link; /* NULL for a local one */
    uint32_t space;
    uint32_t index; /* its block, or its first chunk of scratch */
} tt_bound_operand;

/* A step, likewise. Its local destinations come before its links. */
typedef struct tt_bound_step {
    const tt_bound_operand *sources, *stores, *sends, *end;
    const tt_bound_operand *lent;
    const tt_bound_operand *local; /* any of its operands that is not a link */
    uint32_t position;             /* of its first chunk in a block */
    bool spans_blocks;             /* so it is not contiguous in memory */
    uint16_t weight;               /* in an average, how many ranks' inputs its result holds */
} tt_bound_step;

typedef struct tt_lane {
    size_t tile;
    uint32_t step;
    tt_slot *slot;      /* of the step in progress, or NULL */
    tt_ticket ticket;   /* not TT_TICKET_DONE while the device folds that step */
    tt_message message; /* what that step will post */
    tt_link *awaited;   /* the link that held it up last, if one did */
} tt_lane;

typedef struct tt_plan {
    tt_schedule schedule;
    tt_device *device;
    tt_pool *pool;
    tt_bound_operand *operands;
    tt_bound_step *steps;
    bool intricate; /* some step spans blocks, or the device is opaque */

    const tt_call *call;
    bool plain; /* the call has one tile, no extras and no average, and the plan is not intricate */
    tt_lane *lanes;
    size_t retired;                     /* tiles that are over, pins and all */
    uint32_t lanes_past[TT_MAX_WINDOW]; /* for each tile in the window */
    /* For each tile in the window and each operand, a message that must settle before the tile is
     * over. Old entries have settled, so nothing clears them. */
    uint64_t *pins;
    bool pinned; /* this call has made an entry */
    tt_link *awaited_pin;
    tt_fault fault;

    /* Room for the arguments of one fold. */
    const void **sources;
    void **destinations;
    tt_message *arrivals;
    float *scales;
} tt_plan;

/* Takes over the schedule, also when it fails. */
tutti_status tt_plan_create(tt_plan **plan, tt_schedule *schedule, tt_device *device, tt_pool *pool,
                            tt_error *error);
void tt_plan_destroy(tt_plan *plan);

/* Gives the plan its links. Needed once, before it first starts. */
typedef tutti_status tt_link_finder(void *context, tt_link_name name, tt_link **link,
                                    tt_error *error);
tutti_status tt_plan_bind(tt_plan *plan, tt_link_finder *find, void *context, tt_error *error);

/* The call stays where it is until the plan has finished. */
static inline void tt_plan_start(tt_plan *plan, const tt_call *running)
{
    plan->call = running;
    plan->plain = running->tiling.tiles == 1 && !running->extras && running->op != TUTTI_AVG &&
                  !plan->intricate;
    plan->retired = plan->schedule.nlanes > 0 ? 0 : running->tiling.tiles;
    plan->pinned = false;
    /* Each lane went back to its first step at the end of its last tile. */
    for (uint32_t l = 0; l < plan->schedule.nlanes; l++)
        plan->lanes[l].tile = 0;
}

/* After a failure, once the device is idle: gives back the slots of the steps that had begun. */
void tt_plan_abandon(tt_plan *plan);

tt_progress tt_plan_advance_plain(tt_plan *plan);
tt_progress tt_plan_advance_any(tt_plan *plan);

/* One pass over the lanes. After TT_FAULTED, `fault` says why, and the plan and links are spoilt.
 */
static inline tt_progress tt_plan_advance(tt_plan *plan)
{
    return plan->plain ? tt_plan_advance_plain(plan) : tt_plan_advance_any(plan);
}

/* What a stalled plan waits for: `index` runs from 0 to schedule.nlanes inclusive, and entries may
 * be NULL or repeat. */
static inline tt_link *tt_plan_awaited(const tt_plan *plan, uint32_t index)
{
    return index < plan->schedule.nlanes ? plan->lanes[index].awaited : plan->awaited_pin;
}
