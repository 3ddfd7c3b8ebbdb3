#include "sim/stall.h"

#include <errno.h>

/* The step of a stalled plan that waits for a link: a lane's, or else one whose message nobody
 * takes. */
static uint32_t stuck_step(const tt_plan *plan, const tt_link **awaited)
{
    for (uint32_t l = 0; l < plan->schedule.nlanes; l++)
        if ((*awaited = plan->lanes[l].awaited))
            return plan->lanes[l].step;
    *awaited = plan->awaited_pin;
    for (uint32_t s = plan->schedule.nsteps; s-- > 0;)
        for (const tt_bound_operand *o = plan->steps[s].sends; o < plan->steps[s].end; o++)
            if (o->link == *awaited)
                return s;
    return plan->lanes->step;
}

tutti_status tt_explain_stall(const tt_plan *plan, tt_progress progress, const char *algorithm,
                              tt_error *error)
{
    int rank = plan->schedule.rank;
    if (progress == TT_FAULTED && plan->fault.failure == ENOMEM)
        return tt_fail_memory(error);
    if (progress == TT_FAULTED)
        return tt_fail(error, TUTTI_ERR_MISMATCH,
                       "in algorithm %s, rank %d got a message from rank %d that fits no step",
                       algorithm, rank, plan->fault.peer);
    const tt_link *awaited;
    char step[256];
    tt_step_describe(&plan->schedule, stuck_step(plan, &awaited), step, sizeof step);
    return tt_fail(error, TUTTI_ERR_TIMEOUT,
                   "deadlock in algorithm %s: rank %d waits for rank %d at %s", algorithm, rank,
                   awaited ? awaited->peer : rank, step);
}
