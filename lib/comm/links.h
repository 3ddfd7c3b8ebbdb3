/* What the thread that moves a communicator's messages asks of all its transports at once. */
#pragma once

#include "comm/comm.h"

/* Says whether anything moved. */
static inline bool tt_links_poll(tutti_comm *comm)
{
    bool moved = false;
    for (size_t t = 0; t < TT_MAX_TRANSPORTS && !tt_comm_failed(comm); t++)
        if (comm->transports[t] && comm->transports[t]->ops->progress)
            moved |= comm->transports[t]->ops->progress(comm->transports[t]);
    comm->moved |= moved;
    return moved;
}

static inline void tt_links_arm(const tutti_comm *comm, tt_wait_set *set)
{
    for (size_t t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (comm->transports[t])
            comm->transports[t]->ops->arm(comm->transports[t], set);
}

static inline void tt_links_disarm(const tutti_comm *comm)
{
    for (size_t t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (comm->transports[t] && comm->transports[t]->ops->disarm)
            comm->transports[t]->ops->disarm(comm->transports[t]);
}

static inline void tt_links_revoke(const tutti_comm *comm)
{
    for (size_t t = 0; t < TT_MAX_TRANSPORTS; t++)
        if (comm->transports[t] && comm->transports[t]->ops->revoke)
            comm->transports[t]->ops->revoke(comm->transports[t]);
}
