#include "select/regret.h"

/* Most rivals are far behind, and each gets this share of the usual work. */
#define FIRST_EFFORT 0.05
/* An estimate within this factor of the best is simulated after all. */
#define DOUBT 1.5

tutti_status tt_measure_regret(const tt_topology *topology, tt_sim_request request,
                               tt_regret *regret, tt_error *error)
{
    request.effort = 1;
    TT_TRY(tt_simulate(topology, &request, &regret->pick, error));
    regret->best = regret->pick;
    for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++) {
        if (!tt_algorithm_serves(*entry, request.collective) || *entry == regret->pick.algorithm)
            continue;
        request.algorithm = *entry;
        request.effort = FIRST_EFFORT;
        tt_sim_result rival;
        TT_TRY(tt_simulate(topology, &request, &rival, error));
        request.effort = 1;
        if (rival.estimated && rival.seconds < DOUBT * regret->best.seconds)
            TT_TRY(tt_simulate(topology, &request, &rival, error));
        if (rival.seconds < regret->best.seconds)
            regret->best = rival;
    }
    return TUTTI_OK;
}
