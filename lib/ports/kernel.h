/* The kernel port: a device that runs schedules by itself, in its user's streams, in place of the
 * executor. It reaches some peers directly. The runtime's proxy carries its other links, watches
 * its stalls, and ends them when the communicator fails. */
#pragma once

#include "ports/call.h"

enum { TT_KERNEL_ROUNDS = 5, TT_KERNEL_AWAITED = 8 };

/* What a rank shows the others in one round of the meeting. All zeros from one without a kernel. */
typedef struct tt_kernel_card {
    _Alignas(8) unsigned char bytes[128];
} tt_kernel_card;

enum { TT_GPU_LINKS = 18 };

/* Where a GPU sits in its node. Names are arbitrary numbers; whatever is not known is 0. */
typedef struct tt_gpu_site {
    uint64_t address;
    uint64_t root, bridge;      /* of its PCIe tree, and the branch of that which it is on */
    double bus_rate, link_rate; /* bytes a second each way; the second for one link to a GPU */
    uint32_t switch_links;      /* that lead to a switch */
    uint32_t npeers;
    uint64_t peers[TT_GPU_LINKS]; /* the address at the end of each other link */
} tt_gpu_site;

typedef struct tt_kernel_params {
    int rank, nranks;
    int node;             /* the lowest rank with which this one shares memory */
    size_t message_bytes; /* no transport's message is larger */
    double timeout;
    const _Atomic bool *failed; /* the communicator has */
    bool logs;                  /* its decisions */
    /* Memory of the device that the transport to this peer sends from and lands in, or NULL. It
     * lasts as long as the communicator. */
    tt_memory *(*offer)(void *context, int peer, size_t bytes);
    void *context;
} tt_kernel_params;

/* How it cuts calls. The same on all ranks, and all zeros unless all of them have kernels. */
typedef struct tt_kernel_shape {
    int blocks;           /* that work on a tile each */
    size_t message_bytes; /* of one block */
    size_t flagged_bytes; /* up to here, a message is pushed with its flags */
    size_t room;          /* for a message on each channel, before a block needs more memory */
} tt_kernel_shape;

typedef struct tt_kernel_call {
    const tt_schedule *schedule;
    void **program;      /* starts as NULL, and keeps what the device has made of the schedule */
    const tt_call *call; /* its signature has no number, since the device counts collectives */
    const void *turns;   /* calls for which this is equal run one after another */
    void *stream;
    bool on_host; /* its buffers are the library's own in host memory, and it blocks */
} tt_kernel_call;

/* One direction of a link that the proxy carries. Each block has its own queue in it, and the
 * device joins their messages into the link's in an order that both ends know. Channels from
 * TT_CHANNELS on end at the proxy, in host memory. */
typedef struct tt_relay {
    struct tt_relay *_Atomic next;
    tt_link_name name;
    bool sends;
    /* The rest is the proxy's, and starts as zeros. */
    tt_link *link;
    bool waits; /* for the link */
} tt_relay;

/* Where a message that the kernel asks for should go. */
typedef struct tt_wanted {
    size_t bytes;
    void *landing; /* for the transport; it may be in the device's memory */
    void *place;   /* in host memory, for a message that has to be copied */
} tt_wanted;

/* What becomes of kernels that stall once the communicator has failed. */
typedef enum tt_kernel_order {
    TT_KERNEL_HOLDS,
    TT_KERNEL_QUITS, /* and later ones end at once */
    TT_KERNEL_TRAPS
} tt_kernel_order;

/* A call that does not move. */
typedef struct tt_kernel_stall {
    uint64_t position; /* differs from that of any other stall */
    uint64_t looks;    /* how often the kernel has found it so, from any start */
    tt_signature signature;
    tt_collective collective;
    uint32_t npeers;
    int peers[TT_KERNEL_AWAITED];
    bool disagrees; /* peers[0] sent a message with the signature `theirs` */
    tt_signature theirs;
} tt_kernel_stall;

typedef struct tt_kernel_ops {
    void (*locate)(tt_device *device, tt_gpu_site *site);
    /* Runs for each round from 0 to TT_KERNEL_ROUNDS inclusive. `all` has the cards of the round
     * before, and `mine` is zeroed for the next. */
    tutti_status (*meet)(tt_device *device, const tt_kernel_params *params, int round,
                         const tt_kernel_card *all, tt_kernel_card *mine, tt_error *error);
    tt_kernel_shape (*shape)(const tt_device *device);
    /* A block's most in one message of a send. It is the same at both ends. A peer of -1 is the
     * proxy. */
    size_t (*send_bytes)(const tt_device *device, int peer);

    /* A group's calls become one launch. Each of the three runs for all communicators of the group
     * before the next does, and only `prepare` refuses anything. `aside` says that another of them
     * has calls in the same stream, and the two launches must not wait for each other. */
    tutti_status (*prepare)(tt_device *device, const tt_kernel_call *calls, size_t count,
                            tt_error *error);
    tutti_status (*launch)(tt_device *device, bool aside, tt_error *error);
    tutti_status (*finish)(tt_device *device, tt_error *error);
    /* Gives a stream a launch's turn: it waits for earlier launches, and later ones wait for it. */
    tutti_status (*take_turn)(tt_device *device, void *stream, tt_error *error);
    /* Puts a job in the stream of the last turn or launch, and says whether a graph captures that.
     */
    tutti_status (*route)(tt_device *device, const tt_row_job *job, void *stream, bool *captured,
                          tt_error *error);
    /* Waits for all that was launched. */
    void (*drain)(tt_device *device);

    /* The rest are for the proxy, on another thread. They only touch memory, and never call a
     * driver. */

    /* The first, or NULL. More may be added at any time. */
    tt_relay *(*relays)(tt_device *device);
    /* Shows the next message once the kernel has written it; with a handle, in the device's memory.
     * After `sent` it stays until `credit` counts it. */
    bool (*outgoing)(tt_relay *relay, tt_message *message);
    void (*sent)(tt_relay *relay);
    void (*credit)(tt_relay *relay, uint64_t count);
    /* False until the kernel asks for the next message. */
    bool (*wanted)(tt_relay *relay, tt_wanted *wanted);
    /* Its data is at the landing or the place, if it has the wanted size. */
    void (*deliver)(tt_relay *relay, const tt_message *message);

    /* Whether a kernel may be running, or may start without a word, as those in graphs do. */
    bool (*is_busy)(tt_device *device);
    /* The oldest collective still on record that began after the one with this number. */
    bool (*call_after)(tt_device *device, uint32_t number, tt_signature *signature);
    bool (*stalled)(tt_device *device, tt_kernel_stall *stall);
    /* Whether a job has found a bad choice. Later launches then stall. */
    bool (*refused)(tt_device *device, tt_bad_choice *bad);
    /* After `drain`: whether a call in one of the user's streams has quit. */
    bool (*has_quit)(tt_device *device);
    void (*order)(tt_device *device, tt_kernel_order order);
} tt_kernel_ops;
