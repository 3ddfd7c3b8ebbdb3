/* Where this process listens, and what it has learnt about the ways to others. */
#include "base/setting.h"
#include "bootstrap/server.h"
#include "posix/socket.h"

/* An address at which a meeting's host was reached. */
typedef struct tt_way {
    uint64_t network;
    tt_address address;
    struct tt_way *next;
} tt_way;

static const char *setting(const char *name)
{
    const char *value = tt_setting(name);
    return value ? value : "";
}

/* An earlier listener stays, for the ids and communicators that know it. */
tutti_status tt_server_listen(tt_server *server, tt_error *error)
{
    const char *filter = setting("TUTTI_SOCKET_IFNAME"), *range = setting("TUTTI_PORT_RANGE");
    uint64_t settings =
        tt_hash(tt_hash(TT_HASH_SEED, filter, strlen(filter) + 1), range, strlen(range));
    if (server->site.port && settings == server->settings)
        return TUTTI_OK;
    tt_site site;
    tt_interfaces *interfaces;
    int socket;
    TT_TRY(tt_site_discover(filter, &site, &interfaces, error));
    tutti_status status = tt_socket_listen_in_range(&site, range, &socket, error);
    if (status == TUTTI_OK && !tt_server_add(server, socket, NULL, interfaces))
        status = tt_fail_memory(error);
    if (status != TUTTI_OK) {
        free(interfaces);
        return status;
    }
    site.listener = server->site.listener;
    server->site = site;
    server->interfaces = interfaces;
    server->settings = settings;
    return TUTTI_OK;
}

void tt_server_learn_own_address(const tt_connection *connection)
{
    tt_server *server = connection->server;
    if (server->site.proven || !server->interfaces || tt_site_is_loopback(&server->site))
        return;
    tt_address near = tt_socket_near_end(connection->socket);
    tt_address far = tt_socket_far_end(connection->socket);
    const tt_interface *own = tt_interfaces_find(server->interfaces, &near);
    if (own && own->chosen && !tt_address_is_loopback(&near) &&
        !tt_interfaces_find(server->interfaces, &far))
        server->site.proven = (uint8_t)(1 + tt_site_include(&server->site, &own->address));
}

static tt_way *find_way(const tt_server *server, uint64_t network)
{
    tt_way *way = server->ways;
    while (way && way->network != network)
        way = way->next;
    return way;
}

void tt_server_learn_way(const tt_connection *connection, uint64_t network)
{
    tt_server *server = connection->server;
    tt_way *way = find_way(server, network);
    if (!way && (way = malloc(sizeof *way))) {
        *way = (tt_way){network, .next = server->ways};
        server->ways = way;
    }
    if (way)
        way->address = tt_socket_far_end(connection->socket);
}

const tt_address *tt_server_way(const tt_server *server, uint64_t network)
{
    const tt_way *way = find_way(server, network);
    return way ? &way->address : NULL;
}

tutti_status tt_contact_own(tt_contact *contact, tt_error *error)
{
    tt_server *server;
    TT_TRY(tt_server_lock(&server, error));
    tutti_status status = tt_server_listen(server, error);
    memcpy(contact, &server->site, sizeof server->site);
    tt_server_unlock();
    return status;
}

static tt_site site_of(const tt_contact *contact)
{
    tt_site site;
    memcpy(&site, contact, sizeof site);
    return site;
}

tt_distance tt_contact_distance(const tt_contact *from, const tt_contact *to)
{
    tt_site a = site_of(from), b = site_of(to);
    if (a.network != b.network)
        return TT_OTHER_HOST;
    return a.listener == b.listener ? TT_SAME_PROCESS : TT_SAME_HOST;
}

int tt_contact_interfaces(const tt_contact *contact)
{
    return site_of(contact).fastest;
}

double tt_contact_rate(const tt_contact *from, const tt_contact *to)
{
    return tt_contact_distance(from, to) == TT_OTHER_HOST ? site_of(from).speed * 1e6 / 8 : 0;
}
