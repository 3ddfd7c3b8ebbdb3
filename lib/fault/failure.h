/* How a communicator fails, and how its members learn of it and of each other's calls. */
#pragma once

#include "comm/comm.h"
#include "fault/signature.h"

/* How long ranks get to finish a step that a peer finished just before it went. */
#define TT_GRACE_SECONDS 0.3

/* A note starts with its topic, as a uint64_t, and its answer has the same. */
enum { TT_ON_HEALTH, TT_ON_HISTORY, TT_ON_SHRINKING, TT_ON_SUBSET, TT_ON_MESSAGES, TT_ON_GROWING };

void tt_comm_post(tutti_comm *comm, int rank, const void *note, size_t bytes);

/* On the control thread. Without a note, the delivery failed. */
void tt_health_answer(tutti_comm *comm, const tt_note *note, tt_note *reply);
void tt_health_hear(tutti_comm *comm, int rank, tt_delivery delivery, const tt_note *note);

/* The one place where a communicator fails: makes the error stick on this rank alone. Returns
 * whether it is the first. */
bool tt_comm_stick(tutti_comm *comm, const tt_error *error);
/* Unless it has failed already, makes the error stick and tells all members. Works from any thread
 * but the control thread, and does not wait. */
void tt_comm_fail(tutti_comm *comm, const tt_error *error);
/* For a call that was queued behind one that failed, and would pass on its spoilt output. */
void tt_comm_fail_after(tutti_comm *comm, const tt_error *earlier);
/* `call` is what its device was doing. */
void tt_comm_fail_device(tutti_comm *comm, const char *call, const tt_error *cause);
void tt_comm_fail_mismatch(tutti_comm *comm, tt_signature mine, int rank, tt_signature theirs);
/* Whether the news of its failure is out of this process, which may exit as soon as a call has
 * returned. It gives up on that after a moment, and with `wait` stays until then. */
bool tt_comm_has_announced(tutti_comm *comm, bool wait);

/* Ends its init, with that error unless there is an earlier one. */
void tt_comm_conclude_init(tutti_comm *comm, const tt_error *error);

/* Notes that a member was killed, unless one is known to have been. */
void tt_comm_note_death(tutti_comm *comm, int rank);
/* Fails once a killed rank has been known for a while. Its peers may yet finish their last call
 * meanwhile, as they must if it ended with _exit. */
tutti_status tt_comm_check_deaths(const tutti_comm *comm, double now, tt_error *error);

/* Asks a member how it is, unless it is gone or was asked after `since`. The answer becomes its
 * health, or a failure. Says whether it asked. */
bool tt_comm_ask(tutti_comm *comm, int rank, double since);
tt_health tt_comm_health(tutti_comm *comm, int rank);

/* Enough to fail a call that needs it. */
static inline bool tt_health_is_gone(tt_health health)
{
    return health.time > 0 && health.delivery != TT_ANSWERED;
}

/* Enough to go on without a majority. */
static inline bool tt_health_is_dead(tt_health health)
{
    return health.time > 0 && health.delivery > TT_CALL_REFUSED;
}

/* What has become of a rank, in words; `otherwise` if it is not known to be gone. */
static inline const char *tt_health_fate(tt_health health, const char *otherwise)
{
    if (!tt_health_is_gone(health))
        return otherwise;
    if (health.delivery == TT_CALL_REFUSED)
        return "died or exited (or a firewall resets calls to it)";
    return health.delivery == TT_MAILBOX_CLOSED ? "destroyed its communicator" : "died or exited";
}
