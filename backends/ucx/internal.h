/* There is one endpoint for each peer. One lock covers all of a transport, and the functions here
 * expect it to be held unless they are operations of the port. */
#pragma once

#include "ports/bootstrap.h"
#include "ports/platform.h"
#include "ucx/library.h"
#include "ucx/ucx.h"

#include <pthread.h>

enum {
    TT_UCX_DEPTH = 8,
    TT_UCX_MESSAGE_BYTES = 256 << 10,
    /* A body up to this size goes with its header. UCX copies it, so it need not be registered. */
    TT_UCX_SMALL_BYTES = 8000,
    /* UCX would buffer without end. So the receiver gives a credit for each run of this many
     * messages that it has released, and the sender stays within two runs of the last credit. */
    TT_UCX_RUN = 16,
};

typedef enum tt_ucx_part { TT_UCX_HEADER, TT_UCX_BODY, TT_UCX_CREDIT } tt_ucx_part;

/* `pass` is the receiver's. The number keeps the order, which UCX does not across several NICs. */
static inline ucp_tag_t tt_ucx_tag(uint64_t pass, int sender, int channel, tt_ucx_part part,
                                   uint64_t number)
{
    return pass ^ ((uint64_t)sender << 32 | (uint64_t)channel << 24 | (uint64_t)part << 16 |
                   (uint16_t)number);
}

typedef struct tt_ucx_header {
    tt_signature signature;
    uint64_t bytes, weight;
} tt_ucx_header;

typedef struct tt_ucx_parcel {
    tt_ucx_header header;
    ucp_dt_iov_t pieces[2]; /* the header and the body */
    void *requests[2];      /* likewise; NULL before and after */
} tt_ucx_parcel;

typedef struct tt_ucx_arrival {
    enum { TT_UCX_UNASKED, TT_UCX_AWAITED, TT_UCX_ANNOUNCED, TT_UCX_MOVING, TT_UCX_HERE } stage;
    void *request;
    const void *data;
    struct {
        _Alignas(16) tt_ucx_header header;
        char body[TT_UCX_SMALL_BYTES];
    } first;
} tt_ucx_arrival;

/* Memory that is registered with the NICs at first use. */
typedef struct tt_ucx_memory {
    char *base;
    size_t bytes;
    ucp_mem_h handle;
    bool refused;
} tt_ucx_memory;

typedef struct tt_ucx_link {
    tt_link base; /* only the port's operations write this */
    struct tt_ucx_peer *peer;
    int channel;

    tt_ucx_parcel outgoing[TT_UCX_DEPTH];
    uint64_t sent; /* given to UCX */
    uint64_t credits_taken;
    void *credit_request;

    tt_ucx_arrival incoming[2]; /* the oldest message and the next */
    uint64_t released, credits_given;
    tt_ucx_memory buffers; /* two, for large messages that have no landing */
    struct tt_ucx_link *next;
} tt_ucx_link;

/* A part of a worker's address. A question has only the offset. */
typedef struct tt_ucx_page {
    uint64_t pass;
    uint32_t offset, total;
    char bytes[sizeof(tt_note) - 16];
} tt_ucx_page;

typedef struct tt_ucx_peer {
    struct tt_ucx *ucx;
    int rank;
    tt_ucx_link *links;
    ucp_ep_h endpoint;
    uint64_t pass;
    bool failing, lost; /* it is lost once all that came before the failure has been read */
    int failure;        /* as a link's */

    /* Its address, while that comes in. */
    char *address;
    uint32_t received, total;
    bool refused; /* an endpoint to it could not be made */
    double asked;
    _Atomic bool heard; /* the next two are then the transport's, and else the control thread's */
    tt_delivery delivery;
    tt_ucx_page page;
    struct tt_ucx_peer *next;
} tt_ucx_peer;

typedef struct tt_ucx {
    tt_transport base;
    int rank, nranks;
    pthread_mutex_t lock;
    tt_mailbox *mailbox;
    int mail_bell;
    tt_contact *contacts;          /* by rank */
    tt_ucx_peer *_Atomic *by_rank; /* NULL until there is a link */
    tt_ucx_peer *peers;
    bool unsettled; /* a peer is being asked for its address, or is failing */

    ucp_context_h context;
    ucp_worker_h worker; /* NULL before the join, and after a revocation */
    int events;
    bool on_rdma;
    uint64_t pass; /* random, and told only to holders of the secret */
    char *address;
    _Atomic double last_introduction; /* when a peer last got the address, or this rank used one */
    _Atomic size_t address_bytes;     /* 0 while there is no worker */

    tt_region staging;
    tt_ucx_memory *windows; /* of `staging` */
    TT_VECTOR(tt_ucx_memory) blocks;

    tt_thread keeper;
    int keeper_bell;
    bool kept, closing;
    bool driven, armed; /* by the rank, since the keeper's last look */
} tt_ucx;

/* worker.c */
tutti_status tt_ucx_start(tt_ucx *ucx, tt_error *error);
bool tt_ucx_progress(tt_ucx *ucx);
/* Waits a while for all that was sent to arrive. */
void tt_ucx_flush(tt_ucx *ucx);
/* Ends all traffic for good. Neither UCX nor a NIC touches the user's memory after this. */
void tt_ucx_halt(tt_ucx *ucx);

/* keeper.c. The second is called without the lock. */
tutti_status tt_ucx_keeper_start(tt_ucx *ucx, tt_error *error);
void tt_ucx_keeper_stop(tt_ucx *ucx);

/* peers.c */
extern const tt_mail_handler tt_ucx_mail;
/* At the first call for a rank, starts to make its endpoint. NULL if memory runs out. */
tt_ucx_peer *tt_ucx_find_peer(tt_ucx *ucx, int rank);
/* `failure` is 0, or an errno if the cause lies here. */
void tt_ucx_fail(tt_ucx_peer *peer, int failure);
/* `drained`: UCX had nothing to do just now. Says whether anything changed. */
bool tt_ucx_attend_peers(tt_ucx *ucx, bool drained);

/* link.c */
/* Gives UCX all that may go. */
void tt_ucx_push(tt_ucx_link *link);
/* Gives back all that the link has of UCX's. */
void tt_ucx_clear(tt_ucx_link *link);
bool tt_ucx_lends(tt_link *link, const void *data, size_t bytes);
void tt_ucx_post(tt_link *link, const tt_message *message);
void tt_ucx_settle(tt_link *link);
bool tt_ucx_peek(tt_link *link, size_t bytes, void *landing, tt_message *message);
bool tt_ucx_release(tt_link *link);

/* memory.c. A handle is NULL where the memory is not registered. */
ucp_mem_h tt_ucx_register(tt_ucx *ucx, tt_ucx_memory *memory);
void tt_ucx_deregister(tt_ucx *ucx, tt_ucx_memory *memory);
ucp_mem_h tt_ucx_handle_of(tt_ucx *ucx, const void *data, size_t bytes);
void tt_ucx_deregister_all(tt_ucx *ucx);
void tt_ucx_attach(tt_transport *transport, const tt_region *region);
void tt_ucx_pin(tt_transport *transport, void *block, size_t bytes);
void tt_ucx_unpin(tt_transport *transport, const void *block);
