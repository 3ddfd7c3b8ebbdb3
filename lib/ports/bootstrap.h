/* The bootstrap port: how ranks first meet, and how they reach each other when links do not move.
 * It is bound when linking. One sleeping thread a process, with one listening port, serves all of
 * it, even while the user computes. Only holders of the secret in question get a hearing. */
#pragma once

#include "base/error.h"
#include "base/secret.h"

#include <stdbool.h>
#include <stdint.h>

/* ---- Meetings. These calls block, each for at most the timeout. ---- */

tutti_status tt_meeting_make_id(tutti_id *id, tt_error *error);
/* An id that stands for an endpoint. */
tutti_status tt_meeting_name_endpoint(tutti_id *id, const char *endpoint, tt_error *error);

/* Where to meet: with the maker of an id, or at an endpoint where one of the ranks listens. */
typedef struct tt_venue {
    const tutti_id *id;
    const char *endpoint;
    const char *source; /* names the endpoint in an error */
    int host;           /* the rank that listens there */
    /* Optional. Asked now and then while this rank waits; an error ends the meeting. */
    tutti_status (*interrupt)(void *context, tt_error *error);
    void *context;
    const char *secret; /* NULL, or for an endpoint one that the launcher gave to this job alone */
    const char *advice; /* NULL, or what to do if the endpoint is no place to meet */
} tt_venue;

typedef struct tt_meeting tt_meeting;

/* `secret` is random, and the same for all who enter this meeting. */
tutti_status tt_meeting_enter(tt_meeting **meeting, const tt_venue *venue, int nranks, int rank,
                              double timeout, tt_secret *secret, tt_error *error);
/* One round: `all` gets every rank's bytes, in rank order. */
tutti_status tt_meeting_gather(tt_meeting *meeting, const void *mine, size_t bytes, void *all,
                               size_t all_bytes, tt_error *error);
/* Between rounds: fails if the meeting has, or if the last round is older than the timeout. */
tutti_status tt_meeting_check(tt_meeting *meeting, tt_error *error);
/* Ends the meeting and frees it. With TUTTI_OK it is a last round; any other `status` goes to the
 * other ranks, with the text in `error`. */
tutti_status tt_meeting_leave(tt_meeting *meeting, tutti_status status, tt_error *error);

/* Checks an endpoint's form. With `bind`, also that this process can listen there. */
tutti_status tt_endpoint_check(const char *endpoint, const char *source, bool bind,
                               tt_error *error);

/* ---- Mail: small notes straight between ranks, each with an answer. ---- */

typedef struct tt_note {
    _Alignas(8) unsigned char bytes[640];
} tt_note;

/* Where a rank gets its mail and its lines. */
typedef struct tt_contact {
    _Alignas(8) unsigned char bytes[96];
} tt_contact;

typedef enum tt_delivery {
    TT_ANSWERED,
    TT_CALL_REFUSED, /* by its host, because the process has ended, or by a firewall */
    /* These are proved, and for good. */
    TT_MAILBOX_CLOSED,
    TT_PROCESS_GONE,
    TT_PROCESS_KILLED, /* a watched rank neither closed its mailbox nor called exit */
} tt_delivery;

/* Both run on the serving thread, and must not block or call this port, except to post on hearing
 * TT_PROCESS_KILLED. A note to a rank that is silent is dropped without a word. */
typedef struct tt_mail_handler {
    void (*answer)(void *context, const tt_note *note, tt_note *answer);
    void (*hear)(void *context, int rank, tt_delivery delivery, const tt_note *answer);
} tt_mail_handler;

typedef struct tt_mailbox tt_mailbox;

/* This process's, which serves all its mailboxes and lines. */
tutti_status tt_contact_own(tt_contact *contact, tt_error *error);

typedef enum tt_distance { TT_SAME_PROCESS, TT_SAME_HOST, TT_OTHER_HOST } tt_distance;

/* The end of a process on another host can be proved only by watching it. */
tt_distance tt_contact_distance(const tt_contact *from, const tt_contact *to);

tutti_status tt_mailbox_open(tt_mailbox **mailbox, tt_secret secret, int rank,
                             const tt_mail_handler *handler, void *context, tt_error *error);
/* Does not block. */
void tt_mailbox_post(tt_mailbox *mailbox, int rank, const tt_contact *contact, const tt_note *note);
/* The same, but after the answer a connection stays open, so the rank's end is heard at once. All
 * watches of one process share it. */
void tt_mailbox_watch(tt_mailbox *mailbox, int rank, const tt_contact *contact,
                      const tt_note *note);
/* Waits, until the deadline at most, for all posted notes to be out of this process. Says whether
 * they are. */
bool tt_mailbox_flush(tt_mailbox *mailbox, double deadline);
/* No handler runs after this. Later notes get `last_word` as their answer, unless it is NULL. */
void tt_mailbox_close(tt_mailbox *mailbox, const tt_note *last_word);

/* ---- Lines: TCP connections between ranks, for a transport to take over. A pair has one line of
 * each number, whether one of the two asks for it or both do. Nothing here blocks. ---- */

typedef struct tt_lines tt_lines;
struct tt_wait_set;

tutti_status tt_lines_open(tt_lines **lines, tt_secret secret, int rank, tt_error *error);
/* Asks for a line, or again for one that failed. While the peer is out of reach, it keeps trying.
 * False: memory ran out. */
bool tt_lines_dial(tt_lines *lines, int peer, const tt_contact *contact, uint32_t number);
/* How many fastest interfaces a rank has. */
int tt_contact_interfaces(const tt_contact *contact);
/* What those can send together, in bytes a second. 0 if unknown, or if the two share a host. */
double tt_contact_rate(const tt_contact *from, const tt_contact *to);
/* Asks for a line to each of the peer's fastest interfaces that `socket` does not lead to, numbered
 * from `first` on. Returns how many that is, up to `most`. */
uint32_t tt_lines_dial_beside(tt_lines *lines, int peer, const tt_contact *contact, int socket,
                              uint32_t first, uint32_t most);
/* Hands over a line's socket, once. Else returns -1, with EAGAIN if it may yet come. */
int tt_lines_take(tt_lines *lines, int peer, uint32_t number);
/* Whether any line has come or failed since the last time. It costs one load if not. */
bool tt_lines_changed(tt_lines *lines);
void tt_lines_arm(const tt_lines *lines, struct tt_wait_set *set);
void tt_lines_close(tt_lines *lines);
