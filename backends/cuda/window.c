/* Where things lie in a window, and the trial that a neighbour's can really be reached. */
#include "cuda/internal.h"

#include <string.h>

#define PROGRAM_BYTES (256 * TT_KIB)
#define LEAST_SLOT_BYTES (2 * TT_KIB)

/* Only the channels that small calls use have cells: a collective's first, the one that its later
 * round takes, and that of sends. */
enum { CELL_STRIDE = TT_P2P_CHANNEL / 2, CELL_CHANNELS = 3 };

/* A bank has room for a pair of slots to each neighbour, one for them all, and a little scratch. */
size_t tt_cuda_slot_bytes(int ranks_in_node)
{
    size_t bytes = TT_CUDA_MOST_SLOT_BYTES, slots = TT_CUDA_DEPTH * ((size_t)ranks_in_node + 1);
    while (bytes > LEAST_SLOT_BYTES && bytes * slots > TT_CUDA_BANK_BYTES)
        bytes /= 2;
    return bytes;
}

static size_t ends_bytes(void)
{
    return TT_CUDA_MAX_STRIPES * sizeof(tt_cuda_end);
}

static size_t cells_bytes(const tt_cuda *cuda)
{
    return (size_t)TT_CUDA_MAX_STRIPES * TT_CUDA_DEPTH * 2 * cuda->head.cell_bytes;
}

static tutti_status copy_now(CUstream stream, tt_address to, tt_address from, size_t bytes,
                             tt_error *error)
{
    TT_CU(MemcpyAsync, to, from, bytes, stream);
    TT_CU(StreamSynchronize, stream);
    return TUTTI_OK;
}

tutti_status tt_cuda_copy_now(tt_device *device, void *to, const void *from, size_t bytes,
                              tt_error *error)
{
    tt_cuda *cuda = (tt_cuda *)device;
    TT_CUDA_RETURN_INSIDE(
        cuda->gpu, copy_now(cuda->copy_stream, (uintptr_t)to, (uintptr_t)from, bytes, error));
}

static uint64_t stamp_of(int rank)
{
    return tt_hash(TT_HASH_SEED, &rank, sizeof rank);
}

/* Its copies go through the spill area, which no launch uses yet. */
tutti_status tt_cuda_window_make(tt_cuda *cuda, tt_error *error)
{
    tt_cuda_window *w = &cuda->window;
    size_t others = (size_t)TT_MAX(cuda->nneighbours - 1, 0);
    w->ends = tt_align_up(sizeof(tt_cuda_state), TT_CUDA_PAGE);
    w->cells = w->ends + others * TT_CHANNELS * ends_bytes();
    w->programs = w->cells + others * CELL_CHANNELS * cells_bytes(cuda);
    TT_TRY(tt_cuda_take(cuda, w->programs + PROGRAM_BYTES, &w->export, error));
    w->base = w->export->segment.base;
    cuda->program_room = w->base + w->programs;
    cuda->program_room_end = w->base + w->export->segment.bytes;
    TT_CU(MemsetD8Async, w->base, 0, w->programs, cuda->side_stream);
    uint64_t stamp = stamp_of(cuda->params.rank);
    memcpy(cuda->spill, &stamp, sizeof stamp);
    return copy_now(cuda->side_stream, TT_CUDA_STATE(w->base, stamp), (uintptr_t)cuda->spill,
                    sizeof stamp, error);
}

tutti_status tt_cuda_window_open(tt_cuda *cuda, tt_error *error)
{
    memcpy(cuda->spill, &cuda->head, sizeof cuda->head);
    return copy_now(cuda->side_stream, cuda->window.base, (uintptr_t)cuda->spill, sizeof cuda->head,
                    error);
}

/* By a kernel, since a copy engine may get through where a multiprocessor does not. */
static tutti_status copy_word(const tt_cuda *cuda, tt_address to, tt_address from, tt_error *error)
{
    tt_cuda_copy copy = {to, from, .rows = 1, .row_bytes = sizeof(uint64_t)};
    return tt_cuda_launch_copy(cuda, copy, cuda->side_stream, error);
}

static uint64_t match_stamps(const tt_cuda *cuda)
{
    uint64_t matches = 0;
    for (int i = 0; i < cuda->nneighbours; i++)
        matches |= (uint64_t)(((uint64_t *)cuda->spill)[i] == stamp_of(cuda->neighbours[i].rank))
                   << i;
    return matches;
}

/* Some bridges and IOMMUs drop traffic between GPUs that the driver says can reach each other. */
tutti_status tt_cuda_try_neighbours(tt_cuda *cuda, uint64_t *read, tt_error *error)
{
    uint64_t *seen = memset(cuda->spill, 0, TT_CUDA_MAX_PEERS * sizeof *seen);
    for (int i = 0; i < cuda->nneighbours; i++) {
        tt_address window = cuda->neighbours[i].window;
        if (!window || !cuda->neighbours[i].pool)
            continue;
        TT_TRY(copy_word(cuda, TT_CUDA_STATE(window, stamps) + sizeof *seen * (size_t)cuda->place,
                         TT_CUDA_STATE(cuda->window.base, stamp), error));
        TT_TRY(copy_word(cuda, (uintptr_t)&seen[i], TT_CUDA_STATE(window, stamp), error));
    }
    TT_CU(StreamSynchronize, cuda->side_stream);
    *read = match_stamps(cuda);
    return TUTTI_OK;
}

tutti_status tt_cuda_check_neighbours(tt_cuda *cuda, uint64_t *written, tt_error *error)
{
    TT_TRY(copy_now(cuda->side_stream, (uintptr_t)cuda->spill,
                    TT_CUDA_STATE(cuda->window.base, stamps), TT_CUDA_MAX_PEERS * sizeof(uint64_t),
                    error));
    *written = match_stamps(cuda);
    return TUTTI_OK;
}

/* `other`'s place in `owner`'s window, which has none for its owner. */
static size_t among_others(int owner, int other)
{
    return (size_t)(other - (other > owner));
}

/* -1 for a rank that is reached through the proxy. */
static int place_of(const tt_cuda *cuda, int rank)
{
    for (int place = 0; place < cuda->nneighbours; place++)
        if (cuda->neighbours[place].rank == rank && cuda->neighbours[place].direct)
            return place;
    return -1;
}

/* A send has one link to keep busy, where a collective has one to each neighbour. */
size_t tt_cuda_send_bytes(const tt_device *device, int peer)
{
    const tt_cuda *cuda = (const tt_cuda *)device;
    return TT_MAX(cuda->message_bytes, place_of(cuda, peer) >= 0 ? TT_CUDA_MOST_SLOT_BYTES : 0);
}

bool tt_cuda_bind_direct(const tt_cuda *cuda, uint32_t channel, tt_cuda_link *link)
{
    int place = place_of(cuda, (int)link->peer);
    if (place < 0 || channel >= TT_CHANNELS)
        return false;
    const tt_cuda_neighbour *n = &cuda->neighbours[place];
    const tt_cuda_window *w = &cuda->window;
    size_t own = among_others(cuda->place, place), far = among_others(place, cuda->place);
    link->own = w->base + w->ends + (own * TT_CHANNELS + channel) * ends_bytes();
    link->far = n->window + w->ends + (far * TT_CHANNELS + channel) * ends_bytes();
    if (channel % CELL_STRIDE == 0) {
        size_t index = (link->sends ? far : own) * CELL_CHANNELS + channel / CELL_STRIDE;
        link->cells = (link->sends ? n->window : w->base) + w->cells + index * cells_bytes(cuda);
    }
    link->column = (uint8_t)n->peer;
    link->shift = n->shift;
    return true;
}
