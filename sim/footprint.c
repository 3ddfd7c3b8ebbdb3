#include "sim/footprint.h"

#include "sim/refinement.h"

#include <search.h>
#include <string.h>

/* A larger team is probed only at distances that are powers of two. */
enum { ALL_PAIRS_UP_TO = 16 };

typedef struct record {
    tt_footprint footprint;
    uint32_t devices[];
} record;

static int compare_teams(const void *left, const void *right)
{
    const tt_callers *a = left, *b = right;
    if (a->talk != b->talk)
        return TT_COMPARE(a->talk, b->talk);
    if (a->ndevices != b->ndevices)
        return TT_COMPARE(a->ndevices, b->ndevices);
    return memcmp(a->devices, b->devices, a->ndevices * sizeof *a->devices);
}

/* Selection may look at a whole node, as when it counts the NICs. */
static tutti_status open_footprints(tt_footprints *f, const tt_topology *topology, tt_error *error)
{
    f->view = *topology;
    f->router = (tt_router){.topology = &f->view};
    f->places = calloc(topology->edges.count + 1, sizeof *f->places);
    f->node_hashes = calloc((size_t)topology->nnodes + 1, sizeof *f->node_hashes);
    f->node_places = calloc((size_t)topology->nnodes + 1, sizeof *f->node_places);
    if (!f->places || !f->node_hashes || !f->node_places) {
        tt_footprints_free(f);
        return tt_fail_memory(error);
    }
    for (size_t e = 0; e < topology->edges.count; e++) {
        const tt_edge *edge = &topology->edges.items[e];
        const tt_vertex *from = &topology->vertices.items[edge->from];
        if (from->node >= 0)
            f->node_hashes[from->node] += tt_mix_real(from->kind, edge->rate);
    }
    return TUTTI_OK;
}

static void note_devices(tt_footprints *f, tt_footprint *made)
{
    int nranks = tt_topology_nranks(&f->view);
    uint32_t nnodes = 0;
    for (int rank = 0; rank < nranks; rank++) {
        const tt_vertex *device = tt_topology_device(&f->view, rank);
        uint32_t *place = &f->node_places[device->node];
        if (*place == 0)
            *place = ++nnodes;
        made->hash = tt_mix(tt_mix(made->hash, *place), f->node_hashes[device->node]);
        made->hash = tt_mix_real(tt_mix_real(made->hash, device->rate), device->launch);
    }
    for (int rank = 0; rank < nranks; rank++)
        f->node_places[tt_topology_device(&f->view, rank)->node] = 0;
}

static tutti_status note_route(tt_footprints *f, const double *health, const tt_route *route,
                               tt_footprint *made, tt_error *error)
{
    for (const uint32_t *e = route->edges; e < route->edges + route->nedges; e++) {
        if (f->places[*e] == 0) {
            if (!TT_PUSH(made->edges, *e))
                return tt_fail_memory(error);
            f->places[*e] = (uint32_t)made->edges.count;
            const tt_edge *edge = &f->view.edges.items[*e];
            const tt_vertex *to = &f->view.vertices.items[edge->to];
            made->hash = tt_mix_real(tt_mix_real(made->hash, edge->rate), edge->latency);
            made->hash = tt_mix(tt_mix_real(made->hash, health[*e]), 2 * to->kind + to->reduces);
        }
        made->hash = tt_mix(made->hash, f->places[*e]);
    }
    made->hash = tt_mix(made->hash, 0);
    return TUTTI_OK;
}

/* Channels take equal ways in turn, so the first that finds no new edge ends the search. */
static tutti_status probe(tt_footprints *f, const double *health, int from, int to,
                          tt_footprint *made, tt_error *error)
{
    bool sends = made->team.talk != TT_ANY_TO_ANY;
    int channel = sends ? TT_P2P_CHANNEL : 0, end = sends ? TT_CHANNELS : TT_P2P_CHANNEL;
    for (size_t before = SIZE_MAX; channel < end && made->edges.count != before; channel++) {
        tt_route route;
        before = made->edges.count;
        TT_TRY(tt_route_find(&f->router, from, to, channel, &route, error));
        TT_TRY(note_route(f, health, &route, made, error));
    }
    return TUTTI_OK;
}

static tutti_status probe_pairs(tt_footprints *f, const double *health, tt_footprint *made,
                                tt_error *error)
{
    int nranks = tt_topology_nranks(&f->view);
    int senders = made->team.talk == TT_FIRST_TO_SECOND ? 1 : nranks;
    int farthest = made->team.talk == TT_ANY_TO_ANY ? nranks - 1 : 1;
    for (int from = 0; from < senders; from++)
        for (int apart = 1; apart <= farthest; apart += nranks > ALL_PAIRS_UP_TO ? apart : 1)
            TT_TRY(probe(f, health, from, (from + apart) % nranks, made, error));
    return TUTTI_OK;
}

/* No probe tells where the other flows of a collective are hashed to, so its team has no like. */
static void note_hashed_routes(const tt_footprints *f, tt_footprint *made)
{
    if (f->view.routing != TT_ECMP || made->team.talk != TT_ANY_TO_ANY)
        return;
    for (size_t i = 0; i < made->edges.count; i++)
        made->unique |=
            f->view.vertices.items[f->view.edges.items[made->edges.items[i]].to].node < 0;
    if (made->unique)
        made->hash =
            tt_hash(made->hash, made->team.devices, made->team.ndevices * sizeof(uint32_t));
}

static void free_record(void *item)
{
    free(((record *)item)->footprint.edges.items);
    free(item);
}

tutti_status tt_footprint_find(tt_footprints *f, const tt_scenario *scenario, tt_callers team,
                               const tt_footprint **footprint, tt_error *error)
{
    record **known = tfind(&team, &f->known, compare_teams);
    if (known) {
        *footprint = &(*known)->footprint;
        return TUTTI_OK;
    }
    if (!f->places)
        TT_TRY(open_footprints(f, &scenario->topology, error));
    size_t list_bytes = team.ndevices * sizeof *team.devices;
    record *made = calloc(1, sizeof *made + list_bytes);
    if (!made)
        return tt_fail_memory(error);
    team.devices = f->view.ranks.items = memcpy(made->devices, team.devices, list_bytes);
    f->view.ranks.count = team.ndevices;
    made->footprint.team = team;
    note_devices(f, &made->footprint);
    tutti_status status = probe_pairs(f, scenario->health, &made->footprint, error);
    note_hashed_routes(f, &made->footprint);
    for (size_t i = 0; i < made->footprint.edges.count; i++)
        f->places[made->footprint.edges.items[i]] = 0;
    if (status == TUTTI_OK && !tsearch(made, &f->known, compare_teams))
        status = tt_fail_memory(error);
    if (status == TUTTI_OK)
        *footprint = &made->footprint;
    else
        free_record(made);
    return status;
}

void tt_footprints_free(tt_footprints *f)
{
    tdestroy(f->known, free_record);
    tt_router_free(&f->router);
    free(f->places);
    free(f->node_hashes);
    free(f->node_places);
    *f = (tt_footprints){0};
}
