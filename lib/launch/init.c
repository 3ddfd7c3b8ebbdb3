/* Ranks swap cards at a meeting, and each draws the same conclusions. */
#include "launch/init.h"

#include "fault/deaths.h"
#include "launch/discovery.h"
#include "launch/life.h"

typedef struct card {
    tt_contact contact;
    tt_location location;
    uint64_t choices;       /* a hash of the settings that must be equal */
    uint64_t message_bytes; /* as its device's */
    uint32_t offered;       /* a bit for each of `transports` */
    uint16_t on_host, has_kernel;
    tt_transport_card transports[TT_MAX_TRANSPORTS];
} card;

tutti_comm *tt_init_begin(int nranks, int rank, const tt_settings *settings)
{
    tt_context *context = tt_context_new(nranks, rank, settings);
    if (!context)
        return NULL;
    tutti_comm *comm = tt_comm_new(context);
    tt_context_unreference(context);
    if (comm) {
        comm->rank = rank;
        comm->nranks = nranks;
    }
    return comm;
}

static uint64_t hash_choices(const tt_settings *settings)
{
    uint64_t hash = tt_hash(TT_HASH_SEED, &settings->reproducible, sizeof(bool));
    for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
        hash = tt_algorithm_hash(hash, settings->forced.algorithm[c]);
    for (const tt_algorithm *const *plugin = settings->plugins.algorithms; *plugin; plugin++)
        hash = tt_algorithm_hash(hash, *plugin);
    return hash;
}

static tutti_status open_own_end(tutti_comm *comm, card *mine, tt_error *error)
{
    tt_context *context = comm->context;
    TT_TRY(tt_devices[0]->open(&context->host, &(tt_device_params){0}, error));
    TT_TRY(tt_comm_open_device(comm, error));
    TT_TRY(tt_heap_open(&context->registry.heap, context->host, error));
    *mine = (card){.choices = hash_choices(&context->settings),
                   .message_bytes = comm->device->ops->message_bytes,
                   .offered = context->settings.transports,
                   .on_host = tt_comm_is_on_host(comm),
                   .has_kernel = comm->device->ops->kernel != NULL};
    TT_TRY(tt_discovery_begin(context, &mine->location, error));
    for (unsigned t = 0; tt_transports[t]; t++) {
        const tt_transport_ops *ops = tt_transports[t];
        tt_transport_params params = {.rank = context->rank,
                                      .nranks = context->nranks,
                                      .number = t,
                                      .secret = tt_secret_for(context->secret, ops->name),
                                      .host = context->host,
                                      .staging = context->registry.heap.regions,
                                      .wake = tt_alarm_ring,
                                      .context = &context->alarm,
                                      .zero_copy = context->settings.zero_copy,
                                      .logs = context->settings.log_level >= TT_LOG_INFO};
        if (mine->offered >> t & 1)
            TT_TRY(ops->open(&context->transports[t], &params, &mine->transports[t], error));
    }
    TT_TRY(tt_contact_own(&mine->contact, error));
    return tt_deaths_listen(context, error);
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

static tutti_status route(tt_context *context, const card *cards, tt_error *error)
{
    for (int rank = 0; rank < context->nranks; rank++) {
        const card *theirs = &cards[rank];
        if (theirs->choices != cards[0].choices)
            return tt_fail(
                error, TUTTI_ERR_MISMATCH,
                "rank %d and rank 0 have different settings of TUTTI_ALGORITHM, "
                "TUTTI_PLUGINS or TUTTI_REPRODUCIBLE, or different schedule files or plug-ins",
                rank);
        int own = best_transport(&cards[context->rank], theirs);
        if (own < 0 || best_transport(&cards[0], theirs) < 0)
            return tt_fail(error, TUTTI_ERR_MISMATCH,
                           "TUTTI_TRANSPORT leaves rank %d no way to reach rank %d",
                           own < 0 ? context->rank : 0, rank);
        context->peers[rank] =
            (tt_remote){theirs->contact, own, .device_message_bytes = theirs->message_bytes,
                        .on_host = theirs->on_host, .has_kernel = theirs->has_kernel};
        context->any_device |= !theirs->on_host;
        context->any_kernel |= theirs->has_kernel;
        /* From all ranks' cards, so that the members of any child agree. */
        for (int t = 0; tt_transports[t]; t++) {
            size_t *bytes = tt_transports[t]->networked ? &context->network_message_bytes
                                                        : &context->shared_message_bytes;
            if (theirs->offered >> t & 1)
                *bytes = TT_MAX(*bytes, tt_transports[t]->message_bytes);
        }
    }
    return TUTTI_OK;
}

static bool share_memory(const card *a, const card *b)
{
    int t = a->location.machine.id == b->location.machine.id ? best_transport(a, b) : -1;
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
    tt_location *all = calloc((unsigned)comm->nranks, sizeof *all);
    int *firsts = calloc((unsigned)comm->nranks, sizeof *firsts), nnodes = 0;
    for (int rank = 0; all && firsts && rank < comm->nranks; rank++) {
        /* Backwards, since ranks tend to be numbered node by node. */
        int node = nnodes - 1;
        while (node >= 0 && !share_memory(&cards[firsts[node]], &cards[rank]))
            node--;
        if (node < 0)
            firsts[node = nnodes++] = rank;
        all[rank] = cards[rank].location;
        comm->context->peers[rank].seat.node = firsts[node];
    }
    for (int node = 0; node < nnodes; node++)
        all[firsts[node]].network_rate =
            rate_between(&cards[firsts[node]], &cards[firsts[node == 0 ? nnodes - 1 : 0]]);
    tutti_status status =
        all && firsts ? tt_discovery_finish(comm, all, meeting, error) : tt_fail_memory(error);
    free(all);
    free(firsts);
    return status;
}

/* Closes a transport that reaches no peer best. */
static tutti_status join_transport(tutti_comm *comm, int t, const card *cards,
                                   const tt_transport_card **peers, tt_meeting *meeting,
                                   tt_error *error)
{
    tt_context *context = comm->context;
    tt_transport *transport = context->transports[t];
    int count = 0;
    for (int rank = 0; rank < comm->nranks; rank++) {
        bool reaches = rank != comm->rank && context->peers[rank].transport == t;
        peers[rank] = reaches ? &cards[rank].transports[t] : NULL;
        count += reaches;
    }
    if (count == 0) {
        transport->ops->close(transport);
        context->transports[t] = NULL;
        return TUTTI_OK;
    }
    tt_log(comm, TT_LOG_INFO, "reaches %d ranks over %s", count, transport->ops->name);
    tutti_status status;
    while ((status = transport->ops->join(transport, peers, tt_now() + 0.05, error)) ==
           TUTTI_ERR_TIMEOUT)
        TT_TRY(tt_meeting_check(meeting, error));
    return status;
}

/* Who is at a meeting, which is NULL for a lone rank. */
typedef struct assembly {
    tt_meeting *meeting;
    size_t nranks;
} assembly;

static tutti_status gather(void *context, const void *mine, size_t bytes, void *all,
                           tt_error *error)
{
    const assembly *a = context;
    memcpy(all, mine, bytes);
    return a->meeting ? tt_meeting_gather(a->meeting, mine, bytes, all, a->nranks * bytes, error)
                      : TUTTI_OK;
}

static tutti_status set_up(tutti_comm *comm, tt_meeting *meeting, card *cards,
                           const tt_transport_card **peers, tt_error *error)
{
    tt_context *context = comm->context;
    assembly all = {meeting, (size_t)comm->nranks};
    card mine;
    TT_TRY(open_own_end(comm, &mine, error));
    TT_TRY(gather(&all, &mine, sizeof mine, cards, error));
    TT_TRY(route(context, cards, error));
    TT_TRY(locate_ranks(comm, cards, meeting, error));
    for (int t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (context->transports[t])
            TT_TRY(join_transport(comm, t, cards, peers, meeting, error));
    TT_TRY(tt_comm_listen(comm, context->secret, error));
    TT_TRY(tt_comm_place(comm, NULL, NULL, comm->nranks, error));
    return tt_comm_equip(comm, gather, &all, error);
}

/* A rank that meets nobody has a mailbox all the same. */
static tutti_status draw_secret(tt_secret *secret, tt_error *error)
{
    tutti_id id;
    TT_TRY(tt_meeting_make_id(&id, error));
    *secret = tt_sign(0, &id, sizeof id);
    return TUTTI_OK;
}

tutti_status tt_init_connect(tutti_comm *comm, const tt_venue *venue, tt_error *error)
{
    tt_context *context = comm->context;
    tt_meeting *meeting = NULL;
    TT_TRY(venue ? tt_meeting_enter(&meeting, venue, comm->nranks, comm->rank,
                                    tt_comm_timeout(comm), &context->secret, error)
                 : draw_secret(&context->secret, error));
    size_t nranks = (size_t)comm->nranks;
    context->peers = calloc(nranks, sizeof *context->peers);
    card *cards = calloc(nranks, sizeof *cards);
    const tt_transport_card **peers = calloc(nranks, sizeof(tt_transport_card *));
    tutti_status status = context->peers && cards && peers
                              ? set_up(comm, meeting, cards, peers, error)
                              : tt_fail_memory(error);
    free(cards);
    free(peers);
    return meeting ? tt_meeting_leave(meeting, status, error) : status;
}
