/* The process's control thread, and the framed connections that it serves. One lock covers all of
 * it: take it with tt_server_lock, and call anything else here only while holding it. */
#pragma once

#include "base/util.h"
#include "bootstrap/wire.h"

#include <pthread.h>

typedef struct tt_connection tt_connection;

typedef struct tt_protocol {
    /* `connection->payload` has the frame's bytes. A handler may keep it, and leave NULL there. */
    void (*receive)(tt_connection *connection, tt_frame_kind kind, size_t bytes);
    /* The other end went away or the time ran out. `reason` is an errno, or 0 for an orderly end,
     * or EPROTONOSUPPORT if `connection->frame` is of another version. */
    void (*lose)(tt_connection *connection, int reason);
} tt_protocol;

struct tt_connection {
    struct tt_server *server;
    const tt_protocol *protocol; /* NULL for a listener */
    void *owner;                 /* of the process's own listener, its tt_interfaces */
    int rank;
    uint64_t endpoint; /* names the meeting whose listener it is, or came through; else 0 */
    double expires;    /* 0: never */
    int socket;        /* -1 once closed */
    int failure;       /* the errno of a send, which the kernel reports only once */
    bool closing;
    bool is_surplus; /* it has the spare descriptor, and is to be turned away */

    bool greeted; /* the other end has shown the secret, and so must all its frames from now on */
    tt_secret key;
    tt_hello hello;

    tt_frame frame;
    char *payload, *output;
    size_t received, output_bytes, sent;
    tt_connection *next;
};

typedef struct tt_server {
    tt_site site;                    /* without addresses until it listens */
    const tt_interfaces *interfaces; /* from which the site came; NULL until then */
    uint64_t settings;               /* a hash of those that chose among them */
    tt_secret secret;                /* of which those of ids are made */
    int events, bell;
    int spare; /* a descriptor with which to tell callers that there are no more */
    tt_connection *connections;
    struct tt_service *services;
    struct tt_dial *dials;
    struct tt_way *ways;
    struct tt_hosting *hosting;
    struct tt_post_office *post_office;
} tt_server;

/* ---- server.c ---- */

/* Starts the thread at first use. The lock is held only on success. */
tutti_status tt_server_lock(tt_server **server, tt_error *error);
/* For a server that has started. */
void tt_server_relock(void);
void tt_server_unlock(void);
void tt_condition_init(pthread_cond_t *condition);
/* Lets go of the lock until the condition is signalled, or the deadline. */
void tt_server_wait(pthread_cond_t *condition, double deadline);
/* Takes over the socket, also when it returns NULL. Without a protocol, it is a listener. */
tt_connection *tt_server_add(tt_server *server, int socket, const tt_protocol *protocol,
                             void *owner);
/* Does all that is due. Returns how long the thread may sleep, in seconds. */
double tt_server_sweep(tt_server *server);

/* ---- contact.c ---- */

/* Listens where the settings now say, unless it does. */
tutti_status tt_server_listen(tt_server *server, tt_error *error);
/* An address over which another host has once been reached is the one for peers to try first. */
void tt_server_learn_own_address(const tt_connection *connection);
/* The ranks beside a meeting's host have reached no other, and cannot know which of their addresses
 * works. So its guests remember where they found it. */
void tt_server_learn_way(const tt_connection *connection, uint64_t network);
const tt_address *tt_server_way(const tt_server *server, uint64_t network);

/* ---- connection.c ---- */

typedef struct tt_piece {
    const void *data;
    size_t bytes;
} tt_piece;

/* A failure is left for the thread to find, so that no handler runs inside another. */
void tt_connection_send_pieces(tt_connection *connection, tt_frame_kind kind,
                               const tt_piece *pieces, size_t count);

static inline void tt_connection_send(tt_connection *connection, tt_frame_kind kind,
                                      const void *data, size_t bytes)
{
    tt_connection_send_pieces(connection, kind, &(tt_piece){data, bytes}, 1);
}

/* Checks the signature of the HELLO or ANSWER that has come in, and so makes it `greeted`. */
bool tt_connection_believe(tt_connection *connection);
/* Sends and receives what it can. */
void tt_connection_serve(tt_connection *connection);
/* Closes it once all is sent. No handler is called again, and its owner must forget it. */
void tt_connection_finish(tt_connection *connection);
/* Sends a REFUSAL, and finishes. */
void tt_connection_refuse(tt_connection *connection, tt_reception why);
/* Closes it at once. */
void tt_connection_drop(tt_connection *connection);
/* The same, and tells its protocol. */
void tt_connection_lose(tt_connection *connection, int reason);
/* Ends it but for the socket, which it returns. */
int tt_connection_release(tt_connection *connection);

/* ---- service.c: the callee's side of a greeting ---- */

/* What one rank of a communicator can be called for. Its owner's type starts with this. */
typedef struct tt_service {
    tt_server *server;
    tt_purpose purpose;
    tt_secret secret;
    int rank;
    /* Gets the frame after the greeting, or a mailbox's HELLO, and takes over the connection. */
    void (*enter)(struct tt_service *service, tt_connection *connection, tt_frame_kind kind,
                  size_t bytes);
    uint64_t name;
    struct tt_service *next;
} tt_service;

extern const tt_protocol tt_unknown_caller;

void tt_service_open(tt_service *service);
void tt_service_close(tt_service *service);

/* ---- dial.c: the caller's side ---- */

typedef struct tt_attempt {
    tt_address address;
    tt_connection *connection;
    double due; /* when to open a connection, or to give up on one that no host has taken */
} tt_attempt;

/* Greets a process at whichever of its addresses answers, and tries until one does. Its owner sets
 * the fields up to `deadline`. */
typedef struct tt_dial {
    tt_site site;
    tt_hello hello;
    tt_secret secret;
    tt_piece note;
    /* Runs once, on the thread, unless the dial is cancelled. With TT_REACHED the owner gets a
     * connection that holds the ANSWER, and must give it a protocol or end it. */
    void (*end)(struct tt_dial *dial, tt_reception outcome, tt_connection *connection);
    void *owner;
    bool patient;    /* the callee may not be there yet */
    double deadline; /* 0: none */

    tt_server *server; /* NULL unless it is under way */
    int failure;       /* the errno that best says why it has not got through, or 0 */
    bool taken;        /* at its end, a host held its call */
    unsigned version;  /* with TT_OTHER_VERSION */
    int count;
    tt_attempt attempts[TT_MAX_ADDRESSES + 1];
    bool sure;               /* the first address is known to work */
    bool displaced;          /* another process of Tutti has answered */
    bool widened;            /* it has stopped waiting for the first alone */
    double started, refused; /* the second is when an address that counts did */
    double pause;
    struct tt_dial *next;
} tt_dial;

/* Sets a dial up to call the peer's service that matches this one. */
void tt_dial_aim(tt_dial *dial, const tt_service *service, int peer, const void *site);
void tt_dial_start(tt_dial *dial, tt_server *server);
/* Does nothing unless it is under way. */
void tt_dial_cancel(tt_dial *dial);
/* Whether its HELLO is out of this process. */
bool tt_dial_has_left(const tt_dial *dial);
/* Returns when the next is due. */
double tt_dials_advance(tt_server *server, double now);

/* ---- mail.c ---- */

/* Tells those who watch this process that it ends without being killed. */
void tt_mail_say_goodbye(tt_server *server);
/* Starts notes that wait for their turn. Returns when the next is due. */
double tt_mail_dispatch(tt_server *server, double now);

/* ---- hosting.c ---- */

static inline tt_secret tt_id_secret(const tt_server *server, uint64_t serial)
{
    return tt_sign(server->secret, &serial, sizeof serial);
}

/* Hosts a meeting at an endpoint, until all ranks are in or it fails. Those of an `anonymous`
 * job may be another's, so it then listens a little longer for second claims. */
tutti_status tt_hosting_open(tt_server *server, const tt_dial *venue, int nranks, bool anonymous,
                             uint64_t *endpoint, tt_error *error);
/* Goes on with those that have listened long enough. Returns when the next has. */
double tt_hosting_advance(tt_server *server, double now);
/* Why it has failed, or NULL. That may be before its own rank has a seat. */
const tt_error *tt_hosting_failure(const tt_server *server, uint64_t endpoint);
/* Ends it, unless it has ended. False while it `lingers`, or did already: it then tells those who
 * have yet to get in, and who would else wait for a rank 0 until their timeout. */
bool tt_hosting_close(tt_server *server, uint64_t endpoint, const tt_error *why, bool lingers);
/* Fails the meeting of an id that this process made, also for ranks that come later. */
void tt_hosting_spoil(tt_server *server, uint64_t serial, const tt_error *why);
/* A greeted caller of a meeting is turned away for lack of descriptors. */
void tt_hosting_turn_away(const tt_connection *connection);
/* A listener could not take a call, for that errno. Fails the meetings that wait for one. */
void tt_hosting_overload(tt_server *server, uint64_t endpoint, int failure);
/* The secret of the meeting that a connection's HELLO names. False if there is none. */
bool tt_hosting_secret(const tt_connection *connection, tt_secret *secret);
/* A caller was turned away, which a timeout should mention. */
void tt_hosting_note(const tt_connection *connection, tt_reception why);
void tt_hosting_join(tt_connection *connection, const tt_join *join);

/* A table goes down a tree: the first rank of each share gets it for the whole share. */
enum { TT_FANOUT = 4 };

static inline size_t tt_share_start(size_t count, size_t shares, size_t share)
{
    return count * share / shares;
}

/* `sites` are those of the ranks that follow the receiver in its share. */
static inline void tt_table_send(tt_connection *connection, const tt_site *sites, uint64_t count,
                                 tt_piece table)
{
    const tt_piece pieces[] = {{&count, sizeof count}, {sites, count * sizeof *sites}, table};
    tt_connection_send_pieces(connection, TT_FRAME_TABLE, pieces, TT_LENGTH(pieces));
}
