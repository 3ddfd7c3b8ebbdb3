/* The short way for a group of nothing but blocking sends and receives between hosts, one a link.
 * It makes no operation and no batch. Whatever does not finish at once becomes ordinary operations,
 * which alone wait, watch and fail. */
#pragma once

#include "base/element.h"
#include "call/operation.h"

enum { TT_MAX_LEGS = 16 };

typedef struct tt_leg {
    tt_transfer transfer;
    tt_signature signature;
    tt_turns *turns;
    int peer;
    bool receives;
} tt_leg;

/* Its owner is the communicator's user while it has legs. */
typedef struct tt_exchange {
    tutti_comm *comm;
    unsigned count;
    bool started;
    tt_leg legs[TT_MAX_LEGS];
} tt_exchange;

/* False for a call that needs any word of refusal, or whose link is new or taken. */
static inline bool tt_exchange_add(tt_exchange *exchange, const void *buffer, size_t count,
                                   tutti_dtype dtype, int peer, bool receives)
{
    const tutti_comm *comm = exchange->comm;
    if ((unsigned)peer >= (unsigned)comm->nranks || (unsigned)dtype >= TT_DTYPES ||
        exchange->count == TT_MAX_LEGS || count > PTRDIFF_MAX / 8)
        return false;
    tt_turns *turns = &comm->calls->transfers[TT_TURNS_A_PEER * peer + receives];
    size_t width = tt_dtype_bytes(dtype);
    if (!turns->link || turns->taken != turns->over || (intptr_t)buffer <= 0 ||
        (uintptr_t)buffer & (width - 1))
        return false;
    turns->taken++;
    tt_leg *leg = &exchange->legs[exchange->count++];
    leg->transfer = (tt_transfer){(char *)buffer, .bytes = count * width};
    leg->signature = tt_signature_make(TT_SEND, count, dtype, TUTTI_SUM, peer);
    leg->turns = turns;
    leg->peer = peer;
    leg->receives = receives;
    return true;
}

/* Takes out the legs that finish. True if all have. */
bool tt_exchange_run(tt_exchange *exchange);
/* Makes the operation that goes on from where a leg is. */
tutti_status tt_exchange_convert(const tt_exchange *exchange, const tt_leg *leg,
                                 tt_operation *operation, tt_error *error);
