/* Moves messages. The kernel copies from where they lie, and into their landing. */
#include "tcp/internal.h"

#include <sys/socket.h>
#include <sys/uio.h>

/* A cut says nothing of either rank, so the link only falls silent, and the timeout decides. */
void tt_tcp_break(tt_tcp_link *link, int reason)
{
    if (reason == ETIMEDOUT || reason == EHOSTUNREACH || reason == ENETUNREACH ||
        reason == EHOSTDOWN || reason == ENETDOWN || reason == EACCES) {
        link->cut = true;
        link->base.watched = false;
        return;
    }
    link->base.broken = true;
    bool peers = reason == ECONNRESET || reason == ECONNREFUSED || reason == EPIPE;
    if (!peers && !link->base.failure)
        link->base.failure = reason;
}

bool tt_tcp_lends(tt_link *link, const void *data, size_t bytes)
{
    (void)link;
    (void)data;
    (void)bytes;
    return true;
}

/* Adds what is left of a piece after `*skip` bytes. */
static void add_piece(struct msghdr *message, const void *data, size_t bytes, size_t *skip)
{
    size_t skipped = TT_MIN(*skip, bytes);
    *skip -= skipped;
    if (skipped < bytes)
        message->msg_iov[message->msg_iovlen++] =
            (struct iovec){(char *)data + skipped, bytes - skipped};
}

static size_t share_start(const tt_tcp_header *header, uint32_t path)
{
    size_t start = 0;
    while (path > 0)
        start += header->shares[--path];
    return start;
}

static bool flush_path(tt_tcp_link *link, uint32_t r)
{
    tt_tcp_path *path = &link->out[r];
    struct iovec pieces[2 * TT_TCP_DEPTH];
    struct msghdr message = {.msg_iov = pieces};
    size_t skip = path->done;
    for (uint64_t i = path->parcel; i < link->base.posted; i++) {
        const tt_tcp_parcel *parcel = &link->outgoing[i % TT_TCP_DEPTH];
        if (r == 0)
            add_piece(&message, &parcel->header, sizeof parcel->header, &skip);
        if (parcel->header.shares[r])
            add_piece(&message, parcel->data + share_start(&parcel->header, r),
                      parcel->header.shares[r], &skip);
    }
    ssize_t sent = message.msg_iovlen ? sendmsg(path->socket, &message, MSG_NOSIGNAL) : 0;
    if (sent < 0) {
        if (!tt_would_block())
            tt_tcp_break(link, errno);
        return link->base.broken;
    }
    for (path->done += (size_t)sent; path->parcel < link->base.posted; path->parcel++) {
        size_t load = tt_tcp_load(&link->outgoing[path->parcel % TT_TCP_DEPTH].header, r);
        if (path->done < load)
            break;
        path->done -= load;
    }
    return sent > 0;
}

bool tt_tcp_flush(tt_tcp_link *link)
{
    bool moved = false;
    uint64_t settled = link->base.posted;
    for (uint32_t r = 0; r < link->nout; r++) {
        if (tt_tcp_is_open(link) && !link->base.broken)
            moved |= flush_path(link, r);
        settled = TT_MIN(settled, link->out[r].parcel);
    }
    link->base.settled = settled;
    return moved;
}

void tt_tcp_post(tt_link *base, const tt_message *message)
{
    tt_tcp_link *link = (tt_tcp_link *)base;
    tt_tcp_parcel *parcel = &link->outgoing[base->posted % TT_TCP_DEPTH];
    uint32_t bytes = (uint32_t)message->bytes;
    *parcel =
        (tt_tcp_parcel){{message->signature, bytes, {bytes}, message->weight, ""}, message->data};
    if (bytes >= TT_TCP_MIN_SPREAD_BYTES && link->tcp->has_paths && tt_tcp_is_open(link)) {
        if (!link->spread)
            tt_tcp_spread(link);
        if (link->nout > 1)
            tt_tcp_share_out(link, &parcel->header);
    }
    /* Behind others it would only meet a full socket again. */
    if (base->posted++ == base->settled)
        tt_tcp_flush(link);
}

/* The transport's `progress` flushes, once a pass. */
void tt_tcp_settle(tt_link *link)
{
    (void)link;
}

static void read_path(tt_tcp_link *link, uint32_t r, char *place, size_t bytes)
{
    tt_tcp_path *path = &link->in[r];
    struct iovec pieces[2];
    struct msghdr rest = {.msg_iov = pieces};
    size_t skip = path->done;
    if (r == 0)
        add_piece(&rest, &link->incoming, sizeof link->incoming, &skip);
    add_piece(&rest, place, bytes, &skip);
    if (rest.msg_iovlen == 0 || link->cut)
        return;
    ssize_t got = recvmsg(path->socket, &rest, 0);
    if (got > 0) {
        path->done += (size_t)got;
        link->tcp->receiving = true;
    } else if (got == 0 || !tt_would_block()) {
        tt_tcp_break(link, got ? errno : ECONNRESET);
    }
}

/* The header comes first, since it says how much is on each path. */
static bool gather_paths(tt_tcp_link *link, char *place, size_t bytes)
{
    const tt_tcp_header *header = &link->incoming;
    if (link->in->done < sizeof *header)
        read_path(link, 0, place, 0);
    if (link->in->done < sizeof *header || header->bytes != bytes)
        return link->in->done >= sizeof *header;
    if (share_start(header, TT_TCP_PATHS) != bytes) {
        tt_tcp_break(link, EPROTO);
        return false;
    }
    bool complete = true;
    for (uint32_t r = 0; r < TT_TCP_PATHS; place += header->shares[r++]) {
        if (header->shares[r] && (link->in[r].socket >= 0 || tt_tcp_take_path(link, r)))
            read_path(link, r, place, header->shares[r]);
        complete &= link->in[r].done == tt_tcp_load(header, r);
    }
    return complete;
}

static bool is_complete(const tt_tcp_link *link, size_t bytes)
{
    return link->in->done == sizeof link->incoming + bytes ||
           (link->in->done >= sizeof link->incoming && link->incoming.bytes != bytes);
}

static bool receive(tt_tcp_link *link, char *place, size_t bytes)
{
    if (link->in->socket < 0)
        return false;
    if (bytes >= TT_TCP_MIN_SPREAD_BYTES && link->tcp->has_paths)
        return gather_paths(link, place, bytes);
    if (!is_complete(link, bytes))
        read_path(link, 0, place, bytes);
    return is_complete(link, bytes);
}

/* Another transport of the job may have made its messages larger than this one's own. */
__attribute__((cold, noinline)) static bool grow_buffer(tt_tcp_link *link, size_t bytes)
{
    free(link->buffer);
    link->buffer = aligned_alloc(TT_CACHE_LINE, tt_align_up(bytes, TT_CACHE_LINE));
    link->capacity = link->buffer ? bytes : 0;
    if (!link->buffer)
        tt_tcp_break(link, ENOMEM);
    return link->buffer;
}

bool tt_tcp_peek(tt_link *base, size_t bytes, void *landing, tt_message *message)
{
    tt_tcp_link *link = (tt_tcp_link *)base;
    if (TT_UNLIKELY(bytes > link->capacity && !landing) && !grow_buffer(link, bytes))
        return false;
    char *place = landing ? landing : link->buffer;
    link->awaited = !receive(link, place, bytes);
    *message = (tt_message){link->incoming.signature, place, link->incoming.bytes,
                            link->incoming.weight, false};
    return !link->awaited;
}

bool tt_tcp_release(tt_link *base)
{
    tt_tcp_link *link = (tt_tcp_link *)base;
    for (uint32_t r = 0; r < TT_TCP_PATHS; r++)
        link->in[r].done = 0;
    return true;
}
