#include "call/proxy.h"

#include "comm/links.h"
#include "fault/failure.h"
#include "fault/watch.h"

#include <string.h>

/* A kernel cannot wake a thread, so no sleep is longer than these. */
#define BUSY_SECONDS 1e-3 /* while a kernel may need a relay */
#define IDLE_SECONDS 20e-3
#define YIELD_SECONDS 2e-3

typedef struct tt_proxy {
    tt_thread thread;
    tutti_comm *comm;
    tt_device *device;
    const tt_kernel_ops *kernel;
    _Atomic bool stopping, dozing;
    uint64_t position, looks; /* of the stall that was last watched */
} tt_proxy;

static bool take_slot(tt_pool *pool, tt_link *link, uint32_t *slot)
{
    *slot = tt_pool_take(pool, false);
    if (*slot == TT_NO_SLOT &&
        (link->posted < TT_MIN_DEPTH || tt_link_settled(link, link->posted - TT_MIN_DEPTH + 1)))
        *slot = tt_pool_take(pool, true);
    return *slot != TT_NO_SLOT;
}

/* A link that pushes sends from the relay's memory. Another gets a copy that the peer can read. */
static bool post(tutti_comm *comm, tt_link *link, tt_message message)
{
    if (link->posted >= link->depth && !tt_link_settled(link, link->posted - link->depth + 1))
        return false;
    bool copied = message.bytes <= link->inline_bytes;
    message.lent = !copied && link->pushes && link->ops->lends(link, message.data, message.bytes);
    if (copied || message.lent) {
        link->ops->post(link, &message);
        return true;
    }
    uint32_t slot;
    if (!take_slot(&comm->pool, link, &slot))
        return false;
    message.data = memcpy(tt_pool_address(&comm->pool, slot), message.data, message.bytes);
    link->ops->post(link, &message);
    tt_error error;
    if (!tt_pool_hold(&comm->pool, slot, link) && tt_fail_memory(&error))
        tt_comm_fail(comm, &error);
    tt_pool_put(&comm->pool, slot);
    return true;
}

static bool send(tt_proxy *proxy, tt_relay *relay)
{
    tt_link *link = relay->link;
    tt_message message;
    bool has_more = proxy->kernel->outgoing(relay, link->posted + 1, &message);
    bool moved = has_more && post(proxy->comm, link, message);
    bool unsettled = link->pushes && !tt_link_settled(link, link->posted);
    proxy->kernel->credit(relay, unsettled ? link->settled : link->posted);
    relay->waits = unsettled || (has_more && !moved);
    return moved;
}

/* The kernel checks the message's signature and size. */
static bool receive(tt_proxy *proxy, tt_relay *relay)
{
    tt_link *link = relay->link;
    tt_message message;
    size_t bytes;
    void *slot = proxy->kernel->wanted(relay, relay->received + 1, &bytes);
    relay->waits = slot != NULL;
    if (!slot || !link->ops->peek(link, bytes, slot, &message))
        return false;
    if (message.bytes == bytes) {
        bool valid = !message.lent || link->ops->borrow(link);
        if (valid && bytes > 0 && message.data != slot)
            memcpy(slot, message.data, bytes);
        if (!link->ops->release(link) || !valid) {
            link->broken = true;
            return false;
        }
    }
    proxy->kernel->deliver(relay, ++relay->received, &message);
    relay->waits = false;
    return true;
}

/* Says whether anything moved. */
static bool carry(tt_proxy *proxy)
{
    tutti_comm *comm = proxy->comm;
    tt_relay *relay = proxy->kernel->relay(proxy->device, 0);
    bool moved = relay && tt_links_poll(comm);
    for (size_t i = 1; relay && !tt_comm_failed(comm); i++) {
        tt_error error;
        if (!relay->link && tt_comm_find_link(comm, relay->name, &relay->link, &error) != TUTTI_OK)
            tt_comm_fail(comm, &error);
        else if (!(relay->waits && relay->link->broken))
            moved |= relay->sends ? send(proxy, relay) : receive(proxy, relay);
        relay = proxy->kernel->relay(proxy->device, i);
    }
    comm->moved |= moved;
    return moved;
}

static void record_calls(tt_proxy *proxy)
{
    tutti_comm *comm = proxy->comm;
    for (tt_signature call; proxy->kernel->call_after(proxy->device, comm->calls, &call);) {
        comm->calls = tt_signature_number(call) - 1;
        tt_comm_record(comm, &call);
    }
}

/* A direct link is no transport's, so one that knows only its peer stands for it. */
static tt_link *find_awaited(tt_proxy *proxy, int peer, tt_link *direct)
{
    tt_link *found = direct;
    *direct = (tt_link){.peer = peer};
    tt_relay *relay;
    for (size_t i = 0; !found->broken && (relay = proxy->kernel->relay(proxy->device, i)); i++)
        if (relay->name.peer == peer && relay->waits)
            found = relay->link;
    return found;
}

/* Shows the watch the kernel's call as an operation, with a lane for each peer that it awaits. */
static void watch_stall(tt_proxy *proxy, const tt_kernel_stall *stall, double now)
{
    tutti_comm *comm = proxy->comm;
    tt_link direct[TT_KERNEL_AWAITED];
    tt_lane lanes[TT_KERNEL_AWAITED];
    tt_plan plan = {.schedule.nlanes = stall->npeers, .device = proxy->device, .lanes = lanes};
    for (uint32_t i = 0; i < stall->npeers; i++) {
        tt_link *link = find_awaited(proxy, stall->peers[i], &direct[i]);
        lanes[i] = (tt_lane){.awaited = link};
        if (link->broken)
            plan.fault = (tt_fault){TT_LINK_LOST, link->peer, .failure = link->failure};
    }
    if (stall->disagrees)
        plan.fault = (tt_fault){TT_OTHER_CALL, stall->peers[0], 0, stall->signature, stall->theirs};
    bool is_paired = tt_collective_is_paired(stall->collective);
    tt_operation operation = {.comm = comm,
                              .plan = &(tt_cached_plan){.plan = &plan},
                              .turns = is_paired ? NULL : &comm->collectives,
                              .collective = stall->collective,
                              .call.signature = stall->signature};
    if (plan.fault.kind != TT_NO_FAULT)
        tt_watch_fault(&operation);
    else
        tt_watch(&operation, now);
}

/* A kernel that has lost its GPU to another process is not stalled, so only a report that was begun
 * since the last look counts. */
static void watch(tt_proxy *proxy, double now)
{
    tt_kernel_stall stall;
    bool stalled = proxy->kernel->stalled(proxy->device, &stall);
    record_calls(proxy);
    if (!stalled || (stall.position == proxy->position && stall.looks < proxy->looks + 2))
        return;
    proxy->comm->moved |= stall.position != proxy->position;
    proxy->position = stall.position;
    proxy->looks = stall.looks;
    watch_stall(proxy, &stall, now);
}

static bool has_work(const tt_proxy *proxy)
{
    return proxy->kernel->relay(proxy->device, 0) && proxy->kernel->is_busy(proxy->device);
}

/* Sleeps, unless a last look finds something to move. Says whether it did. */
static bool rest(tt_proxy *proxy, double idle_seconds)
{
    tutti_comm *comm = proxy->comm;
    proxy->dozing = true;
    bool busy = has_work(proxy);
    proxy->dozing = !busy;
    tt_wait_add(&comm->waits, comm->bell, true, false);
    if (busy)
        tt_links_arm(comm, &comm->waits);
    bool moved = carry(proxy);
    if (!moved)
        tt_wait_sleep(&comm->waits, busy ? TT_MIN(idle_seconds / 8, BUSY_SECONDS) : IDLE_SECONDS);
    comm->waits.entries.count = 0;
    tt_bell_silence(comm->bell);
    if (busy)
        tt_links_disarm(comm);
    proxy->dozing = false;
    return moved || !busy;
}

static void *run(void *argument)
{
    tt_proxy *proxy = argument;
    tutti_comm *comm = proxy->comm;
    for (double active = 0, watched = 0; !proxy->stopping && !tt_comm_failed(comm);) {
        bool moved = carry(proxy);
        double now = tt_now();
        if (now - watched > BUSY_SECONDS) {
            watch(proxy, now);
            watched = now;
        }
        if (moved)
            active = now;
        else if (now - active < YIELD_SECONDS && proxy->kernel->relay(proxy->device, 0))
            tt_yield();
        else if (rest(proxy, now - active) && has_work(proxy))
            active = tt_now();
    }
    if (!tt_comm_failed(comm))
        return NULL;
    tt_links_revoke(comm);
    proxy->kernel->abort(proxy->device);
    return NULL;
}

tutti_status tt_proxy_start(tutti_comm *comm, tt_error *error)
{
    tt_proxy *proxy = malloc(sizeof *proxy);
    if (!proxy)
        return tt_fail_memory(error);
    *proxy = (tt_proxy){.comm = comm, .device = comm->device, .kernel = comm->device->ops->kernel};
    tutti_status status = tt_thread_start(&proxy->thread, run, proxy, error);
    if (status != TUTTI_OK) {
        free(proxy);
        return status;
    }
    comm->proxy = proxy;
    /* The links are its own for good, so no call may run on its caller's thread. */
    comm->queued++;
    return TUTTI_OK;
}

void tt_proxy_rouse(tutti_comm *comm)
{
    tt_proxy *proxy = comm->proxy;
    if (proxy->kernel->relay(proxy->device, 0) && atomic_exchange(&proxy->dozing, false))
        tt_bell_ring(comm->bell);
}

void tt_proxy_stop(tutti_comm *comm)
{
    tt_proxy *proxy = comm->proxy;
    if (!proxy)
        return;
    proxy->kernel->drain(proxy->device);
    proxy->stopping = true;
    tt_bell_ring(comm->bell);
    tt_thread_join(proxy->thread);
    free(proxy);
    comm->proxy = NULL;
    comm->queued--;
}
