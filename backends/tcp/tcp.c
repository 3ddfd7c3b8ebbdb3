/* Setting up and taking down. The control thread makes the connections. */
#include "ports/platform.h"
#include "tcp/internal.h"

_Static_assert(sizeof(tt_contact) <= sizeof(tt_transport_card), "the card is a contact");
_Static_assert(sizeof(tt_tcp_header) == 64, "see its padding");

static void close_transport(tt_transport *transport)
{
    tt_tcp *tcp = (tt_tcp *)transport;
    for (tt_tcp_link *link = tcp->links, *next; link; link = next) {
        next = link->next;
        link->in->socket = -1;
        for (uint32_t r = 0; r < TT_TCP_PATHS; r++) {
            tt_descriptor_close(&link->out[r].socket);
            tt_descriptor_close(&link->in[r].socket);
        }
        free(link->buffer);
        free(link);
    }
    if (tcp->lines)
        tt_lines_close(tcp->lines);
    free(tcp->contacts);
    free(tcp);
}

static tutti_status open_transport(tt_transport **transport, const tt_transport_params *params,
                                   tt_transport_card *card, tt_error *error)
{
    tt_tcp *tcp = malloc(sizeof *tcp);
    if (!tcp)
        return tt_fail_memory(error);
    *tcp = (tt_tcp){.base = {&tt_tcp_transport},
                    .params = *params,
                    .contacts = calloc((size_t)params->nranks, sizeof(tt_contact))};
    tt_contact own;
    tutti_status status =
        tcp->contacts ? tt_lines_open(&tcp->lines, params->secret, params->rank, &own, error)
                      : tt_fail_memory(error);
    if (status != TUTTI_OK) {
        close_transport(&tcp->base);
        return status;
    }
    tcp->has_paths = tt_contact_interfaces(&own) > 1;
    memcpy(card, &own, sizeof own);
    *transport = &tcp->base;
    return TUTTI_OK;
}

static bool reaches(const tt_transport_card *a, const tt_transport_card *b)
{
    (void)a;
    (void)b;
    return true;
}

static double rate(const tt_transport_card *a, const tt_transport_card *b)
{
    return tt_contact_rate((const tt_contact *)a, (const tt_contact *)b);
}

static tutti_status join(tt_transport *transport, const tt_transport_card *const *cards,
                         double deadline, tt_error *error)
{
    (void)deadline;
    (void)error;
    tt_tcp *tcp = (tt_tcp *)transport;
    for (int rank = 0; rank < tcp->params.nranks; rank++)
        if (cards[rank])
            memcpy(&tcp->contacts[rank], cards[rank], sizeof(tt_contact));
    return TUTTI_OK;
}

static uint32_t line_number(const tt_tcp_link *link, uint32_t path, bool outgoing)
{
    bool upward = path > 0 && outgoing == (link->tcp->params.rank < link->base.peer);
    return ((uint32_t)link->channel * 2 + upward) * TT_TCP_PATHS + path;
}

static int take(const tt_tcp_link *link, uint32_t path, bool outgoing)
{
    return tt_lines_take(link->tcp->lines, link->base.peer, line_number(link, path, outgoing));
}

/* A further path that fails to connect is left unused. Says whether anything changed. */
static bool take_outgoing(tt_tcp_link *link)
{
    for (uint32_t r = 1; r < link->nout; r++)
        if (link->out[r].socket < 0)
            link->out[r].socket = take(link, r, true);
    if (link->out->socket >= 0 || link->base.broken)
        return false;
    link->in->socket = link->out->socket = take(link, 0, true);
    link->base.watched = link->out->socket >= 0;
    if (!link->base.watched && errno != EAGAIN)
        tt_tcp_break(link, errno);
    return link->base.watched || link->base.broken;
}

void tt_tcp_spread(tt_tcp_link *link)
{
    tt_tcp *tcp = link->tcp;
    link->spread = true;
    link->nout +=
        tt_lines_dial_beside(tcp->lines, link->base.peer, &tcp->contacts[link->base.peer],
                             link->out->socket, line_number(link, 1, true), TT_TCP_PATHS - 1);
    for (uint32_t r = 1; r < link->nout; r++)
        link->out[r].parcel = link->base.posted;
}

/* The sender uses a path only once this process has welcomed it. */
bool tt_tcp_take_path(tt_tcp_link *link, uint32_t path)
{
    if ((link->in[path].socket = take(link, path, false)) < 0)
        tt_tcp_break(link, EPROTO);
    return link->in[path].socket >= 0;
}

static tutti_status connect_link(tt_transport *transport, int peer, int channel, tt_link **made,
                                 tt_error *error)
{
    tt_tcp *tcp = (tt_tcp *)transport;
    tt_tcp_link *link = malloc(sizeof *link);
    if (!link)
        return tt_fail_memory(error);
    *link = (tt_tcp_link){
        .base = {.ops = &tt_tcp_transport, .depth = TT_TCP_DEPTH, .peer = peer, .pushes = true},
        .tcp = tcp,
        .channel = channel,
        .nout = 1,
        .buffer = aligned_alloc(TT_CACHE_LINE, TT_TCP_MESSAGE_BYTES),
        .capacity = TT_TCP_MESSAGE_BYTES,
        .next = tcp->links};
    for (uint32_t r = 0; r < TT_TCP_PATHS; r++)
        link->out[r].socket = link->in[r].socket = -1;
    if (!link->buffer ||
        !tt_lines_dial(tcp->lines, peer, &tcp->contacts[peer], line_number(link, 0, true))) {
        free(link->buffer);
        free(link);
        return tt_fail_memory(error);
    }
    link->in->socket = link->out->socket = take(link, 0, true);
    link->base.watched = link->out->socket >= 0;
    tcp->links = link;
    *made = &link->base;
    return TUTTI_OK;
}

static bool progress(tt_transport *transport)
{
    tt_tcp *tcp = (tt_tcp *)transport;
    bool moved = tcp->receiving, changed = tt_lines_changed(tcp->lines);
    tcp->receiving = false;
    for (tt_tcp_link *link = tcp->links; link; link = link->next) {
        moved |= TT_UNLIKELY(changed) && take_outgoing(link);
        moved |= link->base.settled < link->base.posted && tt_tcp_flush(link);
    }
    return moved;
}

/* On a slow link, each packet of a long message would wake a rank that has better things to do. */
static void wake_after(tt_tcp_path *path, size_t bytes)
{
    int beyond_one = (int)bytes - 1;
    if (path->low_water != beyond_one &&
        setsockopt(path->socket, SOL_SOCKET, SO_RCVLOWAT, &(int){beyond_one + 1}, sizeof(int)) == 0)
        path->low_water = beyond_one;
}

static void arm_link(tt_tcp_link *link, tt_wait_set *set)
{
    bool has_header = link->in->done >= sizeof link->incoming;
    for (uint32_t r = 0; r < TT_TCP_PATHS; r++) {
        bool in = link->awaited && link->in[r].socket >= 0 &&
                  (has_header ? link->in[r].done < tt_tcp_load(&link->incoming, r) : r == 0);
        bool out = link->out[r].socket >= 0 && link->out[r].parcel < link->base.posted;
        if (in)
            wake_after(&link->in[r],
                       has_header ? tt_tcp_load(&link->incoming, r) - link->in[r].done : 1);
        if (in)
            tt_wait_add(set, link->in[r].socket, true, out && r == 0);
        if (out && !(in && r == 0))
            tt_wait_add(set, link->out[r].socket, false, true);
    }
}

static void arm(tt_transport *transport, tt_wait_set *set)
{
    tt_tcp *tcp = (tt_tcp *)transport;
    tt_lines_arm(tcp->lines, set);
    for (tt_tcp_link *link = tcp->links; link; link = link->next)
        if (tt_tcp_is_open(link) && !link->base.broken)
            arm_link(link, set);
}

const tt_transport_ops tt_tcp_transport = {
    .name = "tcp",
    .message_bytes = TT_TCP_MESSAGE_BYTES,
    .networked = true,
    .open = open_transport,
    .close = close_transport,
    .reaches = reaches,
    .rate = rate,
    .join = join,
    .connect = connect_link,
    .lends = tt_tcp_lends,
    .post = tt_tcp_post,
    .settle = tt_tcp_settle,
    .peek = tt_tcp_peek,
    .release = tt_tcp_release,
    .progress = progress,
    .arm = arm,
};
