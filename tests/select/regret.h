/* Holds selection against the simulator. */
#pragma once

#include "sim/sim.h"

typedef struct tt_regret {
    tt_sim_result pick, best;
} tt_regret;

/* Simulates the library's pick, and every algorithm that has the collective, forced as a user would
 * force it. */
tutti_status tt_measure_regret(const tt_topology *topology, tt_sim_request request,
                               tt_regret *regret, tt_error *error);

static inline double tt_regret_ratio(const tt_regret *regret)
{
    return regret->pick.seconds / regret->best.seconds;
}
