#include "comm/placement.h"

#include "comm/crew_device.h"
#include "select/gpus.h"
#include "topology/route.h"

/* What holds for the members as a whole. */
typedef struct summary {
    bool any_shared, any_networked, one_machine, all_gpus;
    double crowding;
    size_t device_message_bytes;
    int own_cores;
} summary;

/* A node is named by its lowest member here. `firsts` is zeroed, with room for each peer. */
static summary seat_members(const tutti_comm *comm, tt_seat *seats, int *firsts)
{
    summary s = {.one_machine = true, .all_gpus = true};
    for (int rank = 0; rank < comm->nranks; rank++) {
        const tt_remote *peer = tt_comm_peer(comm, rank);
        if (!firsts[peer->seat.node])
            firsts[peer->seat.node] = 1 + rank;
        seats[rank] = (tt_seat){firsts[peer->seat.node] - 1, peer->seat.locality};
        s.any_shared |= seats[rank].node != rank;
        s.any_networked |= seats[rank].node != 0;
        s.one_machine &= peer->machine == tt_comm_peer(comm, 0)->machine;
        s.all_gpus &= peer->has_kernel;
        s.crowding = TT_MAX(s.crowding, peer->crowding);
        s.device_message_bytes = TT_MAX(s.device_message_bytes, peer->device_message_bytes);
        s.own_cores = TT_MAX(s.own_cores, peer->own_cores);
    }
    return s;
}

/* In shared memory, the slots of all ranks compete for one cache. A network's links have buffers of
 * their own size, whatever the devices would like. */
static size_t message_bytes(const tutti_comm *comm, const summary *s)
{
    const tt_context *context = comm->context;
    if (s->any_networked || context->shared_message_bytes == 0)
        return TT_MAX(context->network_message_bytes, context->shared_message_bytes);
    unsigned halvings = TT_MIN(tt_log2_up((size_t)TT_MAX(comm->nranks, 2)) - 1, 2);
    size_t bytes = TT_MAX(context->shared_message_bytes >> halvings, s->device_message_bytes);
    /* The size steers the algorithm and the tiles, and so the order of a sum. A crew gets larger
     * messages only where that cannot change a bit. */
    if (s->own_cores > 1 && (comm->nranks <= 2 || context->settings.reproducible))
        return TT_MAX(bytes, tt_crew_message_bytes(s->own_cores) >> halvings);
    return bytes;
}

static tutti_status select_for(tutti_comm *comm, const tt_topology *topology, const summary *s,
                               bool knows_network, tt_error *error)
{
    tt_selector *selector = &comm->selector;
    TT_TRY(tt_selector_init(selector, topology, error));
    tt_hosts_overheads(&selector->figures, s->any_shared, s->any_networked, s->crowding);
    if (s->any_shared && s->all_gpus)
        tt_gpus_overheads(&selector->figures);
    tt_multipliers multipliers = knows_network ? TT_ON_PROCESSORS : TT_BEHIND_UNKNOWN_LINKS;
    comm->panel_costs =
        tt_panel_costs_of(topology, selector, s->all_gpus ? TT_ON_ACCELERATORS : multipliers);
    return TUTTI_OK;
}

/* The file's graph, with only the members' devices as its ranks. */
static tutti_status use_file(tutti_comm *comm, const summary *s, tt_error *error)
{
    tt_topology view = comm->context->stated;
    uint32_t *devices = calloc((size_t)comm->nranks, sizeof *devices);
    if (!devices)
        return tt_fail_memory(error);
    for (int rank = 0; rank < comm->nranks; rank++)
        devices[rank] = view.ranks.items[comm->members[rank].peer];
    view.ranks.items = devices;
    view.ranks.count = view.ranks.capacity = (size_t)comm->nranks;
    tt_error cause;
    tutti_status status = tt_route_check_job(&view, devices, view.ranks.count, &cause);
    if (status == TUTTI_OK)
        status = select_for(comm, &view, s, true, error);
    else
        tt_error_set(error, status, "TUTTI_TOPOLOGY: %.480s", cause.text);
    free(devices);
    return status;
}

static tutti_status draw_gpus(const tutti_comm *comm, const tt_seat *seats, tt_topology *topology,
                              tt_error *error)
{
    tt_gpu_site *sites = calloc((size_t)comm->nranks, sizeof *sites);
    if (!sites)
        return tt_fail_memory(error);
    for (int rank = 0; rank < comm->nranks; rank++)
        sites[rank] = comm->context->gpus[comm->members[rank].peer];
    tutti_status status = tt_gpus_topology(topology, seats, sites, comm->nranks, error);
    free(sites);
    return status;
}

static tutti_status use_discovered(tutti_comm *comm, const tt_seat *seats, const summary *s,
                                   tt_error *error)
{
    tt_topology topology = {0};
    tutti_status status = comm->nranks > 1 && s->all_gpus
                              ? draw_gpus(comm, seats, &topology, error)
                              : tt_hosts_topology(&topology, seats, comm->nranks, error);
    /* A virtual interface claims any rate. */
    bool knows_network = !s->one_machine && seats->locality.nic_rate > 0;
    if (status == TUTTI_OK)
        status = select_for(comm, &topology, s, knows_network, error);
    tt_topology_free(&topology);
    return status;
}

static void announce(void *context, const char *text)
{
    const tutti_comm *comm = context;
    tt_log_print(comm->rank, comm->nranks, "%s", text);
}

static tutti_status survey(tutti_comm *comm, tt_seat *seats, int *firsts, tt_error *error)
{
    const tt_settings *settings = &comm->context->settings;
    summary s = seat_members(comm, seats, firsts);
    comm->selector = (tt_selector){message_bytes(comm, &s),
                                   settings->reproducible,
                                   settings->forced,
                                   settings->tuning,
                                   comm->log_level >= TT_LOG_INFO ? announce : NULL,
                                   comm,
                                   .plugins = settings->plugins.algorithms};
    TT_TRY(*settings->topology ? use_file(comm, &s, error)
                               : use_discovered(comm, seats, &s, error));
    int nnodes = comm->selector.layout.nnodes;
    tt_log(comm, TT_LOG_INFO, "has %d nodes in the %s topology, and messages of up to %zu bytes",
           nnodes, *settings->topology ? "stated" : "discovered", comm->selector.message_bytes);
    if (settings->tuning && !tt_tuning_fits(settings->tuning, comm->nranks, nnodes))
        tt_log(comm, TT_LOG_WARN, "TUTTI_TUNING has no row with ranks: %d and nodes: %d",
               comm->nranks, nnodes);
    return TUTTI_OK;
}

tutti_status tt_comm_survey(tutti_comm *comm, tt_error *error)
{
    tt_seat *seats = calloc((size_t)comm->nranks, sizeof *seats);
    int *firsts = calloc((size_t)comm->context->nranks, sizeof *firsts);
    tutti_status status =
        seats && firsts ? survey(comm, seats, firsts, error) : tt_fail_memory(error);
    free(seats);
    free(firsts);
    return status;
}
