/* Lists this host's addresses by promise. Which of them work, only dialling can tell. */
#include "base/util.h"
#include "posix/address.h"
#include "posix/identity.h"
#include "posix/speed.h"

#include <ifaddrs.h>
#include <net/if.h>

/* After net/if.h, whose names it would declare again. */
#include <linux/if_link.h>

typedef enum reach { UNUSABLE, LOOPBACK, VIRTUAL, REAL } reach;

typedef struct candidate {
    const char *name;
    tt_address address;
    reach reach;
    bool further; /* its interface has an address before it */
    int speed;    /* in Mb/s; 0 if unknown */
    size_t place;
} candidate;

/* NCCL's rules: a comma list of prefixes, which ^ excludes and = makes exact. */
bool tt_filter_admits(const char *filter, const char *name)
{
    bool excludes = *filter == '^';
    filter += excludes;
    bool exact = *filter == '=';
    for (filter += exact; *filter; filter += *filter == ',') {
        size_t length = strcspn(filter, ",");
        if (length && strncmp(name, filter, length) == 0 && (!exact || name[length] == '\0'))
            return !excludes;
        filter += length;
    }
    return excludes;
}

static bool has_ip(const struct ifaddrs *entry)
{
    return entry->ifa_addr &&
           (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static reach reach_of(const struct ifaddrs *entry)
{
    static const char virtual[] = "docker,podman,virbr,br-,lxc,lxd,cni,flannel,cilium,kube,tunl";
    const struct sockaddr *any = entry->ifa_addr;
    if (!has_ip(entry) || !(entry->ifa_flags & IFF_UP) || !(entry->ifa_flags & IFF_RUNNING))
        return UNUSABLE;
    if (any->sa_family == AF_INET6 &&
        IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)any)->sin6_addr))
        return UNUSABLE;
    tt_address address = tt_address_of(any);
    if (tt_address_is_loopback(&address))
        return LOOPBACK;
    /* Routed fabrics put a host's address on its loopback interface. */
    return entry->ifa_flags & (IFF_POINTOPOINT | IFF_LOOPBACK) ||
                   tt_filter_admits(virtual, entry->ifa_name)
               ? VIRTUAL
               : REAL;
}

/* The kernel lists all IPv4 addresses before those of IPv6. */
static candidate describe(const struct ifaddrs *entry, const candidate *earlier, size_t count)
{
    candidate made = {entry->ifa_name, tt_address_of(entry->ifa_addr), reach_of(entry),
                      .place = count};
    const tt_socket_address *mask = (const void *)entry->ifa_netmask;
    if (mask) {
        const uint8_t *bits = made.address.version == 4 ? (const uint8_t *)&mask->v4.sin_addr
                                                        : mask->v6.sin6_addr.s6_addr;
        int prefix = 0;
        for (int i = 0; i < made.address.prefix / 8; i++)
            prefix += __builtin_popcount(bits[i]);
        made.address.prefix = (uint8_t)prefix;
    }
    for (size_t i = 0; i < count; i++)
        made.further |= strcmp(earlier[i].name, made.name) == 0;
    made.speed = made.reach == REAL && !made.further ? tt_interface_speed(made.name) : 0;
    return made;
}

static int by_promise(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->reach != b->reach       ? (int)b->reach - (int)a->reach
           : a->further != b->further ? a->further - b->further
           : a->speed != b->speed     ? b->speed - a->speed
                                      : (int)a->place - (int)b->place;
}

/* Interfaces of unknown speed work together only if the user has chosen them. */
static void list(tt_site *site, candidate *all, size_t count, bool chosen)
{
    qsort(all, count, sizeof *all, by_promise);
    *site = (tt_site){.network = tt_network_id(), .everywhere = !chosen && all->reach != LOOPBACK};
    for (const candidate *c = all; c < all + count && (c == all || c->reach != LOOPBACK); c++) {
        tt_site_add(site, &c->address);
        bool as_fast = c->reach == all->reach && !c->further && c->speed == all->speed;
        if (c > all && !(as_fast && (c->speed || chosen)))
            continue;
        site->fastest = (uint8_t)tt_site_addresses(site).count;
        int limit = c->reach == LOOPBACK ? 0 : tt_interface_limit(c->name);
        site->speed += (uint32_t)(limit && (limit < c->speed || !c->speed) ? limit : c->speed);
    }
}

/* Of more addresses than fit, the busiest interface's is the least likely to be a dead end. */
static void include_busiest(tt_site *site, const struct ifaddrs *entries, const candidate *all,
                            size_t count)
{
    const candidate *busiest = all;
    uint32_t most = 0;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        const struct rtnl_link_stats *traffic = has_ip(entry) ? NULL : entry->ifa_data;
        for (const candidate *c = all; traffic && c < all + count; c++) {
            if (c->reach == all->reach && traffic->rx_packets > most &&
                strcmp(c->name, entry->ifa_name) == 0) {
                busiest = c;
                most = traffic->rx_packets;
            }
        }
    }
    tt_site_include(site, &busiest->address);
}

const tt_interface *tt_interfaces_find(const tt_interfaces *all, const tt_address *address)
{
    const tt_interface *found = NULL;
    for (const tt_interface *i = all->items; i < all->items + all->count; i++)
        if (tt_address_equals(&i->address, address) && (!found || i->chosen))
            found = i;
    return found;
}

static tutti_status choose(const struct ifaddrs *entries, const char *filter, candidate *all,
                           tt_site *site, tt_interfaces *interfaces, tt_error *error)
{
    size_t count = 0;
    char usable[200] = "";
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        if (!has_ip(entry))
            continue;
        tt_interface *own = &interfaces->items[interfaces->count++];
        *own = (tt_interface){tt_address_of(entry->ifa_addr), false};
        if (reach_of(entry) == UNUSABLE)
            continue;
        if (!tt_filter_admits(usable, entry->ifa_name))
            tt_append(usable, sizeof usable, "%s%s", *usable ? "," : "=", entry->ifa_name);
        if (!*filter || tt_filter_admits(filter, entry->ifa_name)) {
            all[count] = describe(entry, all, count);
            *own = (tt_interface){all[count++].address, true};
        }
    }
    if (!*usable)
        return tt_fail(error, TUTTI_ERR_SYSTEM, "no network interface is up, not even loopback");
    if (count == 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "TUTTI_SOCKET_IFNAME: \"%.100s\" leaves none of the usable interfaces (%s)",
                       filter, usable + 1);
    list(site, all, count, *filter);
    if (site->partial)
        include_busiest(site, entries, all, count);
    interfaces->filtered = *filter;
    return TUTTI_OK;
}

tutti_status tt_site_discover(const char *filter, tt_site *site, tt_interfaces **interfaces,
                              tt_error *error)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return tt_fail_errno(error, "cannot list the network interfaces");
    size_t count = 1;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        count++;
    candidate *all = calloc(count, sizeof *all);
    *interfaces = calloc(1, sizeof **interfaces + count * sizeof(tt_interface));
    tutti_status status = all && *interfaces
                              ? choose(entries, filter, all, site, *interfaces, error)
                              : tt_fail_memory(error);
    if (status != TUTTI_OK)
        free(*interfaces);
    free(all);
    freeifaddrs(entries);
    return status;
}
