#include "comm/comm.h"

const char tt_background_user, tt_trimming_user;

tutti_comm *tt_comm_new(tt_context *context)
{
    tutti_comm *comm = calloc(1, sizeof *comm);
    if (!comm)
        return NULL;
    context->references++;
    comm->context = context;
    comm->rank = comm->nranks = -1;
    comm->killed = -1;
    comm->forks = tt_forks;
    comm->log_level = context->settings.log_level;
    comm->timeout = context->settings.timeout;
    comm->claims.registry = &context->registry;
    comm->explanation = "";
    comm->references = 1;
    pthread_mutex_init(&comm->lock, NULL);
    tt_dlist_init(&comm->node);
    return comm;
}

void tt_comm_unreference(tutti_comm *comm)
{
    if (--comm->references > 0)
        return;
    pthread_mutex_destroy(&comm->lock);
    free(comm);
}

tutti_status tt_comm_open_links(tutti_comm *comm, tt_links **links, const char *purpose,
                                void (*trim)(void *owner), void *owner, tt_error *error)
{
    tt_bundle_name name = {(uint64_t)tt_secret_for(comm->key, purpose), comm->generation};
    return tt_links_open(links, &comm->context->staging, name, trim, owner, error);
}

void tt_comm_trim(void *argument)
{
    tutti_comm *comm = argument;
    const void *user = NULL;
    if (!comm->made || !atomic_compare_exchange_strong(&comm->user, &user, &tt_trimming_user))
        return;
    if (comm->queued == 0)
        tt_links_trim(comm->links);
    comm->user = NULL;
}

tutti_status tt_comm_connect_link(const tutti_comm *comm, tt_links *links, int rank,
                                  uint32_t channel, tt_link **link, tt_error *error)
{
    return tt_links_connect(links, rank, comm->members[rank].peer,
                            tt_comm_peer(comm, rank)->transport, channel, link, error);
}

int tt_comm_rank_of(const tutti_comm *comm, int peer)
{
    if (peer < comm->nranks && comm->members[peer].peer == peer)
        return peer;
    int rank = comm->nranks - 1;
    while (rank >= 0 && comm->members[rank].peer != peer)
        rank--;
    return rank;
}

tutti_status tt_comm_check_buffer(const tutti_comm *comm, const void *address, size_t bytes,
                                  tt_error *error)
{
    if (comm->device->ops->check)
        return comm->device->ops->check(comm->device, address, bytes, error);
    if ((uintptr_t)address < TT_FOREIGN_ADDRESSES)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "is not in host memory, which this communicator uses");
}
