/* The proxy's side of the links that it carries. Each block has its own queue, but the link gets
 * one stream of messages: the first of all stripes, then the second of all, and so on. Equal pieces
 * that lie side by side go as one message. Both ends see the same pieces, and so join them alike.
 */
#include "cuda/internal.h"

#include <string.h>

_Static_assert((int)TT_CUDA_DIRECT_BYTES == (int)TT_DIRECT_BYTES,
               "the kernel keeps the port's rule");

enum { MOST_UNSETTLED = TT_CUDA_DEPTH * TT_CUDA_MAX_STRIPES };

typedef struct ends {
    tt_cuda_end kernel[TT_CUDA_MAX_STRIPES], proxy[TT_CUDA_MAX_STRIPES];
} ends;

typedef struct piece {
    tt_signature signature;
    uint32_t offset, bytes;
    uint16_t weight;
    bool last;
} piece;

/* The pieces of one message. */
typedef struct run {
    piece first;
    uint32_t stripe, count;
    bool last;
} run;

typedef struct relay {
    tt_relay base;
    ends *ends;
    char *slots;
    tt_memory *direct; /* slots on the device, or NULL */
    size_t message_bytes;
    run next;                              /* so far */
    uint64_t numbers[TT_CUDA_MAX_STRIPES]; /* of the pieces that have moved */
    uint64_t released[TT_CUDA_MAX_STRIPES];
    uint64_t sent, credited;
    struct {
        uint8_t stripe, count;
    } unsettled[MOST_UNSETTLED];
} relay;

static uint64_t join(uint64_t low, uint64_t high)
{
    return (uint32_t)low | high << 32;
}

static size_t slots_bytes(const tt_cuda *cuda)
{
    return (size_t)TT_CUDA_DEPTH * cuda->head.relay_bytes;
}

static tutti_status add_relay(tt_cuda *cuda, tt_link_name name, bool sends, relay **added,
                              tt_error *error)
{
    const tt_kernel_params *p = &cuda->params;
    void *pinned;
    TT_TRY(tt_cuda_take_pinned(cuda, sizeof(ends) + slots_bytes(cuda), &pinned, error));
    relay *r = *added = calloc(1, sizeof *r);
    if (!r)
        return tt_fail_memory(error);
    r->base.name = name;
    r->base.sends = sends;
    r->ends = memset(pinned, 0, sizeof(ends));
    r->slots = (char *)(r->ends + 1);
    r->message_bytes = p->message_bytes;
    /* Before Hopper, a kernel could see the proxy's header before the data that a NIC wrote. */
    if (name.channel < TT_CHANNELS && (sends || cuda->gpu->orders_writes))
        r->direct = p->offer(p->context, name.peer, slots_bytes(cuda));
    if (p->logs)
        tt_log_print(p->rank, p->nranks, "%s rank %d on channel %u through %s memory",
                     sends ? "sends to" : "receives from", name.peer, name.channel,
                     r->direct ? "device" : "pinned");
    *cuda->relays_end = &r->base;
    cuda->relays_end = &r->base.next;
    return TUTTI_OK;
}

tutti_status tt_cuda_bind_relay(tt_cuda *cuda, uint32_t channel, tt_cuda_link *link,
                                tt_error *error)
{
    tt_relay *found = cuda->relays;
    while (found && (found->name.peer != (int)link->peer || found->name.channel != channel ||
                     found->sends != link->sends))
        found = found->next;
    relay *r = (relay *)found;
    if (!r)
        TT_TRY(add_relay(cuda, (tt_link_name){(int)link->peer, channel}, link->sends, &r, error));
    link->own = (uintptr_t)r->ends->kernel;
    link->far = (uintptr_t)r->ends->proxy;
    link->slots[0] = (uintptr_t)r->slots;
    link->slots[1] = r->direct ? (uintptr_t)r->direct->base : 0;
    return TUTTI_OK;
}

tt_relay *tt_cuda_relays(tt_device *device)
{
    return ((tt_cuda *)device)->relays;
}

/* False unless all the words have this number. */
static bool read_flagged(const uint64_t *words, size_t count, uint64_t number, uint64_t *read)
{
    for (size_t i = 0; i < count; i++)
        if ((read[i] = tt_pinned_load(&words[i])) >> 32 != (uint32_t)number)
            return false;
    return true;
}

/* A stripe's next piece, once the kernel has written it, or has asked for it and freed its slot. */
static bool read_piece(const relay *r, uint32_t stripe, piece *p)
{
    const tt_cuda_end *end = &r->ends->proxy[stripe];
    uint64_t number = r->numbers[stripe] + 1, w[TT_HEADER_WORDS];
    if (!r->base.sends) {
        if (!read_flagged(end->wanted, 2, number, w) ||
            tt_pinned_load(&end->released) + TT_CUDA_DEPTH < number)
            return false;
        *p = (piece){.offset = (uint32_t)w[1] & ~1U, .bytes = (uint32_t)w[0], .last = w[1] & 1};
        return true;
    }
    if (!read_flagged(end->headers[number % TT_CUDA_DEPTH], TT_HEADER_WORDS, number, w))
        return false;
    *p = (piece){{join(w[TT_HEADER_COUNT], w[TT_HEADER_COUNT + 1]),
                  join(w[TT_HEADER_CALL], w[TT_HEADER_CALL + 1])},
                 (uint32_t)w[TT_HEADER_WHERE],
                 (uint32_t)w[TT_HEADER_BYTES],
                 (uint16_t)w[TT_HEADER_FORM],
                 (w[TT_HEADER_FORM] & TT_FORM_LAST) != 0};
    return true;
}

static size_t bytes_of(const run *n)
{
    return (size_t)n->count * n->first.bytes;
}

/* Whether the next message is whole. Each piece is read once, however long that takes. */
static bool complete_run(relay *r)
{
    run *n = &r->next;
    while (n->count == 0 || (!n->last && bytes_of(n) + n->first.bytes <= r->message_bytes)) {
        piece p;
        if (!read_piece(r, n->stripe + n->count, &p))
            return false;
        if (n->count == 0)
            n->first = p;
        else if (p.bytes != n->first.bytes || p.offset != n->first.offset + bytes_of(n))
            break;
        n->count++;
        n->last = p.last;
    }
    return true;
}

static void end_run(relay *r)
{
    run *n = &r->next;
    for (uint32_t i = 0; i < n->count; i++)
        r->numbers[n->stripe + i]++;
    *n = (run){.stripe = n->last ? 0 : n->stripe + n->count};
}

/* As the kernel has it. */
static bool is_direct(const relay *r)
{
    return r->direct && r->next.first.bytes > TT_DIRECT_BYTES;
}

static char *slot_of(const relay *r, bool direct)
{
    return (direct ? r->direct->base : r->slots) + r->next.first.offset;
}

bool tt_cuda_outgoing(tt_relay *base, tt_message *message)
{
    relay *r = (relay *)base;
    if (!complete_run(r))
        return false;
    *message = (tt_message){.signature = r->next.first.signature,
                            .data = slot_of(r, is_direct(r)),
                            .bytes = bytes_of(&r->next),
                            .weight = r->next.first.weight,
                            .memory = is_direct(r) ? r->direct : NULL};
    return true;
}

void tt_cuda_sent(tt_relay *base)
{
    relay *r = (relay *)base;
    tt_assert(r->sent - r->credited < MOST_UNSETTLED);
    r->unsettled[r->sent % MOST_UNSETTLED].stripe = (uint8_t)r->next.stripe;
    r->unsettled[r->sent++ % MOST_UNSETTLED].count = (uint8_t)r->next.count;
    end_run(r);
}

void tt_cuda_credit(tt_relay *base, uint64_t count)
{
    relay *r = (relay *)base;
    for (; r->credited < TT_MIN(count, r->sent); r->credited++) {
        uint32_t stripe = r->unsettled[r->credited % MOST_UNSETTLED].stripe;
        for (uint32_t end = stripe + r->unsettled[r->credited % MOST_UNSETTLED].count; stripe < end;
             stripe++)
            tt_pinned_store(&r->ends->kernel[stripe].released, ++r->released[stripe]);
    }
}

bool tt_cuda_wanted(tt_relay *base, tt_wanted *wanted)
{
    relay *r = (relay *)base;
    if (!complete_run(r))
        return false;
    *wanted = (tt_wanted){bytes_of(&r->next), slot_of(r, is_direct(r)), slot_of(r, false)};
    return true;
}

/* A message of another size agrees with no piece. */
void tt_cuda_deliver(tt_relay *base, const tt_message *message)
{
    relay *r = (relay *)base;
    const run *n = &r->next;
    tt_signature signature = message->signature;
    uint64_t bytes = message->bytes == bytes_of(n) ? n->first.bytes : UINT32_MAX;
    for (uint32_t i = 0; i < n->count; i++) {
        uint64_t where = (uintptr_t)message->data + (uint64_t)i * n->first.bytes;
        uint64_t w[TT_HEADER_WORDS] = {
            [TT_HEADER_COUNT] = signature.count, signature.count >> 32,
            [TT_HEADER_CALL] = signature.call,   signature.call >> 32,
            [TT_HEADER_WHERE] = where,           where >> 32,
            [TT_HEADER_BYTES] = bytes,           [TT_HEADER_FORM] = message->weight};
        uint64_t number = r->numbers[n->stripe + i] + 1;
        uint64_t *header = r->ends->kernel[n->stripe + i].headers[number % TT_CUDA_DEPTH];
        for (size_t word = TT_HEADER_WORDS; word-- > 0;)
            tt_pinned_store(&header[word], join(w[word], number));
    }
    end_run(r);
}
