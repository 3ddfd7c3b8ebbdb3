/* What all communicators of a process share in one CUDA context, however they were made: the
 * kernels, the pool of banks, and the memory that it and other contexts have shown each other. */
#pragma once

#include "base/list.h"
#include "cuda/driver.h"
#include "cuda/kernel/workspace.h"
#include "ports/device.h"
#include "ports/platform.h"

#include <pthread.h>

enum { TT_CUDA_ROWS = 4096 }; /* exports at once; the first is never used */

/* The interpreters come first, by kind. */
enum { TT_COPY_KERNEL = TT_CUDA_KINDS, TT_ROUTING_KERNEL, TT_CUDA_KERNELS };

typedef struct tt_cuda_gpu tt_cuda_gpu;

/* Something to free once no kernel can touch it. */
typedef struct tt_cuda_garbage {
    struct tt_cuda_garbage *next;
    void (*clear)(tt_cuda_gpu *gpu, struct tt_cuda_garbage *garbage);
} tt_cuda_garbage;

/* A mapping of physical memory, which lasts while any process has one. */
typedef struct tt_cuda_segment {
    tt_address base;
    size_t bytes;
    CUmemGenericAllocationHandle handle;
} tt_cuda_segment;

typedef struct tt_cuda_chunk {
    char *memory;
    size_t bytes, used;
} tt_cuda_chunk;

typedef struct tt_cuda_pinned {
    char *memory;
    size_t bytes;
} tt_cuda_pinned;

/* An allocation that peers may map: a segment of the library's, or one of the user's. */
typedef struct tt_cuda_export {
    tt_cuda_garbage garbage;
    tt_cuda_segment segment;
    uint64_t buffer; /* the driver's id of the user's allocation, or 0 */
    CUipcMemHandle handle;
    uint64_t number;             /* never used twice */
    unsigned references, unsent; /* the second of them are offers that have yet to go */
    uint16_t row;                /* 0: there was none left, so it stays private */
    bool listed;                 /* it can be found by its address */
    bool withdrawn;              /* it only waits for peers to let go */
    uint64_t offered, answered;  /* a bit for each peer */
} tt_cuda_export;

typedef enum tt_cuda_import_kind {
    TT_BY_DESCRIPTOR,
    TT_BY_HANDLE,
    TT_BY_POINTER
} tt_cuda_import_kind;

/* A peer's export, mapped here. */
typedef struct tt_cuda_import {
    tt_cuda_garbage garbage;
    tt_dlist node; /* in its peer, until that withdraws it */
    tt_cuda_segment segment;
    tt_cuda_import_kind kind;
    uint64_t exporter, number;
    unsigned references;
} tt_cuda_import;

/* How other contexts of this host find one. */
typedef struct tt_cuda_contact {
    uint64_t name; /* of its socket; never 0 */
    uint64_t token;
    uint64_t process;
} tt_cuda_contact;

typedef struct tt_cuda_peer {
    tt_cuda_contact contact;
    int socket;          /* -1 once it has gone */
    unsigned references; /* by communicators */
    tt_dlist imports, outbox;
} tt_cuda_peer;

/* A communicator, as the sweeper sees it. */
typedef struct tt_cuda_user {
    tt_dlist node;
    const tt_cuda_news *news;
    _Atomic uint32_t launches; /* the number of the latest that was not in a graph */
    bool has_siblings;         /* other ranks in this process */
    uint32_t awaited_number;
    uint64_t awaited_end;
} tt_cuda_user;

struct tt_cuda_gpu {
    tt_cuda_gpu *next;
    unsigned references;
    CUdevice device;
    int ordinal, multiprocessors;
    CUcontext context;
    bool retained;      /* the context is the primary one */
    bool orders_writes; /* a kernel sees what a NIC wrote before the host said so */
    CUkernel kernels[TT_CUDA_KERNELS];
    CUfunction functions[TT_CUDA_KERNELS];
    unsigned threads;
    CUmemAllocationProp properties;
    size_t granule;
    tt_cuda_row *rows; /* pinned */

    pthread_mutex_t setup; /* for the two below, which the first communicator with peers makes */
    tt_cuda_export *pool;
    struct {
        tt_cuda_contact contact;
        int socket, bell;
        tt_thread thread;
        bool started;
        _Atomic bool stopping;
    } exchange;

    pthread_mutex_t lock;                  /* for the rest. Nobody calls the driver under it */
    tt_cuda_peer peers[TT_CUDA_MAX_PEERS]; /* the first is this one itself */
    tt_cuda_export *exports[TT_CUDA_ROWS];
    void *exports_by_address, *buffers; /* search trees */
    uint64_t exported;
    size_t closing;   /* exports that have ended, but that peers may still map */
    uint64_t overdue; /* the last that they were waited for */
    tt_dlist users;
    tt_cuda_export *slab; /* that small buffers are cut from */
    size_t slab_used;
    tt_dlist spare_buffers;
    struct {
        TT_VECTOR(tt_cuda_chunk) chunks;
        TT_VECTOR(tt_cuda_pinned) spares;
        tt_cuda_garbage refill; /* has its function only while the sweeper has it */
    } pinned;
    struct {
        tt_cuda_garbage *garbage;
        bool busy, started;
        _Atomic bool stopping;
        pthread_cond_t fed;
        tt_thread thread;
    } sweeper;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TT_EACH_PEER(p, mask)                                                                      \
    for (uint64_t p##_left = (mask), p;                                                            \
         p##_left && (p = (uint64_t)__builtin_ctzll(p##_left), true); p##_left &= p##_left - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* gpu.c. Without a context it is the device's primary one. The last close frees all at once. */
tutti_status tt_cuda_gpu_open(tt_cuda_gpu **gpu, int ordinal, CUcontext context, tt_error *error);
void tt_cuda_gpu_close(tt_cuda_gpu *gpu);
/* Makes the pool and starts the exchange, unless that has been done. */
tutti_status tt_cuda_gpu_equip(tt_cuda_gpu *gpu, CUstream stream, tt_error *error);

/* What a thread had before it entered. */
typedef struct tt_cuda_visit {
    CUstreamCaptureMode mode;
    bool pushed;
} tt_cuda_visit;

/* Makes the context current, and keeps any capture from forbidding our calls. */
static inline tutti_status tt_cuda_enter(const tt_cuda_gpu *gpu, tt_cuda_visit *visit,
                                         tt_error *error)
{
    CUcontext current = NULL;
    tt_cu.CtxGetCurrent(&current);
    *visit = (tt_cuda_visit){CU_STREAM_CAPTURE_MODE_RELAXED, current != gpu->context};
    if (visit->pushed)
        TT_CU(CtxPushCurrent, gpu->context);
    tt_cu.ThreadExchangeStreamCaptureMode(&visit->mode);
    return TUTTI_OK;
}

static inline void tt_cuda_leave(tt_cuda_visit *visit)
{
    tt_cu.ThreadExchangeStreamCaptureMode(&visit->mode);
    if (visit->pushed)
        tt_cu.CtxPopCurrent(&(CUcontext){NULL});
}

/* Evaluates `call` between the two, and returns its status. */
#define TT_CUDA_RETURN_INSIDE(gpu, call)                                                           \
    do {                                                                                           \
        tt_cuda_visit visit;                                                                       \
        TT_TRY(tt_cuda_enter(gpu, &visit, error));                                                 \
        tutti_status inside = (call);                                                              \
        tt_cuda_leave(&visit);                                                                     \
        return inside;                                                                             \
    } while (0)

/* Pinned words that a kernel shares. These pair with its fences and its acquiring loads. */
static inline uint64_t tt_pinned_load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline void tt_pinned_store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

/* Functions that call the driver are called inside the context, unless they take a tt_device. */

/* segment.c. Unlike cuMemAlloc, making a segment never waits for a kernel. */
tutti_status tt_cuda_segment_make(tt_cuda_gpu *gpu, size_t bytes, tt_cuda_segment *segment,
                                  tt_error *error);
/* Leaves the descriptor with the caller. */
bool tt_cuda_segment_import(const tt_cuda_gpu *gpu, int descriptor, size_t bytes,
                            tt_cuda_segment *segment);
void tt_cuda_segment_free(tt_cuda_segment *segment);
/* Managed or pinned memory, which the GPU sees at the host's address. */
tutti_status tt_cuda_map_host(const tt_cuda_gpu *gpu, size_t bytes, tt_memory_kind kind,
                              void **memory, tt_error *error);

/* pinned.c. Giving back calls no driver, and is fine for a piece that has no memory. */
tutti_status tt_cuda_pinned_take(tt_cuda_gpu *gpu, size_t bytes, tt_cuda_pinned *piece,
                                 tt_error *error);
void tt_cuda_pinned_give(tt_cuda_gpu *gpu, tt_cuda_pinned *piece);
void tt_cuda_pinned_free(tt_cuda_gpu *gpu);

/* buffers.c. When the sweeper has stopped. */
void tt_cuda_free_slabs(tt_cuda_gpu *gpu);

/* export.c. Each of the first two gives a reference. */
tutti_status tt_cuda_export_new(tt_cuda_gpu *gpu, size_t bytes, tt_cuda_export **export,
                                tt_error *error);
/* The export that holds this address, or NULL. With `creates`, it tries to make one. */
tt_cuda_export *tt_cuda_export_find(tt_cuda_gpu *gpu, tt_address address, bool creates);
/* It calls no driver. NULL is fine. */
void tt_cuda_export_release(tt_cuda_gpu *gpu, tt_cuda_export *export);
/* The same, but gives peers a moment to unmap the user's memory, which may be freed next. */
void tt_cuda_export_revoke(tt_cuda_gpu *gpu, tt_cuda_export *export);
/* Returns at once. The row says which of these peers have mapped it. */
void tt_cuda_export_offer(tt_cuda_gpu *gpu, tt_cuda_export *export, uint64_t peers);
/* Under the lock. */
tt_cuda_export *tt_cuda_export_at(tt_cuda_gpu *gpu, tt_address address);

/* import.c, under the lock */
tt_cuda_import *tt_cuda_import_find(tt_cuda_gpu *gpu, unsigned peer, uint64_t number);
void tt_cuda_import_release(tt_cuda_gpu *gpu, tt_cuda_import *import);

/* exchange.c */
tutti_status tt_cuda_exchange_start(tt_cuda_gpu *gpu, tt_error *error);
void tt_cuda_exchange_stop(tt_cuda_gpu *gpu);
/* The peer's place, with a reference; or -1 if it cannot be reached. */
int tt_cuda_exchange_connect(tt_cuda_gpu *gpu, tt_cuda_contact contact);

/* Under the lock. */
void tt_cuda_exchange_disconnect(tt_cuda_gpu *gpu, int peer);

/* sweeper.c */
tutti_status tt_cuda_sweeper_start(tt_cuda_gpu *gpu, tt_error *error);
/* Clears what is left on the caller's thread. No communicator is open. */
void tt_cuda_sweeper_stop(tt_cuda_gpu *gpu);
/* Under the lock. */
void tt_cuda_discard(tt_cuda_gpu *gpu, tt_cuda_garbage *garbage);
/* Under the lock. Whether all that was discarded is free, in peers too. */
bool tt_cuda_is_swept(const tt_cuda_gpu *gpu);
/* Waits for that, for so long at most. */
void tt_cuda_sweeper_await(tt_cuda_gpu *gpu, double seconds);
