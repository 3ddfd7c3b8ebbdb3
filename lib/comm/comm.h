/* One rank's end of a communicator: a list of members in a context, and an error. Calls, messages
 * and the making of children each keep their own part. */
#pragma once

#include "comm/context.h"
#include "memory/claims.h"
#include "select/panels.h"

/* The last that was heard of a member. */
typedef struct tt_health {
    double time; /* 0: never */
    tt_delivery delivery;
    uint32_t calls; /* collectives that it has begun */
    bool disagrees; /* it made `call` where this rank made `own_call` */
    tt_signature call, own_call;
} tt_health;

typedef struct tt_comm_member {
    int peer; /* in the context */
    int parent_rank;
    double asked; /* when a stalled call last wrote to it. These two are under the lock */
    tt_health health;
} tt_comm_member;

enum { TT_RECENT_CALLS = 64, TT_RECENT_TRANSFERS = 8 };

/* What this rank has been doing. The control thread reads it, to tell peers. */
typedef struct tt_history {
    _Atomic uint32_t calls, transfers; /* collectives, and sends and receives */
    struct {
        _Atomic uint64_t count, call;
    } recent[TT_RECENT_CALLS];
    struct {
        _Atomic uint64_t count, call; /* numbered as the collective before it */
        _Atomic int peer;             /* its complement for a receive */
    } recent_transfers[TT_RECENT_TRANSFERS];

    /* Under the lock. */
    struct {
        double seen;
        uint32_t begun; /* collectives and transfers */
        int peer;
        bool receiving;
        tt_signature call;
    } stall;
    tt_note *answers; /* by rank, during a dump */
} tt_history;

struct tutti_comm {
    tt_context *context;
    int rank, nranks;
    tt_comm_member *members;
    tt_secret key; /* names it to its members, and is never sent */
    /* Of its bundles. Children inherit it, unless they follow a failure. */
    uint64_t generation;
    unsigned forks; /* tt_forks when it was made */
    tt_log_level log_level;
    _Atomic double timeout;
    tutti_interrupt *interrupt; /* or NULL */
    void *interrupt_context;
    bool recorded;     /* under TUTTI_RECORD */
    tt_device *device; /* has the user's buffers; it may be the context's host */
    tt_links *links;
    tt_mailbox *mailbox;
    tt_claims claims;
    tt_selector selector;
    tt_panel_costs panel_costs;

    struct tt_calls *calls;
    struct tt_messages *messages;
    struct tt_children *children;

    _Atomic(const void *) user; /* the thread that is in a call, or has one in its group */
    unsigned uses;              /* how many of those it has */
    /* Calls in streams that are not over. While there are any, the progress thread has the links.
     */
    _Atomic size_t queued;
    _Atomic int visitors;      /* other threads at work on it, for which destroy waits */
    _Atomic size_t references; /* to this structure: of the user, graphs and requests */
    _Atomic(const char *) explanation;
    tt_error refusal;
    tt_history history;

    /* Its life. These are set under the lock. */
    pthread_mutex_t lock;
    _Atomic bool placed; /* it knows its members, who can be told of a failure */
    _Atomic bool made;   /* its init has succeeded */
    _Atomic bool failed;
    bool destroyed;
    tt_error failure; /* written once, before `failed` */
    double failed_at;
    _Atomic bool aborted;       /* ends an init, a shrink or a subset */
    _Atomic bool acknowledged;  /* the program has entered abort, shrink or destroy */
    _Atomic bool let_go;        /* a failed call has not held its stream, for that reason */
    _Atomic int killed;         /* the first member that is known to have been, or -1 */
    double killed_at;           /* when that was heard; written before `killed` */
    tutti_comm *_Atomic parent; /* until a nonblocking split has given it a rank */
    tt_thread background;       /* makes it, or splits it, without blocking the user */
    bool has_background;
    tt_dlist node; /* in the context */
};

/* Stand in `user` while the library has a communicator: for a nonblocking init or split, and for
 * the moment in which a sibling takes its idle slots. */
extern const char tt_background_user, tt_trimming_user;

/* One with no members yet, or NULL. It takes a reference to the context. */
tutti_comm *tt_comm_new(tt_context *context);
void tt_comm_unreference(tutti_comm *comm);

/* Opens one of its sets of links. */
tutti_status tt_comm_open_links(tutti_comm *comm, tt_links **links, const char *purpose,
                                void (*trim)(void *owner), void *owner, tt_error *error);
/* The `trim` of its calls' links. */
void tt_comm_trim(void *comm);
tutti_status tt_comm_connect_link(const tutti_comm *comm, tt_links *links, int rank,
                                  uint32_t channel, tt_link **link, tt_error *error);
/* -1 for a peer that is no member. */
int tt_comm_rank_of(const tutti_comm *comm, int peer);

/* Whether these bytes are the device's. The error is worded to follow "the buffer ". */
tutti_status tt_comm_check_buffer(const tutti_comm *comm, const void *address, size_t bytes,
                                  tt_error *error);

#define tt_log(comm, level, ...)                                                                   \
    (TT_UNLIKELY((comm)->log_level >= (level))                                                     \
         ? tt_log_print((comm)->rank, (comm)->nranks, __VA_ARGS__)                                 \
         : (void)0)

static inline const tt_remote *tt_comm_peer(const tutti_comm *comm, int rank)
{
    return &comm->context->peers[comm->members[rank].peer];
}

static inline bool tt_comm_is_on_host(const tutti_comm *comm)
{
    return comm->device == comm->context->host;
}

static inline double tt_comm_timeout(const tutti_comm *comm)
{
    return comm->timeout;
}

/* How a caller waits. Other ranks, or a driver's threads, may need its core. */
static inline tt_manner tt_comm_manner(const tutti_comm *comm)
{
    return comm->context->crowded || comm->device->opaque ? TT_YIELDS : TT_SPINS;
}

static inline bool tt_comm_failed(const tutti_comm *comm)
{
    /* Pairs with the store in tt_comm_stick, so that `failure` can be read without the lock. */
    return TT_UNLIKELY(atomic_load_explicit(&comm->failed, memory_order_acquire));
}

/* A nap between two looks at the mail. The longer the wait since `start`, the rarer they get. */
static inline void tt_doze(double start)
{
    double seconds = 1e-4 + (tt_now() - start) / 16;
    tt_nap(TT_MIN(seconds, 0.02));
}
