/* Pinned memory, and the proxy's side of all that the kernel keeps there. */
#include "cuda/internal.h"

#include <string.h>

#define SPILL_BYTES (8 * TT_MIB)
#define RELAY_BUDGET (256 * TT_MIB)

/* These two pair with the kernel's release and acquire, so a relay's data comes before its word. */
static uint64_t load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static uint64_t join(uint64_t low, uint64_t high)
{
    return (uint32_t)low | high << 32;
}

static size_t relay_bytes(const tt_cuda *cuda)
{
    return sizeof(tt_cuda_relay_ends) + TT_CUDA_DEPTH * cuda->params.message_bytes;
}

/* With unified addressing, the GPU sees it at the host's address. */
tutti_status tt_cuda_pin(tt_cuda *cuda, size_t proxied_peers, tt_error *error)
{
    size_t news_bytes = tt_align_up(sizeof *cuda->news, 4096);
    size_t spill_bytes = SPILL_BYTES + 1024 * (size_t)cuda->params.nranks;
    cuda->relay_capacity =
        TT_MIN(proxied_peers * 2 * TT_CHANNELS, RELAY_BUDGET / relay_bytes(cuda));
    cuda->relays = calloc(cuda->relay_capacity + 1, sizeof *cuda->relays);
    cuda->relay_places = calloc((size_t)cuda->params.nranks, sizeof *cuda->relay_places);
    if (!cuda->relays || !cuda->relay_places)
        return tt_fail_memory(error);
    tt_address pinned;
    TT_TRY(tt_cuda_allocate(cuda,
                            news_bytes + spill_bytes + cuda->relay_capacity * relay_bytes(cuda),
                            TT_ON_HOST, &pinned, error));
    cuda->news = memset((void *)(uintptr_t)pinned, 0, sizeof *cuda->news);
    cuda->spill = cuda->spill_low = (char *)cuda->news + news_bytes;
    cuda->relay_memory = cuda->spill_high = cuda->spill + spill_bytes;
    return TUTTI_OK;
}

static tutti_status add_relay(tt_cuda *cuda, tt_link_name name, bool sends, uint32_t *place,
                              tt_error *error)
{
    size_t count = cuda->nrelays;
    if (count == cuda->relay_capacity)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "rank %d needs more than the %zu one-way links that its proxy can carry",
                       cuda->params.rank, count);
    void *ends =
        memset(cuda->relay_memory + count * relay_bytes(cuda), 0, sizeof(tt_cuda_relay_ends));
    cuda->relays[count] =
        (tt_cuda_relay){{.name = name, .sends = sends}, ends, cuda->params.message_bytes};
    cuda->nrelays = count + 1;
    *place = (uint32_t)count + 1;
    return TUTTI_OK;
}

tutti_status tt_cuda_bind_relay(tt_cuda *cuda, tt_link_name name, bool sends,
                                tt_cuda_operand *operand, tt_error *error)
{
    uint32_t **places = &cuda->relay_places[name.peer];
    if (!*places && !(*places = calloc(2 * (size_t)TT_CHANNELS, sizeof **places)))
        return tt_fail_memory(error);
    uint32_t *place = &(*places)[2 * name.channel + sends];
    if (!*place)
        TT_TRY(add_relay(cuda, name, sends, place, error));
    tt_cuda_relay_ends *ends = cuda->relays[*place - 1].ends;
    operand->address = (uintptr_t)&ends->kernel;
    operand->far = (uintptr_t)&ends->proxy;
    operand->slots = (uintptr_t)(ends + 1);
    /* A call ends only when its sends need no more work from this process. */
    operand->flags |= TT_PROXIED | (sends ? TT_DRAINS : 0);
    return TUTTI_OK;
}

tt_relay *tt_cuda_relay_at(tt_device *device, size_t index)
{
    tt_cuda *cuda = (tt_cuda *)device;
    return index < cuda->nrelays ? &cuda->relays[index].base : NULL;
}

static void *slot_of(const tt_cuda_relay *relay, uint64_t number)
{
    return (char *)(relay->ends + 1) + number % TT_CUDA_DEPTH * relay->slot_bytes;
}

bool tt_cuda_outgoing(tt_relay *base, uint64_t number, tt_message *message)
{
    const tt_cuda_relay *relay = (tt_cuda_relay *)base;
    uint64_t w[TT_HEADER_WORDS];
    for (size_t i = 0; i < TT_HEADER_WORDS; i++) {
        w[i] = load(&relay->ends->proxy.headers[number % TT_CUDA_DEPTH][i]);
        if (w[i] >> 32 != (uint32_t)number)
            return false;
    }
    *message = (tt_message){.signature = {join(w[TT_HEADER_COUNT], w[TT_HEADER_COUNT + 1]),
                                          join(w[TT_HEADER_CALL], w[TT_HEADER_CALL + 1])},
                            .data = slot_of(relay, number),
                            .bytes = (uint32_t)w[TT_HEADER_BYTES],
                            .weight = (uint16_t)w[TT_HEADER_FORM]};
    return true;
}

void tt_cuda_credit(tt_relay *base, uint64_t number)
{
    uint64_t *released = &((tt_cuda_relay *)base)->ends->kernel.released;
    if (load(released) != number)
        store(released, number);
}

void *tt_cuda_wanted(tt_relay *base, uint64_t number, size_t *bytes)
{
    const tt_cuda_relay *relay = (tt_cuda_relay *)base;
    uint64_t wanted = load(&relay->ends->proxy.wanted);
    if (wanted >> 32 != (uint32_t)number || load(&relay->ends->proxy.released) + 1 != number)
        return NULL;
    *bytes = (uint32_t)wanted;
    return slot_of(relay, number);
}

void tt_cuda_deliver(tt_relay *base, uint64_t number, const tt_message *message)
{
    tt_signature signature = message->signature;
    uint64_t w[TT_HEADER_WORDS] = {
        [TT_HEADER_COUNT] = signature.count, signature.count >> 32,
        [TT_HEADER_CALL] = signature.call,   signature.call >> 32,
        [TT_HEADER_BYTES] = message->bytes,  [TT_HEADER_FORM] = message->weight};
    uint64_t *header = ((tt_cuda_relay *)base)->ends->kernel.headers[number % TT_CUDA_DEPTH];
    for (size_t i = TT_HEADER_WORDS; i-- > 0;)
        store(&header[i], join(w[i], number));
}

bool tt_cuda_is_busy(tt_device *device)
{
    tt_cuda *cuda = (tt_cuda *)device;
    return cuda->in_graphs || load(&cuda->news->finished) != cuda->launches;
}

bool tt_cuda_call_after(tt_device *device, uint32_t number, tt_signature *signature)
{
    const tt_cuda_news *news = ((tt_cuda *)device)->news;
    uint32_t nearest = INT32_MAX;
    for (uint32_t i = 1; i <= TT_CUDA_JOURNAL && nearest > 1; i++) {
        const uint64_t *entry = news->journal[(number + i) % TT_CUDA_JOURNAL];
        tt_signature found = {load(&entry[0]), load(&entry[1])};
        uint32_t ahead = (uint32_t)(found.call >> 32) - number;
        if (load(&entry[2]) == TT_JOURNAL_CHECK(found.count, found.call) && ahead > 0 &&
            ahead < nearest) {
            nearest = ahead;
            *signature = found;
        }
    }
    return nearest < INT32_MAX;
}

/* False for a block that moves, and for a report that is being written. */
static bool read_stall(const tt_cuda_stall *report, tt_kernel_stall *stall)
{
    uint64_t version = load(&report->version);
    *stall = (tt_kernel_stall){.position = load(&report->position),
                               .looks = version / 2,
                               .signature = {load(&report->count), load(&report->call)},
                               .collective = (tt_collective)load(&report->collective),
                               .npeers = (uint32_t)load(&report->npeers),
                               .disagrees = load(&report->disagrees),
                               .theirs = {load(&report->their_count), load(&report->their_call)}};
    for (size_t i = 0; i < TT_CUDA_AWAITED; i++)
        stall->peers[i] = (int)load(&report->peers[i]);
    return stall->position && version % 2 == 0 && version == load(&report->version);
}

static int urgency(const tt_kernel_stall *stall)
{
    return 1 + (stall->npeers > 0) + stall->disagrees;
}

/* A stalled block is soon writing again, so it takes a few tries to be sure of the first one. */
bool tt_cuda_stalled(tt_device *device, tt_kernel_stall *stall)
{
    _Static_assert((int)TT_CUDA_AWAITED == (int)TT_KERNEL_AWAITED, "a report fits");
    const tt_cuda *cuda = (tt_cuda *)device;
    int best = 0;
    for (uint32_t stripe = 0; stripe < TT_MIN(cuda->stripes, TT_CUDA_MAX_STRIPES); stripe++) {
        const tt_cuda_stall *report = &cuda->news->stalls[stripe];
        tt_kernel_stall found;
        bool whole = false;
        for (int tries = 0; tries < 4096 && !whole && load(&report->position); tries++)
            whole = read_stall(report, &found);
        if (whole && urgency(&found) > best) {
            best = urgency(&found);
            *stall = found;
            stall->position = tt_hash(found.position, &stripe, sizeof stripe);
        }
    }
    return best > 0;
}

void tt_cuda_abort(tt_device *device)
{
    store(&((tt_cuda *)device)->news->abort, 1);
}
