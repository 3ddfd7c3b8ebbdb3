/* Frames over a socket: their signatures, and the checks of their lengths. */
#include "bootstrap/server.h"
#include "ports/platform.h"
#include "posix/identity.h"
#include "posix/socket.h"

#include <sys/epoll.h>
#include <sys/socket.h>

/* How long the other end may take to read its last frame. */
#define PATIENCE 30.0

int tt_connection_release(tt_connection *connection)
{
    int socket = connection->socket;
    /* Closing is not enough while a child that has yet to exec shares the socket. */
    if (socket >= 0)
        epoll_ctl(connection->server->events, EPOLL_CTL_DEL, socket, NULL);
    connection->socket = -1;
    return socket;
}

void tt_connection_drop(tt_connection *connection)
{
    int socket = tt_connection_release(connection);
    if (socket >= 0 && !connection->protocol)
        shutdown(socket, SHUT_RDWR);
    tt_descriptor_close(&socket);
}

void tt_connection_lose(tt_connection *connection, int reason)
{
    bool owned = connection->socket >= 0 && !connection->closing;
    tt_connection_drop(connection);
    if (owned)
        connection->protocol->lose(connection, reason);
}

static void watch(tt_connection *c)
{
    struct epoll_event event = {(c->closing ? 0 : EPOLLIN) | (c->output ? EPOLLOUT : 0),
                                {.ptr = c}};
    epoll_ctl(c->server->events, EPOLL_CTL_MOD, c->socket, &event);
}

void tt_connection_finish(tt_connection *connection)
{
    connection->closing = true;
    connection->expires = tt_now() + PATIENCE;
    if (connection->output)
        watch(connection);
    else
        tt_connection_drop(connection);
}

void tt_connection_refuse(tt_connection *connection, tt_reception why)
{
    tt_connection_send(connection, TT_FRAME_REFUSAL, &(uint8_t){(uint8_t)why}, 1);
    tt_connection_finish(connection);
}

static tt_secret proof_of(tt_secret key, const tt_frame *frame, const void *payload)
{
    return tt_sign(tt_sign(key, frame, offsetof(tt_frame, proof)), payload, frame->bytes);
}

static void take_into_key(tt_connection *c, const tt_frame *frame)
{
    c->key = tt_sign(c->key, &frame->proof, sizeof frame->proof);
}

static bool is_signed(const tt_connection *c)
{
    return c->frame.proof == proof_of(c->key, &c->frame, c->payload);
}

bool tt_connection_believe(tt_connection *connection)
{
    if (!is_signed(connection))
        return false;
    take_into_key(connection, &connection->frame);
    tt_server_learn_own_address(connection);
    return connection->greeted = true;
}

/* Returns an errno, or 0. */
static int flush(tt_connection *c)
{
    while (c->sent < c->output_bytes) {
        ssize_t sent =
            send(c->socket, c->output + c->sent, c->output_bytes - c->sent, MSG_NOSIGNAL);
        if (sent < 0)
            return tt_would_block() ? 0 : tt_socket_failure(c->socket);
        c->sent += (size_t)sent;
    }
    free(c->output);
    c->output = NULL;
    c->sent = c->output_bytes = 0;
    if (c->closing)
        tt_connection_drop(c);
    return 0;
}

void tt_connection_send_pieces(tt_connection *c, tt_frame_kind kind, const tt_piece *pieces,
                               size_t count)
{
    bool greets = kind == TT_FRAME_HELLO || kind == TT_FRAME_ANSWER;
    tt_frame frame = {TT_WIRE_MAGIC, TT_WIRE_VERSION, (uint16_t)kind,
                      .random = greets ? tt_random_secret() : 0};
    for (size_t i = 0; i < count; i++)
        frame.bytes += pieces[i].bytes;
    char *grown = realloc(c->output, c->output_bytes + sizeof frame + frame.bytes);
    if (!grown) {
        shutdown(c->socket, SHUT_RDWR);
        return;
    }
    c->output = grown;
    char *payload = grown + c->output_bytes + sizeof frame, *end = payload;
    for (size_t i = 0; i < count; i++)
        end = pieces[i].bytes ? mempcpy(end, pieces[i].data, pieces[i].bytes) : end;
    /* A stranger gets nothing against which to try guesses. */
    if (c->greeted || kind != TT_FRAME_REFUSAL)
        frame.proof = proof_of(c->key, &frame, payload);
    if (greets)
        take_into_key(c, &frame);
    memcpy(payload - sizeof frame, &frame, sizeof frame);
    c->output_bytes = (size_t)(end - grown);
    if (!c->failure)
        c->failure = flush(c);
    if (c->output)
        watch(c);
}

/* Checks as much of a header as is in, and then makes room for the payload. Returns an errno. */
static int admit(tt_connection *c)
{
    if (c->received < offsetof(tt_frame, kind))
        return 0;
    if (c->frame.magic != TT_WIRE_MAGIC)
        return EPROTO;
    if (c->frame.version != TT_WIRE_VERSION)
        return EPROTONOSUPPORT;
    if (c->received < sizeof c->frame)
        return 0;
    if (c->frame.bytes > (c->greeted ? TT_MAX_FRAME : TT_MAX_FIRST_FRAME))
        return EPROTO;
    return (c->payload = malloc(c->frame.bytes + 1)) ? 0 : ENOMEM;
}

static void deliver(tt_connection *c)
{
    if (c->greeted && !is_signed(c))
        tt_connection_lose(c, EPROTO);
    else
        c->protocol->receive(c, c->frame.kind, c->frame.bytes);
    free(c->payload);
    c->payload = NULL;
    c->received = 0;
}

/* Reads no byte past a frame, since a transport may take over the socket after it. */
static void receive(tt_connection *c)
{
    const size_t header = sizeof c->frame;
    while (c->socket >= 0 && !c->closing) {
        ssize_t got =
            c->payload ? recv(c->socket, c->payload + c->received - header,
                              header + c->frame.bytes - c->received, 0)
                       : recv(c->socket, (char *)&c->frame + c->received, header - c->received, 0);
        if (got <= 0) {
            if (got == 0 || !tt_would_block())
                tt_connection_lose(c, got ? tt_socket_failure(c->socket) : c->failure);
            return;
        }
        c->received += (size_t)got;
        int fault = c->payload ? 0 : admit(c);
        /* A caller of another version finds ours in any frame. */
        if (fault == EPROTONOSUPPORT && c->protocol == &tt_unknown_caller)
            tt_connection_send(c, TT_FRAME_REFUSAL, NULL, 0);
        if (fault)
            tt_connection_lose(c, fault);
        else if (c->payload && c->received == header + c->frame.bytes)
            deliver(c);
    }
}

/* What came in before a send failed may say why it did. */
void tt_connection_serve(tt_connection *c)
{
    if (c->socket >= 0 && c->output && !c->failure) {
        c->failure = flush(c);
        if (c->socket >= 0 && !c->output)
            watch(c);
    }
    receive(c);
    if (c->failure)
        tt_connection_lose(c, c->failure);
}
