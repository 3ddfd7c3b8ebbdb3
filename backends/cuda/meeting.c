/* Ranks show their GPUs, connect to their neighbours, and have those map their windows and pools.
 * Then they try that out, and agree on which pairs it worked for. */
#include "cuda/internal.h"

#include <string.h>

#define ANSWER_SECONDS 30.0
/* A lone rank's tile gives each of the 15 warps of workers the same number of pieces. */
#define LONE_MESSAGE_BYTES (240 * TT_KIB)

/* A flagged message takes twice its size on the wire. Past this part of a slot, that costs more
 * than the fence and the round trip that it saves. */
enum { SLOT_TO_CELL = 8 };
/* Some algorithms send half as many chunks as there are ranks, of a cache line each at least. */
enum { MESSAGE_BYTES_A_RANK = TT_CACHE_LINE / 2 };

typedef struct card {
    tt_cuda_contact contact; /* all zeros from a rank without a kernel */
    CUuuid uuid;
    int32_t node;
    uint32_t blocks;
    uint64_t window, pool;             /* the exports' numbers */
    uint64_t connected, read, written; /* a bit for each neighbour */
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
    mine->contact = cuda->gpu->exchange.contact;
    mine->node = cuda->params.node;
    TT_CU(DeviceGetUuid, &mine->uuid, cuda->gpu->device);
    return cuda->params.nranks > 1 ? tt_cuda_gpu_equip(cuda->gpu, cuda->side_stream, error)
                                   : TUTTI_OK;
}

/* A node with too many has the proxy carry everything. */
static void find_neighbours(tt_cuda *cuda, const tt_kernel_card *all, card *mine)
{
    int count = 0;
    for (int rank = 0; rank < cuda->params.nranks; rank++) {
        card other = read_card(all, rank);
        if (!other.contact.name || other.node != mine->node)
            continue;
        if (rank == cuda->params.rank)
            cuda->place = count;
        if (count < TT_CUDA_MAX_PEERS)
            cuda->neighbours[count] = (tt_cuda_neighbour){.rank = rank, .peer = -1};
        count++;
    }
    cuda->nneighbours = count <= TT_CUDA_MAX_PEERS ? count : 0;
    for (int i = 0; i < cuda->nneighbours && !cuda->settings.no_peer_access; i++) {
        tt_cuda_neighbour *n = &cuda->neighbours[i];
        if (i != cuda->place)
            n->peer = tt_cuda_exchange_connect(cuda->gpu, read_card(all, n->rank).contact);
        mine->connected |= (uint64_t)(n->peer >= 0) << i;
    }
}

/* A block takes a multiprocessor, and the blocks of all ranks on a GPU may have to be resident at
 * once: those of threads do, and under MPS those of processes. Together they take half at most. */
static tutti_status share_out_blocks(tt_cuda *cuda, const tt_kernel_card *all, card *mine,
                                     tt_error *error)
{
    tt_cuda_gpu *gpu = cuda->gpu;
    int sharers = 0, threads = 0, siblings = 0;
    for (int rank = 0; rank < cuda->params.nranks; rank++) {
        card other = read_card(all, rank);
        bool shares = other.contact.name && !memcmp(&other.uuid, &mine->uuid, sizeof mine->uuid);
        sharers += shares;
        siblings += other.contact.process == mine->contact.process;
        threads += shares && other.contact.process == mine->contact.process;
    }
    if (threads > gpu->multiprocessors)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "%d ranks of one process are on cuda:%d, which can run %d at once", threads,
                       gpu->ordinal, gpu->multiprocessors);
    pthread_mutex_lock(&gpu->lock);
    cuda->user.has_siblings = siblings > 1;
    pthread_mutex_unlock(&gpu->lock);
    int most = cuda->settings.blocks ? cuda->settings.blocks : TT_CUDA_MAX_STRIPES;
    int share = gpu->multiprocessors / 2 / TT_MAX(sharers, 1);
    mine->blocks = (uint32_t)TT_MAX(TT_MIN(share, most), 1);
    return TUTTI_OK;
}

/* A node is named by its lowest rank. */
static int count_largest_node(const tt_kernel_card *all, int nranks, int *sizes)
{
    int largest = 0;
    for (int rank = 0; rank < nranks; rank++) {
        card other = read_card(all, rank);
        if (other.contact.name && other.node >= 0 && other.node < nranks &&
            ++sizes[other.node] > largest)
            largest = sizes[other.node];
    }
    return largest;
}

static tutti_status make_window(tt_cuda *cuda, const tt_kernel_card *all, card *mine,
                                tt_error *error)
{
    int *sizes = calloc((size_t)cuda->params.nranks, sizeof *sizes);
    if (!sizes)
        return tt_fail_memory(error);
    cuda->message_bytes = tt_cuda_slot_bytes(count_largest_node(all, cuda->params.nranks, sizes));
    free(sizes);
    cuda->head.cell_bytes = (uint32_t)cuda->message_bytes / SLOT_TO_CELL;
    TT_TRY(share_out_blocks(cuda, all, mine, error));
    find_neighbours(cuda, all, mine);
    TT_TRY(tt_cuda_window_make(cuda, error));
    mine->window = cuda->window.export->number;
    mine->pool = cuda->gpu->pool ? cuda->gpu->pool->number : 0;
    return TUTTI_OK;
}

static bool is_connected(const tt_cuda *cuda, const tt_kernel_card *all, int i)
{
    const tt_cuda_neighbour *n = &cuda->neighbours[i];
    return n->peer >= 0 && read_card(all, n->rank).connected >> cuda->place & 1;
}

/* A neighbour that does not answer is left to the proxy, and the meeting finds out if it has died.
 */
static void have_mapped(tt_cuda *cuda, const tt_kernel_card *all)
{
    tt_cuda_gpu *gpu = cuda->gpu;
    uint64_t peers = 0;
    for (int i = 0; i < cuda->nneighbours; i++)
        if (is_connected(cuda, all, i))
            peers |= UINT64_C(1) << cuda->neighbours[i].peer;
    double seconds = TT_MIN(ANSWER_SECONDS, cuda->params.timeout);
    tt_cuda_export *exports[] = {cuda->window.export, gpu->pool};
    for (size_t e = 0; peers && e < TT_LENGTH(exports); e++)
        tt_cuda_export_offer(gpu, exports[e], peers);
    for (double start = tt_now(); peers && tt_now() < start + seconds && !*cuda->params.failed;) {
        uint64_t silent = 0;
        pthread_mutex_lock(&gpu->lock);
        for (size_t e = 0; e < TT_LENGTH(exports); e++)
            silent |= exports[e]->offered & ~exports[e]->answered;
        pthread_mutex_unlock(&gpu->lock);
        if ((peers &= silent))
            tt_nap(1e-4 + (tt_now() - start) / 16);
    }
}

/* Where this rank sees a peer's export, which it then holds. One of its own context needs no
 * mapping.
 */
static tutti_status locate(tt_cuda *cuda, int peer, uint64_t number, tt_address *address,
                           tt_error *error)
{
    tt_cuda_gpu *gpu = cuda->gpu;
    pthread_mutex_lock(&gpu->lock);
    tt_cuda_import *import = peer > 0 ? tt_cuda_import_find(gpu, (unsigned)peer, number) : NULL;
    tt_cuda_export *export = peer == 0 ? gpu->exports[number % TT_CUDA_ROWS] : NULL;
    bool noted = true;
    if (import && (noted = TT_PUSH(cuda->imports, import))) {
        import->references++;
        *address = import->segment.base;
    } else if (export && export->number == number && export->references > 0 &&
               (noted = TT_PUSH(cuda->exports, export))) {
        export->references++;
        *address = export->segment.base;
    }
    pthread_mutex_unlock(&gpu->lock);
    return noted ? TUTTI_OK : tt_fail_memory(error);
}

static tutti_status try_neighbours(tt_cuda *cuda, const tt_kernel_card *all, card *mine,
                                   tt_error *error)
{
    tt_cuda_gpu *gpu = cuda->gpu;
    for (int i = 0; i < cuda->nneighbours; i++) {
        tt_cuda_neighbour *n = &cuda->neighbours[i];
        if (!is_connected(cuda, all, i) ||
            !(n->shift = tt_pinned_load(&gpu->rows[gpu->pool->row].shifts[n->peer])))
            continue;
        card other = read_card(all, n->rank);
        TT_TRY(locate(cuda, n->peer, other.window, &n->window, error));
        TT_TRY(locate(cuda, n->peer, other.pool, &n->pool, error));
    }
    return tt_cuda_try_neighbours(cuda, &mine->read, error);
}

/* Returns how many ranks are left to the proxy. */
static size_t find_direct(tt_cuda *cuda, const tt_kernel_card *all, const card *mine)
{
    const tt_kernel_params *p = &cuda->params;
    size_t proxied = (size_t)p->nranks - 1;
    for (int i = 0; i < cuda->nneighbours; i++) {
        tt_cuda_neighbour *n = &cuda->neighbours[i];
        card other = read_card(all, n->rank);
        n->direct =
            (mine->read & mine->written) >> i & (other.read & other.written) >> cuda->place & 1;
        proxied -= n->direct;
        if (n->direct)
            cuda->peers |= UINT64_C(1) << n->peer;
        else if (i != cuda->place && p->logs)
            tt_log_print(p->rank, p->nranks, "reaches the GPU of rank %d through the proxy: %s",
                         n->rank,
                         cuda->settings.no_peer_access ? "TUTTI_PEER_ACCESS is 0"
                         : n->window                   ? "a trial of peer access failed"
                                                       : "its memory cannot be mapped");
    }
    return proxied;
}

/* A host's executor takes tiles one after another, and has the transports' messages. A lone rank
 * waits for nobody, so it may fill the GPU. */
static void settle_shape(tt_cuda *cuda, const tt_kernel_card *all)
{
    size_t nranks = (size_t)cuda->params.nranks;
    uint32_t blocks = TT_CUDA_MAX_STRIPES;
    for (size_t rank = 0; rank < nranks; rank++)
        blocks = TT_MIN(blocks, read_card(all, (int)rank).blocks);
    size_t widest = (size_t)1 << tt_log2_up(nranks * MESSAGE_BYTES_A_RANK);
    cuda->message_bytes = TT_MIN(TT_MAX(cuda->message_bytes, widest), cuda->params.message_bytes);
    if (nranks == 1) {
        blocks = (uint32_t)cuda->gpu->multiprocessors;
        cuda->message_bytes = LONE_MESSAGE_BYTES;
    }
    if (blocks > 0)
        cuda->shape = (tt_kernel_shape){(int)blocks, cuda->message_bytes, cuda->head.cell_bytes,
                                        TT_MAX(cuda->message_bytes, TT_CUDA_MOST_SLOT_BYTES)};
    else
        cuda->message_bytes = cuda->params.message_bytes;
    cuda->head.stripes = TT_MAX(blocks, 1);
}

static tutti_status settle(tt_cuda *cuda, const tt_kernel_card *all, const card *mine,
                           tt_error *error)
{
    const tt_kernel_params *p = &cuda->params;
    tt_cuda_gpu *gpu = cuda->gpu;
    size_t proxied = find_direct(cuda, all, mine);
    settle_shape(cuda, all);
    tt_cuda_head *head = &cuda->head;
    head->news = (uintptr_t)cuda->news;
    head->rows = (uintptr_t)gpu->rows;
    head->pool = p->nranks > 1 ? gpu->pool->segment.base : 0;
    head->banks = (uint32_t)gpu->multiprocessors;
    head->relay_bytes = TT_MIN(head->stripes, TT_CUDA_MAX_STRIPES) * (uint32_t)cuda->message_bytes;
    if (p->logs)
        tt_log_print(
            p->rank, p->nranks,
            "uses up to %u blocks of cuda:%d with messages of up to %zu bytes, and reaches "
            "%zu ranks through the proxy",
            head->stripes, gpu->ordinal, cuda->message_bytes, proxied);
    return tt_cuda_window_open(cuda, error);
}

/* A card keeps what earlier rounds wrote on it. */
static tutti_status take_round(tt_cuda *cuda, int round, const tt_kernel_card *all,
                               tt_kernel_card *shown, tt_error *error)
{
    _Static_assert(TT_KERNEL_ROUNDS == 5, "each round has its case");
    card mine = read_card(all, cuda->params.rank);
    if (round == 0)
        TT_TRY(show_gpu(cuda, &mine, error));
    else if (round == 1)
        TT_TRY(make_window(cuda, all, &mine, error));
    else if (round == 2)
        have_mapped(cuda, all);
    else if (round == 3)
        TT_TRY(try_neighbours(cuda, all, &mine, error));
    else if (round == 4)
        TT_TRY(tt_cuda_check_neighbours(cuda, &mine.written, error));
    else
        TT_TRY(settle(cuda, all, &mine, error));
    memcpy(shown, &mine, sizeof mine);
    return TUTTI_OK;
}

tutti_status tt_cuda_meet(tt_device *device, const tt_kernel_params *params, int round,
                          const tt_kernel_card *all, tt_kernel_card *mine, tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    cuda->params = *params;
    TT_CUDA_RETURN_INSIDE(cuda->gpu, take_round(cuda, round, all, mine, error));
}
