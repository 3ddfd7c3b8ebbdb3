#pragma once

#include "base/util.h"
#include "ports/bootstrap.h"
#include "posix/socket.h"
#include "tcp/tcp.h"

enum {
    TT_TCP_DEPTH = 4,
    TT_TCP_MESSAGE_BYTES = 256 << 10,
    TT_TCP_PATHS = 8,
    TT_TCP_MIN_SPREAD_BYTES = 32 << 10,
};

/* It goes over path 0. */
typedef struct tt_tcp_header {
    tt_signature signature;
    uint32_t bytes;
    uint32_t shares[TT_TCP_PATHS]; /* the bytes on each path */
    uint16_t weight;
    /* To 64 bytes. Some AMD cores copy ten times slower when the target lies under 32 bytes past
     * the source in its page, as the kernel's buffer would lie past one from malloc. */
    char padding[10];
} tt_tcp_header;

typedef struct tt_tcp_parcel {
    tt_tcp_header header;
    const char *data;
} tt_tcp_parcel;

/* One direction of a connection. Both of path 0 have one socket, and each other has its own. */
typedef struct tt_tcp_path {
    int socket;      /* -1 until it is connected */
    uint64_t parcel; /* outgoing: the oldest of which it has yet to send its share */
    size_t done;     /* of that share, or of the one coming in; on path 0 with the header */
    int low_water;   /* incoming: the bytes that end a sleep, less one */
    float rate;      /* outgoing, in bytes a microsecond; 0 until it is known */
    uint64_t acknowledged, busy; /* the bytes and microseconds when that was last measured */
} tt_tcp_path;

typedef struct tt_tcp_link {
    tt_link base;
    struct tt_tcp *tcp;
    int channel;
    bool cut;      /* the kernel has given up on the way to the peer */
    bool awaited;  /* a peek found the oldest message incomplete */
    bool spread;   /* further paths have been asked for */
    uint32_t nout; /* paths that have been */
    tt_tcp_path out[TT_TCP_PATHS], in[TT_TCP_PATHS];
    tt_tcp_parcel outgoing[TT_TCP_DEPTH];
    tt_tcp_header incoming;
    char *buffer; /* for a message that has no landing */
    size_t capacity;
    struct tt_tcp_link *next;
} tt_tcp_link;

typedef struct tt_tcp {
    tt_transport base;
    tt_transport_params params;
    tt_lines *lines;
    tt_contact *contacts; /* by rank */
    tt_tcp_link *links;
    bool has_paths; /* this rank has several interfaces, so what comes in may be spread */
    bool receiving; /* bytes came in since the last `progress` */
} tt_tcp;

/* tcp.c */
/* Asks for further outgoing paths. */
void tt_tcp_spread(tt_tcp_link *link);
/* Connects an incoming path that a header has named. */
bool tt_tcp_take_path(tt_tcp_link *link, uint32_t path);

/* link.c */
void tt_tcp_break(tt_tcp_link *link, int reason);
bool tt_tcp_lends(tt_link *link, const void *data, size_t bytes);
void tt_tcp_post(tt_link *link, const tt_message *message);
/* Says whether anything changed. */
bool tt_tcp_flush(tt_tcp_link *link);
void tt_tcp_settle(tt_link *link);
bool tt_tcp_peek(tt_link *link, size_t bytes, void *landing, tt_message *message);
bool tt_tcp_release(tt_link *link);

/* paths.c: moves parts of path 0's share to the other paths that are connected. */
void tt_tcp_share_out(tt_tcp_link *link, tt_tcp_header *header);

static inline bool tt_tcp_is_open(const tt_tcp_link *link)
{
    return link->out->socket >= 0 && !link->cut;
}

/* The bytes of a message that a path carries, counting the header. */
static inline size_t tt_tcp_load(const tt_tcp_header *header, uint32_t path)
{
    return header->shares[path] + (path == 0 ? sizeof *header : 0);
}
