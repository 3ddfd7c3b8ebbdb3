/* Tagged messages. Each pair of ranks has a link for each direction, which carries frames.
 *
 * A short message goes at once, as EAGER. A long one is an OFFER, and its DATA follows the
 * receiver's GRANT, so it is never held anywhere. What comes before its receive is early, and is
 * charged to the sender's credit. Out of credit, the sender keeps its messages and says HOLD. The
 * receiver then sends a WANT for the tag of each receive, and the oldest message with that tag goes
 * in spite of the credit. So early messages are bounded by the credit and the receives, and no tag
 * waits behind another.
 *
 * The links are one way because a socket that is closed with frames unread loses what it has yet to
 * send. One lock covers all of this. */
#pragma once

#include "fault/watch.h"
#include "messages/table.h"
#include "messages/transfer.h"

typedef enum tt_request_state {
    TT_HELD,     /* a send in its peer's backlog, or among the wanted */
    TT_OFFERED,  /* a send that waits for its grant */
    TT_POSTED,   /* a receive that waits for a message */
    TT_MOVING,   /* granted */
    TT_SETTLING, /* a send whose buffer the link still uses */
    TT_DONE,
    TT_FREE,
} tt_request_state;

struct tutti_request {
    tt_entry entry; /* by tag while it is held or posted, and then by the number of its offer */
    tt_dlist queue; /* one of its peer's */
    tt_dlist node;  /* among the live, or the free */
    struct tt_messages *messages;
    tt_request_state state;
    bool sends;
    tutti_dtype dtype;
    int peer, tag; /* as given */
    int source;    /* of the message that a receive has matched */
    size_t capacity;
    uint64_t order, arrival; /* of the request, and of that message */
    uint32_t offer;
    tt_transfer transfer;
    tt_watch watch;
    uint64_t frames_seen; /* of its partner, by the watch */
};

/* A message that no receive has asked for yet. */
typedef struct tt_early {
    tt_entry by_source, by_tag, by_offer;
    int source, tag;
    tutti_dtype dtype;
    size_t bytes, cost;
    bool is_offer; /* else `data` has it */
    uint32_t offer;
    tutti_request *send; /* of an offer by this rank itself */
    char data[];
} tt_early;

typedef struct tt_want {
    tt_entry entry;
    tt_dlist node;
} tt_want;

/* The ranks make theirs in the same order, so a number names one on all of them. */
typedef struct tt_window {
    uint32_t number; /* from 1, and never used again */
    char *base;
    size_t bytes;
} tt_window;

/* This rank's dealings with one other. */
typedef struct tt_partner {
    int rank;
    tt_link *out, *in;
    tt_dlist node;       /* among the engaged, which are polled */
    double nudged_until; /* it is engaged until then, to take what the peer cannot put down */
    double nudged;       /* when this rank last asked the same of it */

    /* Sending. The queues are of requests. */
    TT_VECTOR(tt_signature) frames; /* without data, which go before all else */
    size_t next_frame;
    tt_dlist wanted, backlog, granted, settling;
    size_t offered; /* sends that wait for a grant */
    int64_t credit;
    uint32_t offers_sent;
    bool holding;
    tt_dlist wants; /* that came before their sends; one for a tag at most */

    /* Receiving. */
    tt_dlist awaited; /* granted receives, in the order that their data will come */
    size_t posted;    /* receives from it alone */
    size_t owed;      /* credit */
    uint32_t offers_seen;
    bool holds;
    bool has_frame; /* the link has shown the next two, and its data is still to come */
    tt_signature frame;
    size_t frame_bytes;
    uint64_t data_frames; /* taken so far */

    struct {
        bool welcome;       /* it listens to this rank */
        bool served;        /* and the reverse */
        bool awaits_answer; /* to this rank's get */
        bool replies;       /* to its get */
        tt_transfer answer, reply;
        uint32_t replied_from;                   /* which window */
        struct tt_bounce *at_window, *at_buffer; /* on a device, for its accesses and for ours */
        uint64_t written;                        /* frames of its puts and signals so far */
        size_t signals;                          /* that no wait has taken */
    } accesses;
} tt_partner;

typedef struct tt_messages {
    tutti_comm *comm;
    tt_links *links;
    pthread_mutex_t lock;
    bool closed;
    tt_table table;
    tt_partner **partners; /* by rank; NULL until one is needed */
    tt_dlist engaged, live, free;
    size_t nfree, posted_for_any;
    TT_VECTOR(tt_window) windows; /* by number */
    uint32_t windows_made;
    struct {
        tt_strand strand;
        _Atomic uint64_t begun, ended;
    } copies;       /* of bounces */
    uint64_t clock; /* orders requests and arrivals */

    /* Who drives it: the threads that wait for requests, and else the progress thread. */
    unsigned waiters, sleepers;
    _Atomic uint64_t waits; /* so far */
    tt_task task;
    _Atomic bool attended; /* the progress thread has the task */
    _Atomic bool has_nudges;
    TT_VECTOR(int) nudges; /* ranks, under the communicator's lock */
    struct {
        uint64_t waits;
        bool stands_back, done;
        bool asleep; /* on the links as they were. Under the lock */
        unsigned armed;
    } background;
} tt_messages;
