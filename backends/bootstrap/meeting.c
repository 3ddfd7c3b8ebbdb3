/* A rank's side of a meeting. The control thread does the talking, and the caller's waits for it.
 *
 * Each rank's bytes go to the host, and so do all failures. The table of all ranks' bytes comes
 * back down a tree of the ranks, so that what the host sends grows only as the table does. */
#include "bootstrap/admission.h"
#include "bootstrap/server.h"
#include "ports/platform.h"
#include "posix/identity.h"
#include "posix/socket.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* How long the host gets to say who is missing, once the time is up. */
#define LAST_WORD_SECONDS 0.5
#define INTERRUPT_SECONDS 0.02

/* Starts an id that holds an endpoint's text. TT_WIRE_MAGIC has no such byte. */
enum { ENDPOINT_MARK = '@' };

struct tt_meeting {
    tt_service service; /* for tables. It opens with the welcome, and has the meeting's secret */
    tt_venue venue;
    tt_admission admission; /* at an endpoint */
    int nranks;
    double timeout, began, deadline;
    double checked; /* between rounds, when it was last known to run */
    char host_name[200];
    uint64_t endpoint; /* if this rank listens there */
    tt_dial dial;
    tt_connection *host; /* NULL before the dial is through, and once the meeting is over */

    pthread_cond_t news;
    bool welcomed, has_table, finished;
    tt_error verdict; /* why it cannot go on */

    char *frame; /* the last TABLE, in which the next three lie */
    const tt_site *followers;
    size_t nfollowers;
    tt_piece table;
    tt_dial relays[TT_FANOUT];
};

tutti_status tt_meeting_make_id(tutti_id *id, tt_error *error)
{
    tt_server *server;
    TT_TRY(tt_server_lock(&server, error));
    tutti_status status = tt_server_listen(server, error);
    uint64_t serial = tt_random();
    tt_wire_id made = {TT_WIRE_MAGIC, TT_WIRE_VERSION, serial, tt_id_secret(server, serial),
                       server->site};
    tt_server_unlock();
    TT_TRY(status);
    memset(id, 0, sizeof *id);
    memcpy(id, &made, sizeof made);
    return TUTTI_OK;
}

tutti_status tt_meeting_name_endpoint(tutti_id *id, const char *endpoint, tt_error *error)
{
    TT_TRY(tt_endpoint_check(endpoint, "tutti_id_from_endpoint", false, error));
    memset(id, 0, sizeof *id);
    if (snprintf(id->bytes, sizeof *id, "%c%s", ENDPOINT_MARK, endpoint) < (int)sizeof *id)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "endpoint \"%.200s\" is too long for an id",
                   endpoint);
}

tutti_status tt_endpoint_check(const char *endpoint, const char *source, bool bind, tt_error *error)
{
    tt_site site;
    TT_TRY(tt_site_parse(endpoint, source, bind ? &site : NULL, error));
    int listener = -1;
    tutti_status status = bind ? tt_socket_listen(&site, &listener, error) : TUTTI_OK;
    tt_descriptor_close(&listener);
    return status;
}

/* ---- On the control thread ---- */

static void conclude(tt_meeting *m, const tt_error *verdict)
{
    if (m->verdict.status == TUTTI_OK)
        m->verdict = *verdict;
    pthread_cond_signal(&m->news);
}

static void lose_host(tt_meeting *m, int failure)
{
    tt_error error;
    errno = failure ? failure : ECONNRESET;
    tt_error_set_errno(&error, "lost %s", m->host_name);
    error.status = TUTTI_ERR_PEER;
    conclude(m, &error);
}

/* A rank that is gone is the host's to report. */
static void pass_on(tt_dial *relay, tt_reception outcome, tt_connection *connection)
{
    tt_meeting *m = relay->owner;
    size_t share = (size_t)(relay - m->relays);
    size_t first = tt_share_start(m->nfollowers, TT_FANOUT, share);
    if (connection) {
        tt_table_send(connection, m->followers + first + 1,
                      tt_share_start(m->nfollowers, TT_FANOUT, share + 1) - first - 1, m->table);
        tt_connection_finish(connection);
    } else if (outcome == TT_NO_RESOURCES) {
        tt_error error;
        errno = relay->failure;
        tt_error_set_errno(&error, "cannot call rank %d", relay->hello.rank);
        conclude(m, &error);
    }
}

/* False if it is malformed, or not asked for. */
static bool take_table(tt_meeting *m, tt_connection *connection, size_t bytes)
{
    uint64_t count;
    if (m->has_table || bytes < sizeof count)
        return false;
    memcpy(&count, connection->payload, sizeof count);
    size_t start = sizeof count + count * sizeof(tt_site);
    if (count >= (uint64_t)(m->nranks - m->service.rank) || bytes < start)
        return false;
    free(m->frame);
    m->frame = connection->payload;
    connection->payload = NULL;
    m->followers = (const tt_site *)(m->frame + sizeof count);
    m->nfollowers = count;
    m->table = (tt_piece){m->frame + start, bytes - start};
    for (size_t share = 0; share < TT_FANOUT; share++) {
        tt_dial *relay = &m->relays[share];
        size_t first = tt_share_start(count, TT_FANOUT, share);
        tt_dial_cancel(relay);
        if (first == tt_share_start(count, TT_FANOUT, share + 1))
            continue;
        *relay = (tt_dial){.end = pass_on, .owner = m};
        tt_dial_aim(relay, &m->service, m->service.rank + 1 + (int)first, m->followers + first);
        tt_dial_start(relay, m->service.server);
    }
    m->has_table = true;
    pthread_cond_signal(&m->news);
    return true;
}

static void hear_peer(tt_service *service, tt_connection *connection, tt_frame_kind kind,
                      size_t bytes)
{
    if (kind == TT_FRAME_TABLE)
        take_table((tt_meeting *)service, connection, bytes);
    tt_connection_drop(connection);
}

static void hear_host(tt_connection *connection, tt_frame_kind kind, size_t bytes)
{
    tt_meeting *m = connection->owner;
    if (kind == TT_FRAME_WELCOME && bytes == sizeof(tt_welcome) && !m->welcomed) {
        const tt_welcome *welcome = (tt_welcome *)connection->payload;
        m->service.secret = tt_sign(m->dial.secret, &welcome->salt, sizeof welcome->salt);
        tt_server_learn_way(connection, welcome->network);
        tt_service_open(&m->service);
        m->welcomed = true;
        pthread_cond_signal(&m->news);
        return;
    }
    if (kind == TT_FRAME_TABLE && m->welcomed && take_table(m, connection, bytes))
        return;
    m->host = NULL;
    tt_connection_drop(connection);
    if (kind == TT_FRAME_ERROR && bytes == sizeof(tt_error)) {
        tt_error *verdict = (tt_error *)connection->payload;
        verdict->text[sizeof verdict->text - 1] = '\0';
        if (verdict->status == TUTTI_OK || verdict->status > TUTTI_ERR_SYSTEM)
            verdict->status = TUTTI_ERR_PEER;
        conclude(m, verdict);
    } else {
        m->finished = kind == TT_FRAME_LAST;
        lose_host(m, EPROTO);
    }
}

/* At an endpoint, the host may have been ending its last meeting. */
static void miss_host(tt_connection *connection, int reason)
{
    tt_meeting *m = connection->owner;
    m->host = NULL;
    if (m->welcomed)
        lose_host(m, reason);
    else if (m->verdict.status == TUTTI_OK)
        tt_dial_start(&m->dial, m->service.server);
}

static const tt_protocol guest = {hear_host, miss_host};

static void explain_refusal(const tt_meeting *m, tt_reception outcome, tt_error *error)
{
    errno = m->dial.failure ? m->dial.failure : ECONNREFUSED;
    const tt_error *failure =
        m->endpoint ? tt_hosting_failure(m->service.server, m->endpoint) : NULL;
    if (failure)
        *error = *failure;
    else if (outcome == TT_OTHER_VERSION)
        tt_error_set(error, TUTTI_ERR_MISMATCH,
                     "%s speaks version %u of Tutti's protocol, and rank %d version %u",
                     m->host_name, m->dial.version, m->service.rank, TT_WIRE_VERSION);
    else if (outcome == TT_DENIED && *m->admission.key_file)
        tt_error_set(error, TUTTI_ERR_MISMATCH,
                     "%.110s has another secret than rank %d: set TUTTI_SECRET to the same random "
                     "text on all ranks, or give all hosts the same %s",
                     m->host_name, m->service.rank, m->admission.key_file);
    else if (outcome == TT_DENIED)
        tt_error_set(error, TUTTI_ERR_MISMATCH, "%s has another secret than rank %d: %s",
                     m->host_name, m->service.rank,
                     m->dial.site.listener ? "the id is damaged"
                                           : "is TUTTI_SECRET the same on all ranks, and no other "
                                             "job at that port?");
    else if (outcome == TT_NO_RESOURCES)
        tt_error_set_errno(error, "cannot open a socket");
    else if (outcome == TT_OVERLOADED)
        tt_error_set(error, TUTTI_ERR_SYSTEM, "%s cannot take the call of rank %d: %s",
                     m->host_name, m->service.rank, strerror(EMFILE));
    else if (m->endpoint)
        tt_error_set(error, TUTTI_ERR_ARGUMENT, "%s cannot reach itself: is that its host's name?",
                     m->host_name);
    else
        tt_error_set(error, TUTTI_ERR_PEER, "%s is gone: %s", m->host_name, strerror(errno));
}

static void arrive(tt_dial *dial, tt_reception outcome, tt_connection *connection)
{
    tt_meeting *m = dial->owner;
    if (!connection) {
        tt_error error;
        explain_refusal(m, outcome, &error);
        conclude(m, &error);
        return;
    }
    m->host = connection;
    connection->protocol = &guest;
    connection->owner = m;
    tt_join join = {m->service.server->site, m->nranks, m->service.rank,
                    .waited = tt_now() - m->began};
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    snprintf(join.caller, sizeof join.caller, "process %d on %.56s", (int)getpid(), host);
    tt_connection_send(connection, TT_FRAME_JOIN, &join, sizeof join);
}

/* ---- On the caller's thread, with the lock held ---- */

static void ask_interrupt(tt_meeting *m)
{
    if (!m->venue.interrupt)
        return;
    tt_error error;
    tt_server_unlock();
    tutti_status status = m->venue.interrupt(m->venue.context, &error);
    tt_server_relock();
    if (status != TUTTI_OK)
        conclude(m, &error);
}

/* Says whether there is anything to report. */
static bool await(tt_meeting *m, const bool *event, double deadline)
{
    while (!*event && m->verdict.status == TUTTI_OK) {
        double now = tt_now();
        if (now >= deadline)
            return false;
        double soon = now + (m->venue.interrupt ? INTERRUPT_SECONDS : TT_STOPPED_SECONDS / 4);
        tt_server_wait(&m->news, TT_MIN(deadline, soon));
        deadline += tt_time_stopped(now, tt_now());
        ask_interrupt(m);
    }
    return true;
}

static tutti_status time_out(const tt_meeting *m, tt_error *error)
{
    int failure = m->host || tt_dial_has_left(&m->dial) ? 0 : m->dial.failure;
    return tt_fail(
        error, TUTTI_ERR_TIMEOUT, "timed out waiting for %s: %s", m->host_name,
        failure == EADDRINUSE
            ? "another job listens there; ranks of several launches need the same TUTTI_JOB"
        : failure == EPROTO ? "another program listens there"
        : failure           ? strerror(failure)
                            : "it does not answer");
}

/* For an error that another address might cure. */
static tutti_status advise(const tt_meeting *m, tutti_status status, tt_error *error)
{
    if (status != TUTTI_OK && !m->welcomed && m->venue.id && m->dial.site.partial)
        tt_append(error->text, sizeof error->text,
                  "; it has more addresses than an id holds, so set TUTTI_SOCKET_IFNAME there");
    if (status != TUTTI_OK && m->venue.advice)
        tt_append(error->text, sizeof error->text, "; if %s is no place to meet, %s",
                  m->venue.endpoint, m->venue.advice);
    return status;
}

/* A rank whose time is up asks the host why. Whatever else it then hears is too late. */
static tutti_status expect(tt_meeting *m, const bool *event, tt_error *error)
{
    bool prompt = await(m, event, m->deadline);
    if (prompt && *event) {
        m->checked = tt_now();
        m->deadline = m->checked + m->timeout;
        return TUTTI_OK;
    }
    if (!prompt && m->host) {
        tt_connection_send(m->host, TT_FRAME_GIVE_UP, NULL, 0);
        await(m, &m->finished, tt_now() + LAST_WORD_SECONDS);
    }
    if (m->finished && *event)
        return TUTTI_OK;
    if (m->verdict.status == TUTTI_OK)
        return advise(m, time_out(m, error), error);
    *error = m->verdict;
    return error->status == TUTTI_ERR_TIMEOUT ? advise(m, error->status, error) : error->status;
}

static tutti_status run_round(tt_meeting *m, tt_frame_kind kind, tt_piece mine, const bool *event,
                              tt_error *error)
{
    m->deadline = tt_now() + m->timeout;
    if (m->host)
        tt_connection_send(m->host, kind, mine.data, mine.bytes);
    return expect(m, event, error);
}

static void tell_failure(tt_meeting *m, tutti_status status, const tt_error *error)
{
    tt_error told = {0};
    /* All ranks find a mismatch by themselves, and word it alike. */
    if (status == TUTTI_ERR_MISMATCH)
        tt_error_set(&told, status, "%s", error->text);
    else
        tt_error_set(&told, TUTTI_ERR_PEER, "rank %d failed: %s", m->service.rank, error->text);
    /* What this host lacks may have kept others out. */
    if (m->endpoint && status == TUTTI_ERR_SYSTEM)
        tt_hosting_close(m->service.server, m->endpoint, &told, true);
    else if (m->host)
        tt_connection_send(m->host, TT_FRAME_ERROR, &told, sizeof told);
    else if (m->venue.id && m->dial.site.listener == m->service.server->site.listener)
        tt_hosting_spoil(m->service.server, m->dial.hello.name, &told);
    for (double deadline = tt_now() + LAST_WORD_SECONDS; m->host && tt_now() < deadline;)
        tt_server_wait(&m->news, deadline);
    while (m->endpoint && !tt_hosting_close(m->service.server, m->endpoint, &told, false))
        tt_server_wait(&m->news, tt_now() + INTERRUPT_SECONDS);
}

/* ---- The port ---- */

tutti_status tt_meeting_gather(tt_meeting *m, const void *mine, size_t bytes, void *all,
                               size_t all_bytes, tt_error *error)
{
    if (all_bytes > TT_MAX_TABLE)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "%zu bytes are too many for a meeting",
                       all_bytes);
    tt_server_relock();
    tutti_status status =
        run_round(m, TT_FRAME_ROUND, (tt_piece){mine, bytes}, &m->has_table, error);
    if (status == TUTTI_OK && m->table.bytes != all_bytes)
        status = tt_fail(error, TUTTI_ERR_MISMATCH, "the ranks that met gave %zu bytes, not %zu",
                         m->table.bytes, all_bytes);
    if (status == TUTTI_OK && all_bytes > 0)
        memcpy(all, m->table.data, all_bytes);
    m->has_table = false;
    tt_server_unlock();
    return status;
}

tutti_status tt_meeting_check(tt_meeting *m, tt_error *error)
{
    tt_server_relock();
    ask_interrupt(m);
    double now = tt_now();
    m->deadline += tt_time_stopped(m->checked, now);
    m->checked = now;
    bool sound = m->verdict.status == TUTTI_OK && now < m->deadline;
    tutti_status status = sound ? TUTTI_OK : expect(m, &(bool){false}, error);
    tt_server_unlock();
    return status;
}

tutti_status tt_meeting_leave(tt_meeting *m, tutti_status status, tt_error *error)
{
    tt_server_relock();
    if (status == TUTTI_OK)
        status = run_round(m, TT_FRAME_LAST, (tt_piece){0}, &m->finished, error);
    if (status != TUTTI_OK)
        tell_failure(m, status, error);
    if (m->host)
        tt_connection_drop(m->host);
    tt_dial_cancel(&m->dial);
    for (size_t share = 0; share < TT_FANOUT; share++)
        tt_dial_cancel(&m->relays[share]);
    tt_service_close(&m->service);
    tt_server_unlock();
    pthread_cond_destroy(&m->news);
    free(m->frame);
    free(m);
    return status;
}

static tutti_status read_id(tt_meeting *m, const tutti_id *id, tt_error *error)
{
    tt_wire_id read;
    memcpy(&read, id, sizeof read);
    if (read.magic == TT_WIRE_MAGIC && read.version != TT_WIRE_VERSION)
        return tt_fail(error, TUTTI_ERR_MISMATCH,
                       "the id is of version %u of Tutti's protocol, and rank %d speaks %u",
                       read.version, m->service.rank, TT_WIRE_VERSION);
    if (read.magic != TT_WIRE_MAGIC || tt_site_addresses(&read.site).count == 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the id was not made by tutti_id_create");
    m->dial.site = read.site;
    m->dial.hello = (tt_hello){read.serial, read.site.listener, TT_FOR_MEETING, 0};
    m->dial.secret = read.secret;
    snprintf(m->host_name, sizeof m->host_name, "the process that made the id (%s)",
             tt_site_format(&read.site).text);
    return TUTTI_OK;
}

static tutti_status read_endpoint(tt_meeting *m, const tt_venue *venue, tt_error *error)
{
    TT_TRY(advise(m, tt_site_parse(venue->endpoint, venue->source, &m->dial.site, error), error));
    TT_TRY(tt_admission_read(&m->admission, venue->secret, error));
    m->dial.hello = (tt_hello){m->admission.job, 0, TT_FOR_MEETING, 0};
    m->dial.secret = m->admission.secret;
    m->dial.patient = m->service.rank != venue->host;
    snprintf(m->host_name, sizeof m->host_name, "rank %d at %.100s", venue->host, venue->endpoint);
    return TUTTI_OK;
}

/* Whoever has the endpoint may be this rank of another job, whose peers would take this one's. */
static tutti_status claim_taken_seat(tt_meeting *m, tt_error *error)
{
    if (tt_server_listen(m->service.server, &(tt_error){0}) == TUTTI_OK) {
        tt_dial_start(&m->dial, m->service.server);
        await(m, &m->finished, tt_now() + LAST_WORD_SECONDS);
    }
    if (m->verdict.status != TUTTI_ERR_ARGUMENT)
        return advise(m, error->status, error);
    *error = m->verdict;
    return error->status;
}

/* A rank that cannot listen still takes its seat, to tell the others why. */
static tutti_status take_seat(tt_meeting *m, bool hosts, tt_error *error)
{
    tt_server *server = m->service.server;
    const tt_site *site = &m->dial.site;
    if (m->venue.id && tt_site_is_loopback(site) && site->network != server->site.network)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "the id holds only a loopback address (%s), but rank %d is on another host "
                       "or in another container: see TUTTI_SOCKET_IFNAME where the id was made",
                       tt_site_format(site).text, m->service.rank);
    if (hosts &&
        tt_hosting_open(server, &m->dial, m->nranks, m->admission.anonymous, &m->endpoint, error))
        return claim_taken_seat(m, error);
    tt_error cause;
    tutti_status listens = tt_server_listen(server, &cause);
    tt_dial_start(&m->dial, server);
    tutti_status status = expect(m, &m->welcomed, error);
    if (listens == TUTTI_OK)
        return status;
    *error = cause;
    return listens;
}

tutti_status tt_meeting_enter(tt_meeting **meeting, const tt_venue *venue, int nranks, int rank,
                              double timeout, tt_secret *secret, tt_error *error)
{
    tt_venue named = *venue;
    if (venue->id && venue->id->bytes[0] == ENDPOINT_MARK &&
        memchr(venue->id, '\0', sizeof *venue->id)) {
        named.id = NULL;
        named.endpoint = venue->id->bytes + 1;
        named.source = "the id";
        venue = &named;
    }
    tt_meeting *m = malloc(sizeof *m);
    if (!m)
        return tt_fail_memory(error);
    *m = (tt_meeting){.service = {.purpose = TT_FOR_TABLE, .rank = rank, .enter = hear_peer},
                      .venue = *venue,
                      .nranks = nranks,
                      .timeout = timeout,
                      .began = tt_now(),
                      .deadline = tt_now() + timeout,
                      .dial = {.end = arrive, .owner = m}};
    if ((venue->id ? read_id(m, venue->id, error) : read_endpoint(m, venue, error)) != TUTTI_OK ||
        tt_server_lock(&m->service.server, error) != TUTTI_OK) {
        free(m);
        return error->status;
    }
    tt_condition_init(&m->news);
    tutti_status status = take_seat(m, !venue->id && rank == venue->host, error);
    *secret = m->service.secret;
    tt_server_unlock();
    if (status != TUTTI_OK)
        return tt_meeting_leave(m, status, error);
    *meeting = m;
    return TUTTI_OK;
}
