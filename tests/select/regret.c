#include "select/regret.h"

static tutti_status try(const tt_topology *topology, tt_sim_request request, tt_regret *regret,
                        tt_error *error)
{
    tt_sim_result result;
    TT_TRY(tt_simulate(topology, &request, &result, error));
    if (result.seconds < regret->best.seconds)
        regret->best = result;
    return TUTTI_OK;
}

static tutti_status try_settings(const tt_topology *topology, tt_sim_request request,
                                 tt_regret *regret, tt_error *error)
{
    int most = request.algorithm->multichannel ? TT_MAX_CHANNELS : 1;
    for (request.channels = 1; request.channels <= most; request.channels *= 2)
        for (request.halvings = 0; request.halvings <= 6; request.halvings += 2)
            TT_TRY(try(topology, request, regret, error));
    return TUTTI_OK;
}

tutti_status tt_measure_regret(const tt_topology *topology, tt_collective collective, size_t bytes,
                               bool settings, tt_regret *regret, tt_error *error)
{
    tt_sim_request request = {.collective = collective, .bytes = bytes};
    TT_TRY(tt_simulate(topology, &request, &regret->pick, error));
    regret->best = regret->pick;
    for (const tt_algorithm *const *entry = tt_algorithms; *entry; entry++) {
        request.algorithm = *entry;
        if (!tt_algorithm_serves(*entry, collective))
            continue;
        if (*entry != regret->pick.algorithm)
            TT_TRY(try(topology, request, regret, error));
        if (settings)
            TT_TRY(try_settings(topology, request, regret, error));
    }
    return TUTTI_OK;
}
