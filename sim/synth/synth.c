/* Packs forests of more and more trees, keeps those with the best estimates, and lets the
 * simulator choose among them. All budgets count work and not time, so the result is repeatable. */
#include "sim/synth/synth.h"

#include "sim/bound.h"
#include "sim/stand_in.h"
#include "sim/synth/estimate.h"
#include "sim/synth/packing.h"
#include "sim/synth/routing.h"

#include <math.h>

enum {
    FINALISTS = 4,
    /* With more, a lane has long runs of messages for one link, and its other links go idle. */
    MOST_CHUNKS = 72,
    MOST_CHUNKS_A_RANK = 16,
    MOST_BRANCHES = 5000, /* unless each rank is to have one tree */
    MOST_PATHS = 5000,    /* unless each block is to have one */
    MOST_ROUNDS = 40,
    PATIENCE = 6, /* rounds without a gain */
    PACKING_BUDGET = 100000000,
    SIMULATION_BUDGET = 1500000, /* messages times ranks, which is how its time grows */
};

/* A chunk is a step and a message on every rank, so twice as many must gain this much. */
#define WORTH_DOUBLING 0.005
/* A packing that is this far behind after a few rounds seldom catches up. Only a search that is
 * running short gives up on it. */
#define HOPELESS 1.2
/* Within this of the bound, the search is over. */
#define CLOSE_ENOUGH 1.01

typedef struct candidate {
    tt_forest forest;
    double score; /* 0 for an empty place */
} candidate;

typedef struct search {
    const tt_sim_request *request;
    tt_ways ways;
    double bound;
    uint64_t work;
    bool at_bound;
    candidate finalists[FINALISTS], newest;
    tt_error *error;
} search;

static double score(const tt_forest *forest, double seconds)
{
    return seconds * (1 + WORTH_DOUBLING * tt_log2_up((size_t)forest->chunks));
}

/* Leaves the best of all rounds in `newest`. */
static tutti_status refine(search *s, tt_packing *packing)
{
    s->newest.score = 0;
    for (int round = 0, last_gain = 0;; round++) {
        tt_forest_time estimate;
        TT_TRY(
            tt_forest_estimate(&packing->forest, &s->ways, s->request->bytes, &estimate, s->error));
        double scored = score(&packing->forest, estimate.seconds);
        if (round == 0 || scored < s->newest.score) {
            TT_TRY(tt_forest_copy(&s->newest.forest, &packing->forest, s->error));
            s->newest.forest.widest = estimate.widest;
            s->newest.score = scored;
            s->at_bound |= estimate.seconds <= s->bound * CLOSE_ENOUGH;
            last_gain = round;
        }
        bool hopeless = round >= PATIENCE / 2 && s->work > PACKING_BUDGET / 8 &&
                        s->newest.score > s->finalists->score * HOPELESS;
        if (hopeless || round == MOST_ROUNDS || round == last_gain + PATIENCE)
            return TUTTI_OK;
        tt_packing_refine(packing, round);
    }
}

/* Moves `newest` into its place among the finalists, and what drops out into `newest`. */
static void admit(search *s)
{
    for (candidate *place = s->finalists; place < s->finalists + FINALISTS; place++) {
        if (s->newest.score == place->score)
            return; /* in all likelihood the same trees */
        if (place->score == 0 || s->newest.score < place->score) {
            candidate ousted = *place;
            *place = s->newest;
            s->newest = ousted;
        }
        if (s->newest.score == 0)
            return;
    }
}

static tutti_status pack(search *s, int chunks)
{
    static const double hastes[] = {0.3, 0.05};
    tutti_status status = TUTTI_OK;
    for (size_t i = 0; i < TT_LENGTH(hastes) && status == TUTTI_OK; i++) {
        tt_packing packing;
        status = tt_packing_open(&packing, &s->ways, s->request->collective, chunks, hastes[i],
                                 s->error);
        if (status == TUTTI_OK && (status = refine(s, &packing)) == TUTTI_OK)
            admit(s);
        s->work += packing.work;
        tt_packing_free(&packing);
    }
    return status;
}

/* Whole chunks fill the links only where their number suits the links' count and rates. So after
 * one tree a rank come all small numbers, and then those with small factors. */
static tutti_status pack_all(search *s)
{
    int n = s->ways.nranks, blocks = (int)tt_collective_blocks(s->request->collective, n);
    int first = n / blocks,
        most = TT_MIN(blocks > 1 ? MOST_CHUNKS_A_RANK : MOST_CHUNKS, MOST_BRANCHES / n / blocks);
    TT_TRY(pack(s, first));
    for (int chunks = 1; chunks <= most && s->work < PACKING_BUDGET; chunks++) {
        int odd = chunks >> __builtin_ctz((unsigned)chunks);
        if (s->at_bound && chunks > s->finalists->forest.chunks)
            break;
        if (chunks != first && (chunks <= 16 || odd <= 9 || chunks == n - 1))
            TT_TRY(pack(s, chunks));
    }
    return TUTTI_OK;
}

static tutti_status choose(search *s, const tt_topology *topology, tt_forest *forest,
                           tt_sim_result *result)
{
    tt_sim_request request = *s->request;
    double least = INFINITY;
    uint64_t spent = 0;
    for (candidate *c = s->finalists;
         c < s->finalists + FINALISTS && c->score > 0 && spent < SIMULATION_BUDGET; c++) {
        tt_sim_result simulated;
        TT_TRY(tt_forest_finish(&c->forest, &s->ways, s->error));
        request.algorithm = &c->forest.algorithm;
        TT_TRY(tt_simulate(topology, &request, &simulated, s->error));
        spent += simulated.messages * (uint64_t)c->forest.nranks;
        if (score(&c->forest, simulated.seconds) < least) {
            least = score(&c->forest, simulated.seconds);
            TT_TRY(tt_forest_copy(forest, &c->forest, s->error));
            *result = simulated;
            result->algorithm = &forest->algorithm;
        }
    }
    return TUTTI_OK;
}

/* On the machine with the library's costs in its figures, as the simulator will have it. */
static tutti_status survey(search *s, const tt_topology *topology)
{
    int nranks = tt_topology_nranks(topology);
    if (nranks < 2 || nranks > TT_SYNTH_MAX_RANKS)
        return tt_fail(s->error, TUTTI_ERR_ARGUMENT, "synthesis takes 2 to %d ranks, not %d",
                       TT_SYNTH_MAX_RANKS, nranks);
    const tt_sim_request *r = s->request;
    tt_stand_in costed;
    tutti_status status = tt_stand_in_make(&costed, topology, r, s->error);
    if (status == TUTTI_OK)
        status = tt_ways_find(&s->ways, &costed.topology, r->health, s->error);
    if (status == TUTTI_OK)
        status = tt_topology_bound(&costed.topology, r->health, r->collective, r->bytes, &s->bound,
                                   s->error);
    tt_topology_free(&costed.topology);
    return status;
}

tutti_status tt_synthesise(const tt_topology *topology, const tt_sim_request *request,
                           tt_forest *forest, tt_sim_result *result, tt_error *error)
{
    *forest = (tt_forest){0};
    if (!tt_forest_serves(request->collective))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "trees cannot serve %s",
                       tt_collectives[request->collective].name);
    search s = {request, .error = error};
    tutti_status status = survey(&s, topology);
    if (status == TUTTI_OK)
        status = pack_all(&s);
    if (status == TUTTI_OK)
        status = choose(&s, topology, forest, result);
    tt_ways_free(&s.ways);
    tt_forest_free(&s.newest.forest);
    for (size_t i = 0; i < FINALISTS; i++)
        tt_forest_free(&s.finalists[i].forest);
    return status;
}

/* Simulates paths whose busiest resource leaves them a chance, and keeps the faster in `best`. */
static tutti_status try_paths(search *s, const tt_topology *topology, tt_paths *paths,
                              tt_paths *best, tt_sim_result *result)
{
    double busiest, to_beat = best->paths ? result->seconds / CLOSE_ENOUGH : INFINITY;
    TT_TRY(tt_route_paths(paths, &s->ways, &busiest, s->error));
    if (busiest * (double)s->request->bytes / paths->nranks >= to_beat)
        return TUTTI_OK;
    tt_paths_finish(paths, &s->ways);
    tt_sim_request request = *s->request;
    tt_sim_result simulated;
    request.algorithm = &paths->algorithm;
    TT_TRY(tt_simulate(topology, &request, &simulated, s->error));
    if (simulated.seconds < to_beat) {
        tt_paths ousted = *best;
        *best = *paths;
        *paths = ousted;
        *result = simulated;
        result->algorithm = &best->algorithm;
    }
    return TUTTI_OK;
}

/* Among few ranks, whole blocks are too coarse to even out the loads. */
tutti_status tt_synthesise_paths(const tt_topology *topology, const tt_sim_request *request,
                                 tt_paths *paths, tt_sim_result *result, tt_error *error)
{
    *paths = (tt_paths){0};
    search s = {request, .error = error};
    tutti_status status = survey(&s, topology);
    int n = s.ways.nranks;
    for (int chunks = 1; status == TUTTI_OK && chunks <= MOST_CHUNKS_A_RANK; chunks *= 2) {
        if (chunks > 1 && chunks * n * (n - 1) > MOST_PATHS)
            break;
        tt_paths next;
        status = tt_paths_open(&next, n, chunks, error);
        if (status == TUTTI_OK)
            status = try_paths(&s, topology, &next, paths, result);
        tt_paths_free(&next);
    }
    tt_ways_free(&s.ways);
    return status;
}
