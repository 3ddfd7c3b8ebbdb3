/* The device port: memory, and the one operation of a collective that touches elements. */
#pragma once

#include "base/element.h"
#include "base/error.h"
#include "ports/memory.h"

/* Every destination gets (sources[0] op sources[1] op ...) / divisor, folded from the left.
 *
 * With one source, no factor and a divisor of 1 it copies bits. Otherwise floats narrower than 32
 * bits are folded in float32 and rounded once, and any NaN comes out as the type's canonical one.
 * A destination may be exactly a source; no other overlap occurs. */
typedef struct tt_fold {
    const void *const *sources;
    void *const *destinations;
    uint32_t nsources, ndestinations;
    size_t count;
    tutti_dtype dtype;
    tutti_op op;         /* never TUTTI_AVG, which is a sum with a divisor */
    uint32_t divisor;    /* above 1 only for a sum */
    bool streaming;      /* nobody reads destinations[0] soon, so it should bypass the cache */
    const float *scales; /* NULL, or for a sum of a narrow-range type a power of two a source */
    const void *factor;  /* NULL, or one element in host memory that multiplies the only source */
} tt_fold;

/* An operator of the host's for floats: the sum, from +0, of each source times its scale. */
#define TT_WEIGHTED ((tutti_op)TT_OPS)

/* Names work that a device has not finished. A device's tickets complete in order. */
typedef uint64_t tt_ticket;
#define TT_TICKET_DONE ((tt_ticket)0)

/* No memory of the host has an address from here on. A device whose buffers have no addresses gives
 * them some of these, and the host then refuses them. */
#define TT_FOREIGN_ADDRESSES ((uintptr_t)1 << 63)

typedef enum tt_memory_kind { TT_COARSE, TT_FINE, TT_ON_HOST } tt_memory_kind;

typedef struct tt_device_params {
    char place[24];        /* what follows the colon in the device's name; empty for the default */
    void *context;         /* the user's own, or NULL */
    tt_memory_kind memory; /* what `alloc` gives the user */
    unsigned turn;         /* with no place or context, the ranks of a host take its GPUs in turn */
    bool reproducible;
    bool no_peer_access; /* all its traffic goes through the host */
    int blocks;          /* the most that a kernel with links may use, or 0 */
} tt_device_params;

typedef struct tt_device {
    const struct tt_device_ops *ops;
    /* The host cannot address its buffers. Its folds then take operands in host memory too. */
    bool opaque;
    uint32_t lacks;          /* a bit for each type that it can copy but not reduce */
    const tt_error *failure; /* NULL until it fails. No ticket is done after that */
} tt_device;

/* A place in a user's stream, which holds up the stream's later work. It may outlive its device. */
typedef struct tt_fence {
    /* Calls `reached` once, on any thread, when the earlier work is over, with NULL or its error.
     */
    void (*watch)(struct tt_fence *fence, void (*reached)(void *context, const tt_error *error),
                  void *context);
    /* Lets the stream go on, or if it `fails` ends the work that waits there. Frees the fence.
     * Comes after `reached`, or in place of `watch`. */
    void (*leave)(struct tt_fence *fence, bool fails);
} tt_fence;

typedef void tt_device_found(void *context, const char *name, const char *description);

typedef struct tt_device_ops {
    const char *name;
    size_t message_bytes; /* if not 0, the size below which its folds are bound by their starts */
    bool reads_factors;   /* a premultiplied sum may have its scalar in the device's memory */
    /* Reports each device that is here, by the name that opens it. */
    void (*list)(tt_device_found *found, void *context);
    /* Optional. Writes a default that depends on the calling thread into `place`, since other
     * threads open the device for groups, children and nonblocking inits. */
    void (*settle_place)(tt_device_params *params);
    tutti_status (*open)(tt_device **device, const tt_device_params *params, tt_error *error);
    void (*close)(tt_device *device);

    /* A device whose buffers have no addresses has these two, for its public header. */
    tutti_status (*import_buffer)(void *native, void **address, tt_error *error);
    tutti_status (*export_buffer)(const void *address, void **native, size_t *offset,
                                  tt_error *error);

    /* A device with memory of its own has these three, which any thread may call. Closing it frees
     * what is left. `kind` is TT_COARSE for scratch. `free` is false for what `alloc` did not give.
     * `check` words its error to follow "the send buffer ". */
    tutti_status (*alloc)(tt_device *device, size_t bytes, tt_memory_kind kind, void **memory,
                          tt_error *error);
    bool (*free)(tt_device *device, const void *memory);
    tutti_status (*check)(tt_device *device, const void *address, size_t bytes, tt_error *error);
    /* It also has this, between its memory and the host's. It blocks and waits for no stream, and
     * may run beside all else. Only on a device with a kernel port may two run at once. */
    tutti_status (*copy)(tt_device *device, void *to, const void *from, size_t bytes,
                         tt_error *error);

    /* Optional. Lets peers read a buffer of its own, or of its user's, where that lies, and sets
     * the handle's `reach`. The second undoes that for one that somebody can reach. */
    void (*share)(tt_device *device, tt_memory *memory);
    void (*unshare)(tt_device *device, tt_memory *memory);

    /* A device with streams of its own has these two, and takes no host stream. */
    tutti_status (*check_stream)(tt_device *device, void *stream, tt_error *error);
    tutti_status (*enter)(tt_device *device, void *stream, tt_fence **fence, tt_error *error);

    /* A device that runs whole schedules has this in place of `enter` and the folds. */
    const struct tt_kernel_ops *kernel;

    const struct tt_blas_ops *blas;

    /* Only the host has the operations on regions. */
    tutti_status (*map)(tt_device *device, size_t bytes, tt_region *region, tt_error *error);
    /* Maps another's region, and leaves the descriptor with the caller. */
    tutti_status (*adopt)(tt_device *device, int descriptor, bool writable, tt_region *region,
                          tt_error *error);
    void (*unmap)(tt_device *device, tt_region *region);
    /* Backs a range with memory, or gives the memory back. Ranges are whole pages. */
    tutti_status (*commit)(tt_device *device, const tt_region *region, size_t offset, size_t bytes,
                           tt_error *error);
    void (*discard)(tt_device *device, const tt_region *region, size_t offset, size_t bytes);

    /* The fold's own arrays are free again on return; its elements only once the ticket is done. */
    tt_ticket (*fold)(tt_device *device, const tt_fold *fold);
    bool (*done)(tt_device *device, tt_ticket ticket);
    /* Optional. Sleeps until the oldest fold that is running has ended, well or not. False if there
     * is none, and so the device touches no memory. */
    bool (*wait)(tt_device *device);
} tt_device_ops;
