/* A connection's sockets. The control thread makes them. */
#include "ports/platform.h"
#include "tcp/internal.h"

#include <linux/sockios.h>
#include <search.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define LINGER_SECONDS 1.0

static uint32_t line_number(const tt_tcp_connection *c, uint32_t path, bool outgoing)
{
    bool upward = path > 0 && outgoing == (c->tcp->root->params.rank < c->peer);
    return ((uint32_t)c->channel * 2 + upward) * (TT_TCP_PATHS + 1) + path;
}

static int take(const tt_tcp_connection *c, uint32_t path, bool outgoing)
{
    return tt_lines_take(c->tcp->lines, c->peer, line_number(c, path, outgoing));
}

static bool dial(const tt_tcp_connection *c, uint32_t path)
{
    return tt_lines_dial(c->tcp->lines, c->peer, &c->tcp->root->contacts[c->peer],
                         line_number(c, path, true));
}

static int by_name(const void *a, const void *b)
{
    const tt_tcp_connection *left = a, *right = b;
    return TT_COMPARE(left->peer * TT_ALL_CHANNELS + left->channel,
                      right->peer * TT_ALL_CHANNELS + right->channel);
}

tt_tcp_connection *tt_tcp_connection_to(tt_tcp *tcp, int peer, int channel)
{
    tt_tcp_connection *c = malloc(sizeof *c);
    if (!c)
        return NULL;
    *c = (tt_tcp_connection){PTHREAD_MUTEX_INITIALIZER, tcp, peer, channel, .nout = 1};
    for (uint32_t p = 0; p < TT_LENGTH(c->out); p++)
        c->out[p].socket = c->in[p].socket = -1;
    pthread_mutex_lock(&tcp->lock);
    tt_tcp_connection **entry = dial(c, 0) ? tsearch(c, &tcp->by_name, by_name) : NULL;
    tt_tcp_connection *found = entry ? *entry : NULL;
    if (found == c) {
        c->next = tcp->connections;
        tcp->connections = c;
    } else {
        free(c);
    }
    pthread_mutex_unlock(&tcp->lock);
    return found;
}

/* Frames that nobody reads would reset the socket, and so cost a sibling its last frames. Where
 * there have been such, more may come. */
static void linger(tt_tcp_connection *c)
{
    for (double start = tt_now();; tt_nap(1e-3)) {
        ssize_t dropped;
        while ((dropped = recv(c->out->socket, c->ahead, sizeof c->ahead, 0)) > 0)
            c->tcp->littered = true;
        int unsent = 0;
        if (!c->tcp->littered || !c->owes || dropped == 0 || !tt_would_block() ||
            ioctl(c->out->socket, SIOCOUTQ, &unsent) != 0 || unsent == 0 ||
            tt_now() > start + LINGER_SECONDS)
            return;
    }
}

void tt_tcp_connection_free(tt_tcp_connection *c)
{
    tt_assert(!c->links);
    if (tt_tcp_is_open(c))
        linger(c);
    tdelete(c, &c->tcp->by_name, by_name);
    c->in->socket = -1;
    for (uint32_t p = 0; p < TT_LENGTH(c->out); p++) {
        tt_descriptor_close(&c->out[p].socket);
        tt_descriptor_close(&c->in[p].socket);
    }
    for (tt_tcp_parcel *parcel; (parcel = c->first); free(parcel))
        c->first = parcel->next;
    free(c->arrival);
    free(c->spare);
    pthread_mutex_destroy(&c->lock);
    free(c);
}

void tt_tcp_retry(tt_tcp_connection *c)
{
    if (c->failure && c->out->socket < 0 && !c->links && dial(c, 0)) {
        c->broken = false;
        c->failure = 0;
    }
}

/* A further path that fails to connect is left unused. */
bool tt_tcp_take_outgoing(tt_tcp_connection *c)
{
    for (uint32_t p = 1; p < c->nout; p++)
        if (c->out[p].socket < 0)
            c->out[p].socket = take(c, p, true);
    int *credits = &c->out[TT_TCP_CREDIT_PATH].socket;
    if (c->wants_credits && *credits < 0 && (*credits = take(c, TT_TCP_CREDIT_PATH, true)) < 0)
        c->unlimited |= errno != EAGAIN;
    if (c->out->socket >= 0 || c->broken)
        return false;
    c->in->socket = c->out->socket = take(c, 0, true);
    if (c->out->socket < 0 && errno != EAGAIN)
        tt_tcp_break(c, errno);
    return c->out->socket >= 0 || c->broken;
}

bool tt_tcp_take_incoming(tt_tcp_connection *c, uint32_t path)
{
    return c->in[path].socket >= 0 || (c->in[path].socket = take(c, path, false)) >= 0;
}

void tt_tcp_spread(tt_tcp_connection *c)
{
    c->spread = true;
    c->nout += tt_lines_dial_beside(c->tcp->lines, c->peer, &c->tcp->root->contacts[c->peer],
                                    c->out->socket, line_number(c, 1, true), TT_TCP_PATHS - 1);
    tt_transport_log(&c->tcp->root->params, "spreads large messages for rank %d over %u TCP paths",
                     c->peer, c->nout);
}

void tt_tcp_ask_for_credits(tt_tcp_connection *c)
{
    c->wants_credits = true;
    if (!dial(c, TT_TCP_CREDIT_PATH))
        tt_tcp_break(c, ENOMEM);
}

/* A cut says nothing of either rank, so the link only falls silent, and the timeout decides. */
void tt_tcp_break(tt_tcp_connection *c, int reason)
{
    if (reason == ETIMEDOUT || reason == EHOSTUNREACH || reason == ENETUNREACH ||
        reason == EHOSTDOWN || reason == ENETDOWN || reason == EACCES) {
        tt_transport_log(&c->tcp->root->params, "has lost its route to rank %d", c->peer);
        c->cut = true;
        return;
    }
    c->broken = true;
    bool peers = reason == ECONNRESET || reason == ECONNREFUSED || reason == EPIPE;
    if (!peers && !c->failure)
        c->failure = reason;
    tt_tcp_wake(c);
}

void tt_tcp_wake(tt_tcp_connection *c)
{
    if (c->armed)
        c->tcp->root->params.wake(c->tcp->root->params.context);
    c->armed = false;
}
