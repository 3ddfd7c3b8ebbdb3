/* The host's side of meetings. */
#include "base/collective.h"
#include "bootstrap/server.h"
#include "ports/platform.h"
#include "posix/identity.h"
#include "posix/socket.h"

#include <math.h>
#include <string.h>

/* Up to this many bytes in all, a table goes straight to every rank. */
enum { MAX_DIRECT_BYTES = 128 << 10 };

/* Longer than a waiting caller pauses between two tries. */
#define SECOND_CLAIM_SECONDS 0.15
/* One that was there long before its host may be left over, and the true one slow to start. */
#define LONGEST_SECOND_CLAIM_SECONDS 5.0
#define LINGER_SECONDS 0.5

typedef struct seat {
    tt_connection *connection;
    char *bytes; /* what the rank gave for this round, or NULL */
    size_t length;
    char caller[sizeof((tt_join *)0)->caller];
} seat;

typedef struct meeting {
    tt_server *server;
    uint64_t endpoint, name; /* as in its connections and their hellos */
    uint64_t salt;
    tt_secret secret;        /* at an endpoint */
    tt_connection *listener; /* likewise, until all have come */
    bool anonymous;
    double opened, lead; /* how much longer than that any caller had waited */
    double closes;       /* once all have come, or it has failed, when it stops listening */
    tt_error failure;    /* while it lingers */
    int nranks, seated, given;
    size_t given_bytes;
    tt_site *sites;
    const tt_site *first_site;
    struct meeting *next;
    bool saw[TT_OTHER_VERSION + 1]; /* why callers were turned away */
    seat seats[];
} meeting;

/* A late or surplus rank learns how its meeting ended, and does not wait for one that is over. */
typedef struct outcome {
    uint64_t serial;
    tt_error error;
} outcome;

typedef struct tt_hosting {
    meeting *meetings;
    outcome outcomes[128];
    size_t ended;
    uint64_t company; /* a hash of the last processes that met anonymously with no second claim */
} tt_hosting;

static meeting *create(tt_server *server, uint64_t endpoint, uint64_t name, int nranks)
{
    if (!server->hosting && !(server->hosting = calloc(1, sizeof *server->hosting)))
        return NULL;
    meeting *m = calloc(1, sizeof *m + (size_t)nranks * (sizeof(seat) + sizeof(tt_site)));
    if (!m)
        return NULL;
    *m = (meeting){server, endpoint, name, tt_random(), .nranks = nranks};
    m->sites = (tt_site *)(m->seats + nranks);
    m->next = server->hosting->meetings;
    tt_descriptors_expect(nranks);
    return server->hosting->meetings = m;
}

/* An endpoint has one meeting, whatever the name. */
static meeting *find(const tt_server *server, uint64_t endpoint, uint64_t name)
{
    meeting *m = server->hosting ? server->hosting->meetings : NULL;
    while (m && (m->endpoint != endpoint || (!endpoint && m->name != name)))
        m = m->next;
    return m;
}

static void stop_listening(meeting *m)
{
    if (m->listener)
        tt_connection_drop(m->listener);
    m->listener = NULL;
}

/* This process's own ranks hear last, because it may exit as soon as they have. */
static void tell_all(meeting *m, tt_frame_kind kind, const void *data, size_t bytes)
{
    for (int own = 0; own <= 1; own++)
        for (int rank = 0; rank < m->nranks; rank++)
            if (m->seats[rank].connection &&
                (m->sites[rank].listener == m->server->site.listener) == own)
                tt_connection_send(m->seats[rank].connection, kind, data, bytes);
}

/* `error` is NULL for a meeting that went well. */
static void end(meeting *m, const tt_error *error)
{
    tt_hosting *hosting = m->server->hosting;
    stop_listening(m);
    hosting->outcomes[hosting->ended++ % TT_LENGTH(hosting->outcomes)] =
        (outcome){m->endpoint ? m->endpoint : m->name, error ? *error : (tt_error){0}};
    tell_all(m, error ? TT_FRAME_ERROR : TT_FRAME_LAST, error, error ? sizeof *error : 0);
    for (int rank = 0; rank < m->nranks; rank++) {
        if (m->seats[rank].connection)
            tt_connection_finish(m->seats[rank].connection);
        free(m->seats[rank].bytes);
    }
    meeting **link = &hosting->meetings;
    while (*link != m)
        link = &(*link)->next;
    *link = m->next;
    free(m);
}

static void end_round(meeting *m)
{
    size_t total = m->given_bytes;
    char *all = malloc(total + 1), *at = all;
    if (!all) {
        end(m, &(tt_error){TUTTI_ERR_SYSTEM, "the meeting's host is out of memory"});
        return;
    }
    for (seat *s = m->seats; s < m->seats + m->nranks; s++) {
        at = mempcpy(at, s->bytes, s->length);
        free(s->bytes);
        s->bytes = NULL;
    }
    m->given = 0;
    m->given_bytes = 0;
    size_t count = (size_t)m->nranks;
    size_t shares = count * total <= MAX_DIRECT_BYTES ? count : TT_MIN(count, TT_FANOUT);
    for (size_t share = 0; share < shares; share++) {
        size_t first = tt_share_start(count, shares, share);
        tt_table_send(m->seats[first].connection, m->sites + first + 1,
                      tt_share_start(count, shares, share + 1) - first - 1, (tt_piece){all, total});
    }
    free(all);
}

static void explain_absence(const meeting *m, char *text, size_t capacity)
{
    if (m->saw[TT_DENIED])
        tt_append(text, capacity, "; a caller with another secret was turned away");
    if (m->saw[TT_UNKNOWN] && m->endpoint)
        tt_append(text, capacity, "; a caller of another job was turned away (see TUTTI_JOB)");
    if (m->saw[TT_OTHER_VERSION])
        tt_append(text, capacity, "; a caller of another protocol version was turned away");
}

static void give_up(meeting *m, int quitter)
{
    tt_error error = {0};
    bool arriving = m->seated < m->nranks;
    tt_error_set(&error, TUTTI_ERR_TIMEOUT, "timed out while %d ranks meet: %s", m->nranks,
                 arriving ? "no sign of" : "no answer from");
    char reasons[200] = "";
    if (arriving)
        explain_absence(m, reasons, sizeof reasons);
    const char *separator = "";
    for (int rank = 0; rank < m->nranks; rank++) {
        if (arriving ? !m->seats[rank].connection : !m->seats[rank].bytes && rank != quitter) {
            tt_append(error.text, sizeof error.text - strlen(reasons), "%s rank %d", separator,
                      rank);
            separator = ",";
        }
    }
    if (!*separator)
        tt_append(error.text, sizeof error.text, " the peers of rank %d", quitter);
    tt_append(error.text, sizeof error.text, "%s", reasons);
    end(m, &error);
}

static void lose(tt_connection *connection, int reason)
{
    meeting *m = connection->owner;
    m->seats[connection->rank].connection = NULL;
    tt_error error = {0};
    tt_error_set(&error, TUTTI_ERR_PEER, "rank %d %s while the ranks met", connection->rank,
                 reason == 0 || reason == ECONNRESET || reason == EPIPE ? "died" : "was cut off");
    end(m, &error);
}

static void receive(tt_connection *connection, tt_frame_kind kind, size_t bytes)
{
    meeting *m = connection->owner;
    seat *s = &m->seats[connection->rank];
    if (kind == TT_FRAME_GIVE_UP) {
        give_up(m, connection->rank);
    } else if (kind == TT_FRAME_ERROR && bytes == sizeof(tt_error)) {
        end(m, (const tt_error *)connection->payload);
    } else if ((kind == TT_FRAME_ROUND || kind == TT_FRAME_LAST) && !s->bytes &&
               m->given_bytes + bytes <= TT_MAX_TABLE) {
        s->bytes = connection->payload;
        s->length = bytes;
        m->given_bytes += bytes;
        connection->payload = NULL;
        if (++m->given == m->nranks && kind == TT_FRAME_LAST)
            end(m, NULL);
        else if (m->given == m->nranks && !m->listener)
            end_round(m);
    } else {
        tt_connection_drop(connection);
        lose(connection, EPROTO);
    }
}

static const tt_protocol seated = {receive, lose};

static void refuse(tt_connection *connection, const tt_error *error)
{
    tt_connection_send(connection, TT_FRAME_ERROR, error, sizeof *error);
    tt_connection_finish(connection);
}

/* Frees the seats, and so their descriptors, but goes on listening. */
static void linger(meeting *m, const tt_error *failure)
{
    m->failure = *failure;
    m->closes = tt_now() + LINGER_SECONDS;
    for (seat *s = m->seats; s < m->seats + m->nranks; s++) {
        if (s->connection)
            refuse(s->connection, failure);
        s->connection = NULL;
    }
    tt_bell_ring(m->server->bell);
}

static const outcome *find_outcome(const tt_hosting *hosting, uint64_t serial)
{
    for (size_t i = 0; hosting && i < TT_MIN(hosting->ended, TT_LENGTH(hosting->outcomes)); i++)
        if (hosting->outcomes[i].serial == serial)
            return &hosting->outcomes[i];
    return NULL;
}

const tt_error *tt_hosting_failure(const tt_server *server, uint64_t endpoint)
{
    const meeting *m = find(server, endpoint, 0);
    if (m && m->failure.status != TUTTI_OK)
        return &m->failure;
    const outcome *over = find_outcome(server->hosting, endpoint);
    return over && over->error.status != TUTTI_OK ? &over->error : NULL;
}

static tutti_status check_seat(const meeting *m, const tt_join *join, tt_error *error)
{
    if (join->nranks != m->nranks)
        return tt_fail(error, TUTTI_ERR_MISMATCH,
                       "rank %d says that there are %d ranks, but those before it said %d",
                       join->rank, join->nranks, m->nranks);
    if (m->seats[join->rank].connection)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "duplicate rank: both %.79s and %.79s say they are rank %d%s",
                       m->seats[join->rank].caller, join->caller, join->rank,
                       m->endpoint ? "; give each job its own endpoint or TUTTI_JOB" : "");
    const tt_site *first = m->first_site ? m->first_site : &join->site;
    if (first->network != join->site.network &&
        (tt_site_is_loopback(first) || tt_site_is_loopback(&join->site)))
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "rank %d is on another host than rank %d, but listens only on loopback; see "
                       "TUTTI_SOCKET_IFNAME",
                       tt_site_is_loopback(first) ? (int)(first - m->sites) : join->rank,
                       tt_site_is_loopback(first) ? join->rank : (int)(first - m->sites));
    return TUTTI_OK;
}

static uint64_t company_of(const meeting *m)
{
    uint64_t hash = TT_HASH_SEED;
    for (int rank = 0; rank < m->nranks; rank++)
        hash = tt_hash(hash, &m->sites[rank].listener, sizeof m->sites[rank].listener);
    return hash;
}

static void take_seat(meeting *m, tt_connection *connection, const tt_join *join)
{
    tt_error error = {0};
    if (check_seat(m, join, &error) != TUTTI_OK) {
        refuse(connection, &error);
        end(m, &error);
        return;
    }
    connection->protocol = &seated;
    connection->owner = m;
    connection->rank = join->rank;
    connection->expires = 0;
    m->seats[join->rank].connection = connection;
    m->sites[join->rank] = join->site;
    memcpy(m->seats[join->rank].caller, join->caller, sizeof join->caller);
    m->lead = fmax(m->lead, join->waited - (tt_now() - m->opened));
    if (!m->first_site)
        m->first_site = &m->sites[join->rank];
    /* Nobody has left yet, so no rank can take this meeting for the next at its endpoint. */
    if (++m->seated == m->nranks && m->anonymous && company_of(m) != m->server->hosting->company)
        m->closes =
            tt_now() + SECOND_CLAIM_SECONDS + fmin(2 * m->lead, LONGEST_SECOND_CLAIM_SECONDS);
    else if (m->seated == m->nranks)
        stop_listening(m);
    tt_welcome welcome = {m->salt, m->server->site.network};
    tt_connection_send(connection, TT_FRAME_WELCOME, &welcome, sizeof welcome);
}

bool tt_hosting_secret(const tt_connection *connection, tt_secret *secret)
{
    uint64_t name = connection->hello.name;
    if (!connection->endpoint) {
        *secret = tt_id_secret(connection->server, name);
        return true;
    }
    const meeting *m = find(connection->server, connection->endpoint, name);
    *secret = m ? m->secret : 0;
    return m && m->listener && m->name == name;
}

void tt_hosting_note(const tt_connection *connection, tt_reception why)
{
    meeting *m = find(connection->server, connection->endpoint, connection->hello.name);
    if (m)
        m->saw[why] = true;
}

void tt_hosting_join(tt_connection *connection, const tt_join *join)
{
    tt_server *server = connection->server;
    uint64_t name = connection->hello.name;
    meeting *m = find(server, connection->endpoint, name);
    if ((connection->endpoint && (!m || !m->listener)) || join->nranks > TT_MAX_RANKS ||
        join->rank < 0 || join->rank >= join->nranks) {
        tt_connection_drop(connection);
        return;
    }
    const outcome *over = m ? NULL : find_outcome(server->hosting, name);
    tt_error error = {0};
    if (over && over->error.status != TUTTI_OK) {
        refuse(connection, &over->error);
    } else if (m && m->failure.status != TUTTI_OK) {
        refuse(connection, &m->failure);
        m->closes = tt_now() + LINGER_SECONDS * (++m->seated < m->nranks);
    } else if (over || (m && m->seated == m->nranks && !m->listener)) {
        tt_error_set(&error, TUTTI_ERR_ARGUMENT,
                     "duplicate rank or reused id: rank %d came after all ranks of this id had",
                     join->rank);
        refuse(connection, &error);
    } else if (m || (m = create(server, 0, name, join->nranks))) {
        take_seat(m, connection, join);
    } else {
        refuse(connection, &(tt_error){TUTTI_ERR_SYSTEM, "the meeting's host is out of memory"});
    }
}

tutti_status tt_hosting_open(tt_server *server, const tt_dial *venue, int nranks, bool anonymous,
                             uint64_t *endpoint, tt_error *error)
{
    int socket;
    tt_site site = venue->site;
    TT_TRY(tt_socket_listen(&site, &socket, error));
    tt_connection *listener = tt_server_add(server, socket, NULL, NULL);
    if (!listener)
        return tt_fail_memory(error);
    listener->endpoint = *endpoint = tt_random() | 1;
    meeting *m = create(server, *endpoint, venue->hello.name, nranks);
    if (!m) {
        tt_connection_drop(listener);
        return tt_fail_memory(error);
    }
    m->secret = venue->secret;
    m->listener = listener;
    m->opened = tt_now();
    m->anonymous = anonymous && nranks > 1;
    return TUTTI_OK;
}

double tt_hosting_advance(tt_server *server, double now)
{
    double due = INFINITY;
    for (meeting *m = server->hosting ? server->hosting->meetings : NULL, *next; m; m = next) {
        next = m->next;
        bool has_failed = m->failure.status != TUTTI_OK;
        if (!m->listener || (m->seated < m->nranks && !has_failed))
            continue;
        if (now < m->closes) {
            due = TT_MIN(due, m->closes);
            continue;
        }
        if (has_failed) {
            end(m, &m->failure);
            continue;
        }
        server->hosting->company = company_of(m);
        stop_listening(m);
        if (m->given == m->nranks)
            end_round(m);
    }
    return due;
}

bool tt_hosting_close(tt_server *server, uint64_t endpoint, const tt_error *why, bool lingers)
{
    meeting *m = find(server, endpoint, 0);
    if (m && m->failure.status == TUTTI_OK && lingers && m->seated < m->nranks)
        linger(m, why);
    if (m && m->failure.status != TUTTI_OK)
        return false;
    if (m)
        end(m, why);
    return true;
}

void tt_hosting_spoil(tt_server *server, uint64_t serial, const tt_error *why)
{
    meeting *m = find(server, 0, serial);
    if (!m && !find_outcome(server->hosting, serial))
        m = create(server, 0, serial, 1);
    if (m && m->seated < m->nranks)
        end(m, why);
}

static tt_error describe_overload(int failure)
{
    tt_error error;
    errno = failure;
    tt_error_set_errno(&error, "the meeting's host cannot take the calls of all ranks");
    return error;
}

void tt_hosting_turn_away(const tt_connection *connection)
{
    tt_error error = describe_overload(EMFILE);
    if (connection->endpoint)
        tt_hosting_overload(connection->server, connection->endpoint, EMFILE);
    else
        tt_hosting_spoil(connection->server, connection->hello.name, &error);
}

void tt_hosting_overload(tt_server *server, uint64_t endpoint, int failure)
{
    tt_error error = describe_overload(failure);
    for (meeting *m = server->hosting ? server->hosting->meetings : NULL, *next; m; m = next) {
        next = m->next;
        if (m->endpoint != endpoint || m->seated >= m->nranks || m->failure.status != TUTTI_OK)
            continue;
        if (endpoint)
            linger(m, &error);
        else
            end(m, &error);
    }
}
