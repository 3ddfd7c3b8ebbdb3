/* One thread's dealings with one link of a step. Data is written, the block meets at a barrier, and
 * the header is released; the reader acquires the header, and its block meets before it reads. A
 * small message needs neither fence, since each of its words has a flag. */
#pragma once

#include "cuda/kernel/access.h"

#define TT_OWN(link, field) TT_FIELD(tt_on_stripe((link)->address), tt_cuda_end, field)
#define TT_FAR(link, field) TT_FIELD(tt_on_stripe((link)->far), tt_cuda_end, field)

typedef struct tt_envelope {
    uint64_t count, call;
    tt_address lent;
    uint32_t bytes, form;
} tt_envelope;

TT_INLINE tt_address tt_on_stripe(tt_address first_end)
{
    return first_end + tt_block() * TT_CUDA_END_BYTES;
}

TT_INLINE tt_address tt_header_at(tt_address first_end, uint64_t number)
{
    return tt_on_stripe(first_end) + number % TT_CUDA_DEPTH * TT_HEADER_WORDS * sizeof(uint64_t);
}

/* Where the receiver, whose end this is, keeps a message that is not lent. */
TT_INLINE tt_address tt_cell_at(const tt_cuda_operand *link, tt_address first_end,
                                const tt_cuda_place *place, uint32_t slot_bytes)
{
    uint64_t cell = place->number % TT_CUDA_DEPTH;
    if (place->flags & TT_FLAGGED)
        return tt_on_stripe(first_end) + sizeof(tt_cuda_end) + cell * 2 * TT_CUDA_SMALL_BYTES;
    return link->slots + (tt_block() * TT_CUDA_DEPTH + cell) * slot_bytes;
}

/* Whether the link's next message is here. The proxy must be told how large it should be. */
TT_INLINE bool tt_peek(const tt_cuda_operand *link, uint32_t bytes, uint64_t *number,
                       tt_envelope *envelope)
{
    *number = tt_load_relaxed(TT_OWN(link, received)) + 1;
    if (link->flags & TT_PROXIED)
        tt_store_relaxed(TT_FAR(link, wanted), tt_join(bytes, *number));
    tt_address at = tt_header_at(link->address, *number);
    uint64_t w[TT_HEADER_WORDS];
    w[0] = tt_load_acquire(at);
    w[1] = tt_load_relaxed(at + 8);
    bool whole = true;
    TT_UNROLL
    for (uint32_t i = 2; i < TT_HEADER_WORDS; i += 2)
        tt_load_pair(at + 8 * i, &w[i], &w[i + 1]);
    TT_UNROLL
    for (uint32_t i = 0; i < TT_HEADER_WORDS; i++)
        whole &= w[i] >> 32 == (uint32_t)*number;
    envelope->count = tt_join(w[TT_HEADER_COUNT], w[TT_HEADER_COUNT + 1]);
    envelope->call = tt_join(w[TT_HEADER_CALL], w[TT_HEADER_CALL + 1]);
    envelope->lent = tt_join(w[TT_HEADER_LENT], w[TT_HEADER_LENT + 1]);
    envelope->bytes = (uint32_t)w[TT_HEADER_BYTES];
    envelope->form = (uint32_t)w[TT_HEADER_FORM];
    return whole;
}

TT_INLINE bool tt_is_revoked(const tt_cuda_operand *link)
{
    tt_fence();
    return tt_load_relaxed(TT_OWN(link, revoked)) != 0;
}

TT_INLINE void tt_release(const tt_cuda_operand *link, const tt_cuda_place *place)
{
    tt_store_relaxed(TT_OWN(link, received), place->number);
    if (place->flags & TT_FLAGGED)
        tt_store_relaxed(TT_FAR(link, released), place->number);
    else
        tt_store_release(TT_FAR(link, released), place->number);
}

/* Whether the link has fewer than `depth` messages that are not released. */
TT_INLINE bool tt_has_room(const tt_cuda_operand *link, uint32_t depth, uint64_t *number)
{
    *number = tt_load_relaxed(TT_OWN(link, posted)) + 1;
    return *number - tt_load_acquire(TT_OWN(link, released)) <= depth;
}

TT_INLINE void tt_post(const tt_cuda_operand *link, const tt_cuda_place *place, tt_envelope e)
{
    uint64_t number = place->number, first = tt_join(e.count, number);
    tt_address at = tt_header_at(link->far, number);
    if (place->flags & TT_FLAGGED)
        tt_store_relaxed(at, first);
    else
        tt_store_release(at, first);
    tt_store_relaxed(at + 8, tt_join(e.count >> 32, number));
    tt_store_pair(at + 8 * TT_HEADER_CALL, tt_join(e.call, number), tt_join(e.call >> 32, number));
    tt_store_pair(at + 8 * TT_HEADER_LENT, tt_join(e.lent, number), tt_join(e.lent >> 32, number));
    tt_store_pair(at + 8 * TT_HEADER_BYTES, tt_join(e.bytes, number), tt_join(e.form, number));
    tt_store_relaxed(TT_OWN(link, posted), number);
}
