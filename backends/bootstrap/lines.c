/* The control thread makes a transport's connections, so neither end need be in a call for it. If
 * both ends dial at once, the lower rank's connection stays. */
#include "bootstrap/server.h"
#include "ports/platform.h"
#include "posix/socket.h"

#include <stdatomic.h>

typedef struct line {
    tt_lines *lines;
    int peer;
    uint32_t number;
    tt_dial *dial;             /* while this end is asking for it */
    tt_connection *connection; /* once that has got through */
    bool made;
    int socket;  /* until it is taken */
    int failure; /* EAGAIN while it may yet come */
    struct line *next;
} line;

struct tt_lines {
    tt_service service;
    line *all;
    int bell;
    _Atomic bool changed;
};

static line *find(const tt_lines *lines, int peer, uint32_t number)
{
    line *l = lines->all;
    while (l && (l->peer != peer || l->number != number))
        l = l->next;
    return l;
}

static line *add(tt_lines *lines, int peer, uint32_t number)
{
    line *l = malloc(sizeof *l);
    if (!l)
        return NULL;
    *l = (line){lines, peer, number, .socket = -1, .failure = EAGAIN, .next = lines->all};
    return lines->all = l;
}

static void stop_asking(line *l)
{
    if (l->dial)
        tt_dial_cancel(l->dial);
    if (l->connection)
        tt_connection_drop(l->connection);
    free(l->dial);
    l->dial = NULL;
    l->connection = NULL;
}

static void settle(line *l, int socket, int failure)
{
    stop_asking(l);
    l->made = socket >= 0;
    l->socket = socket;
    l->failure = failure;
    l->lines->changed = true;
    tt_bell_ring(l->lines->bell);
}

/* A refusal means that the peer's own call is on its way. */
static void hear_reply(tt_connection *connection, tt_frame_kind kind, size_t bytes)
{
    if (kind == TT_FRAME_WELCOME && bytes == 0)
        settle(connection->owner, tt_connection_release(connection), EBADF);
    else
        stop_asking(connection->owner);
}

static void redial(tt_connection *connection, int reason)
{
    (void)reason;
    line *l = connection->owner;
    l->connection = NULL;
    tt_dial_start(l->dial, connection->server);
}

static const tt_protocol awaiting_reply = {hear_reply, redial};

static void request(tt_dial *dial, tt_reception outcome, tt_connection *connection)
{
    line *l = dial->owner;
    if (!connection) {
        settle(l, -1, outcome == TT_NO_RESOURCES ? dial->failure : ECONNREFUSED);
        return;
    }
    l->connection = connection;
    connection->protocol = &awaiting_reply;
    connection->owner = l;
    tt_line_request asked = {l->lines->service.rank, l->number};
    tt_connection_send(connection, TT_FRAME_LINE, &asked, sizeof asked);
}

static void answer(tt_service *service, tt_connection *connection, tt_frame_kind kind, size_t bytes)
{
    tt_lines *lines = (tt_lines *)service;
    const tt_line_request *asked = (const tt_line_request *)connection->payload;
    line *l = NULL;
    if (kind == TT_FRAME_LINE && bytes == sizeof *asked &&
        !(l = find(lines, asked->rank, asked->number)))
        l = add(lines, asked->rank, asked->number);
    if (l && (l->made || (l->dial && service->rank < l->peer))) {
        tt_connection_refuse(connection, TT_UNKNOWN);
        return;
    }
    if (l)
        tt_connection_send(connection, TT_FRAME_WELCOME, NULL, 0);
    if (l && !connection->output)
        settle(l, tt_connection_release(connection), EBADF);
    tt_connection_drop(connection);
}

tutti_status tt_lines_open(tt_lines **opened, tt_secret secret, int rank, tt_error *error)
{
    tt_server *server;
    int bell = -1;
    TT_TRY(tt_server_lock(&server, error));
    tutti_status status = tt_bell_open(&bell, error);
    if (status == TUTTI_OK && !(*opened = malloc(sizeof **opened)))
        status = tt_fail_memory(error);
    if (status == TUTTI_OK) {
        **opened = (tt_lines){{server, TT_FOR_LINE, secret, rank, .enter = answer}, .bell = bell};
        tt_service_open(&(*opened)->service);
    } else {
        tt_bell_close(bell);
    }
    tt_server_unlock();
    return status;
}

static bool ask(tt_lines *lines, int peer, const void *site, uint32_t number)
{
    line *l = find(lines, peer, number);
    if (l && (l->made || l->failure == EAGAIN))
        return true;
    tt_dial *dial = calloc(1, sizeof *dial);
    if (!dial || (!l && !(l = add(lines, peer, number)))) {
        free(dial);
        return false;
    }
    l->failure = EAGAIN;
    l->dial = dial;
    dial->end = request;
    dial->owner = l;
    tt_dial_aim(dial, &lines->service, peer, site);
    tt_dial_start(dial, lines->service.server);
    return true;
}

bool tt_lines_dial(tt_lines *lines, int peer, const tt_contact *contact, uint32_t number)
{
    tt_server_relock();
    bool asked = ask(lines, peer, contact, number);
    tt_server_unlock();
    return asked;
}

/* An interface that is a dead end is not tried for ever. */
#define BESIDE_SECONDS 10.0

uint32_t tt_lines_dial_beside(tt_lines *lines, int peer, const tt_contact *contact, int socket,
                              uint32_t first, uint32_t most)
{
    tt_site site;
    memcpy(&site, contact, sizeof site);
    tt_addresses theirs = tt_site_addresses(&site);
    theirs.count = TT_MIN(theirs.count, site.fastest);
    tt_address far = tt_socket_far_end(socket);
    int used = tt_addresses_find(&theirs, &far);
    tt_server_relock();
    const tt_site *own = &lines->service.server->site;
    bool worthwhile = used >= 0 && own->network != site.network;
    uint32_t count = 0;
    for (int i = 0; worthwhile && i < theirs.count && count < most; i++) {
        tt_site one = {site.network, site.listener, .port = site.port, .fastest = 1};
        tt_site_add(&one, &theirs.items[i]);
        if (i == used || find(lines, peer, first + count) || !ask(lines, peer, &one, first + count))
            continue;
        lines->all->dial->deadline = tt_now() + BESIDE_SECONDS;
        count++;
    }
    tt_server_unlock();
    return count;
}

int tt_lines_take(tt_lines *lines, int peer, uint32_t number)
{
    tt_server_relock();
    line *l = find(lines, peer, number);
    int socket = l ? l->socket : -1, failure = l ? l->failure : EAGAIN;
    if (l)
        l->socket = -1;
    tt_server_unlock();
    errno = failure;
    return socket;
}

bool tt_lines_changed(tt_lines *lines)
{
    /* Relaxed: the lines themselves are read under the lock. */
    if (!atomic_load_explicit(&lines->changed, memory_order_relaxed))
        return false;
    tt_server_relock();
    lines->changed = false;
    tt_bell_silence(lines->bell);
    tt_server_unlock();
    return true;
}

void tt_lines_arm(const tt_lines *lines, tt_wait_set *set)
{
    tt_wait_add(set, lines->bell, true, false);
}

void tt_lines_close(tt_lines *lines)
{
    tt_server_relock();
    tt_service_close(&lines->service);
    for (line *l = lines->all, *next; l; l = next) {
        next = l->next;
        stop_asking(l);
        tt_descriptor_close(&l->socket);
        free(l);
    }
    tt_server_unlock();
    tt_bell_close(lines->bell);
    free(lines);
}
