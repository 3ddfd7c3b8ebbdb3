/* Setting up and taking down. */
#include "tcp/internal.h"

_Static_assert(sizeof(tt_contact) <= sizeof(tt_transport_card), "the card is a contact");
_Static_assert(sizeof(tt_tcp_header) == 64, "see its padding");

static void close_transport(tt_transport *transport)
{
    tt_tcp *tcp = (tt_tcp *)transport;
    for (tt_tcp_connection *c; (c = tcp->connections); tt_tcp_connection_free(c))
        tcp->connections = c->next;
    if (tcp->lines)
        tt_lines_close(tcp->lines);
    pthread_mutex_destroy(&tcp->lock);
    free(tcp->contacts);
    free(tcp);
}

static tutti_status open_transport(tt_transport **transport, const tt_transport_params *params,
                                   tt_transport_card *card, tt_error *error)
{
    tt_contact own;
    TT_TRY(tt_contact_own(&own, error));
    tt_tcp *tcp = malloc(sizeof *tcp);
    if (!tcp)
        return tt_fail_memory(error);
    *tcp = (tt_tcp){.base = {&tt_tcp_transport},
                    .params = *params,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .contacts = calloc((size_t)params->nranks, sizeof(tt_contact))};
    tutti_status status = tcp->contacts
                              ? tt_lines_open(&tcp->lines, params->secret, params->rank, error)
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

static bool lends(tt_link *link, tt_memory *memory, size_t bytes)
{
    (void)link;
    (void)memory;
    (void)bytes;
    return true;
}

/* `progress` flushes, once a pass. */
static void settle(tt_link *link)
{
    (void)link;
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
    .open_bundle = tt_tcp_open_bundle,
    .close_bundle = tt_tcp_close_bundle,
    .free_bundle = tt_tcp_free_bundle,
    .connect = tt_tcp_connect,
    .lends = lends,
    .post = tt_tcp_post,
    .settle = settle,
    .peek = tt_tcp_peek,
    .release = tt_tcp_release,
    .revoke = tt_tcp_revoke,
    .progress = tt_tcp_progress,
    .arm = tt_tcp_arm,
};
