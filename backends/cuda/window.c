/* A window is a rank's one allocation that its neighbours write: by pointer inside a process, and
 * through IPC between processes. Ranks show their GPUs, then their windows, then which of those
 * they could map. */
#include "cuda/internal.h"
#include "posix/identity.h"

#include <string.h>

#define QUEUE_BUDGET (256 * TT_MIB)
/* Smaller slots than the transports' messages leave room for more stripes. */
#define STRIPE_SLOT_BYTES (32 * TT_KIB)
#define ARENA_BYTES (128 * TT_MIB)
/* The driver packs smaller allocations together, and a handle would expose them all. */
#define GRANULE (2 * TT_MIB)

typedef struct card {
    uint64_t process; /* never 0 */
    union {
        struct {
            CUuuid uuid;
            int32_t node, multiprocessors;
        };
        struct {
            CUipcMemHandle handle;
            tt_address window;
            CUcontext context;
            CUdevice gpu;
            bool exported;
        };
        struct {
            uint64_t mapped; /* a bit for each neighbour */
            bool maps_all;   /* of the communicator's ranks */
        };
    };
} card;

_Static_assert(sizeof(card) <= sizeof(tt_kernel_card), "a card fits");

static card read_card(const tt_kernel_card *all, int rank)
{
    card c;
    memcpy(&c, &all[rank], sizeof c);
    return c;
}

static tutti_status show_gpu(tt_cuda *cuda, card *mine, tt_error *error)
{
    mine->node = cuda->params.node;
    mine->multiprocessors = cuda->multiprocessors;
    TT_CU(DeviceGetUuid, &mine->uuid, cuda->gpu);
    return TUTTI_OK;
}

/* A node with too many has the proxy carry everything. */
static void find_neighbours(tt_cuda *cuda, const tt_kernel_card *all)
{
    int count = 0;
    for (int rank = 0; rank < cuda->params.nranks; rank++) {
        card other = read_card(all, rank);
        if (!other.process || other.node != cuda->params.node)
            continue;
        if (rank == cuda->params.rank)
            cuda->place = count;
        if (count < TT_CUDA_MAX_NEIGHBOURS)
            cuda->neighbours[count] = (tt_cuda_neighbour){.rank = rank};
        count++;
    }
    cuda->nneighbours = count <= TT_CUDA_MAX_NEIGHBOURS ? count : 0;
    for (int i = 0; i < cuda->nneighbours; i++)
        cuda->neighbours[i].nearby = read_card(all, cuda->neighbours[i].rank).process ==
                                     read_card(all, cuda->params.rank).process;
}

static int count_sharers(const tt_kernel_card *all, int nranks, card c)
{
    int count = 0;
    for (int rank = 0; rank < nranks; rank++) {
        card other = read_card(all, rank);
        count += other.process == c.process && !memcmp(&other.uuid, &c.uuid, sizeof c.uuid);
    }
    return count;
}

static size_t count_queues(const tt_cuda *cuda)
{
    return (size_t)TT_MAX(cuda->nneighbours - 1, 0) * TT_CHANNELS;
}

/* The same on all ranks. A block takes a multiprocessor, and the blocks of all ranks of a process
 * must be resident at once, so together they take half of a GPU at most. */
static size_t count_stripes(const tt_cuda *cuda, const tt_kernel_card *all)
{
    int nranks = cuda->params.nranks;
    if (cuda->nneighbours < nranks || count_queues(cuda) == 0)
        return 1;
    size_t stripe_bytes = count_queues(cuda) * TT_CUDA_DEPTH * STRIPE_SLOT_BYTES;
    size_t stripes = TT_MIN(QUEUE_BUDGET / stripe_bytes, TT_CUDA_MAX_STRIPES);
    for (int rank = 0; rank < nranks; rank++) {
        card other = read_card(all, rank);
        size_t share = (size_t)(other.multiprocessors / 2 / count_sharers(all, nranks, other));
        stripes = TT_MIN(stripes, share);
    }
    return TT_MAX(stripes, 1);
}

static tutti_status make_window(tt_cuda *cuda, const tt_kernel_card *all, card *mine,
                                tt_error *error)
{
    int sharers = count_sharers(all, cuda->params.nranks, read_card(all, cuda->params.rank));
    if (sharers > cuda->multiprocessors)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "%d ranks of one process are on cuda:%d, which can run %d at once", sharers,
                       cuda->ordinal, cuda->multiprocessors);
    cuda->shares_gpu = sharers > 1;
    find_neighbours(cuda, all);
    bool exports = false;
    for (int i = 0; i < cuda->nneighbours; i++)
        exports |= !cuda->neighbours[i].nearby;
    if (cuda->nneighbours > 1)
        TT_TRY(tt_cuda_appear(cuda, error));

    tt_cuda_window *w = &cuda->window;
    w->stripes = count_stripes(cuda, all);
    size_t ends = count_queues(cuda) * w->stripes;
    w->state = ends * TT_CUDA_END_BYTES;
    w->slots = tt_align_up(w->state + sizeof(tt_cuda_state), 4096);
    w->queue_bytes =
        TT_CUDA_DEPTH * TT_MAX(w->stripes * STRIPE_SLOT_BYTES, cuda->params.message_bytes);
    w->arena = tt_align_up(w->slots + count_queues(cuda) * w->queue_bytes, GRANULE);
    w->arena_bytes = exports && cuda->memory == TT_COARSE ? ARENA_BYTES : 0;
    TT_TRY(tt_cuda_allocate(cuda, w->arena + w->arena_bytes, TT_COARSE, &w->base, error));
    TT_CU(MemsetD8Async, w->base, 0, w->slots, cuda->own_stream);
    TT_CU(StreamSynchronize, cuda->own_stream);
    mine->window = w->base;
    mine->context = cuda->context;
    mine->gpu = cuda->gpu;
    mine->exported = exports && tt_cu.IpcGetMemHandle(&mine->handle, w->base) == CUDA_SUCCESS;
    return TUTTI_OK;
}

/* A process cannot open its own handle. Returns 0 where there is no peer access. */
static tt_address map_window(const tt_cuda *cuda, const card *other, bool nearby)
{
    CUdeviceptr mapped = 0;
    if (!nearby)
        return other->exported &&
                       tt_cu.IpcOpenMemHandle(&mapped, other->handle,
                                              CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) == CUDA_SUCCESS
                   ? mapped
                   : 0;
    if (other->context == cuda->context)
        return other->window;
    int can = 0;
    if (tt_cu.DeviceCanAccessPeer(&can, cuda->gpu, other->gpu) != CUDA_SUCCESS || !can)
        return 0;
    CUresult result = tt_cu.CtxEnablePeerAccess(other->context, 0);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
               ? other->window
               : 0;
}

static tutti_status map_windows(tt_cuda *cuda, const tt_kernel_card *all, card *mine)
{
    for (int i = 0; i < cuda->nneighbours; i++) {
        tt_cuda_neighbour *neighbour = &cuda->neighbours[i];
        card other = read_card(all, neighbour->rank);
        neighbour->window = map_window(cuda, &other, neighbour->nearby);
        mine->mapped |= (uint64_t)(neighbour->window != 0) << i;
    }
    mine->maps_all = __builtin_popcountll(mine->mapped) == cuda->params.nranks;
    return TUTTI_OK;
}

/* The proxy's links have one stripe, and a tile takes the same stripe on all ranks. A lone rank
 * waits for nobody, so it may fill the GPU. */
static tutti_status settle(tt_cuda *cuda, const tt_kernel_card *all, tt_error *error)
{
    size_t nranks = (size_t)cuda->params.nranks, proxied = nranks - 1;
    for (int i = 0; i < cuda->nneighbours; i++) {
        tt_cuda_neighbour *neighbour = &cuda->neighbours[i];
        neighbour->direct = i != cuda->place && neighbour->window &&
                            read_card(all, neighbour->rank).mapped >> cuda->place & 1;
        proxied -= neighbour->direct;
    }
    cuda->stripes = (uint32_t)(nranks == 1 ? (size_t)cuda->multiprocessors : cuda->window.stripes);
    for (size_t rank = 0; rank < nranks; rank++)
        if (!read_card(all, (int)rank).maps_all)
            cuda->stripes = 1;
    cuda->slot_bytes = cuda->stripes > 1 ? STRIPE_SLOT_BYTES : cuda->params.message_bytes;
    size_t messages = nranks == 1 ? 8 : TT_MAX(64, 4 * nranks);
    cuda->stripe_scratch_bytes = TT_MIN(messages * cuda->slot_bytes, 256 * TT_MIB);
    TT_TRY(tt_cuda_allocate(cuda, cuda->stripes * cuda->stripe_scratch_bytes, TT_COARSE,
                            &cuda->scratch, error));
    TT_TRY(tt_cuda_pin(cuda, proxied, error));
    return tt_cuda_warm_up(cuda, error);
}

static tutti_status take_round(tt_cuda *cuda, int round, const tt_kernel_card *all,
                               tt_kernel_card *shown, tt_error *error)
{
    card mine;
    memset(&mine, 0, sizeof mine);
    mine.process = tt_process_id() | 1;
    TT_TRY(round == 0   ? show_gpu(cuda, &mine, error)
           : round == 1 ? make_window(cuda, all, &mine, error)
           : round == 2 ? map_windows(cuda, all, &mine)
                        : settle(cuda, all, error));
    memcpy(shown, &mine, sizeof mine);
    return TUTTI_OK;
}

tutti_status tt_cuda_meet(tt_device *device, const tt_kernel_params *params, int round,
                          const tt_kernel_card *all, tt_kernel_card *mine, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    cuda->params = *params;
    TT_CUDA_RETURN_INSIDE(cuda, take_round(cuda, round, all, mine, error));
}

const tt_cuda_neighbour *tt_cuda_direct(const tt_cuda *cuda, int rank)
{
    for (int i = 0; i < cuda->nneighbours; i++)
        if (cuda->neighbours[i].rank == rank)
            return cuda->neighbours[i].direct ? &cuda->neighbours[i] : NULL;
    return NULL;
}

/* A place among the queues in `owner`'s window, each of which has all stripes. */
static size_t queue_of(int owner, int other, uint32_t channel)
{
    return (size_t)(other - (other > owner)) * TT_CHANNELS + channel;
}

void tt_cuda_bind_direct(const tt_cuda *cuda, const tt_cuda_neighbour *peer, uint32_t channel,
                         bool sends, tt_cuda_operand *operand)
{
    const tt_cuda_window *w = &cuda->window;
    int place = (int)(peer - cuda->neighbours);
    size_t own = queue_of(cuda->place, place, channel);
    size_t far = queue_of(place, cuda->place, channel);
    operand->address = w->base + own * w->stripes * TT_CUDA_END_BYTES;
    operand->far = peer->window + far * w->stripes * TT_CUDA_END_BYTES;
    operand->slots =
        w->slots + (sends ? peer->window + far * w->queue_bytes : w->base + own * w->queue_bytes);
    operand->origin = peer->nearby ? 0 : sends ? w->base : peer->window;
}
