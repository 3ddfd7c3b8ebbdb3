/* What each rank has been doing: for peers that compare calls, and in words for a person who looks
 * at a stuck or failed job. */
#pragma once

#include "comm/comm.h"
#include "fault/signature.h"

enum { TT_HISTORY_TEXT_BYTES = sizeof(tt_note) - sizeof(uint64_t) };

/* A line for its state, and one for each call, the latest first. */
void tt_history_describe(tutti_comm *comm, char text[TT_HISTORY_TEXT_BYTES]);
/* Prints the failure and this rank's own history. */
void tt_history_log(tutti_comm *comm);

/* False if this rank has not made that collective, or no longer knows. */
bool tt_history_recall(const tt_history *history, uint32_t number, tt_signature *signature);

/* Keeps a send or a receive for dumps. */
static inline void tt_history_add_transfer(tt_history *h, tt_signature signature, int peer,
                                           bool receiving)
{
    /* Relaxed: only this thread writes them, and a dump can live with a line that is torn. */
    uint32_t count = atomic_load_explicit(&h->transfers, memory_order_relaxed);
    size_t at = count % TT_RECENT_TRANSFERS;
    tt_signature_set_number(&signature, atomic_load_explicit(&h->calls, memory_order_relaxed));
    atomic_store_explicit(&h->recent_transfers[at].call, signature.call, memory_order_relaxed);
    atomic_store_explicit(&h->recent_transfers[at].count, signature.count, memory_order_relaxed);
    atomic_store_explicit(&h->recent_transfers[at].peer, receiving ? ~peer : peer,
                          memory_order_relaxed);
    /* Whoever sees the new count finds the entry. */
    atomic_store_explicit(&h->transfers, count + 1, memory_order_release);
}

/* Numbers a collective as it begins, and keeps it for peers that ask. */
static inline void tt_history_add_call(tt_history *h, tt_signature *signature)
{
    /* Relaxed: only this thread writes it. */
    uint32_t number = atomic_load_explicit(&h->calls, memory_order_relaxed) + 1;
    tt_signature_set_number(signature, number);
    /* In this order, and read in the other by tt_history_recall, which so notices the count of a
     * newer call. */
    atomic_store_explicit(&h->recent[number % TT_RECENT_CALLS].call, signature->call,
                          memory_order_release);
    atomic_store_explicit(&h->recent[number % TT_RECENT_CALLS].count, signature->count,
                          memory_order_release);
    atomic_store_explicit(&h->calls, number, memory_order_release);
}
