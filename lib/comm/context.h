/* What a family of communicators shares: one that an init made, and all that descend from it. Its
 * ranks are those of the first, and are called peers. It ends with the last of the family. */
#pragma once

#include "comm/links.h"
#include "comm/settings.h"
#include "ports/bootstrap.h"
#include "ports/kernel.h"
#include "progress/crew.h"
#include "progress/helpers.h"
#include "progress/thread.h"
#include "select/hosts.h"

typedef struct tt_remote {
    tt_contact contact;
    int transport; /* its place in tt_transports */
    uint64_t machine;
    tt_seat seat;                /* its node is the lowest peer with which it shares memory */
    double crowding;             /* ranks to a core on its machine, or 0 if each has its own */
    size_t device_message_bytes; /* as its device's */
    int own_cores;               /* as its context's; 0 if it is on another machine */
    bool on_host, has_kernel;
    bool killed;                 /* under the lock */
    _Atomic bool ended;          /* it is proved to have left the family, or been killed */
    _Atomic bool watched, heard; /* by this rank, which has had its answer */
    _Atomic bool follows;        /* in some ring, so this rank tells all if it is killed */
} tt_remote;

typedef struct tt_context {
    _Atomic size_t references;
    int rank, nranks;
    tt_settings settings;
    tt_secret secret;
    tt_remote *peers;
    tt_device *host;
    tt_transport *transports[TT_MAX_TRANSPORTS];        /* as in tt_transports; NULL where unused */
    size_t shared_message_bytes, network_message_bytes; /* as those transports' */
    tt_mailbox *mailbox;                                /* for news of deaths */
    struct tt_recorder *recorder;                       /* NULL without TUTTI_RECORD */

    tt_topology stated; /* TUTTI_TOPOLOGY's, or empty */
    tt_gpu_site *gpus;  /* by peer; NULL with a file, or for fewer than two */
    bool any_kernel;
    bool crowded;           /* this rank's machine has more ranks than cores */
    bool any_device;        /* other than the host */
    size_t cacheable_bytes; /* this rank's share of the cache */
    int own_cores;          /* that a large call uses; 1 without a crew */
    tt_crew *crew;          /* or NULL. It belongs to `host` */

    tt_registry registry;
    tt_staging staging;
    tt_alarm alarm;
    tt_progress_thread progress;
    tt_helpers helpers;

    pthread_mutex_t lock; /* taken before a communicator's */
    tt_dlist comms;       /* that know their members */
} tt_context;

/* One that has yet to connect, or NULL. */
tt_context *tt_context_new(int nranks, int rank, const tt_settings *settings);
void tt_context_unreference(tt_context *context);

/* Comes at the end of each call that may have folded or copied, so that nothing spins after it. */
static inline void tt_context_rest(const tt_context *context)
{
    if (TT_UNLIKELY(context->crew))
        tt_crew_rest(context->crew);
}
