#include "sim/synth/estimate.h"

#include "schedule/tiling.h"
#include "sim/sim.h"

#include <math.h>

enum { MOST_WIDEST = 16 };

/* Real messages cost more than their bytes, so the largest that are this close to the best win. */
#define TOLERANCE 1.01

/* The stages of a forest all share the same links, and get in each other's way. In simulation that
 * costs a tile about this share of what its path has beyond the busiest resource. */
#define CONTENTION 0.04

/* One tile, in seconds for each byte of a chunk, and in seconds. */
typedef struct pipeline {
    double busiest; /* of all resources */
    double path;    /* the sum over the stages of each one's busiest resource */
    double latency;
} pipeline;

/* A stage is all branches of one depth in one direction. Its last entry is its longest latency. */
static void load_stages(const tt_forest *f, const tt_ways *ways, double *stages)
{
    size_t width = ways->nresources + 1;
    for (const tt_branch *b = f->branches; b < tt_forest_tree(f, tt_forest_trees(f)); b++) {
        for (tt_direction d = 0; d < TT_DIRECTIONS; d++) {
            if (b->depth == 0 || !tt_forest_goes(f, d))
                continue;
            double *stage = stages + ((size_t)(b->depth - 1) * TT_DIRECTIONS + d) * width;
            const tt_way *way = &ways->ways.items[b->way[d]];
            TT_EACH_WAY_EDGE (edge, ways, way)
                stage[*edge] += ways->costs[*edge];
            if (d == TT_UP)
                stage[tt_ways_device(ways, b->parent)] +=
                    ways->costs[tt_ways_device(ways, b->parent)];
            stage[width - 1] = TT_MAX(stage[width - 1], way->latency);
        }
    }
}

static tutti_status measure(const tt_forest *f, const tt_ways *ways, pipeline *line,
                            tt_error *error)
{
    size_t nstages = (size_t)tt_forest_depth(f) * TT_DIRECTIONS, width = ways->nresources + 1;
    double *stages = calloc((nstages + 1) * width, sizeof *stages);
    if (!stages)
        return tt_fail_memory(error);
    load_stages(f, ways, stages);
    *line = (pipeline){0};
    double *totals = stages + nstages * width;
    for (const double *stage = stages; stage < totals; stage += width) {
        double busiest = 0;
        for (size_t r = 0; r < ways->nresources; r++) {
            busiest = TT_MAX(busiest, stage[r]);
            totals[r] += stage[r];
            line->busiest = TT_MAX(line->busiest, totals[r]);
        }
        line->path += busiest;
        line->latency += stage[width - 1];
    }
    free(stages);
    return TUTTI_OK;
}

tutti_status tt_forest_estimate(const tt_forest *f, const tt_ways *ways, size_t bytes,
                                tt_forest_time *estimate, tt_error *error)
{
    pipeline line;
    TT_TRY(measure(f, ways, &line, error));
    tt_path path = {{{[TT_LATENCY] = (float)line.latency,
                      [TT_NEAR_HOPS] = (float)tt_forest_depth(f),
                      [TT_NEAR_BYTES] = (float)line.path}},
                    .rank = 1};
    tt_profile profile = {1,
                          (uint32_t)tt_forest_trees(f),
                          .message_bytes = TT_SIM_MESSAGE_BYTES,
                          .window = TT_MAX_WINDOW,
                          .nranks = 1,
                          .paths = {path, path}};
    profile.loads[TT_BY_NEAR_LINKS].terms[TT_NEAR_BYTES] =
        (float)(line.busiest + CONTENTION * (line.path - line.busiest));
    double least = INFINITY;
    for (int widest = MOST_WIDEST; widest >= 1; widest /= 2) {
        profile.widest = (uint32_t)widest;
        double seconds = tt_profile_time(&profile, &(tt_figures){0}, bytes, 0).seconds;
        least = fmin(least, seconds);
        if (seconds <= least * TOLERANCE)
            *estimate = (tt_forest_time){seconds, widest};
    }
    return TUTTI_OK;
}
