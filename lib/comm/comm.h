/* One rank's end of a communicator. */
#pragma once

#include "call/pipeline.h"
#include "call/plans.h"
#include "comm/settings.h"
#include "launch/vote.h"
#include "memory/heap.h"
#include "ports/bootstrap.h"
#include "ports/kernel.h"
#include "ports/platform.h"

#include <pthread.h>

/* Calls that share links run one after another, in the order that they took their turns. */
typedef struct tt_turns {
    uint64_t taken, over;
} tt_turns;

/* The last that was heard of a peer. */
typedef struct tt_health {
    double time; /* 0: never */
    tt_delivery delivery;
    uint32_t calls; /* collectives that it has begun */
    bool disagrees; /* it made `call` where this rank made `own_call` */
    tt_signature call, own_call;
} tt_health;

typedef struct tt_remote {
    tt_contact contact;
    tt_transport *transport;
    tt_link **links; /* by channel; NULL until one is used */
    tt_turns sends, receives;
    double asked, missed; /* when a stalled call last wrote to it, and first knew it gone */
    tt_health health;     /* under the lock */
    int parent_rank;
} tt_remote;

/* A premultiplied sum that the user made. Its tutti_op is TT_FIRST_FACTOR + its place. */
typedef struct tt_factor {
    bool live;
    tutti_dtype dtype;
    unsigned char bytes[8];
    const void *address; /* or NULL, if `bytes` has the value */
} tt_factor;

/* A user's buffer. Its whole pages have moved into the heap, if the alias has any bytes. */
typedef struct tt_registration {
    const void *address;
    size_t bytes;
    tt_alias alias;
} tt_registration;

/* What a rank was last seen to wait for. */
typedef struct tt_stall {
    double seen;
    uint32_t begun; /* collectives and transfers */
    int peer;
    bool receiving;
    tt_signature call;
} tt_stall;

/* The subset that a rank waits to be called to. */
typedef struct tt_summons {
    uint64_t awaited; /* a hash of its ranks; 0 once the call has come */
    tutti_id id;
} tt_summons;

enum { TT_FIRST_FACTOR = 1 << 16, TT_RECENT_CALLS = 64, TT_RECENT_TRANSFERS = 8 };

struct tutti_comm {
    int rank, nranks, parent_rank;
    unsigned forks; /* tt_forks when it was made */
    bool crowded;   /* ranks, or a driver's threads, need this core too */
    size_t cacheable_bytes;
    struct tt_recorder *recorder; /* NULL without TUTTI_RECORD */
    uint32_t recorded_as;
    bool awaits_group_end;
    tt_settings settings;
    tt_selector selector;

    _Atomic(const void *) user; /* the thread that is in a call, or has one in its group */
    unsigned uses;              /* how many of those it has */
    bool calls_on_host;         /* the call being prepared is the library's own, in host memory */
    tt_plans plans;
    TT_VECTOR(tt_factor) factors;
    TT_VECTOR(tt_registration) registrations;
    tt_error refusal;
    _Atomic(const char *) explanation;

    struct tt_worker *_Atomic worker; /* NULL until a call has a stream */
    _Atomic size_t queued;            /* operations in streams that are not over */
    _Atomic size_t references;        /* of the user, graphs, and children that connect */
    bool destroyed;                   /* only those others keep it. Under the lock */

    /* These belong to the thread that moves the messages: the worker while any are queued. */
    tt_turns collectives;
    tt_pool pool;
    bool polls;                         /* a transport in use has background work */
    tt_workspace scratch, host_scratch; /* the second is for the library's own calls on the host */
    bool armed;                         /* for a sleep */
    tutti_comm *next_armed;
    tt_wait_set waits; /* kept, so that a sleep allocates nothing */
    bool moved;        /* since `stalled_since` */
    double stalled_since;

    /* The control thread reads these, to tell peers what this rank is doing. */
    _Atomic uint32_t calls;
    struct {
        _Atomic uint64_t count, call;
    } recent[TT_RECENT_CALLS];
    _Atomic uint32_t transfers; /* sends and receives */
    struct {
        _Atomic uint64_t count, call; /* numbered as the collective before it */
        const tt_turns *_Atomic turns;
    } recent_transfers[TT_RECENT_TRANSFERS];

    pthread_mutex_t lock;
    tt_heap heap;
    tt_error failure; /* written once, before `failed` */
    _Atomic bool failed;
    _Atomic int announcers; /* threads that are failing it, for which destroy waits */
    int bell;               /* wakes a sleeping call for news */
    _Atomic bool connected; /* its init has succeeded. Set under the lock */
    _Atomic bool aborted;   /* ends an init, a shrink or a subset */
    _Atomic int killed;     /* the first rank that is known to have been, or -1 */
    double killed_at;       /* when that was heard; written before `killed` */

    /* Under the lock. */
    double failed_at;
    tt_stall stall;
    tt_vote vote;
    tt_summons summons;
    tt_note *histories;         /* by rank, during a dump */
    tutti_comm *_Atomic parent; /* until a nonblocking split has given it a rank */
    tt_thread background;       /* makes it, or splits it, without blocking the user */
    bool has_background;

    tt_remote *remotes; /* by rank */
    tt_device *host;    /* has the heap, the staging pool and the transports' memory */
    tt_device *device;  /* has the user's buffers; it may be `host` itself */
    tt_region pool_region;
    tt_transport *transports[TT_MAX_TRANSPORTS]; /* as in tt_transports; NULL where unused */
    tt_mailbox *mailbox;

    struct tt_proxy *proxy; /* NULL unless the device runs its own kernels */
    TT_VECTOR(tt_kernel_call) kernel_calls;
    tt_pipeline pipeline;
};

/* init.c. Blocks until all ranks are in. A lone rank may have no venue. After an error, all that is
 * left to do is tt_comm_free. */
tutti_status tt_comm_connect(tutti_comm *comm, const tt_venue *venue, tt_error *error);

/* comm.c */
/* One that has yet to connect, or NULL. */
tutti_comm *tt_comm_new(int nranks, int rank, int parent_rank, const tt_settings *settings);
/* Frees all but the structure itself, which goes with its last reference. No worker is left. */
void tt_comm_free(tutti_comm *comm);
void tt_comm_unreference(tutti_comm *comm);
tt_link_finder tt_comm_find_link;
/* `device` is one of the communicator's two. */
tutti_status tt_comm_alloc(tutti_comm *comm, tt_device *device, size_t bytes, tt_memory_kind kind,
                           void **memory, tt_error *error);
bool tt_comm_release(tutti_comm *comm, tt_device *device, const void *memory);
/* Whether these bytes are the device's. The error is worded to follow "the buffer ". */
tutti_status tt_comm_check_buffer(const tutti_comm *comm, const void *address, size_t bytes,
                                  tt_error *error);

/* registration.c */
tutti_status tt_comm_register(tutti_comm *comm, void *address, size_t bytes, tt_error *error);
tutti_status tt_comm_deregister(tutti_comm *comm, const void *address, tt_error *error);
/* The alias that overlaps these bytes, or an empty one. */
tt_alias tt_comm_alias(const tutti_comm *comm, uintptr_t address, size_t bytes);

__attribute__((format(printf, 2, 3))) void tt_comm_print(const tutti_comm *comm, const char *format,
                                                         ...);
#define tt_log(comm, level, ...)                                                                   \
    (TT_UNLIKELY((comm)->settings.log_level >= (level)) ? tt_comm_print(comm, __VA_ARGS__)         \
                                                        : (void)0)

static inline bool tt_comm_failed(const tutti_comm *comm)
{
    return TT_UNLIKELY(atomic_load_explicit(&comm->failed, memory_order_acquire));
}

/* NULL if `op` is no premultiplied sum of this communicator. */
static inline tt_factor *tt_comm_factor(const tutti_comm *comm, tutti_op op)
{
    size_t place = (size_t)op - TT_FIRST_FACTOR;
    return place < comm->factors.count && comm->factors.items[place].live
               ? &comm->factors.items[place]
               : NULL;
}
