#include "posix/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A packed address is one byte, its prefix plus one of these, and then its 4 or 16. */
enum { IPV4_TAG = 1, IPV6_TAG = 64 };

static size_t ip_bytes(const tt_address *address)
{
    return address->version == 4 ? 4 : 16;
}

tt_address tt_address_of(const struct sockaddr *any)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)any)->sin6_addr;
    bool four = any->sa_family == AF_INET, mapped = !four && IN6_IS_ADDR_V4MAPPED(six);
    tt_address address = {.version = four || mapped ? 4 : 6, .prefix = four || mapped ? 32 : 128};
    const void *ip = &((const struct sockaddr_in *)any)->sin_addr;
    memcpy(address.ip, four ? ip : six->s6_addr + (mapped ? 12 : 0), ip_bytes(&address));
    return address;
}

socklen_t tt_address_for_socket(const tt_address *address, tt_socket_address *made)
{
    memset(made, 0, sizeof *made);
    if (address->version == 4) {
        made->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
        memcpy(&made->v4.sin_addr, address->ip, 4);
        return sizeof made->v4;
    }
    made->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(address->port)};
    memcpy(&made->v6.sin6_addr, address->ip, 16);
    return sizeof made->v6;
}

bool tt_address_equals(const tt_address *a, const tt_address *b)
{
    return a->version == b->version && memcmp(a->ip, b->ip, ip_bytes(a)) == 0;
}

bool tt_address_is_loopback(const tt_address *address)
{
    return address->version == 4 ? address->ip[0] == 127
                                 : memcmp(address->ip, &in6addr_loopback, 16) == 0;
}

bool tt_address_in_subnet(const tt_address *address, const tt_address *subnet)
{
    for (int bit = 0; bit < subnet->prefix; bit++)
        if ((address->ip[bit / 8] ^ subnet->ip[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return address->version == subnet->version;
}

int tt_addresses_find(const tt_addresses *addresses, const tt_address *address)
{
    for (int i = 0; i < addresses->count; i++)
        if (tt_address_equals(&addresses->items[i], address))
            return i;
    return -1;
}

/* Returns the bytes that they take. */
static size_t unpack(const tt_site *site, tt_addresses *all)
{
    size_t at = 0;
    for (all->count = 0; all->count < TT_MAX_ADDRESSES && at < sizeof site->packed;) {
        int tag = site->packed[at], prefix = tag - (tag < IPV6_TAG ? IPV4_TAG : IPV6_TAG);
        tt_address address = {
            .version = tag < IPV6_TAG ? 4 : 6, .prefix = (uint8_t)prefix, .port = site->port};
        size_t bytes = ip_bytes(&address);
        if (prefix < 0 || prefix > 8 * (int)bytes || at + 1 + bytes > sizeof site->packed)
            break;
        memcpy(address.ip, site->packed + at + 1, bytes);
        all->items[all->count++] = address;
        at += 1 + bytes;
    }
    return at;
}

tt_addresses tt_site_addresses(const tt_site *site)
{
    tt_addresses all = {0};
    unpack(site, &all);
    return all;
}

void tt_site_add(tt_site *site, const tt_address *address)
{
    tt_addresses all;
    size_t at = unpack(site, &all), bytes = ip_bytes(address);
    if (tt_addresses_find(&all, address) >= 0)
        return;
    if (at + 1 + bytes > sizeof site->packed) {
        site->partial = true;
        return;
    }
    site->packed[at] = (uint8_t)(address->prefix + (address->version == 4 ? IPV4_TAG : IPV6_TAG));
    memcpy(site->packed + at + 1, address->ip, bytes);
}

int tt_site_include(tt_site *site, const tt_address *address)
{
    tt_addresses all;
    size_t at = unpack(site, &all);
    int place = tt_addresses_find(&all, address);
    if (place >= 0)
        return place;
    while (at + 1 + ip_bytes(address) > sizeof site->packed)
        at -= 1 + ip_bytes(&all.items[--all.count]);
    memset(site->packed + at, 0, sizeof site->packed - at);
    if (site->fastest > all.count)
        site->fastest = (uint8_t)all.count;
    tt_site_add(site, address);
    return all.count;
}

bool tt_site_is_loopback(const tt_site *site)
{
    tt_addresses all = tt_site_addresses(site);
    return all.count == 1 && tt_address_is_loopback(all.items);
}

tt_site_text tt_site_format(const tt_site *site)
{
    tt_site_text out = {""};
    tt_addresses all = tt_site_addresses(site);
    for (const tt_address *address = all.items; address < all.items + all.count; address++) {
        char ip[INET6_ADDRSTRLEN] = "";
        inet_ntop(address->version == 4 ? AF_INET : AF_INET6, address->ip, ip, sizeof ip);
        tt_append(out.text, sizeof out.text, address->version == 4 ? "%s%s:%u" : "%s[%s]:%u",
                  *out.text ? " or " : "", ip, site->port);
    }
    return out;
}

/* Returns what is wrong, or NULL. */
static const char *split_endpoint(const char *endpoint, char host[NI_MAXHOST], uint16_t *port)
{
    const char *colon = strrchr(endpoint, ':');
    if (!colon || strchr(colon, ']'))
        return "it has no port";
    size_t digits = strspn(colon + 1, "0123456789"), length = (size_t)(colon - endpoint);
    long number = strtol(colon + 1, NULL, 10);
    if (colon[1 + digits] != '\0' || number < 1 || number > UINT16_MAX)
        return "the port must be from 1 to 65535";
    *port = (uint16_t)number;
    bool bracketed = length >= 2 && endpoint[0] == '[' && colon[-1] == ']';
    length -= bracketed ? 2 : 0;
    if (length == 0 || length >= NI_MAXHOST)
        return length ? "the host is too long" : "it has no host";
    snprintf(host, NI_MAXHOST, "%.*s", (int)length, endpoint + bracketed);
    return strpbrk(host, bracketed ? "[] \t\r\n/," : "[] \t\r\n/,:")
               ? "the host has a character that no name has"
               : NULL;
}

/* Hosts order a name's addresses differently, so IPv4 comes first on all. */
static void add_resolved(tt_site *site, const struct addrinfo *found, bool only_one)
{
    for (int version = 4; version <= 6; version += 2) {
        for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
            tt_address address = tt_address_of(entry->ai_addr);
            if (address.version == version && !(only_one && site->packed[0]))
                tt_site_add(site, &address);
        }
    }
}

tutti_status tt_site_parse(const char *endpoint, const char *source, tt_site *site, tt_error *error)
{
    char host[NI_MAXHOST];
    uint16_t port;
    const char *fault = split_endpoint(endpoint, host, &port);
    if (fault)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "%s: endpoint \"%.200s\" is not host:port or [ipv6]:port: %s", source,
                       endpoint, fault);
    if (!site)
        return TUTTI_OK;
    struct addrinfo *found;
    int refusal = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (refusal)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: cannot resolve endpoint \"%.200s\": %s",
                       source, endpoint, gai_strerror(refusal));
    /* A name may mean other addresses elsewhere: Debian gives a host's own as 127.0.1.1. */
    bool exact = strchr(host, ':') || inet_aton(host, &(struct in_addr){0}) ||
                 strcmp(host, "localhost") == 0;
    *site = (tt_site){.port = port, .everywhere = !exact};
    add_resolved(site, found, exact);
    freeaddrinfo(found);
    return TUTTI_OK;
}

tutti_status tt_address_parse(const char *endpoint, const char *source, tt_address *address,
                              tt_error *error)
{
    tt_site site;
    TT_TRY(tt_site_parse(endpoint, source, &site, error));
    *address = tt_site_addresses(&site).items[0];
    return TUTTI_OK;
}
