/* One rank's end of a communicator on a GPU. */
#pragma once

#include "cuda/device.h"
#include "cuda/gpu.h"
#include "ports/blas.h"
#include "ports/kernel.h"

#include <stdatomic.h>

/* A CUDA rank of this node. */
typedef struct tt_cuda_neighbour {
    int rank;
    int peer;    /* its context's place among the GPU's peers, or -1 */
    bool direct; /* the two can write each other's windows, and read each other's pools */
    tt_address window, pool; /* as this rank sees them; 0 if it cannot */
    uint64_t shift;          /* of this rank's pool, as in its row */
} tt_cuda_neighbour;

/* The allocation that a rank's neighbours write, alike for all of them: its state, the ends of its
 * queues and their cells. Its first programs fill what is left. */
typedef struct tt_cuda_window {
    tt_cuda_export *export;
    tt_address base;
    size_t ends, cells, programs; /* offsets */
} tt_cuda_window;

/* A program, which stays on the device as long as the communicator. */
typedef struct tt_cuda_compiled {
    struct tt_cuda_compiled *next;
    tt_address address;
    uint64_t hash;
    uint32_t bytes;
    bool resident; /* a stream has copied it there, or will before any later launch */
    bool small;    /* the kernel for small calls can run it */
    bool relays;
    _Alignas(tt_packet) tt_cuda_program program; /* its arrays follow */
} tt_cuda_compiled;

/* A copy between pinned memory and another place, for the time of a launch. */
typedef struct tt_cuda_stage {
    void *home, *pinned;
    size_t bytes;
} tt_cuda_stage;

typedef struct tt_cuda_upload {
    tt_cuda_compiled *compiled;
    void *pinned;
} tt_cuda_upload;

typedef struct tt_cuda_stream {
    CUstream handle;
    unsigned long long id; /* unlike the handle, it never stands for another; 0 in a capture */
    int multiprocessors;   /* of its green context, or 0 */
} tt_cuda_stream;

/* The launch that is being made. */
typedef struct tt_cuda_draft {
    tt_cuda_arguments arguments;
    tt_cuda_kind kind;
    uint32_t blocks;
    bool needs_all_blocks;             /* to be resident at once */
    TT_VECTOR(tt_cuda_stream) streams; /* the user's, each once */
    TT_VECTOR(tt_cuda_stage) stages;   /* of host buffers that get results */
    TT_VECTOR(tt_cuda_upload) uploads;
    TT_VECTOR(tt_cuda_export *) loans; /* held until the sweeper knows of the launch */
    tt_cuda_stream stream;             /* where it went */
    tt_cuda_pinned kept;               /* what a graph has in place of the spill area */
    CUgraph graph;                     /* that captures it, or NULL */
    cuuint64_t capture;
} tt_cuda_draft;

/* What makes a communicator's launches run one after another. */
typedef struct tt_cuda_order {
    unsigned long long stream; /* the id of that of the latest launch outside a graph */
    bool recorded;             /* `last` follows that launch */
    CUevent last;
    CUevent captured; /* follows the latest launch that was captured */
    CUevent handover;
    cuuint64_t capture;       /* which that was in */
    _Atomic size_t in_graphs; /* launches that graphs may still replay */
    tt_dlist holds;
} tt_cuda_order;

typedef struct tt_cuda {
    tt_device base;
    tt_cuda_garbage garbage;
    tt_cuda_gpu *gpu;
    tt_cuda_user user;
    tt_device_params settings;
    CUstream own_stream;    /* for launches that go beside the user's stream */
    CUstream side_stream;   /* never in a capture */
    CUstream copy_stream;   /* never waits for a kernel, which may be waiting for the copy */
    tt_cuda_stream checked; /* the last that was found to be usable */

    tt_kernel_params params;
    tt_kernel_shape shape;
    tt_cuda_neighbour neighbours[TT_CUDA_MAX_PEERS];
    int nneighbours, place; /* this rank is among them */
    uint64_t peers;         /* a bit for each context that it reaches directly */
    tt_cuda_head head;
    size_t message_bytes;
    tt_cuda_window window;

    TT_VECTOR(tt_cuda_export *) exports; /* that it holds until it ends */
    TT_VECTOR(tt_cuda_import *) imports;
    TT_VECTOR(tt_cuda_pinned) pinned; /* likewise */
    tt_cuda_export *annex;
    tt_dlist buffers; /* the user's, under the GPU's lock */
    tt_cuda_compiled *programs;
    tt_address program_room, program_room_end;

    /* Pinned. Launches outside graphs fill the spill area, which then starts over. */
    tt_cuda_news *news;
    char *spill, *spill_room, *spill_end;
    tt_relay *_Atomic relays, *_Atomic *relays_end;

    tt_cuda_draft draft;
    tt_cuda_order order;

    struct {
        void *handle; /* these two are made on first use */
        tt_address workspace;
        CUstream stream;
        int multiprocessors; /* that a gemm should count on; 0 for all */
    } blas;
} tt_cuda;

#define TT_CUDA_STATE(base, field) ((base) + offsetof(tt_cuda_state, field))

/* memory.c. What the first two give lasts as long as the communicator. */
tutti_status tt_cuda_take(tt_cuda *cuda, size_t bytes, tt_cuda_export **export, tt_error *error);
tutti_status tt_cuda_take_pinned(tt_cuda *cuda, size_t bytes, void **memory, tt_error *error);
tutti_status tt_cuda_check(tt_device *device, const void *address, size_t bytes, tt_error *error);
void tt_cuda_share(tt_device *device, tt_memory *memory);
void tt_cuda_unshare(tt_device *device, tt_memory *memory);

/* buffers.c */
tutti_status tt_cuda_alloc(tt_device *device, size_t bytes, tt_memory_kind kind, void **memory,
                           tt_error *error);
bool tt_cuda_free(tt_device *device, const void *memory);
void tt_cuda_free_buffers(tt_cuda *cuda);
/* Under the GPU's lock. False if this address is in none. */
bool tt_cuda_buffer_at(tt_cuda_gpu *gpu, tt_address address, CUdeviceptr *start, size_t *bytes);

/* blas.c */
extern const tt_blas_ops tt_cuda_blas;
void tt_cuda_blas_free(tt_cuda *cuda);

/* site.c */
void tt_cuda_locate(tt_device *device, tt_gpu_site *site);

/* meeting.c */
tutti_status tt_cuda_meet(tt_device *device, const tt_kernel_params *params, int round,
                          const tt_kernel_card *all, tt_kernel_card *mine, tt_error *error);

/* window.c. Its sizes go by the most ranks that any node has. */
#define TT_CUDA_MOST_SLOT_BYTES (64 * TT_KIB)
size_t tt_cuda_slot_bytes(int ranks_in_node);
size_t tt_cuda_send_bytes(const tt_device *device, int peer);
tutti_status tt_cuda_window_make(tt_cuda *cuda, tt_error *error);
/* Writes into the neighbours' windows and reads from them. Each gives a bit for each neighbour with
 * which its half of that worked. */
tutti_status tt_cuda_try_neighbours(tt_cuda *cuda, uint64_t *read, tt_error *error);
tutti_status tt_cuda_check_neighbours(tt_cuda *cuda, uint64_t *written, tt_error *error);
tutti_status tt_cuda_copy_now(tt_device *device, void *to, const void *from, size_t bytes,
                              tt_error *error);
/* Puts `head` on the device. */
tutti_status tt_cuda_window_open(tt_cuda *cuda, tt_error *error);
/* False for a rank that is reached through the proxy. */
bool tt_cuda_bind_direct(const tt_cuda *cuda, uint32_t channel, tt_cuda_link *link);

/* program.c */
tutti_status tt_cuda_compile(tt_cuda *cuda, const tt_schedule *schedule,
                             tt_cuda_compiled **compiled, tt_error *error);
#define TT_CUDA_PART(program, type, part) ((type *)((char *)(program) + (program)->part))

/* small.c. Fills in the order, strands and phases, if the kernel for small calls can run it. */
enum { TT_CUDA_SMALL_STEPS = 64 };
bool tt_cuda_make_small(tt_cuda_program *program);

/* draft.c. Fills in all but the streams, which come first. */
tutti_status tt_cuda_draft_make(tt_cuda *cuda, const tt_kernel_call *calls, size_t count,
                                tt_error *error);
void tt_cuda_draft_release(tt_cuda *cuda);

/* launch.c */
tutti_status tt_cuda_check_stream(tt_device *device, void *stream, tt_error *error);
tutti_status tt_cuda_prepare(tt_device *device, const tt_kernel_call *calls, size_t count,
                             tt_error *error);
tutti_status tt_cuda_start(tt_device *device, bool aside, tt_error *error);
tutti_status tt_cuda_finish(tt_device *device, tt_error *error);
tutti_status tt_cuda_take_turn(tt_device *device, void *stream, tt_error *error);
tutti_status tt_cuda_route(tt_device *device, const tt_row_job *job, void *stream, bool *captured,
                           tt_error *error);
tutti_status tt_cuda_launch_copy(const tt_cuda *cuda, tt_cuda_copy copy, CUstream stream,
                                 tt_error *error);

/* order.c. The first two come before and after work in `draft.stream`. With `marks`, the event
 * `last` follows that work, or in a capture `captured` does. */
tutti_status tt_cuda_await_turn(tt_cuda *cuda, tt_error *error);
tutti_status tt_cuda_pass_turn(tt_cuda *cuda, bool marks, tt_error *error);
/* Waits for the launches outside graphs. Unless `patient`, a failed communicator ends the wait. */
tutti_status tt_cuda_await_launches(tt_cuda *cuda, bool patient, tt_error *error);
void tt_cuda_drain(tt_device *device);

/* graph.c. The first gives the draft's loans to its graph, until that is destroyed. */
tutti_status tt_cuda_graph_hold(tt_cuda *cuda, tt_error *error);
void tt_cuda_graphs_detach(tt_cuda *cuda);

/* relay.c */
tutti_status tt_cuda_bind_relay(tt_cuda *cuda, uint32_t channel, tt_cuda_link *link,
                                tt_error *error);
tt_relay *tt_cuda_relays(tt_device *device);
bool tt_cuda_outgoing(tt_relay *relay, tt_message *message);
void tt_cuda_sent(tt_relay *relay);
void tt_cuda_credit(tt_relay *relay, uint64_t count);
bool tt_cuda_wanted(tt_relay *relay, tt_wanted *wanted);
void tt_cuda_deliver(tt_relay *relay, const tt_message *message);

/* news.c */
bool tt_cuda_is_busy(tt_device *device);
bool tt_cuda_call_after(tt_device *device, uint32_t number, tt_signature *signature);
bool tt_cuda_stalled(tt_device *device, tt_kernel_stall *stall);
bool tt_cuda_refused(tt_device *device, tt_bad_choice *bad);
bool tt_cuda_has_quit(tt_device *device);
void tt_cuda_give_order(tt_device *device, tt_kernel_order order);

static inline bool tt_cuda_has_finished(const tt_cuda *cuda)
{
    return (uint32_t)tt_pinned_load(&cuda->news->finished) == cuda->user.launches;
}

/* In a green context's stream, it is the stream that says which context runs the kernel. */
static inline CUfunction tt_cuda_function(const tt_cuda *cuda, unsigned kernel, bool green)
{
    return green ? (CUfunction)cuda->gpu->kernels[kernel] : cuda->gpu->functions[kernel];
}
