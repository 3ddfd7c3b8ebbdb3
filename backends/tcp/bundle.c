/* Makes links, keeps them moving, and ends them without disturbing their connections. */
#include "ports/platform.h"
#include "tcp/internal.h"

#include <search.h>
#include <sys/socket.h>

static int by_bundle(const void *a, const void *b)
{
    return TT_COMPARE(((const tt_tcp_bundle *)a)->key, ((const tt_tcp_bundle *)b)->key);
}

static int by_link(const void *a, const void *b)
{
    return TT_COMPARE(((const tt_tcp_link *)a)->key, ((const tt_tcp_link *)b)->key);
}

tutti_status tt_tcp_open_bundle(tt_transport *transport, tt_bundle_name name, tt_finder *finder,
                                tt_bundle **opened, tt_error *error)
{
    (void)finder;
    tt_tcp *tcp;
    TT_TRY(tt_tcp_enter_generation((tt_tcp_root *)transport, name.generation, &tcp, error));
    tt_tcp_bundle *bundle = malloc(sizeof *bundle);
    if (bundle)
        *bundle = (tt_tcp_bundle){{&tt_tcp_transport}, name.key, .tcp = tcp};
    pthread_mutex_lock(&tcp->lock);
    tt_tcp_bundle **entry = bundle ? tsearch(bundle, &tcp->bundles, by_bundle) : NULL;
    tt_assert(!entry || *entry == bundle);
    pthread_mutex_unlock(&tcp->lock);
    if (!entry) {
        free(bundle);
        tt_tcp_leave_generation(tcp);
        return tt_fail_memory(error);
    }
    *opened = &bundle->base;
    return TUTTI_OK;
}

tt_tcp_link *tt_tcp_find_link(tt_tcp_connection *c, uint64_t key, bool make)
{
    tt_tcp_link wanted = {
        {.ops = &tt_tcp_transport, .depth = TT_TCP_DEPTH, .peer = c->peer, .pushes = true},
        key,
        .connection = c};
    tt_tcp_link **entry = tfind(&wanted, &c->links, by_link);
    if (entry || !make)
        return entry ? *entry : NULL;
    pthread_mutex_lock(&c->tcp->lock);
    bool open = tfind(&(tt_tcp_bundle){.key = key}, &c->tcp->bundles, by_bundle);
    pthread_mutex_unlock(&c->tcp->lock);
    if (!open) {
        c->tcp->littered = true;
        return NULL;
    }
    tt_tcp_link *link = malloc(sizeof *link);
    if (link)
        *link = wanted;
    if (link && tsearch(link, &c->links, by_link))
        return link;
    free(link);
    tt_tcp_break(c, ENOMEM);
    return NULL;
}

tutti_status tt_tcp_connect(tt_bundle *base, int peer, int channel, tt_link **made, tt_error *error)
{
    tt_tcp_bundle *bundle = (tt_tcp_bundle *)base;
    tt_tcp_connection *c = tt_tcp_connection_to(bundle->tcp, peer, channel);
    if (!c)
        return tt_fail_memory(error);
    pthread_mutex_lock(&c->lock);
    tt_tcp_retry(c);
    tt_tcp_link *link = tt_tcp_find_link(c, bundle->key, true);
    if (!link) {
        pthread_mutex_unlock(&c->lock);
        return tt_fail_memory(error);
    }
    link->bundle = bundle;
    link->next = bundle->links;
    bundle->links = link;
    if (c->out->socket < 0)
        tt_tcp_take_outgoing(c);
    tt_tcp_leave(link);
    *made = &link->base;
    return TUTTI_OK;
}

/* Frames for it are dropped from now on. Links that only a sibling's reading has made go too. */
static void disconnect(tt_tcp_bundle *bundle)
{
    tt_tcp *tcp = bundle->tcp;
    pthread_mutex_lock(&tcp->lock);
    bool was_open = tdelete(bundle, &tcp->bundles, by_bundle);
    pthread_mutex_unlock(&tcp->lock);
    for (tt_tcp_connection *c = tcp->connections; was_open && c; c = c->next) {
        pthread_mutex_lock(&c->lock);
        tt_tcp_link *link = tt_tcp_find_link(c, bundle->key, false);
        if (link) {
            tdelete(link, &c->links, by_link);
            if (link->oldest)
                tcp->littered = true;
            tt_tcp_take_back_parcels(link);
            tt_tcp_drop_arrivals(link);
            c->owes &= !bundle->revoked || link->sent == 0;
        }
        pthread_mutex_unlock(&c->lock);
        if (link && !link->bundle)
            free(link);
    }
}

void tt_tcp_revoke(tt_bundle *base)
{
    tt_tcp_bundle *bundle = (tt_tcp_bundle *)base;
    bundle->revoked = true;
    bundle->tcp->littered = true;
    disconnect(bundle);
}

bool tt_tcp_close_bundle(tt_bundle *base)
{
    tt_tcp_bundle *bundle = (tt_tcp_bundle *)base;
    if (bundle->tcp) {
        disconnect(bundle);
        tt_tcp_leave_generation(bundle->tcp);
    }
    bundle->tcp = NULL;
    return true;
}

void tt_tcp_free_bundle(tt_bundle *base)
{
    tt_tcp_bundle *bundle = (tt_tcp_bundle *)base;
    for (tt_tcp_link *link; (link = bundle->links); free(link))
        bundle->links = link->next;
    free(bundle);
}

bool tt_tcp_progress(tt_bundle *base)
{
    tt_tcp_bundle *bundle = (tt_tcp_bundle *)base;
    tt_tcp *tcp = bundle->tcp;
    if (TT_UNLIKELY(tt_lines_changed(tcp->lines))) {
        tcp->changes++;
        tcp->root->params.wake(tcp->root->params.context);
    }
    bool moved = bundle->receiving;
    bundle->receiving = false;
    uint64_t changes = tcp->changes;
    for (tt_tcp_link *link = bundle->links; link; link = link->next) {
        if (link->base.settled == link->base.posted && (link->base.watched || !link->awaited))
            continue;
        tt_tcp_connection *c = link->connection;
        pthread_mutex_lock(&c->lock);
        moved |= TT_UNLIKELY(c->looked < changes) && tt_tcp_take_outgoing(c);
        c->looked = TT_MAX(c->looked, changes);
        moved |= tt_tcp_flush(link);
        tt_tcp_leave(link);
    }
    return moved;
}

/* On a slow link, each packet of a long message would wake a rank that has better things to do. */
static void wake_after(tt_tcp_path *path, size_t bytes)
{
    int beyond_one = (int)bytes - 1;
    if (path->low_water != beyond_one &&
        setsockopt(path->socket, SOL_SOCKET, SO_RCVLOWAT, &(int){beyond_one + 1}, sizeof(int)) == 0)
        path->low_water = beyond_one;
}

static void arm_link(tt_tcp_link *link, tt_wait_set *set)
{
    tt_tcp_connection *c = link->connection;
    for (uint32_t p = 0; p < TT_TCP_PATHS; p++) {
        tt_tcp_path *path = &c->in[p];
        size_t load = c->placed ? tt_tcp_load(&c->incoming, p) : 0;
        bool in = link->awaited && path->socket >= 0 && (c->placed ? path->done < load : p == 0);
        bool out = link->written < link->base.posted && c->out[p].socket >= 0 && c->out[p].parcel;
        if (in)
            wake_after(path, c->placed ? load - path->done : 1);
        if (in)
            tt_wait_add(set, path->socket, true, out && p == 0);
        if (out && !(in && p == 0))
            tt_wait_add(set, c->out[p].socket, false, true);
    }
    int credits = c->out[TT_TCP_CREDIT_PATH].socket;
    if (link->base.settled < link->written && credits >= 0)
        tt_wait_add(set, credits, true, false);
}

void tt_tcp_arm(tt_bundle *base, tt_wait_set *set)
{
    tt_tcp_bundle *bundle = (tt_tcp_bundle *)base;
    tt_lines_arm(bundle->tcp->lines, set);
    for (tt_tcp_link *link = bundle->links; link; link = link->next) {
        tt_tcp_connection *c = link->connection;
        pthread_mutex_lock(&c->lock);
        c->armed |= link->awaited || link->base.settled < link->base.posted;
        if (tt_tcp_is_open(c) && !c->broken)
            arm_link(link, set);
        /* Its user may have lost interest. If not, the last look before the sleep sets it again. */
        link->awaited &= !link->base.watched;
        pthread_mutex_unlock(&c->lock);
    }
}
