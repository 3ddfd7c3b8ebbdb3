/* Times a choice in simulation. */
#include "cli/scene.h"
#include "cli/tune/tune.h"

static tutti_status simulate(void *scenario, tt_query query, tt_trial *trial, tt_error *error)
{
    tt_topology job = tt_scenario_view(scenario);
    tt_sim_request request = {query.collective, query.bytes, trial->choice.algorithm,
                              .health = ((tt_scenario *)scenario)->health};
    if (trial->choice.channels != TT_ANY) {
        request.channels = trial->choice.channels;
        request.halvings = trial->choice.halvings;
    }
    tt_sim_result result;
    TT_TRY(tt_simulate(&job, &request, &result, error));
    *trial = (tt_trial){{result.algorithm, result.channels, result.halvings}, result.seconds};
    return TUTTI_OK;
}

bool tt_tune_simulated(const tt_tune_order *order)
{
    tt_scenario scenario = {0};
    bool done = tt_scene_set(order->scene, NULL, &scenario);
    tt_tuner tuner = {simulate, &scenario, .nranks = (int)scenario.job.count,
                      .nnodes = tt_scenario_nodes(&scenario)};
    done = done && tt_tune_all(order, tuner, true);
    tt_scenario_free(&scenario);
    return done;
}
