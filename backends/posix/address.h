/* IP addresses, and where a process listens in a form that can go over the wire. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct tt_address {
    uint8_t ip[16];
    uint8_t version; /* of IP: 4 or 6 */
    uint8_t prefix;  /* the bits that name its subnet */
    uint16_t port;
} tt_address;

typedef union tt_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} tt_socket_address;

/* An IPv4 address in IPv6's clothes comes out as IPv4. */
tt_address tt_address_of(const struct sockaddr *any);
/* Returns the length. */
socklen_t tt_address_for_socket(const tt_address *address, tt_socket_address *made);
/* Ports and prefixes do not count. */
bool tt_address_equals(const tt_address *a, const tt_address *b);
bool tt_address_is_loopback(const tt_address *address);
bool tt_address_in_subnet(const tt_address *address, const tt_address *subnet);

enum { TT_MAX_ADDRESSES = 15 };

typedef struct tt_addresses {
    int count;
    tt_address items[TT_MAX_ADDRESSES];
} tt_addresses;

/* Returns -1 if it is not there. */
int tt_addresses_find(const tt_addresses *addresses, const tt_address *address);

/* One port, and the addresses at which it may be reached, the most promising first. */
typedef struct tt_site {
    uint64_t network;  /* as tt_network_id; 0 for an endpoint */
    uint32_t listener; /* tells it from a later one at the same port; 0 for an endpoint */
    uint32_t speed;    /* of the fastest interfaces together, in Mb/s; 0 if unknown */
    uint16_t port;
    uint8_t everywhere : 1; /* it takes calls at all addresses of its host */
    uint8_t partial : 1;    /* it has more than fit here */
    uint8_t fastest; /* so many addresses at the start are each of one of the fastest interfaces */
    uint8_t proven;  /* 1 + the place of one over which another host has been reached, or 0 */
    uint8_t packed[75];
} tt_site;

/* Appends an address, unless there is no room. */
void tt_site_add(tt_site *site, const tt_address *address);
/* The same, but the last ones make room. Returns its place. */
int tt_site_include(tt_site *site, const tt_address *address);
/* Any bytes will do. */
tt_addresses tt_site_addresses(const tt_site *site);
bool tt_site_is_loopback(const tt_site *site);

typedef struct tt_site_text {
    char text[120];
} tt_site_text;

tt_site_text tt_site_format(const tt_site *site);

/* Reads "host:port" or "[ipv6]:port". With a NULL `site` it checks the form alone. */
tutti_status tt_site_parse(const char *endpoint, const char *source, tt_site *site,
                           tt_error *error);
/* The same, for the first address alone. */
tutti_status tt_address_parse(const char *endpoint, const char *source, tt_address *address,
                              tt_error *error);

/* ---- interfaces.c ---- */

typedef struct tt_interface {
    tt_address address;
    bool chosen; /* it is usable, and passes the filter */
} tt_interface;

/* All of this host's addresses. */
typedef struct tt_interfaces {
    bool filtered; /* calls may come in only at the chosen ones */
    size_t count;
    tt_interface items[];
} tt_interfaces;

/* NULL if it is not there. */
const tt_interface *tt_interfaces_find(const tt_interfaces *all, const tt_address *address);
/* Makes a site of those that pass a TUTTI_SOCKET_IFNAME, which may be empty. Its port and listener
 * are left 0. The caller frees `*interfaces`. */
tutti_status tt_site_discover(const char *filter, tt_site *site, tt_interfaces **interfaces,
                              tt_error *error);
bool tt_filter_admits(const char *filter, const char *name);
