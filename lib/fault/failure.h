/* How a communicator fails, and how its ranks learn of it and of each other's calls. */
#pragma once

#include "comm/comm.h"
#include "fault/signature.h"

/* How long ranks get to finish a step that a peer finished just before it went. */
#define TT_GRACE_SECONDS 0.3

/* A note starts with its topic, as a uint64_t, and its answer has the same. */
enum { TT_ON_HEALTH, TT_ON_HISTORY, TT_ON_SHRINKING, TT_ON_SUBSET };

extern const tt_mail_handler tt_comm_mail;

void tt_comm_post(tutti_comm *comm, int peer, const void *note, size_t bytes);

/* Each rank watches the next, and tells all if it is killed. So no rank is a hub, and of several
 * that die, one has a living watcher. */
void tt_comm_watch_neighbour(tutti_comm *comm);
/* Fails once a killed rank has been known for a while. Its peers may yet finish their last call
 * meanwhile, as they must if it ended with _exit. */
tutti_status tt_comm_check_deaths(const tutti_comm *comm, double now, tt_error *error);

/* A nap between two looks at the mail. The longer the wait since `start`, the rarer they get. */
static inline void tt_doze(double start)
{
    double seconds = 5e-4 + (tt_now() - start) / 32;
    tt_nap(TT_MIN(seconds, 0.02));
}

/* Ends its init, with that error unless there is an earlier one. */
void tt_comm_conclude_init(tutti_comm *comm, const tt_error *error);

/* Makes the error stick on this rank alone. Returns whether it is the first. */
bool tt_comm_stick(tutti_comm *comm, const tt_error *error);

/* Unless it has failed already, makes the error stick and tells all peers. Works from any thread,
 * and waits for none of them. */
void tt_comm_fail(tutti_comm *comm, const tt_error *error);
/* For a call that was queued behind one that failed, and would pass on its spoilt output. */
void tt_comm_fail_after(tutti_comm *comm, const tt_error *earlier);
void tt_comm_fail_mismatch(tutti_comm *comm, tt_signature mine, int peer, tt_signature theirs);

/* Asks a peer how it is. The answer becomes its health, or a failure. */
void tt_comm_ask(tutti_comm *comm, int peer);
tt_health tt_comm_health(tutti_comm *comm, int peer);

static inline bool tt_health_is_gone(tt_health health)
{
    return health.time > 0 && health.delivery != TT_ANSWERED;
}

/* What has become of a rank, in words; `otherwise` if it is not known to be gone. */
static inline const char *tt_health_fate(tt_health health, const char *otherwise)
{
    if (!tt_health_is_gone(health))
        return otherwise;
    return health.delivery == TT_MAILBOX_CLOSED ? "destroyed its communicator" : "died or exited";
}

/* False if this rank has not made that collective, or no longer knows. */
bool tt_comm_recall(const tutti_comm *comm, uint32_t number, tt_signature *signature);

/* Keeps a send or a receive for dumps. `turns` tells which, and the peer. */
static inline void tt_comm_record_transfer(tutti_comm *comm, tt_signature signature,
                                           const tt_turns *turns)
{
    uint32_t count = atomic_load_explicit(&comm->transfers, memory_order_relaxed);
    size_t at = count % TT_RECENT_TRANSFERS;
    tt_signature_set_number(&signature, atomic_load_explicit(&comm->calls, memory_order_relaxed));
    atomic_store_explicit(&comm->recent_transfers[at].call, signature.call, memory_order_relaxed);
    atomic_store_explicit(&comm->recent_transfers[at].count, signature.count, memory_order_relaxed);
    atomic_store_explicit(&comm->recent_transfers[at].turns, turns, memory_order_relaxed);
    atomic_store_explicit(&comm->transfers, count + 1, memory_order_release);
}

/* Numbers a collective as it begins, and keeps it for peers that ask. */
static inline void tt_comm_record(tutti_comm *comm, tt_signature *signature)
{
    uint32_t number = atomic_load_explicit(&comm->calls, memory_order_relaxed) + 1;
    tt_signature_set_number(signature, number);
    atomic_store_explicit(&comm->recent[number % TT_RECENT_CALLS].call, signature->call,
                          memory_order_release);
    atomic_store_explicit(&comm->recent[number % TT_RECENT_CALLS].count, signature->count,
                          memory_order_release);
    atomic_store_explicit(&comm->calls, number, memory_order_release);
}
