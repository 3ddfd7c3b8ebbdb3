/* The kernel copies a message from where it lies. It settles once it is written and inside its
 * link's window, so a link that is not read stops there and leaves the connection to the others. */
#include "tcp/internal.h"

#include <sys/socket.h>
#include <sys/uio.h>

enum { MAX_PIECES = 16 };

/* Adds what is left of a piece after `*skip` bytes. */
static void add_piece(struct msghdr *message, const void *data, size_t bytes, size_t *skip)
{
    size_t skipped = TT_MIN(*skip, bytes);
    *skip -= skipped;
    if (skipped < bytes)
        message->msg_iov[message->msg_iovlen++] =
            (struct iovec){(char *)data + skipped, bytes - skipped};
}

static bool flush_path(tt_tcp_connection *c, uint32_t p)
{
    tt_tcp_path *path = &c->out[p];
    struct iovec pieces[MAX_PIECES];
    struct msghdr message = {.msg_iov = pieces};
    size_t skip = path->done;
    for (const tt_tcp_parcel *parcel = path->parcel; parcel && message.msg_iovlen + 1 < MAX_PIECES;
         parcel = parcel->next) {
        if (p == 0)
            add_piece(&message, &parcel->header, sizeof parcel->header, &skip);
        if (parcel->header.shares[p])
            add_piece(&message, parcel->data + tt_tcp_share_start(&parcel->header, p),
                      parcel->header.shares[p], &skip);
    }
    ssize_t sent = message.msg_iovlen ? sendmsg(path->socket, &message, MSG_NOSIGNAL) : 0;
    if (sent < 0) {
        if (!tt_would_block())
            tt_tcp_break(c, errno);
        return c->broken;
    }
    for (path->done += (size_t)sent; path->parcel; path->parcel = path->parcel->next) {
        size_t load = tt_tcp_load(&path->parcel->header, p);
        if (path->done < load)
            break;
        path->done -= load;
    }
    return sent > 0;
}

static bool is_written(const tt_tcp_connection *c, const tt_tcp_parcel *parcel)
{
    for (uint32_t p = 0; p < c->nout; p++)
        if (c->out[p].parcel == parcel)
            return false;
    return true;
}

static bool write_frames(tt_tcp_connection *c)
{
    bool moved = false;
    for (uint32_t p = 0; p < c->nout && tt_tcp_is_open(c) && !c->broken; p++)
        moved |= flush_path(c, p);
    for (tt_tcp_parcel *parcel; (parcel = c->first) && is_written(c, parcel);) {
        c->first = parcel->next;
        if (parcel->link)
            parcel->link->written++;
        else
            free(parcel);
    }
    return moved;
}

static bool read_credits(tt_tcp_connection *c)
{
    tt_tcp_path *path = &c->out[TT_TCP_CREDIT_PATH];
    bool moved = false;
    for (c->unchecked = 0; path->socket >= 0 && !c->unlimited; moved = true) {
        ssize_t got =
            recv(path->socket, (char *)&c->credit + path->done, sizeof c->credit - path->done, 0);
        if (got < 0 && tt_would_block())
            break;
        c->unlimited = got <= 0;
        if (c->unlimited || (path->done += (size_t)got) < sizeof c->credit)
            continue;
        path->done = 0;
        tt_tcp_link *link = tt_tcp_find_link(c, c->credit.key, false);
        if (link)
            link->credited = c->credit.released;
    }
    return moved;
}

static void settle(tt_tcp_link *link)
{
    const tt_tcp_connection *c = link->connection;
    uint64_t limit = TT_TCP_OPENING_BYTES;
    if (c->out[TT_TCP_CREDIT_PATH].socket >= 0)
        limit = link->credited + TT_TCP_WINDOW_BYTES;
    while (link->base.settled < link->written &&
           (c->unlimited || link->outgoing[link->base.settled % TT_TCP_DEPTH].end <= limit))
        link->base.settled++;
}

bool tt_tcp_flush(tt_tcp_link *link)
{
    tt_tcp_connection *c = link->connection;
    uint64_t settled = link->base.settled;
    bool moved = link->written < link->base.posted && write_frames(c);
    settle(link);
    /* Also without need, or credits for links that never reach their window would pile up. */
    bool credited = (link->base.settled < link->written || c->unchecked >= TT_TCP_WINDOW_BYTES) &&
                    read_credits(c);
    if (credited)
        settle(link);
    if (moved || credited)
        tt_tcp_wake(c);
    return moved || link->base.settled > settled;
}

void tt_tcp_post(tt_link *base, const tt_message *message)
{
    tt_tcp_link *link = (tt_tcp_link *)base;
    tt_tcp_connection *c = link->connection;
    pthread_mutex_lock(&c->lock);
    tt_tcp_parcel *parcel = &link->outgoing[base->posted++ % TT_TCP_DEPTH];
    uint32_t bytes = (uint32_t)message->bytes;
    link->sent += tt_tcp_cost(bytes);
    c->unchecked += bytes;
    *parcel = (tt_tcp_parcel){{message->signature, link->key, bytes, {bytes}, message->weight, 0},
                              message->data,
                              link,
                              .end = link->sent};
    if (bytes >= TT_TCP_MIN_SPREAD_BYTES && c->tcp->root->has_paths && tt_tcp_is_open(c)) {
        if (c->looked < c->tcp->changes)
            tt_tcp_take_outgoing(c);
        if (!c->spread)
            tt_tcp_spread(c);
        if (c->nout > 1)
            tt_tcp_share_out(c, &parcel->header);
    }
    if (TT_UNLIKELY(!c->wants_credits) && link->sent > TT_TCP_OPENING_BYTES / 2)
        tt_tcp_ask_for_credits(c);
    *(c->first ? &c->last->next : &c->first) = parcel;
    c->last = parcel;
    c->owes = true;
    for (uint32_t p = 0; p < c->nout; p++)
        if (!c->out[p].parcel)
            c->out[p].parcel = parcel;
    /* Behind others it would only meet a full socket again. */
    if (c->first == parcel)
        tt_tcp_flush(link);
    tt_tcp_leave(link);
}

/* Without memory for the copy, nothing more can be sent. */
static tt_tcp_parcel *copy_parcel(tt_tcp_connection *c, const tt_tcp_parcel *parcel)
{
    tt_tcp_parcel *copy = c->broken ? NULL : malloc(sizeof *copy + parcel->header.bytes);
    if (!copy) {
        if (!c->broken)
            tt_tcp_break(c, ENOMEM);
        return NULL;
    }
    *copy = (tt_tcp_parcel){parcel->header, (char *)(copy + 1), .next = parcel->next};
    if (parcel->header.bytes)
        memcpy(copy + 1, parcel->data, parcel->header.bytes);
    return copy;
}

void tt_tcp_take_back_parcels(tt_tcp_link *link)
{
    tt_tcp_connection *c = link->connection;
    for (tt_tcp_parcel **place = &c->first, *parcel; (parcel = *place);) {
        tt_tcp_parcel *kept = parcel->link == link ? copy_parcel(c, parcel) : parcel;
        *place = kept ? kept : parcel->next;
        for (uint32_t p = 0; p < c->nout; p++)
            if (c->out[p].parcel == parcel)
                c->out[p].parcel = *place;
        if (kept) {
            c->last = kept;
            place = &kept->next;
        }
    }
}
