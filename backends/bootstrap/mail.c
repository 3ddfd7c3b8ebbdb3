/* Each note has a connection of its own, so ranks hold none but those that watch. */
#include "bootstrap/server.h"
#include "ports/platform.h"
#include "posix/socket.h"

#include <errno.h>
#include <math.h>

enum { MAX_UNDER_WAY = 128, MAX_LAST_WORDS = 256 };
#define ANSWER_SECONDS 2.0
#define LONGEST_PAUSE_SECONDS 30.0

struct tt_mailbox {
    tt_service service;
    const tt_mail_handler *handler; /* NULL once it is closed */
    void *context;
    tt_note last_word;
    bool is_watched;
};

typedef struct parcel {
    tt_dial dial; /* its owner is the sender's mailbox */
    tt_note note;
    bool watches; /* is sent too, if true */
    bool under_way;
    tt_connection *held; /* while it watches. All that watch one process share it */
    bool was_held;
    bool hung_up;      /* the other host has closed that in good order, as no firewall does */
    double pause, due; /* a watch that did not get through tries again */
    struct parcel *next;
} parcel;

typedef struct tt_post_office {
    parcel *parcels;
    int under_way;
    int watched;                        /* mailboxes */
    tt_mailbox *closed[MAX_LAST_WORDS]; /* the latest that have a last word */
    size_t closings;
} tt_post_office;

/* This thread is in a handler that may post, and holds the lock. */
static _Thread_local bool posting_inside;

static bool leads_to(const parcel *p, const tt_site *site)
{
    return p->dial.site.listener == site->listener && p->dial.site.network == site->network;
}

static tt_connection *held_to(const tt_post_office *office, const tt_site *site)
{
    for (const parcel *p = office->parcels; p; p = p->next)
        if (p->held && leads_to(p, site))
            return p->held;
    return NULL;
}

static void discard(tt_post_office *office, parcel **link)
{
    parcel *p = *link;
    *link = p->next;
    tt_dial_cancel(&p->dial);
    if (p->held && !held_to(office, &p->dial.site))
        tt_connection_drop(p->held);
    office->under_way -= p->under_way;
    free(p);
}

static void finish(parcel *p)
{
    tt_post_office *office = ((tt_mailbox *)p->dial.owner)->service.server->post_office;
    parcel **link = &office->parcels;
    while (*link != p)
        link = &(*link)->next;
    discard(office, link);
}

static void report(const parcel *p, tt_delivery delivery, const tt_note *answer)
{
    const tt_mailbox *sender = p->dial.owner;
    posting_inside = delivery == TT_PROCESS_KILLED;
    sender->handler->hear(sender->context, p->dial.hello.rank, delivery, answer);
    posting_inside = false;
}

/* The notes go again, and a refusal tells the rest. */
static void lose_watched(tt_connection *connection, int reason)
{
    for (parcel *p = connection->server->post_office->parcels; p; p = p->next) {
        if (p->held == connection) {
            p->held = NULL;
            p->hung_up = reason == 0;
        }
    }
}

static void hear_goodbye(tt_connection *connection, tt_frame_kind kind, size_t bytes)
{
    tt_post_office *office = connection->server->post_office;
    const tt_goodbye *goodbye = bytes == sizeof *goodbye ? (tt_goodbye *)connection->payload : NULL;
    const parcel *holder = office->parcels;
    while (holder->held != connection)
        holder = holder->next;
    /* It may overtake the answer to a new watch, which comes on a connection of its own. */
    const tt_site site = holder->dial.site;
    for (parcel **link = &office->parcels, *p; kind == TT_FRAME_GOODBYE && (p = *link);) {
        bool is_meant = !goodbye || (goodbye->name == p->dial.hello.name &&
                                     goodbye->rank == p->dial.hello.rank);
        if (p->watches && leads_to(p, &site) && is_meant) {
            report(p, goodbye ? TT_MAILBOX_CLOSED : TT_PROCESS_GONE, NULL);
            discard(office, link);
        } else {
            link = &p->next;
        }
    }
    if (goodbye && goodbye->last)
        tt_connection_lose(connection, ECONNRESET);
}

static void hold(parcel *p, tt_connection *connection)
{
    static const tt_protocol watching = {hear_goodbye, lose_watched};
    tt_post_office *office = connection->server->post_office;
    if ((p->held = held_to(office, &p->dial.site))) {
        tt_connection_drop(connection);
    } else {
        connection->protocol = &watching;
        tt_socket_keep_alive(connection->socket);
        p->held = connection;
    }
    office->under_way--;
    p->under_way = false;
    p->was_held = true;
    p->pause = 0;
}

static void try_later(parcel *p, tt_post_office *office)
{
    office->under_way--;
    p->under_way = false;
    p->pause = TT_MIN(2 * p->pause + 0.05, LONGEST_PAUSE_SECONDS);
    p->due = tt_now() + p->pause;
}

/* After an orderly close, nothing takes calls there. A proxy that had closed it would. */
static bool has_ended(const parcel *p, tt_reception outcome)
{
    bool vanished = outcome == TT_EXPIRED && !p->dial.taken && p->dial.failure != ECONNRESET;
    return outcome == TT_GONE || (p->hung_up && (outcome == TT_RESET || vanished));
}

static void conclude(tt_dial *dial, tt_reception outcome, tt_connection *connection)
{
    parcel *p = (parcel *)dial;
    bool is_over = outcome == TT_UNKNOWN || has_ended(p, outcome);
    if (connection && connection->frame.bytes == sizeof(tt_note))
        report(p, TT_ANSWERED, (tt_note *)connection->payload);
    else if (outcome == TT_UNKNOWN)
        report(p, TT_MAILBOX_CLOSED, NULL);
    else if (is_over)
        report(p, p->was_held ? TT_PROCESS_KILLED : TT_PROCESS_GONE, NULL);
    else if (outcome == TT_RESET)
        report(p, TT_CALL_REFUSED, NULL);
    if (connection && p->watches) {
        hold(p, connection);
        return;
    }
    if (p->watches && !is_over) {
        try_later(p, ((tt_mailbox *)dial->owner)->service.server->post_office);
        return;
    }
    if (connection)
        tt_connection_drop(connection);
    finish(p);
}

double tt_mail_dispatch(tt_server *server, double now)
{
    double due = INFINITY;
    tt_post_office *office = server->post_office;
    for (parcel *p = office ? office->parcels : NULL; p && office->under_way < MAX_UNDER_WAY;
         p = p->next) {
        if (p->under_way || p->held)
            continue;
        if (now < p->due) {
            due = TT_MIN(due, p->due);
            continue;
        }
        p->under_way = true;
        office->under_way++;
        p->dial.deadline = now + ANSWER_SECONDS;
        p->dial.failure = 0;
        tt_dial_start(&p->dial, server);
    }
    return due;
}

static void drop_watcher(tt_connection *connection, tt_frame_kind kind, size_t bytes)
{
    (void)kind;
    (void)bytes;
    tt_connection_drop(connection);
}

static void forget_watcher(tt_connection *connection, int reason)
{
    (void)connection;
    (void)reason;
}

static const tt_protocol watched = {drop_watcher, forget_watcher};

static void tell_watchers(tt_server *server, tt_piece goodbye, bool last)
{
    for (tt_connection *c = server->connections; c; c = c->next) {
        if (c->protocol != &watched || c->socket < 0 || c->closing)
            continue;
        tt_connection_send_pieces(c, TT_FRAME_GOODBYE, &goodbye, 1);
        if (last)
            tt_connection_finish(c);
    }
}

void tt_mail_say_goodbye(tt_server *server)
{
    tell_watchers(server, (tt_piece){0}, true);
}

static void deliver(tt_service *service, tt_connection *connection, tt_frame_kind kind,
                    size_t bytes)
{
    tt_mailbox *mailbox = (tt_mailbox *)service;
    size_t plain = sizeof(tt_hello) + sizeof(tt_note);
    bool watches = kind == TT_FRAME_HELLO && bytes == plain + 1 && mailbox->handler;
    if (watches || (kind == TT_FRAME_HELLO && bytes == plain)) {
        tt_note answer = mailbox->last_word;
        if (mailbox->handler)
            mailbox->handler->answer(mailbox->context,
                                     (tt_note *)(connection->payload + sizeof(tt_hello)), &answer);
        tt_connection_send(connection, TT_FRAME_ANSWER, &answer, sizeof answer);
    }
    if (!watches) {
        tt_connection_finish(connection);
        return;
    }
    connection->protocol = &watched;
    connection->expires = 0;
    service->server->post_office->watched += !mailbox->is_watched;
    mailbox->is_watched = true;
}

static tutti_status open_mailbox(tt_mailbox **opened, tt_mailbox made, tt_error *error)
{
    tt_server *server = made.service.server;
    if (!server->post_office && !(server->post_office = calloc(1, sizeof(tt_post_office))))
        return tt_fail_memory(error);
    if (!(*opened = malloc(sizeof made)))
        return tt_fail_memory(error);
    **opened = made;
    tt_service_open(&(*opened)->service);
    return TUTTI_OK;
}

tutti_status tt_mailbox_open(tt_mailbox **opened, tt_secret secret, int rank,
                             const tt_mail_handler *handler, void *context, tt_error *error)
{
    tt_server *server;
    TT_TRY(tt_server_lock(&server, error));
    tt_service service = {server, TT_FOR_MAIL, secret, rank, .enter = deliver};
    tutti_status status =
        open_mailbox(opened, (tt_mailbox){service, handler, .context = context}, error);
    tt_server_unlock();
    return status;
}

/* A silent rank must not crowd out the others. So a note takes the place of one that still waits,
 * and of two that are under way the newer gives way. */
static void enqueue(tt_post_office *office, parcel *p)
{
    parcel **link = &office->parcels;
    for (bool has_older = false; *link;) {
        const parcel *other = *link;
        bool rival = other->dial.owner == p->dial.owner &&
                     other->dial.hello.rank == p->dial.hello.rank && !other->watches;
        bool waits = !other->under_way;
        if (rival && (has_older || waits))
            discard(office, link);
        else
            link = &(*link)->next;
        if (rival && waits)
            break;
        has_older |= rival;
    }
    p->next = *link;
    *link = p;
}

static void post(tt_mailbox *mailbox, int rank, const tt_contact *contact, const tt_note *note,
                 bool watches)
{
    parcel *p = malloc(sizeof *p);
    if (!p)
        return;
    *p = (parcel){
        .dial = {.note = {&p->note, sizeof *note + watches}, .end = conclude, .owner = mailbox},
        .note = *note,
        .watches = watches};
    tt_dial_aim(&p->dial, &mailbox->service, rank, contact);
    if (!posting_inside)
        tt_server_relock();
    enqueue(mailbox->service.server->post_office, p);
    if (!posting_inside)
        tt_server_unlock();
    tt_bell_ring(mailbox->service.server->bell);
}

void tt_mailbox_post(tt_mailbox *mailbox, int rank, const tt_contact *contact, const tt_note *note)
{
    post(mailbox, rank, contact, note, false);
}

void tt_mailbox_watch(tt_mailbox *mailbox, int rank, const tt_contact *contact, const tt_note *note)
{
    post(mailbox, rank, contact, note, true);
}

bool tt_mailbox_flush(tt_mailbox *mailbox, double deadline)
{
    for (;; tt_nap(2e-4)) {
        bool unsent = false;
        tt_server_relock();
        for (const parcel *p = mailbox->service.server->post_office->parcels; p; p = p->next)
            unsent |= p->dial.owner == mailbox && !p->watches && !tt_dial_has_left(&p->dial);
        tt_server_unlock();
        if (!unsent || tt_now() >= deadline)
            return !unsent;
    }
}

/* Returns the one that has to make room, or NULL. */
static tt_mailbox *keep_closed(tt_post_office *office, tt_mailbox *mailbox,
                               const tt_note *last_word)
{
    mailbox->handler = NULL;
    mailbox->last_word = *last_word;
    tt_mailbox **place = &office->closed[office->closings++ % MAX_LAST_WORDS], *oldest = *place;
    *place = mailbox;
    return oldest;
}

void tt_mailbox_close(tt_mailbox *mailbox, const tt_note *last_word)
{
    tt_server *server = mailbox->service.server;
    tt_server_relock();
    bool full = server->post_office->under_way == MAX_UNDER_WAY;
    for (parcel **link = &server->post_office->parcels; *link;) {
        if ((*link)->dial.owner == mailbox)
            discard(server->post_office, link);
        else
            link = &(*link)->next;
    }
    if (mailbox->is_watched) {
        tt_goodbye goodbye = {mailbox->service.name, (uint32_t)mailbox->service.rank,
                              --server->post_office->watched == 0};
        tell_watchers(server, (tt_piece){&goodbye, sizeof goodbye}, goodbye.last);
    }
    if (last_word)
        mailbox = keep_closed(server->post_office, mailbox, last_word);
    if (mailbox)
        tt_service_close(&mailbox->service);
    tt_server_unlock();
    if (full)
        tt_bell_ring(server->bell);
    free(mailbox);
}
