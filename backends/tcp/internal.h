/* Links share a connection frame by frame. A link that needs the next frame sets aside those of
 * others that stand before it, and a window for each link bounds how much that can be.
 *
 * Credits for the windows have sockets of their own. A socket that is closed with anything unread
 * is reset, and a rank that has left would then lose the end of what it sent. */
#pragma once

#include "base/list.h"
#include "ports/bootstrap.h"
#include "posix/socket.h"
#include "tcp/tcp.h"

#include <pthread.h>

enum {
    TT_TCP_DEPTH = 4,
    TT_TCP_MESSAGE_BYTES = 256 << 10,
    TT_TCP_PATHS = 8,
    TT_TCP_CREDIT_PATH = TT_TCP_PATHS,
    TT_TCP_MIN_SPREAD_BYTES = 32 << 10,
    TT_TCP_AHEAD_BYTES = 16 << 10,  /* up to here, a copy costs less than a system call */
    TT_TCP_WINDOW_BYTES = 8 << 20,  /* more than the kernel buffers, so it seldom holds a link up */
    TT_TCP_CREDIT_BYTES = 2 << 20,  /* that a receiver releases between two credits */
    TT_TCP_OPENING_BYTES = 1 << 20, /* the window until the socket for credits is there */
};

/* It goes over path 0. */
typedef struct tt_tcp_header {
    tt_signature signature;
    uint64_t key;
    uint32_t bytes;
    uint32_t shares[TT_TCP_PATHS]; /* the bytes on each path */
    uint16_t weight;
    /* To 64 bytes. Some AMD cores copy ten times slower when the target lies under 32 bytes past
     * the source in its page, as the kernel's buffer would lie past one from malloc. */
    uint16_t padding;
} tt_tcp_header;

typedef struct tt_tcp_credit {
    uint64_t key, released;
} tt_tcp_credit;

/* A frame on its way out. */
typedef struct tt_tcp_parcel {
    tt_tcp_header header;
    const char *data;
    struct tt_tcp_link *link; /* NULL for a copy that outlives its link */
    uint64_t end;             /* the link's `sent` after it */
    struct tt_tcp_parcel *next;
} tt_tcp_parcel;

/* A frame that has come in, or is coming. */
typedef struct tt_tcp_arrival {
    tt_message message;
    struct tt_tcp_arrival *next;
    size_t capacity;
    _Alignas(TT_CACHE_LINE) char buffer[]; /* unless it has a landing */
} tt_tcp_arrival;

/* One direction of a connection. Both of path 0 have one socket, and each other has its own. */
typedef struct tt_tcp_path {
    int socket;            /* -1 until it is connected */
    tt_tcp_parcel *parcel; /* outgoing: the oldest of which it has yet to send its share */
    size_t done;           /* of that share, or of the one coming in; on path 0 with the header */
    int low_water;         /* incoming: the bytes that end a sleep, less one */
    float rate;            /* outgoing, in bytes a microsecond; 0 until it is known */
    uint64_t acknowledged, busy; /* the bytes and microseconds when that was last measured */
} tt_tcp_path;

/* The lock covers its links too, but for their bases. */
typedef struct tt_tcp_connection {
    pthread_mutex_t lock;
    struct tt_tcp *tcp;
    int peer, channel;
    void *links;     /* a search tree, by key */
    uint64_t looked; /* the transport's `changes` when it last looked for its sockets */
    bool cut;        /* the kernel has given up on the way to the peer */
    bool broken;
    int failure; /* as a link's */
    bool armed;  /* a thread may be asleep on it */

    bool spread;   /* further paths have been asked for */
    uint32_t nout; /* paths that have been */
    tt_tcp_path out[TT_TCP_PATHS + 1], in[TT_TCP_PATHS + 1];
    tt_tcp_parcel *first, *last;
    bool owes; /* the last frame was of a bundle that has not failed */

    bool wants_credits, unlimited; /* the second: none will come, since the peer has gone */
    size_t unchecked;              /* bytes sent since credits were last read */
    tt_tcp_credit credit;          /* coming in */

    tt_tcp_header incoming;
    bool placed;                  /* the next two say where its body goes */
    struct tt_tcp_link *receiver; /* NULL to drop it */
    tt_tcp_arrival *arrival, *spare;
    size_t ahead_begin, ahead_end;
    char ahead[sizeof(tt_tcp_header) + TT_TCP_AHEAD_BYTES]; /* read from path 0, not yet used */
    struct tt_tcp_connection *next;
} tt_tcp_connection;

typedef struct tt_tcp_link {
    tt_link base;
    uint64_t key;
    tt_tcp_connection *connection;
    struct tt_tcp_bundle *bundle;
    struct tt_tcp_link *next; /* in its bundle, once it is connected */
    bool awaited;             /* a peek found the oldest message incomplete */

    tt_tcp_parcel outgoing[TT_TCP_DEPTH];
    uint64_t written;        /* messages that the kernel has whole */
    uint64_t sent, credited; /* in bytes, as tt_tcp_cost counts them */
    tt_tcp_arrival *oldest, *newest;
    uint64_t released, reported;
} tt_tcp_link;

typedef struct tt_tcp_bundle {
    tt_bundle base;
    uint64_t key;
    struct tt_tcp *tcp; /* NULL once it has closed */
    tt_tcp_link *links;
    bool receiving; /* bytes of its own came in since the last `progress` */
    bool revoked;
} tt_tcp_bundle;

typedef struct tt_tcp_root {
    tt_transport base;
    tt_transport_params params;
    tt_contact *contacts; /* by rank */
    bool has_paths;       /* this rank has several interfaces */
    pthread_mutex_t lock;
    tt_dlist generations;
} tt_tcp_root;

/* The connections of one generation of bundles. They close with the last of those. */
typedef struct tt_tcp {
    tt_tcp_root *root;
    uint64_t generation;
    size_t users; /* this and the next are under the root's lock */
    tt_dlist node;
    tt_lines *lines;
    _Atomic bool littered;    /* frames may come that nobody reads */
    _Atomic uint64_t changes; /* of the lines */

    pthread_mutex_t lock;                   /* taken after a connection's */
    void *bundles;                          /* a search tree of those that are open */
    tt_tcp_connection *_Atomic connections; /* the list only grows, at its head */
    void *by_name;                          /* a search tree of those */
} tt_tcp;

/* Unless they are operations of the port, these expect the connection's lock to be held. */

/* transport.c. These two take no connection's lock. */
tutti_status tt_tcp_enter_generation(tt_tcp_root *root, uint64_t generation, tt_tcp **tcp,
                                     tt_error *error);
void tt_tcp_leave_generation(tt_tcp *tcp);

/* connection.c */
/* Makes it at first use, and starts to connect it. NULL if memory runs out. Takes no such lock. */
tt_tcp_connection *tt_tcp_connection_to(tt_tcp *tcp, int peer, int channel);
void tt_tcp_connection_free(tt_tcp_connection *connection);
/* Dials again if this rank lacked the means the last time, and all who saw that have gone. */
void tt_tcp_retry(tt_tcp_connection *connection);
/* Takes the outgoing sockets that have connected. Says whether anything changed. */
bool tt_tcp_take_outgoing(tt_tcp_connection *connection);
/* Takes an incoming path, which the peer uses only once this process has welcomed it. */
bool tt_tcp_take_incoming(tt_tcp_connection *connection, uint32_t path);
/* Asks for further outgoing paths, and for the socket that credits come back on. */
void tt_tcp_spread(tt_tcp_connection *connection);
void tt_tcp_ask_for_credits(tt_tcp_connection *connection);
void tt_tcp_break(tt_tcp_connection *connection, int reason);
/* After something has moved that another thread may be waiting for. */
void tt_tcp_wake(tt_tcp_connection *connection);

/* bundle.c */
/* NULL if it has none. With `make`, only if the bundle has closed or memory has run out. */
tt_tcp_link *tt_tcp_find_link(tt_tcp_connection *connection, uint64_t key, bool make);
tutti_status tt_tcp_open_bundle(tt_transport *transport, tt_bundle_name name, tt_finder *finder,
                                tt_bundle **bundle, tt_error *error);
bool tt_tcp_close_bundle(tt_bundle *bundle);
void tt_tcp_free_bundle(tt_bundle *bundle);
tutti_status tt_tcp_connect(tt_bundle *bundle, int peer, int channel, tt_link **link,
                            tt_error *error);
void tt_tcp_revoke(tt_bundle *bundle);
bool tt_tcp_progress(tt_bundle *bundle);
void tt_tcp_arm(tt_bundle *bundle, struct tt_wait_set *set);

/* send.c */
void tt_tcp_post(tt_link *link, const tt_message *message);
/* Sends what it can, and brings the link's `settled` up to date. Says whether anything moved. */
bool tt_tcp_flush(tt_tcp_link *link);
/* Replaces the link's unsent frames by copies. The stream needs them whole. */
void tt_tcp_take_back_parcels(tt_tcp_link *link);

/* receive.c */
bool tt_tcp_peek(tt_link *link, size_t bytes, void *landing, tt_message *message);
bool tt_tcp_release(tt_link *link);
/* Drops what has come for the link, and the rest of what is coming. */
void tt_tcp_drop_arrivals(tt_tcp_link *link);

/* paths.c: moves parts of path 0's share to the other paths that are connected. */
void tt_tcp_share_out(tt_tcp_connection *connection, tt_tcp_header *header);

static inline bool tt_tcp_is_open(const tt_tcp_connection *connection)
{
    return connection->out->socket >= 0 && !connection->cut;
}

/* The bytes of a message that a path carries, counting the header. */
static inline size_t tt_tcp_load(const tt_tcp_header *header, uint32_t path)
{
    return header->shares[path] + (path == 0 ? sizeof *header : 0);
}

static inline size_t tt_tcp_share_start(const tt_tcp_header *header, uint32_t path)
{
    size_t start = 0;
    while (path > 0)
        start += header->shares[--path];
    return start;
}

/* What a message takes of its link's window. */
static inline size_t tt_tcp_cost(size_t bytes)
{
    return sizeof(tt_tcp_arrival) + TT_CACHE_LINE + bytes;
}

/* Ends an operation of the port: shows the link's user what has become of the connection. */
static inline void tt_tcp_leave(tt_tcp_link *link)
{
    link->base.watched = tt_tcp_is_open(link->connection);
    link->base.broken |= link->connection->broken;
    if (TT_UNLIKELY(link->connection->failure))
        link->base.failure = link->connection->failure;
    pthread_mutex_unlock(&link->connection->lock);
}
