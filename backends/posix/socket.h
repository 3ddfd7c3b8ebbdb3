/* The sockets made here are non-blocking, and owned in the sense of descriptor.h. */
#pragma once

#include "posix/address.h"
#include "posix/descriptor.h"

#include <errno.h>

/* A port of 0 is replaced by the one that the kernel picked. A site of several addresses binds all
 * of the host's, so whoever accepts must look where a call came in. */
tutti_status tt_socket_listen(tt_site *site, int *listener, tt_error *error);
/* The same at a free port of a TUTTI_PORT_RANGE, which may be empty. */
tutti_status tt_socket_listen_in_range(tt_site *site, const char *range, int *listener,
                                       tt_error *error);

/* Whether nothing on this host listens at the site's port. */
bool tt_socket_is_vacant(const tt_site *site);

/* Both return -1 and set errno on failure. A dialled socket turns writable once it has an outcome,
 * and until then refuses data with EAGAIN. */
int tt_socket_accept(int listener);
int tt_socket_dial(const tt_address *address);

/* The errno of the call that just failed on a socket. ECONNREFUSED then stands for a reset, and
 * not for a firewall's ICMP. */
int tt_socket_failure(int socket);

/* For an idle connection: a NAT then keeps it, and this end learns if it has not. */
void tt_socket_keep_alive(int socket);

/* The two ends of a connection. The version is 0 if it has none. */
tt_address tt_socket_near_end(int socket);
tt_address tt_socket_far_end(int socket);

/* Whether the kernel vouches for the other end of a Unix socket. False sets errno. */
bool tt_socket_is_of_this_user(int socket);
/* The number of the process at the other end of a Unix socket, or 0 if it has none here. */
int tt_socket_process(int socket);

static inline bool tt_lacks_resources(int failure)
{
    return failure == EMFILE || failure == ENFILE || failure == ENOMEM || failure == ENOBUFS;
}

/* Whether the call that just failed is worth repeating later. */
static inline bool tt_would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}
