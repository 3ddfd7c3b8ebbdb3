#pragma once

#include "cuda/device.h"
#include "cuda/driver.h"
#include "cuda/kernel/layout.h"
#include "ports/blas.h"
#include "ports/kernel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { TT_CUDA_MAX_NEIGHBOURS = 64 };

/* A CUDA rank of this node. */
typedef struct tt_cuda_neighbour {
    int rank;
    bool nearby;       /* in this process */
    bool direct;       /* the two can write each other's windows */
    tt_address window; /* as this rank sees it; 0 if it cannot */
} tt_cuda_neighbour;

/* Where things lie in a window, which is alike for all neighbours. The ends come first. */
typedef struct tt_cuda_window {
    tt_address base;
    size_t stripes;     /* that it has room for */
    size_t queue_bytes; /* of slots, for all stripes of one channel from one neighbour */
    size_t state, slots, arena, arena_bytes;
} tt_cuda_window;

typedef enum tt_cuda_source { TT_FROM_DRIVER, TT_FROM_ARENA } tt_cuda_source;

typedef struct tt_cuda_buffer {
    tt_address address;
    size_t bytes;
    tt_cuda_source source;
    tt_memory_kind kind;
    bool spare; /* its user has freed it, but the driver still has to */
} tt_cuda_buffer;

/* Both ends of a relay, in pinned memory. Its slots follow. */
typedef struct tt_cuda_relay_ends {
    tt_cuda_end kernel, proxy;
} tt_cuda_relay_ends;

typedef struct tt_cuda_relay {
    tt_relay base;
    tt_cuda_relay_ends *ends;
    size_t slot_bytes;
} tt_cuda_relay;

/* Host memory that stands in pinned memory for the time of a launch. */
typedef struct tt_cuda_stage {
    void *home, *pinned;
    size_t bytes;
} tt_cuda_stage;

/* The launch that is being made. */
typedef struct tt_cuda_launch {
    tt_cuda_arguments arguments;
    tt_cuda_program *program;
    const tt_kernel_call *calls; /* the program's */
    uint32_t blocks;
    TT_VECTOR(CUstream) streams; /* the user's, each once */
    TT_VECTOR(tt_cuda_stage) stages;
    CUstream stream; /* where it went */
    bool captured;
    cuuint64_t capture;
} tt_cuda_launch;

typedef struct tt_cuda {
    tt_device base;
    CUdevice gpu;
    int ordinal, multiprocessors;
    CUcontext context;
    bool retained; /* the context is the primary one */
    tt_memory_kind memory;
    CUmodule module;
    CUfunction kernel, copy;
    unsigned threads;
    CUstream own_stream;
    CUevent last;     /* follows the latest launch, in a graph or not */
    CUevent captured; /* follows the latest one that was captured */
    CUevent handover;

    tt_kernel_params params;
    tt_cuda_neighbour neighbours[TT_CUDA_MAX_NEIGHBOURS];
    int nneighbours, place; /* this rank is among them */
    bool shares_gpu;        /* with a rank of this process */
    int presence;           /* a socket that exists while this rank may touch others' windows */
    tt_cuda_window window;
    uint32_t stripes;
    size_t slot_bytes;
    tt_address scratch;
    size_t stripe_scratch_bytes;

    /* One pinned allocation: the news, a spill area for large programs, and the relays' queues. The
     * area fills from below and starts over, but graphs keep what they take from above. */
    tt_cuda_news *news;
    char *spill, *spill_low, *spill_high, *relay_memory;
    tt_cuda_relay *relays;
    size_t relay_capacity;
    _Atomic size_t nrelays;
    uint32_t **relay_places; /* by peer, then channel and direction: 1 + its place, or 0 */

    tt_cuda_launch launch;
    _Atomic uint64_t launches; /* outside graphs */
    _Atomic bool in_graphs;
    cuuint64_t last_capture;

    struct {
        void *handle; /* these two are made on first use */
        tt_address workspace;
        CUstream stream;
        int multiprocessors; /* that a gemm should count on; 0 for all */
    } blas;

    pthread_mutex_t lock; /* for the buffers */
    TT_VECTOR(tt_cuda_buffer) buffers;
    struct tt_cuda *next_closed;
} tt_cuda;

/* open.c */
/* Makes the context current, and keeps another thread's capture from forbidding our calls. */
tutti_status tt_cuda_enter(const tt_cuda *cuda, CUstreamCaptureMode *saved, tt_error *error);
void tt_cuda_leave(CUstreamCaptureMode saved);

/* Evaluates `call` between the two, and returns its status. */
#define TT_CUDA_RETURN_INSIDE(cuda, call)                                                          \
    do {                                                                                           \
        CUstreamCaptureMode saved;                                                                 \
        TT_TRY(tt_cuda_enter(cuda, &saved, error));                                                \
        tutti_status inside = (call);                                                              \
        tt_cuda_leave(saved);                                                                      \
        return inside;                                                                             \
    } while (0)

/* memory.c */
tutti_status tt_cuda_allocate(const tt_cuda *cuda, size_t bytes, tt_memory_kind kind,
                              tt_address *address, tt_error *error);
tutti_status tt_cuda_alloc(tt_device *device, size_t bytes, tt_memory_kind kind, void **memory,
                           tt_error *error);
bool tt_cuda_free(tt_device *device, const void *memory);
void tt_cuda_free_buffers(tt_cuda *cuda, bool only_spares);
tutti_status tt_cuda_check(tt_device *device, const void *address, size_t bytes, tt_error *error);
tt_reach tt_cuda_reach(tt_device *device, const void *address);

/* blas.c */
extern const tt_blas_ops tt_cuda_blas;
void tt_cuda_blas_free(tt_cuda *cuda);

/* site.c */
void tt_cuda_locate(tt_device *device, tt_gpu_site *site);

/* window.c */
tutti_status tt_cuda_meet(tt_device *device, const tt_kernel_params *params, int round,
                          const tt_kernel_card *all, tt_kernel_card *mine, tt_error *error);
/* NULL for a rank that is reached through the proxy. */
const tt_cuda_neighbour *tt_cuda_direct(const tt_cuda *cuda, int rank);
void tt_cuda_bind_direct(const tt_cuda *cuda, const tt_cuda_neighbour *peer, uint32_t channel,
                         bool sends, tt_cuda_operand *operand);

/* presence.c: an exporter may not free its window before its importers have let go. */
tutti_status tt_cuda_appear(tt_cuda *cuda, tt_error *error);
bool tt_cuda_is_present(uint64_t secret, int rank);

/* program.c */
size_t tt_cuda_program_bytes(const tt_kernel_call *calls, size_t count);
/* Writes `launch.program`, and sets `launch.blocks`. The calls' staged buffers go at `stage`. */
tutti_status tt_cuda_compile(tt_cuda *cuda, const tt_kernel_call *calls, size_t count, char *stage,
                             tt_error *error);
size_t tt_cuda_staged_bytes(const tt_kernel_call *call, tt_space space);

/* launch.c */
tutti_status tt_cuda_check_stream(tt_device *device, void *stream, tt_error *error);
tutti_status tt_cuda_prepare(tt_device *device, const tt_kernel_call *calls, size_t count,
                             tt_error *error);
tutti_status tt_cuda_start(tt_device *device, bool aside, tt_error *error);
tutti_status tt_cuda_finish(tt_device *device, tt_error *error);
tutti_status tt_cuda_take_turn(tt_device *device, void *stream, tt_error *error);
/* Runs the kernel once on nothing, so that no later launch has to load or reserve anything. */
tutti_status tt_cuda_warm_up(tt_cuda *cuda, tt_error *error);

/* pinned.c */
tutti_status tt_cuda_pin(tt_cuda *cuda, size_t proxied_peers, tt_error *error);
tutti_status tt_cuda_bind_relay(tt_cuda *cuda, tt_link_name name, bool sends,
                                tt_cuda_operand *operand, tt_error *error);
tt_relay *tt_cuda_relay_at(tt_device *device, size_t index);
bool tt_cuda_outgoing(tt_relay *relay, uint64_t number, tt_message *message);
void tt_cuda_credit(tt_relay *relay, uint64_t number);
void *tt_cuda_wanted(tt_relay *relay, uint64_t number, size_t *bytes);
void tt_cuda_deliver(tt_relay *relay, uint64_t number, const tt_message *message);
bool tt_cuda_is_busy(tt_device *device);
bool tt_cuda_call_after(tt_device *device, uint32_t number, tt_signature *signature);
bool tt_cuda_stalled(tt_device *device, tt_kernel_stall *stall);
void tt_cuda_abort(tt_device *device);
