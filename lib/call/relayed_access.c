#include "call/relayed_access.h"

#include "messages/window.h"

/* The count has the offset under the window's low bits, and the root the kind under its others. */
enum { OFFSET_BITS = 48, KIND_BITS = 2, LOW_WINDOW_BITS = 64 - OFFSET_BITS };

_Static_assert(TT_MOST_WINDOWS >> LOW_WINDOW_BITS >> (16 - KIND_BITS) == 0,
               "a window's number fits");

static tt_signature pack(const tt_access *a)
{
    tt_signature signature = tt_signature_make(TT_SEND, a->offset, TUTTI_UINT8, TT_ONE_SIDED, 0);
    signature.count |= (uint64_t)a->window << OFFSET_BITS;
    signature.call |= (uint64_t)(a->window >> LOW_WINDOW_BITS << KIND_BITS | a->kind) << 16;
    return signature;
}

static tt_access unpack(tt_signature signature, int peer)
{
    uint32_t root = (uint16_t)(signature.call >> 16);
    tt_access a = {.offset = signature.count, .peer = peer, .kind = root % (1 << KIND_BITS)};
    if (a.kind != TT_AWAITS_SIGNALS) {
        a.offset %= UINT64_C(1) << OFFSET_BITS;
        a.window =
            root >> KIND_BITS << LOW_WINDOW_BITS | (uint32_t)(signature.count >> OFFSET_BITS);
    }
    return a;
}

tt_signature tt_relayed_access_signature(tt_signature signature)
{
    tt_access a = unpack(signature, 0);
    a.window = 0;
    signature = pack(&a);
    signature.count = a.kind == TT_AWAITS_SIGNALS ? a.offset : TT_NO_COUNT;
    return signature;
}

static tutti_status plan(tt_operation *operation, tutti_comm *comm, const tt_access *a,
                         tt_collective collective, size_t bytes, tt_error *error)
{
    tt_operation_prepare_access(operation, comm, a, 0, TUTTI_UINT8);
    operation->collective = collective;
    operation->call = (tt_call){pack(a), a->transfer.data, a->transfer.data, .dtype = TUTTI_UINT8};
    tt_plan_key key = {.choice = {.algorithm = &tt_point_to_point, .channels = 1},
                       .collective = collective,
                       .root = a->peer,
                       .on_host = comm->calls->on_host,
                       .proxy_channel = TT_CHANNELS + (a->kind == TT_AWAITS_SIGNALS)};
    return tt_operation_plan_as(operation, &key, bytes, error);
}

tutti_status tt_relayed_access_prepare(tt_operation operations[2], size_t *count, tutti_comm *comm,
                                       const tt_access *a, tt_error *error)
{
    bool gets = a->kind == TT_GETS;
    *count = 1 + (gets || a->transfer.bytes > 0);
    TT_TRY(plan(&operations[0], comm, a, TT_SEND, 0, error));
    if (*count == 1)
        return TUTTI_OK;
    /* Making the second plan may drop any that nobody holds. */
    operations[0].plan->holders++;
    tutti_status status =
        plan(&operations[1], comm, a, gets ? TT_RECV : TT_SEND, a->transfer.bytes, error);
    operations[0].plan->holders--;
    return status;
}

static void start_piece(tt_relayed_access *s, const tt_relay *relay, const void *data, size_t bytes)
{
    s->piece = unpack(s->signature, relay->name.peer);
    s->piece.transfer = (tt_transfer){(char *)data, .bytes = bytes};
    s->piece.offset += s->offset;
    s->offset += bytes;
    s->moving = relay;
}

static void end_piece(const tt_kernel_ops *kernel, tt_relay *relay, tt_relayed_access *s)
{
    s->moving = NULL;
    if (relay->sends) {
        kernel->sent(relay);
        kernel->credit(relay, ++s->sent);
    } else {
        kernel->deliver(relay, &(tt_message){s->signature, s->piece.transfer.data,
                                             .bytes = s->piece.transfer.bytes});
    }
}

/* Says whether the kernel has asked for something. */
static bool take_request(const tt_kernel_ops *kernel, tt_relay *relay, tt_relayed_access *s)
{
    tt_message message;
    tt_wanted wanted;
    if (!relay->sends) {
        if (!kernel->wanted(relay, &wanted))
            return false;
        start_piece(s, relay, wanted.place, wanted.bytes);
        return true;
    }
    if (!kernel->outgoing(relay, &message))
        return false;
    if (message.bytes == 0) {
        s->signature = message.signature;
        s->offset = 0;
    }
    start_piece(s, relay, message.data, message.bytes);
    if (message.bytes == 0 && s->piece.kind < TT_SIGNALS)
        end_piece(kernel, relay, s);
    return true;
}

bool tt_relayed_access_advance(tutti_comm *comm, tt_relay *relay, tt_relayed_access *s, bool *busy)
{
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    bool moved = !s->moving && take_request(kernel, relay, s);
    if (s->moving != relay)
        return moved;
    tt_progress progress = tt_access_advance(comm, &s->piece, busy);
    if (progress == TT_FINISHED)
        end_piece(kernel, relay, s);
    return moved || progress != TT_STALLED;
}
