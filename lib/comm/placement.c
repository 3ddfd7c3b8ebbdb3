#include "comm/placement.h"

#include "load/topology.h"
#include "select/gpus.h"

tutti_status tt_placement_describe(const tutti_comm *comm, tt_placement *mine, tt_error *error)
{
    *mine = (tt_placement){.machine = tt_machine_describe(),
                           .tuning = comm->settings.tuning ? comm->settings.tuning->hash : 0,
                           .device = comm->settings.seat,
                           .has_kernel = comm->device->ops->kernel != NULL,
                           .parent_rank = comm->parent_rank};
    if (!*comm->settings.topology)
        return TUTTI_OK;
    tt_topology stated;
    tt_topology_request request = {.name = comm->settings.topology};
    tt_error cause;
    if (tt_topology_load(&stated, &request, NULL, &cause) != TUTTI_OK)
        return tt_fail(error, cause.status, "TUTTI_TOPOLOGY: %.480s", cause.text);
    mine->file = tt_topology_hash(&stated) | 1;
    mine->file_nodes = stated.nnodes;
    mine->file_devices = tt_topology_nranks(&stated);
    tt_topology_free(&stated);
    return TUTTI_OK;
}

/* What shares a machine with a rank. */
typedef struct company {
    int ranks, cpus;
} company;

static company find_company(const tt_placement *all, int nranks, int rank)
{
    tt_machine shared = all[rank].machine;
    company found = {0};
    for (int other = 0; other < nranks; other++) {
        if (all[other].machine.id != shared.id)
            continue;
        found.ranks++;
        for (size_t i = 0; i < TT_LENGTH(shared.cpus); i++)
            shared.cpus[i] |= all[other].machine.cpus[i];
    }
    for (size_t i = 0; i < TT_LENGTH(shared.cpus); i++)
        found.cpus += __builtin_popcountll(shared.cpus[i]);
    return found;
}

static bool are_all_gpus(const tt_placement *all, int nranks)
{
    bool are = true;
    for (int rank = 0; rank < nranks; rank++)
        are &= all[rank].has_kernel != 0;
    return are;
}

static void add_overheads(tutti_comm *comm, const tt_placement *all)
{
    double crowding = 0;
    bool any_shared = false, any_networked = false;
    for (int rank = 0; rank < comm->nranks; rank++) {
        any_shared |= all[rank].node != rank;
        any_networked |= all[rank].node != 0;
        company c = all[rank].node == rank ? find_company(all, comm->nranks, rank) : (company){0};
        if (c.ranks > c.cpus)
            crowding = TT_MAX(crowding, (double)c.ranks / c.cpus);
    }
    tt_hosts_overheads(&comm->selector.figures, any_shared, any_networked, crowding);
    if (any_shared && are_all_gpus(all, comm->nranks))
        tt_gpus_overheads(&comm->selector.figures);
}

/* The file gets more nodes if the ranks need more devices than it states. */
static tutti_status read_file(const tutti_comm *comm, const tt_placement *all,
                              tt_topology *topology, tt_error *error)
{
    int last = 0;
    for (int rank = 0; rank < comm->nranks; rank++)
        last = TT_MAX(last, all[rank].device);
    int nnodes = last < all->file_devices
                     ? 0
                     : (int)((int64_t)last * all->file_nodes / all->file_devices) + 1;
    tt_topology_request request = {comm->settings.topology, .nnodes = nnodes};
    TT_TRY(tt_topology_load(topology, &request, NULL, error));
    if (last >= tt_topology_nranks(topology))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s has no device %d", comm->settings.topology,
                       last);
    uint32_t *devices = calloc((size_t)comm->nranks, sizeof *devices);
    if (!devices)
        return tt_fail_memory(error);
    for (int rank = 0; rank < comm->nranks; rank++)
        devices[rank] = topology->ranks.items[all[rank].device];
    free(topology->ranks.items);
    topology->ranks.items = devices;
    topology->ranks.count = topology->ranks.capacity = (size_t)comm->nranks;
    return TUTTI_OK;
}

static tutti_status discover_gpus(const tutti_comm *comm, const tt_seat *seats, tt_meeting *meeting,
                                  tt_topology *topology, tt_error *error)
{
    tt_gpu_site mine, *sites = calloc((size_t)comm->nranks, sizeof *sites);
    if (!sites)
        return tt_fail_memory(error);
    comm->device->ops->kernel->locate(comm->device, &mine);
    tutti_status status = tt_meeting_gather(meeting, &mine, sizeof mine, sites,
                                            (size_t)comm->nranks * sizeof mine, error);
    if (status == TUTTI_OK)
        status = tt_gpus_topology(topology, seats, sites, comm->nranks, error);
    free(sites);
    return status;
}

/* Looking takes milliseconds. So ranks that share cores do not look where those are, and only the
 * first of a node looks for NICs, if they will be used. Two ranks have no order to choose. */
static tutti_status discover(const tutti_comm *comm, const tt_placement *all, tt_meeting *meeting,
                             tt_topology *topology, bool *knows_network, tt_error *error)
{
    size_t nranks = (size_t)comm->nranks;
    tt_seat *seats = calloc(nranks, sizeof *seats);
    if (!seats)
        return tt_fail_memory(error);
    bool one_machine = true;
    for (size_t rank = 0; rank < nranks; rank++) {
        seats[rank] = (tt_seat){all[rank].node, TT_UNKNOWN_LOCALITY};
        one_machine &= all[rank].machine.id == all->machine.id;
    }
    tutti_status status = TUTTI_OK;
    if (!one_machine || (!comm->crowded && nranks > 2)) {
        tt_seat mine = seats[comm->rank];
        bool with_nics = !one_machine && mine.node == comm->rank;
        if (with_nics || !comm->crowded)
            mine.locality = tt_locality_discover(with_nics);
        status = tt_meeting_gather(meeting, &mine, sizeof mine, seats, nranks * sizeof mine, error);
    }
    for (size_t rank = 0; rank < nranks; rank++) {
        seats[rank].node = all[rank].node;
        if (all[rank].network_rate > 0)
            seats[rank].locality.nic_rate = all[rank].network_rate;
    }
    /* A virtual interface claims any rate. */
    *knows_network = !one_machine && seats->locality.nic_rate > 0;
    if (status == TUTTI_OK && nranks > 1 && are_all_gpus(all, comm->nranks))
        status = discover_gpus(comm, seats, meeting, topology, error);
    else if (status == TUTTI_OK)
        status = tt_hosts_topology(topology, seats, comm->nranks, error);
    free(seats);
    return status;
}

static void announce(void *comm, const char *text)
{
    tt_comm_print(comm, "%s", text);
}

static tutti_status adopt_tuning(tutti_comm *comm, const tt_placement *all, tt_error *error)
{
    for (int rank = 0; rank < comm->nranks; rank++)
        if (all[rank].tuning != all->tuning)
            return tt_fail(error, TUTTI_ERR_MISMATCH,
                           "rank %d and rank 0 have different tables in TUTTI_TUNING", rank);
    const tt_tuning *tuning = comm->selector.tuning = comm->settings.tuning;
    int nnodes = comm->selector.layout.nnodes;
    if (tuning && !tt_tuning_fits(tuning, comm->nranks, nnodes))
        tt_log(comm, TT_LOG_WARN, "TUTTI_TUNING has no row with ranks: %d and nodes: %d",
               comm->nranks, nnodes);
    return TUTTI_OK;
}

tutti_status tt_placement_settle(tutti_comm *comm, const tt_placement *all, tt_meeting *meeting,
                                 tt_error *error)
{
    for (int rank = 0; rank < comm->nranks; rank++)
        if (all[rank].file != all->file)
            return tt_fail(error, TUTTI_ERR_MISMATCH,
                           "rank %d and rank 0 have different topologies in TUTTI_TOPOLOGY", rank);
    for (int rank = 0; rank < comm->nranks; rank++)
        comm->remotes[rank].parent_rank = all[rank].parent_rank;
    company mine = find_company(all, comm->nranks, comm->rank);
    comm->crowded = mine.ranks > mine.cpus;
    /* Not the whole of a rank's share: that also holds its links and its scratch. */
    comm->cacheable_bytes = tt_cache_bytes() / 4 * 3 / (size_t)TT_MAX(mine.ranks, 1);

    tt_topology topology = {0};
    bool knows_network = true;
    tutti_status status = all->file
                              ? read_file(comm, all, &topology, error)
                              : discover(comm, all, meeting, &topology, &knows_network, error);
    if (status == TUTTI_OK)
        status = tt_selector_init(&comm->selector, &topology, error);
    add_overheads(comm, all);
    if (status == TUTTI_OK)
        comm->pipeline.costs =
            tt_panel_costs_of(&topology, &comm->selector,
                              are_all_gpus(all, comm->nranks) ? TT_ON_ACCELERATORS
                              : knows_network                 ? TT_ON_PROCESSORS
                                                              : TT_BEHIND_UNKNOWN_LINKS);
    tt_topology_free(&topology);
    if (comm->settings.log_level >= TT_LOG_INFO) {
        comm->selector.announce = announce;
        comm->selector.listener = comm;
    }
    return status == TUTTI_OK ? adopt_tuning(comm, all, error) : status;
}
