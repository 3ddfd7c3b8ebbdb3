/* Reaches a process that has several addresses, of which some may lead nowhere or to another host.
 * The most promising gets a short lead, and then all run. The first to show the secret wins. */
#include "bootstrap/server.h"
#include "ports/platform.h"
#include "posix/socket.h"

#include <math.h>

#define LEAD_SECONDS 0.01
/* A host that has taken the call is most likely the right one, and only busy. */
#define LONG_LEAD_SECONDS 1.0
/* The kernel would back off for minutes, and so be slow to notice a mended link. */
#define CONNECT_SECONDS 4.0
/* How long other addresses get to prove a refusal wrong. */
#define DOUBT_SECONDS 0.2
#define FIRST_PAUSE_SECONDS 1e-3
#define LONGEST_PAUSE_SECONDS 0.1

void tt_dial_aim(tt_dial *dial, const tt_service *service, int peer, const void *site)
{
    memcpy(&dial->site, site, sizeof dial->site);
    dial->hello =
        (tt_hello){service->name, dial->site.listener, (uint16_t)service->purpose, (uint16_t)peer};
    dial->secret = service->secret;
}

/* The place of an address that is known to work: the callee has used it, or it is in the subnet
 * that has worked here. -1 if there is none. */
static int known_way(const tt_site *site, const tt_addresses *theirs, const tt_site *own,
                     const tt_addresses *ours)
{
    if (site->proven > 0 && site->proven <= theirs->count)
        return site->proven - 1;
    for (int i = 0; own->proven && i < theirs->count; i++)
        if (tt_address_in_subnet(&theirs->items[i], &ours->items[own->proven - 1]))
            return i;
    return -1;
}

static void add_attempt(tt_dial *dial, tt_address address)
{
    for (int i = 0; i < dial->count; i++)
        if (tt_address_equals(&dial->attempts[i].address, &address))
            return;
    address.port = dial->site.port;
    dial->attempts[dial->count++] = (tt_attempt){address, NULL, 0};
}

/* Every host may have a container bridge of the same address, which leads back here. */
static bool leads_back(const tt_dial *dial, const tt_address *address)
{
    const tt_interfaces *own = dial->server->interfaces;
    return dial->site.network && own && tt_interfaces_find(own, address);
}

static void choose_addresses(tt_dial *dial, const tt_site *own)
{
    const tt_site *site = &dial->site;
    tt_addresses theirs = tt_site_addresses(site), ours = tt_site_addresses(own);
    dial->count = 0;
    if (site->network == own->network && theirs.count > 0) {
        add_attempt(dial, site->everywhere ? (tt_address){{127, 0, 0, 1}, 4, 8, 0} : *theirs.items);
        return;
    }
    int known = known_way(site, &theirs, own, &ours);
    /* Data is worth a try at a faster interface. */
    bool for_data = dial->hello.purpose == TT_FOR_LINE;
    dial->sure = known >= 0 && (!for_data || known < site->fastest) &&
                 !leads_back(dial, &theirs.items[known]);
    const tt_address *unlisted = site->partial ? tt_server_way(dial->server, site->network) : NULL;
    if (dial->sure)
        add_attempt(dial, theirs.items[known]);
    if (unlisted && !for_data)
        add_attempt(dial, *unlisted);
    for (int i = 0; i < theirs.count; i++)
        if (!leads_back(dial, &theirs.items[i]))
            add_attempt(dial, theirs.items[i]);
    if (unlisted)
        add_attempt(dial, *unlisted);
    if (dial->count == 0 && theirs.count > 0)
        add_attempt(dial, *theirs.items);
}

void tt_dial_start(tt_dial *dial, tt_server *server)
{
    dial->server = server;
    dial->sure = dial->displaced = false;
    dial->started = dial->refused = 0;
    dial->pause = FIRST_PAUSE_SECONDS;
    choose_addresses(dial, &server->site);
    dial->next = server->dials;
    server->dials = dial;
    tt_bell_ring(server->bell);
}

void tt_dial_cancel(tt_dial *dial)
{
    if (!dial->server)
        return;
    for (tt_attempt *a = dial->attempts; a < dial->attempts + dial->count; a++)
        if (a->connection)
            tt_connection_drop(a->connection);
    tt_dial **link = &dial->server->dials;
    while (*link != dial)
        link = &(*link)->next;
    *link = dial->next;
    dial->server = NULL;
}

static void conclude(tt_dial *dial, tt_reception outcome, tt_connection *connection)
{
    dial->taken = tt_dial_has_left(dial);
    tt_dial_cancel(dial);
    dial->end(dial, outcome, connection);
}

static bool is_connected(const tt_attempt *attempt)
{
    return attempt->connection && !attempt->connection->output;
}

bool tt_dial_has_left(const tt_dial *dial)
{
    bool left = false;
    for (int i = 0; dial->server && i < dial->count; i++)
        left |= is_connected(&dial->attempts[i]);
    return left;
}

/* Only a refusal ends a dial. Anything else may be a link that will be mended. */
static void fail_attempt(tt_dial *dial, tt_attempt *attempt, int reason)
{
    double now = tt_now();
    attempt->connection = NULL;
    attempt->due = now + dial->pause;
    dial->pause = TT_MIN(1.5 * dial->pause, LONGEST_PAUSE_SECONDS);
    bool first = attempt == dial->attempts;
    dial->widened |= first;
    if (first || !dial->failure)
        dial->failure = reason ? reason : ECONNRESET;
    if (reason == ECONNREFUSED && !dial->patient && (first || !dial->sure)) {
        dial->refused = dial->refused ? dial->refused : now;
        attempt->due = INFINITY;
    }
}

static void receive(tt_connection *c, tt_frame_kind kind, size_t bytes)
{
    tt_dial *dial = c->owner;
    tt_attempt *attempt = &dial->attempts[c->rank];
    if (kind == TT_FRAME_ANSWER && tt_connection_believe(c)) {
        attempt->connection = NULL;
        conclude(dial, TT_REACHED, c);
        return;
    }
    tt_reception why = kind == TT_FRAME_REFUSAL && bytes == 1 ? (uint8_t)*c->payload : TT_REACHED;
    tt_connection_drop(c);
    dial->displaced |= why == TT_GONE;
    if (why == TT_DENIED || (why == TT_UNKNOWN && !dial->patient) ||
        (why == TT_OVERLOADED && dial->hello.purpose == TT_FOR_MEETING))
        conclude(dial, why, NULL);
    else if (dial->patient)
        fail_attempt(dial, attempt, why == TT_REACHED ? EPROTO : EADDRINUSE);
    else
        fail_attempt(dial, attempt, why == TT_GONE ? ECONNREFUSED : EPROTO);
}

/* A site that came over the wire is of this version, so another can only be a stranger's. */
static void lose(tt_connection *c, int reason)
{
    tt_dial *dial = c->owner;
    dial->version = c->frame.version;
    dial->displaced |= reason == EPROTONOSUPPORT;
    if (reason == EPROTONOSUPPORT && !dial->site.listener)
        conclude(dial, TT_OTHER_VERSION, NULL);
    else
        fail_attempt(dial, &dial->attempts[c->rank],
                     reason == EPROTONOSUPPORT ? ECONNREFUSED : reason);
}

static const tt_protocol awaiting_answer = {receive, lose};

static void open_attempt(tt_dial *dial, tt_attempt *attempt, double now)
{
    int socket = tt_socket_dial(&attempt->address);
    tt_connection *c = tt_server_add(dial->server, socket, &awaiting_answer, dial);
    if (!c) {
        fail_attempt(dial, attempt, errno);
        return;
    }
    attempt->connection = c;
    attempt->due = now + CONNECT_SECONDS;
    c->rank = (int)(attempt - dial->attempts);
    c->key = dial->secret;
    const tt_piece pieces[] = {{&dial->hello, sizeof dial->hello}, dial->note};
    tt_connection_send_pieces(c, TT_FRAME_HELLO, pieces, TT_LENGTH(pieces));
}

/* Returns when it is due next. */
static double advance_attempt(tt_dial *dial, tt_attempt *attempt, double now)
{
    if (attempt > dial->attempts && !dial->widened) {
        double due =
            dial->started + (is_connected(dial->attempts) ? LONG_LEAD_SECONDS : LEAD_SECONDS);
        if (now < due)
            return due;
        dial->widened = true;
    }
    if (attempt->due <= now && !attempt->connection)
        open_attempt(dial, attempt, now);
    else if (attempt->due <= now && !is_connected(attempt))
        tt_connection_lose(attempt->connection, ETIMEDOUT);
    return is_connected(attempt) ? INFINITY : attempt->due;
}

/* A firewall can refuse as a host does. Only on this host is there a way to tell. */
static tt_reception judge_refusal(const tt_dial *dial)
{
    bool is_here = dial->site.network == dial->server->site.network;
    return is_here && (dial->displaced || tt_socket_is_vacant(&dial->site)) ? TT_GONE : TT_RESET;
}

/* Lowers `*due`. Returns TT_REACHED if the dial goes on. */
static tt_reception advance(tt_dial *dial, double now, double *due)
{
    if (dial->started == 0) {
        dial->started = now;
        dial->widened = false;
    }
    bool open = false;
    for (tt_attempt *a = dial->attempts; a < dial->attempts + dial->count; a++) {
        double next = advance_attempt(dial, a, now);
        *due = TT_MIN(*due, next);
        open |= a->connection != NULL;
    }
    if (!open && tt_lacks_resources(dial->failure))
        return TT_NO_RESOURCES;
    if (dial->count == 0)
        return TT_RESET;
    if (dial->refused > 0 && !tt_dial_has_left(dial)) {
        if (!open || now >= dial->refused + DOUBT_SECONDS)
            return judge_refusal(dial);
        *due = TT_MIN(*due, dial->refused + DOUBT_SECONDS);
    }
    if (dial->deadline > 0)
        *due = TT_MIN(*due, dial->deadline);
    return dial->deadline > 0 && now >= dial->deadline ? TT_EXPIRED : TT_REACHED;
}

double tt_dials_advance(tt_server *server, double now)
{
    double due = INFINITY;
    for (tt_dial *dial = server->dials; dial;) {
        tt_reception outcome = advance(dial, now, &due);
        if (outcome == TT_REACHED) {
            dial = dial->next;
            continue;
        }
        /* Its owner may start or cancel any other, and a note may be waiting for its place. */
        conclude(dial, outcome, NULL);
        dial = server->dials;
        due = now;
    }
    return due;
}
