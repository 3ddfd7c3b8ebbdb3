/* The kernel copies a large message into its landing, if its own link is the one that reads it. */
#include "tcp/internal.h"

#include <sys/socket.h>
#include <sys/uio.h>

/* What a peek asks for. */
typedef struct request {
    tt_tcp_link *link;
    size_t bytes;
    void *landing;
} request;

/* Reads up to `bytes` into `place`, or drops them if that is NULL, and up to `beyond` ahead. */
static ssize_t read_path(tt_tcp_connection *c, uint32_t p, char *place, size_t bytes, size_t beyond)
{
    int socket = c->in[p].socket;
    if (!place) /* With MSG_TRUNC the kernel writes nothing. */
        return recv(socket, c->ahead, TT_MIN(bytes, sizeof c->ahead), MSG_TRUNC);
    if (beyond == 0)
        return recv(socket, place, bytes, 0);
    struct iovec pieces[2] = {{place, bytes}, {c->ahead, beyond}};
    return recvmsg(socket, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0);
}

/* The same, and returns how many of `bytes` came. */
static size_t read_socket(const request *r, uint32_t p, char *place, size_t bytes, size_t beyond)
{
    tt_tcp_connection *c = r->link->connection;
    ssize_t got = read_path(c, p, place, bytes, beyond);
    if (got <= 0) {
        if (got == 0 || !tt_would_block())
            tt_tcp_break(c, got ? errno : ECONNRESET);
        return 0;
    }
    /* A sibling's traffic must not keep this bundle's timeout from running out. */
    r->link->bundle->receiving |= c->receiver == r->link;
    tt_tcp_wake(c);
    if ((size_t)got <= bytes)
        return (size_t)got;
    c->ahead_begin = 0;
    c->ahead_end = (size_t)got - bytes;
    return bytes;
}

/* Goes on with a piece of the frame, which starts `start` bytes into the path's load. Says whether
 * it is whole. */
static bool read_piece(const request *r, uint32_t p, char *piece, size_t start, size_t bytes,
                       size_t beyond)
{
    tt_tcp_connection *c = r->link->connection;
    size_t *done = &c->in[p].done, end = start + bytes;
    size_t ready = p == 0 && *done < end ? TT_MIN(end - *done, c->ahead_end - c->ahead_begin) : 0;
    if (piece && ready)
        memcpy(piece + (*done - start), c->ahead + c->ahead_begin, ready);
    c->ahead_begin += ready;
    *done += ready;
    if (*done < end)
        *done += read_socket(r, p, piece ? piece + (*done - start) : NULL, end - *done, beyond);
    return *done >= end;
}

/* One that is set aside may stay for long, so it gets little more than its window is charged. */
static tt_tcp_arrival *make_arrival(tt_tcp_connection *c, size_t capacity, bool aside)
{
    tt_tcp_arrival *arrival = c->spare;
    if (arrival && arrival->capacity >= capacity &&
        (!aside || arrival->capacity <= capacity + TT_CACHE_LINE)) {
        c->spare = NULL;
        return arrival;
    }
    capacity = tt_align_up(capacity, TT_CACHE_LINE);
    if ((arrival = aligned_alloc(TT_CACHE_LINE, sizeof *arrival + capacity)))
        arrival->capacity = capacity;
    return arrival;
}

static void recycle(tt_tcp_connection *c, tt_tcp_arrival *arrival)
{
    bool larger = !c->spare || c->spare->capacity < arrival->capacity;
    free(larger ? c->spare : arrival);
    if (larger)
        c->spare = arrival;
}

static tt_message describe(const tt_tcp_header *header, const void *data)
{
    return (tt_message){header->signature, data, header->bytes, header->weight, false, NULL};
}

static bool place_frame(const request *r)
{
    tt_tcp_connection *c = r->link->connection;
    const tt_tcp_header *header = &c->incoming;
    bool own = header->key == r->link->key, lands = own && r->landing;
    c->receiver = own ? r->link : tt_tcp_find_link(c, header->key, true);
    if (c->receiver && !(c->arrival = make_arrival(c, lands ? 0 : header->bytes, !own))) {
        tt_tcp_break(c, ENOMEM);
        c->receiver = NULL;
    }
    if (c->receiver)
        c->arrival->message = describe(header, lands ? r->landing : c->arrival->buffer);
    c->placed = true;
    return !c->failure;
}

static bool read_body(const request *r)
{
    tt_tcp_connection *c = r->link->connection;
    const tt_tcp_header *header = &c->incoming;
    char *body = c->receiver ? (char *)c->arrival->message.data : NULL;
    bool whole = read_piece(r, 0, body, sizeof *header, header->shares[0], sizeof *header);
    for (uint32_t p = 1; p < TT_TCP_PATHS && header->shares[0] < header->bytes; p++) {
        if (header->shares[p] == 0)
            continue;
        if (!tt_tcp_take_incoming(c, p)) {
            tt_tcp_break(c, EPROTO);
            return false;
        }
        whole &= read_piece(r, p, body ? body + tt_tcp_share_start(header, p) : NULL, 0,
                            header->shares[p], 0);
    }
    return whole;
}

static void deliver(tt_tcp_connection *c)
{
    tt_tcp_link *link = c->receiver;
    if (link) {
        c->arrival->next = NULL;
        *(link->oldest ? &link->newest->next : &link->oldest) = c->arrival;
        link->newest = c->arrival;
    }
    c->arrival = NULL;
    c->receiver = NULL;
    c->placed = false;
    for (uint32_t p = 0; p < TT_TCP_PATHS; p++)
        c->in[p].done = 0;
}

static bool receive(const request *r, tt_message *message)
{
    tt_tcp_connection *c = r->link->connection;
    tt_tcp_header *header = &c->incoming;
    /* A small message comes with its header, in one system call. */
    size_t beyond = r->bytes <= TT_TCP_AHEAD_BYTES ? TT_MAX(r->bytes, TT_KIB) : 0;
    while (!r->link->oldest) {
        if (!tt_tcp_is_open(c) || c->failure ||
            !read_piece(r, 0, (char *)header, 0, sizeof *header, beyond))
            return false;
        if (header->bytes > TT_TCP_WINDOW_BYTES ||
            tt_tcp_share_start(header, TT_TCP_PATHS) != header->bytes) {
            tt_tcp_break(c, EPROTO);
            return false;
        }
        if (header->key == r->link->key && header->bytes != r->bytes) {
            *message = describe(header, NULL);
            return true;
        }
        if ((!c->placed && !place_frame(r)) || !read_body(r))
            return false;
        deliver(c);
    }
    *message = r->link->oldest->message;
    return true;
}

bool tt_tcp_peek(tt_link *base, size_t bytes, void *landing, tt_message *message)
{
    tt_tcp_link *link = (tt_tcp_link *)base;
    pthread_mutex_lock(&link->connection->lock);
    link->awaited = !receive(&(request){link, bytes, landing}, message);
    tt_tcp_leave(link);
    return !link->awaited;
}

/* Unless the sender has gone, its socket is there: it has stopped at the opening window till then.
 * A credit that is not sent is sent with the next release. */
static void give_credit(tt_tcp_link *link)
{
    tt_tcp_connection *c = link->connection;
    tt_tcp_credit credit = {link->key, link->released};
    if (!tt_tcp_take_incoming(c, TT_TCP_CREDIT_PATH))
        return;
    ssize_t sent = send(c->in[TT_TCP_CREDIT_PATH].socket, &credit, sizeof credit, MSG_NOSIGNAL);
    if (sent == sizeof credit)
        link->reported = link->released;
    else if (sent > 0)
        tt_tcp_break(c, ENOBUFS);
}

bool tt_tcp_release(tt_link *base)
{
    tt_tcp_link *link = (tt_tcp_link *)base;
    pthread_mutex_lock(&link->connection->lock);
    tt_tcp_arrival *arrival = link->oldest;
    link->oldest = arrival->next;
    link->released += tt_tcp_cost(arrival->message.bytes);
    recycle(link->connection, arrival);
    if (link->released - link->reported >= TT_TCP_CREDIT_BYTES)
        give_credit(link);
    tt_tcp_leave(link);
    return true;
}

void tt_tcp_drop_arrivals(tt_tcp_link *link)
{
    tt_tcp_connection *c = link->connection;
    if (c->receiver == link) {
        recycle(c, c->arrival);
        c->arrival = NULL;
        c->receiver = NULL;
    }
    for (tt_tcp_arrival *arrival; (arrival = link->oldest); recycle(c, arrival))
        link->oldest = arrival->next;
}
