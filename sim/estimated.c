#include "sim/estimated.h"

#include <limits.h>
#include <math.h>

/* One question may take longer than the dozens of a selection. */
#define EFFORT 8

static double share_of(const void *context, int from, int to)
{
    const tt_world *world = context;
    const tt_traffic *traffic = world->request->traffic;
    return (double)traffic->bytes(traffic->context, from, to) / (double)world->blocks.most_bytes;
}

/* Unlike selection, it knows of slow parts, and it assumes no cost that a simulation lacks. Routes
 * do not change with the rates that flows get. */
tutti_status tt_estimate_call(const tt_world *world, double *seconds, double *busy, tt_error *error)
{
    const tt_sim_request *request = world->request;
    tt_figures figures = world->selector.figures;
    figures.far.crowded = 0;
    tt_estimator estimator = {&world->selector.layout, &figures, EFFORT, .health = request->health};
    if (request->traffic)
        estimator.skew = (tt_proportions){share_of, world};
    TT_TRY(tt_estimator_open(&estimator, world->topology, error));
    tt_subject subject = {world->choice.algorithm, request->collective, world->choice.channels,
                          world->selector.message_bytes, .thorough = true};
    const tt_profile *profile;
    TT_TRY(tt_estimator_profile(&estimator, subject, &profile, error));
    if (!profile)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "algorithm %s cannot serve all ranks",
                       subject.algorithm->name);
    tt_profile tiles = *profile;
    /* NCCL holds no window of tiles, and its simulation stays within the executor's. */
    if (request->library == TT_NCCL)
        tiles.window = INT_MAX;
    *seconds = tt_profile_time(&tiles, &figures, world->blocks.most_bytes * profile->blocks,
                               world->choice.halvings)
                   .seconds;
    double load = fmaxf(profile->loads[TT_BY_NEAR_LINKS].terms[TT_NEAR_BYTES],
                        profile->loads[TT_BY_FAR_LINKS].terms[TT_FAR_BYTES]);
    if (profile->busiest != TT_NONE)
        busy[profile->busiest] = load * (double)world->blocks.most_bytes / profile->chunks;
    tt_estimator_free(&estimator);
    return TUTTI_OK;
}
