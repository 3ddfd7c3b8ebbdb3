/* The proxy's side of what a kernel says of its calls and stalls. */
#include "cuda/internal.h"

bool tt_cuda_is_busy(tt_device *device)
{
    const tt_cuda *cuda = (tt_cuda *)device;
    return cuda->order.in_graphs > 0 || !tt_cuda_has_finished(cuda);
}

bool tt_cuda_call_after(tt_device *device, uint32_t number, tt_signature *signature)
{
    const tt_cuda_news *news = ((tt_cuda *)device)->news;
    uint32_t nearest = INT32_MAX;
    for (uint32_t i = 1; i <= TT_CUDA_JOURNAL && nearest > 1; i++) {
        const uint64_t *entry = news->journal[(number + i) % TT_CUDA_JOURNAL];
        tt_signature found = {tt_pinned_load(&entry[0]), tt_pinned_load(&entry[1])};
        uint32_t ahead = (uint32_t)(found.call >> 32) - number;
        if (tt_pinned_load(&entry[2]) == TT_JOURNAL_CHECK(found.count, found.call) && ahead > 0 &&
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
    uint64_t version = tt_pinned_load(&report->version);
    *stall = (tt_kernel_stall){
        .position = tt_pinned_load(&report->position),
        .looks = version / 2,
        .signature = {tt_pinned_load(&report->count), tt_pinned_load(&report->call)},
        .collective = (tt_collective)tt_pinned_load(&report->collective),
        .npeers = (uint32_t)tt_pinned_load(&report->npeers),
        .disagrees = tt_pinned_load(&report->disagrees),
        .theirs = {tt_pinned_load(&report->their_count), tt_pinned_load(&report->their_call)}};
    for (size_t i = 0; i < TT_CUDA_AWAITED; i++)
        stall->peers[i] = (int)tt_pinned_load(&report->peers[i]);
    return stall->position && version % 2 == 0 && version == tt_pinned_load(&report->version);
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
    for (uint32_t stripe = 0; stripe < TT_MIN(cuda->head.stripes, TT_CUDA_MAX_STRIPES); stripe++) {
        const tt_cuda_stall *report = &cuda->news->stalls[stripe];
        tt_kernel_stall found;
        bool whole = false;
        for (int tries = 0; tries < 4096 && !whole && tt_pinned_load(&report->position); tries++)
            whole = read_stall(report, &found);
        if (whole && urgency(&found) > best) {
            best = urgency(&found);
            *stall = found;
            stall->position = tt_hash(found.position, &stripe, sizeof stripe);
        }
    }
    return best > 0;
}

bool tt_cuda_refused(tt_device *device, tt_bad_choice *bad)
{
    const uint64_t *refusal = ((tt_cuda *)device)->news->refusal;
    bad->nexperts = tt_pinned_load(&refusal[0]);
    bad->token = tt_pinned_load(&refusal[1]);
    bad->expert = (int64_t)tt_pinned_load(&refusal[2]);
    return bad->nexperts > 0;
}

bool tt_cuda_has_quit(tt_device *device)
{
    return tt_pinned_load(&((tt_cuda *)device)->news->has_quit) != 0;
}

void tt_cuda_give_order(tt_device *device, tt_kernel_order order)
{
    static const uint64_t words[] = {[TT_KERNEL_HOLDS] = TT_ORDER_HOLD,
                                     [TT_KERNEL_QUITS] = TT_ORDER_QUIT,
                                     [TT_KERNEL_TRAPS] = TT_ORDER_TRAP};
    tt_pinned_store(&((tt_cuda *)device)->news->order, words[order]);
}
