#include "posix/socket.h"

#include "posix/identity.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Accepted sockets inherit the options. Reuse lets a job start on the port of one that just ended;
 * it never lets two listen there. */
static int open_socket(const tt_address *address)
{
    int made = tt_descriptor_own(socket(address->version == 4 ? AF_INET : AF_INET6,
                                        SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (made >= 0) {
        setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    return made;
}

static int listen_at(const tt_address *address, uint16_t *port)
{
    tt_socket_address bound;
    socklen_t length = tt_address_for_socket(address, &bound);
    int listener = open_socket(address);
    if (listener >= 0 && address->version == 6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (listener >= 0 && bind(listener, &bound.any, length) == 0 &&
        listen(listener, SOMAXCONN) == 0 && getsockname(listener, &bound.any, &length) == 0)
        *port = ntohs(address->version == 4 ? bound.v4.sin_port : bound.v6.sin6_port);
    else
        tt_descriptor_close(&listener);
    return listener;
}

static int listen_for(tt_site *site)
{
    tt_addresses all = tt_site_addresses(site);
    if (all.count == 1 && !site->everywhere && !site->partial)
        return listen_at(all.items, &site->port);
    int listener = listen_at(&(tt_address){.version = 6, .port = site->port}, &site->port);
    return listener < 0 && errno == EAFNOSUPPORT
               ? listen_at(&(tt_address){.version = 4, .port = site->port}, &site->port)
               : listener;
}

tutti_status tt_socket_listen(tt_site *site, int *listener, tt_error *error)
{
    if ((*listener = listen_for(site)) >= 0)
        return TUTTI_OK;
    return tt_fail_errno(error, "cannot listen on %s", tt_site_format(site).text);
}

/* Binding without listening keeps nobody else from the port. */
bool tt_socket_is_vacant(const tt_site *site)
{
    tt_addresses all = tt_site_addresses(site);
    tt_address address =
        site->everywhere ? (tt_address){.version = 4, .port = site->port} : *all.items;
    tt_socket_address bound;
    socklen_t length = tt_address_for_socket(&address, &bound);
    int probe = open_socket(&address);
    bool is_vacant = probe >= 0 && bind(probe, &bound.any, length) == 0;
    tt_descriptor_close(&probe);
    return is_vacant;
}

/* Returns 0 for what is no port. */
static unsigned read_port(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    unsigned long port = digits ? strtoul(*text, NULL, 10) : 0;
    *text += digits;
    return port <= UINT16_MAX ? (unsigned)port : 0;
}

tutti_status tt_socket_listen_in_range(tt_site *site, const char *range, int *listener,
                                       tt_error *error)
{
    if (!*range)
        return tt_socket_listen(site, listener, error);
    const char *rest = range;
    unsigned first = read_port(&rest), last = first;
    if (*rest == '-') {
        rest++;
        last = read_port(&rest);
    }
    if (*rest || first == 0 || last < first)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "TUTTI_PORT_RANGE: \"%.100s\" is not FIRST-LAST, with ports from 1 to 65535",
                       range);
    /* Processes that start together then seldom want the same. */
    unsigned count = last - first + 1, start = (unsigned)(tt_random() % count);
    for (unsigned i = 0; i < count; i++) {
        site->port = (uint16_t)(first + (start + i) % count);
        if ((*listener = listen_for(site)) >= 0)
            return TUTTI_OK;
        if (errno != EADDRINUSE && errno != EACCES)
            break;
    }
    return tt_fail_errno(
        error, "cannot listen on any port of TUTTI_PORT_RANGE=%.100s, and each process needs one",
        range);
}

int tt_socket_accept(int listener)
{
    return tt_descriptor_own(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int tt_socket_dial(const tt_address *address)
{
    tt_socket_address peer;
    socklen_t length = tt_address_for_socket(address, &peer);
    int dialled = open_socket(address);
    if (dialled >= 0 && connect(dialled, &peer.any, length) != 0 && errno != EINPROGRESS)
        tt_descriptor_close(&dialled);
    return dialled;
}

/* A host refuses with a reset. Most firewalls do with ICMP, which stays in the error queue. */
int tt_socket_failure(int socket)
{
    int failure = errno;
    return failure == ECONNREFUSED && recvmsg(socket, &(struct msghdr){0}, MSG_ERRQUEUE) >= 0
               ? EHOSTUNREACH
               : failure;
}

void tt_socket_keep_alive(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){30}, sizeof(int));
}

tt_address tt_socket_near_end(int socket)
{
    tt_socket_address end = {0};
    bool known = getsockname(socket, &end.any, &(socklen_t){sizeof end}) == 0;
    return known ? tt_address_of(&end.any) : (tt_address){0};
}

tt_address tt_socket_far_end(int socket)
{
    tt_socket_address end = {0};
    bool known = getpeername(socket, &end.any, &(socklen_t){sizeof end}) == 0;
    return known ? tt_address_of(&end.any) : (tt_address){0};
}

int tt_socket_process(int socket)
{
    struct ucred other = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other});
    return other.pid;
}

bool tt_socket_is_of_this_user(int socket)
{
    struct ucred other;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other}) != 0)
        return false;
    errno = EACCES;
    return other.uid == geteuid();
}
