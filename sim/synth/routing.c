/* Each path in turn moves to where it adds the least to a sum of powers of the loads. The power
 * grows from round to round, until only the busiest resources count. */
#include "sim/synth/routing.h"

#include <math.h>

enum { NEIGHBOURS = 8, MOST_STEEPNESS = 5, ROUNDS_EACH = 2 };

/* What a hop must save, as a share of what its chunk would cost on the busiest resource. */
#define HOP_PRICE 0.02

typedef struct routing {
    const tt_ways *ways;
    uint32_t *loads; /* chunks, by resource */
    double *prices;  /* of one more chunk */
    /* For each rank itself, and then the nearest others: those that may relay for it. */
    uint16_t (*near)[1 + NEIGHBOURS];
    int nnear;
    int steepness; /* the power is 2 to this */
    double peak, hop_price;
} routing;

/* Only multiplies, since pow's last bit depends on the C library. The cap keeps it finite. */
static double strain(const routing *r, size_t resource, uint32_t load)
{
    double share = TT_MIN(load * r->ways->costs[resource] / r->peak, 1e6 + load);
    for (int i = 0; i < r->steepness; i++)
        share *= share;
    return share;
}

static void charge(routing *r, size_t resource, int change)
{
    uint32_t load = r->loads[resource] += (uint32_t)change;
    r->prices[resource] = strain(r, resource, load + 1) - strain(r, resource, load);
}

static void charge_path(routing *r, const tt_trip *path, int change)
{
    for (int hop = 0; hop < path->hops; hop++) {
        TT_EACH_WAY_EDGE (edge, r->ways, &r->ways->ways.items[path->ways[hop]])
            charge(r, *edge, change);
        if (hop > 0)
            charge(r, tt_ways_device(r->ways, path->ranks[hop]), change);
    }
}

static size_t busiest_resource(const routing *r)
{
    size_t busiest = 0;
    for (size_t i = 1; i < r->ways->nresources; i++)
        if (r->loads[i] * r->ways->costs[i] > r->loads[busiest] * r->ways->costs[busiest])
            busiest = i;
    return busiest;
}

/* Measures all loads against today's busiest. */
static void rescale(routing *r)
{
    size_t busiest = busiest_resource(r);
    r->peak = r->loads[busiest] * r->ways->costs[busiest];
    for (size_t i = 0; i < r->ways->nresources; i++)
        charge(r, i, 0);
    r->hop_price = HOP_PRICE * (1 - strain(r, busiest, r->loads[busiest] - 1));
}

typedef struct offer {
    tt_trip path;
    double price;
} offer;

/* Goes on to a rank by the cheapest way, unless the path is there already. */
static offer extend(const routing *r, offer o, int to)
{
    int from = o.path.ranks[o.path.hops];
    if (from == to)
        return o;
    const uint32_t *first = &r->ways->firsts[tt_ways_pair(r->ways, from, to)];
    double least = INFINITY;
    for (uint32_t way = first[0]; way < first[1]; way++) {
        double price = 0;
        TT_EACH_WAY_EDGE (edge, r->ways, &r->ways->ways.items[way])
            price += r->prices[*edge];
        if (price < least) {
            least = price;
            o.path.ways[o.path.hops] = way;
        }
    }
    o.price += least + (o.path.hops ? r->hop_price + r->prices[tt_ways_device(r->ways, from)] : 0);
    o.path.ranks[++o.path.hops] = (uint16_t)to;
    return o;
}

static void reroute(routing *r, tt_trip *path)
{
    int from = path->ranks[0], to = path->ranks[path->hops];
    charge_path(r, path, -1);
    offer start = {.path.ranks = {(uint16_t)from}}, best = extend(r, start, to);
    for (int i = 0; i < r->nnear; i++) {
        offer first = extend(r, start, r->near[from][i]);
        for (int j = 0; j < r->nnear && r->near[from][i] != to && first.price < best.price; j++) {
            if (r->near[to][j] == from)
                continue;
            offer whole = extend(r, extend(r, first, r->near[to][j]), to);
            if (whole.price < best.price)
                best = whole;
        }
    }
    *path = best.path;
    charge_path(r, path, 1);
}

static double latency(const tt_ways *ways, int from, int to)
{
    return ways->ways.items[ways->firsts[tt_ways_pair(ways, from, to)]].latency;
}

/* Of equally near ranks it takes the next ones, so that ranks do not all pick the same. */
static void find_near(routing *r, int rank)
{
    uint16_t *near = r->near[rank];
    near[0] = (uint16_t)rank;
    for (int distance = 1; distance < r->ways->nranks; distance++) {
        int other = (rank + distance) % r->ways->nranks, place = TT_MIN(distance, r->nnear);
        for (; place > 1 && latency(r->ways, rank, other) < latency(r->ways, rank, near[place - 1]);
             place--)
            if (place < r->nnear)
                near[place] = near[place - 1];
        if (place < r->nnear)
            near[place] = (uint16_t)other;
    }
}

static void balance(routing *r, tt_paths *paths)
{
    for (int rank = 0; rank < paths->nranks; rank++)
        find_near(r, rank);
    TT_EACH_PATH (path, paths) {
        path->ways[0] = r->ways->firsts[tt_ways_pair(r->ways, path->ranks[0], path->ranks[1])];
        charge_path(r, path, 1);
    }
    for (r->steepness = 1; r->steepness <= MOST_STEEPNESS; r->steepness++) {
        for (int round = 0; round < ROUNDS_EACH; round++) {
            rescale(r);
            TT_EACH_PATH (path, paths)
                reroute(r, path);
        }
    }
    rescale(r);
}

tutti_status tt_route_paths(tt_paths *paths, const tt_ways *ways, double *busiest, tt_error *error)
{
    routing r = {ways,
                 calloc(ways->nresources, sizeof *r.loads),
                 calloc(ways->nresources, sizeof *r.prices),
                 calloc((size_t)ways->nranks, sizeof *r.near),
                 TT_MIN(ways->nranks, 1 + NEIGHBOURS),
                 .peak = 1};
    bool allocated = r.loads && r.prices && r.near;
    if (allocated)
        balance(&r, paths);
    *busiest = r.peak / paths->chunks;
    free(r.loads);
    free(r.prices);
    free(r.near);
    return allocated ? TUTTI_OK : tt_fail_memory(error);
}
