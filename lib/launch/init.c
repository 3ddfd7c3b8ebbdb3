/* Makes a communicator: ranks swap cards at a meeting, and each draws the same conclusions. */
#include "call/device_runner.h"
#include "call/record.h"
#include "comm/comm.h"
#include "comm/placement.h"
#include "fault/failure.h"
#include "ports/platform.h"

#include <string.h>

typedef struct card {
    tt_contact contact;
    tt_placement placement;
    uint64_t choices;       /* a hash of the settings that must be equal */
    uint64_t offered;       /* a bit for each of `transports` */
    uint64_t message_bytes; /* as its device's */
    tt_transport_card transports[TT_MAX_TRANSPORTS];
} card;

static uint64_t hash_choices(const tt_settings *settings)
{
    uint64_t hash = tt_hash(TT_HASH_SEED, &settings->reproducible, sizeof(bool));
    for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
        hash = tt_algorithm_hash(hash, settings->forced.algorithm[c]);
    return hash;
}

static tutti_status open_own_end(tutti_comm *comm, tt_secret secret, card *mine, tt_error *error)
{
    *mine = (card){.choices = hash_choices(&comm->settings),
                   .offered = comm->settings.transports,
                   .message_bytes = comm->device->ops->message_bytes};
    TT_TRY(tt_placement_describe(comm, &mine->placement, error));
    for (size_t t = 0; tt_transports[t]; t++) {
        const tt_transport_ops *ops = tt_transports[t];
        tt_transport_params params = {comm->rank, comm->nranks, tt_secret_for(secret, ops->name),
                                      comm->host};
        if (mine->offered >> t & 1)
            TT_TRY(ops->open(&comm->transports[t], &params, &mine->transports[t], error));
    }
    return tt_mailbox_open(&comm->mailbox, secret, comm->rank, &tt_comm_mail, comm, &mine->contact,
                           error);
}

/* Returns -1 if there is none. */
static int best_transport(const card *a, const card *b)
{
    for (int t = 0; tt_transports[t]; t++)
        if ((a->offered & b->offered) >> t & 1 &&
            tt_transports[t]->reaches(&a->transports[t], &b->transports[t]))
            return t;
    return -1;
}

/* In shared memory, the slots of all ranks compete for one cache. */
static size_t message_bytes(const tt_transport_ops *transport, int nranks)
{
    return transport->message_bytes / (transport->networked || nranks <= 2 ? 1
                                       : nranks <= 4                       ? 2
                                                                           : 4);
}

static tutti_status route(tutti_comm *comm, const card *cards, tt_error *error)
{
    size_t for_devices = 0;
    bool networked = false;
    for (int rank = 0; rank < comm->nranks; rank++) {
        if (cards[rank].choices != cards[0].choices)
            return tt_fail(error, TUTTI_ERR_MISMATCH,
                           "rank %d and rank 0 have different settings of TUTTI_ALGORITHM or "
                           "TUTTI_REPRODUCIBLE, or different schedule files or plug-ins",
                           rank);
        comm->remotes[rank].contact = cards[rank].contact;
        int own = best_transport(&cards[comm->rank], &cards[rank]);
        int firsts = best_transport(&cards[0], &cards[rank]);
        if (own < 0 || firsts < 0)
            return tt_fail(error, TUTTI_ERR_MISMATCH,
                           "TUTTI_TRANSPORT leaves rank %d no way to reach rank %d",
                           own < 0 ? comm->rank : 0, rank);
        if (rank != comm->rank)
            comm->remotes[rank].transport = comm->transports[own];
        /* If any pair needs a transport, some pair with rank 0 does, so all ranks agree on this. */
        size_t bytes = message_bytes(tt_transports[firsts], comm->nranks);
        comm->selector.message_bytes = TT_MAX(comm->selector.message_bytes, bytes);
        networked |= tt_transports[firsts]->networked;
        for_devices = TT_MAX(for_devices, cards[rank].message_bytes);
    }
    /* A network's links have buffers of their own size. */
    if (!networked)
        comm->selector.message_bytes = TT_MAX(comm->selector.message_bytes, for_devices);
    return TUTTI_OK;
}

static bool share_memory(const card *a, const card *b)
{
    int t = a->placement.machine.id == b->placement.machine.id ? best_transport(a, b) : -1;
    return t >= 0 && !tt_transports[t]->networked;
}

static double rate_between(const card *a, const card *b)
{
    int t = best_transport(a, b);
    return t >= 0 && tt_transports[t]->rate
               ? tt_transports[t]->rate(&a->transports[t], &b->transports[t])
               : 0;
}

static tutti_status locate_ranks(tutti_comm *comm, const card *cards, tt_meeting *meeting,
                                 tt_error *error)
{
    tt_placement *all = calloc((unsigned)comm->nranks, sizeof *all);
    int *firsts = calloc((unsigned)comm->nranks, sizeof *firsts), nnodes = 0;
    for (int rank = 0; all && firsts && rank < comm->nranks; rank++) {
        /* Backwards, since ranks tend to be numbered node by node. */
        int node = nnodes - 1;
        while (node >= 0 && !share_memory(&cards[firsts[node]], &cards[rank]))
            node--;
        if (node < 0)
            firsts[node = nnodes++] = rank;
        all[rank] = cards[rank].placement;
        all[rank].node = firsts[node];
    }
    for (int node = 0; node < nnodes; node++)
        all[firsts[node]].network_rate =
            rate_between(&cards[firsts[node]], &cards[firsts[node == 0 ? nnodes - 1 : 0]]);
    tutti_status status =
        all && firsts ? tt_placement_settle(comm, all, meeting, error) : tt_fail_memory(error);
    free(all);
    free(firsts);
    return status;
}

/* Closes a transport that reaches no peer best. */
static tutti_status join_transport(tutti_comm *comm, int t, const card *cards,
                                   const tt_transport_card **peers, tt_meeting *meeting,
                                   tt_error *error)
{
    tt_transport *transport = comm->transports[t];
    int count = 0;
    for (int rank = 0; rank < comm->nranks; rank++) {
        peers[rank] =
            comm->remotes[rank].transport == transport ? &cards[rank].transports[t] : NULL;
        count += peers[rank] != NULL;
    }
    if (count == 0) {
        transport->ops->close(transport);
        comm->transports[t] = NULL;
        return TUTTI_OK;
    }
    tt_log(comm, TT_LOG_INFO, "reaches %d ranks over %s", count, transport->ops->name);
    if (transport->ops->attach)
        transport->ops->attach(transport, &comm->pool_region);
    tutti_status status;
    while ((status = transport->ops->join(transport, peers, tt_now() + 0.05, error)) ==
           TUTTI_ERR_TIMEOUT)
        TT_TRY(tt_meeting_check(meeting, error));
    return status;
}

static tutti_status make_pool(tutti_comm *comm, tt_error *error)
{
    size_t bytes = comm->selector.message_bytes;
    TT_TRY(comm->host->ops->map(comm->host, tt_pool_region_bytes(comm->nranks, bytes),
                                &comm->pool_region, error));
    return tt_pool_init(&comm->pool, &comm->pool_region, bytes, error);
}

static tutti_status open_devices(tutti_comm *comm, tt_error *error)
{
    const tt_settings *settings = &comm->settings;
    TT_TRY(tt_devices[0]->open(&comm->host, &(tt_device_params){0}, error));
    comm->heap.device = comm->device = comm->host;
    if (settings->device == tt_devices[0])
        return TUTTI_OK;
    return settings->device->open(&comm->device, &settings->device_params, error);
}

static tutti_status meet_kernels(tutti_comm *comm, const card *cards, tt_meeting *meeting,
                                 tt_secret secret, tt_error *error)
{
    bool any = false;
    for (int rank = 0; rank < comm->nranks; rank++)
        any |= cards[rank].placement.has_kernel;
    int node = 0;
    while (any && node < comm->rank && !share_memory(&cards[node], &cards[comm->rank]))
        node++;
    uint64_t name = (uint64_t)tt_secret_for(secret, "kernels");
    return any ? tt_kernels_meet(comm, meeting, node, name, error) : TUTTI_OK;
}

static tutti_status set_up(tutti_comm *comm, tt_meeting *meeting, tt_secret secret, card *cards,
                           const tt_transport_card **peers, tt_error *error)
{
    TT_TRY(open_devices(comm, error));
    TT_TRY(tt_bell_open(&comm->bell, error));
    card mine;
    TT_TRY(open_own_end(comm, secret, &mine, error));
    cards[0] = mine;
    if (meeting)
        TT_TRY(tt_meeting_gather(meeting, &mine, sizeof mine, cards,
                                 (size_t)comm->nranks * sizeof mine, error));
    TT_TRY(route(comm, cards, error));
    TT_TRY(locate_ranks(comm, cards, meeting, error));
    comm->crowded |= comm->device->opaque;
    TT_TRY(make_pool(comm, error));
    TT_TRY(tt_record_join(comm, error));
    for (int t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (comm->transports[t])
            TT_TRY(join_transport(comm, t, cards, peers, meeting, error));
    for (int t = 0; t < TT_MAX_TRANSPORTS; t++)
        comm->polls |= comm->transports[t] && comm->transports[t]->ops->progress;
    return meet_kernels(comm, cards, meeting, secret, error);
}

/* A rank that meets nobody has a mailbox all the same. */
static tutti_status draw_secret(tt_secret *secret, tt_error *error)
{
    tutti_id id;
    TT_TRY(tt_meeting_make_id(&id, error));
    *secret = tt_sign(0, &id, sizeof id);
    return TUTTI_OK;
}

tutti_status tt_comm_connect(tutti_comm *comm, const tt_venue *venue, tt_error *error)
{
    tt_meeting *meeting = NULL;
    tt_secret secret;
    TT_TRY(venue ? tt_meeting_enter(&meeting, venue, comm->nranks, comm->rank,
                                    comm->settings.timeout, &secret, error)
                 : draw_secret(&secret, error));
    size_t nranks = (size_t)comm->nranks;
    comm->remotes = calloc(nranks, sizeof *comm->remotes);
    card *cards = calloc(nranks, sizeof *cards);
    const tt_transport_card **peers = calloc(nranks, sizeof(tt_transport_card *));
    tutti_status status = comm->remotes && cards && peers
                              ? set_up(comm, meeting, secret, cards, peers, error)
                              : tt_fail_memory(error);
    free(cards);
    free(peers);
    if (status == TUTTI_OK)
        tt_comm_watch_neighbour(comm);
    return meeting ? tt_meeting_leave(meeting, status, error) : status;
}
