#include "call/proxy.h"

#include "call/calls.h"
#include "call/relayed_access.h"
#include "experts/lists.h"
#include "fault/failure.h"
#include "fault/history.h"
#include "fault/hold.h"

/* A kernel cannot wake a thread, so no sleep is longer than these. */
#define BUSY_SECONDS 2e-4 /* while a kernel may need a relay */
#define IDLE_SECONDS 20e-3

static bool post(tutti_comm *comm, tt_link *link, tt_message *message)
{
    tt_pool *pool = &comm->links->pool;
    if (message->memory)
        return tt_link_has_room(link, link->depth) && tt_link_post(link, pool, NULL, message);
    /* A link that pushes sends from the relay's memory. Another gets a copy that the peer can read.
     */
    return tt_link_send(link, pool, comm->context->host, message,
                        link->pushes ? message->bytes : 0);
}

static bool send(tutti_comm *comm, tt_relay *relay)
{
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    tt_link *link = relay->link;
    tt_message message;
    bool has_more = kernel->outgoing(relay, &message);
    bool moved = has_more && post(comm, link, &message);
    if (moved)
        kernel->sent(relay);
    bool unsettled = link->pushes && !tt_link_settled(link, link->posted);
    kernel->credit(relay, unsettled ? link->settled : link->posted);
    relay->waits = unsettled || (has_more && !moved);
    return moved;
}

/* The kernel checks the message's signature and size. */
static bool receive(tutti_comm *comm, tt_relay *relay)
{
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    tt_link *link = relay->link;
    tt_message message;
    tt_wanted wanted;
    relay->waits = kernel->wanted(relay, &wanted);
    if (!relay->waits || !link->ops->peek(link, wanted.bytes, wanted.landing, &message))
        return false;
    void *place = message.data == wanted.landing ? wanted.landing : wanted.place;
    if (message.bytes == wanted.bytes &&
        !tt_link_receive(link, comm->context->host, &message, place, false))
        return false;
    message.data = place;
    kernel->deliver(relay, &message);
    relay->waits = false;
    return true;
}

static tt_relayed_access *accesses_of(const tutti_comm *comm, const tt_relay *relay)
{
    return &comm->calls->proxy
                ->accesses[2 * relay->name.peer + (relay->name.channel > TT_CHANNELS)];
}

static bool serve_accesses(tutti_comm *comm, tt_relay *relay, bool *busy)
{
    tt_proxy *proxy = comm->calls->proxy;
    tt_error error;
    if (proxy->accesses ||
        (proxy->accesses = calloc(2 * (size_t)comm->nranks, sizeof *proxy->accesses)))
        return tt_relayed_access_advance(comm, relay, accesses_of(comm, relay), busy);
    (void)tt_fail_memory(&error);
    tt_comm_fail(comm, &error);
    return false;
}

tt_progress tt_proxy_advance(tt_batch *batch)
{
    tutti_comm *comm = batch->comm;
    tt_proxy *proxy = comm->calls->proxy;
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    if (proxy->stopping)
        return TT_FINISHED;
    bool moved = comm->links->polls && tt_links_poll(comm->links);
    bool busy = false; /* with others' accesses, which put off no timeout */
    for (tt_relay *relay = kernel->relays(comm->device); relay && !tt_comm_failed(comm);
         relay = relay->next) {
        tt_error error;
        if (tt_relay_has_accesses(relay))
            moved |= serve_accesses(comm, relay, &busy);
        else if (!relay->link && tt_comm_connect_link(comm, comm->links, relay->name.peer,
                                                      relay->name.channel, &relay->link, &error))
            tt_comm_fail(comm, &error);
        else if (!(relay->waits && relay->link->broken))
            moved |= relay->sends ? send(comm, relay) : receive(comm, relay);
    }
    comm->calls->watch.moved |= moved;
    /* A launch counts as a move, so that the thread stays awake for its first message. */
    if (!moved && !busy && !(proxy->roused && atomic_exchange(&proxy->roused, false)))
        return TT_STALLED;
    proxy->active = 0;
    return TT_MOVED;
}

static void record_calls(tutti_comm *comm)
{
    tt_history *history = &comm->history;
    for (tt_signature call;
         comm->device->ops->kernel->call_after(comm->device, history->calls, &call);) {
        history->calls = tt_signature_number(call) - 1;
        tt_history_add_call(history, &call);
    }
}

/* A peer that the kernel reaches directly has no link. */
static void await_peer(const tutti_comm *comm, int peer, tt_stall *stall)
{
    bool watched = false;
    for (const tt_relay *relay = comm->device->ops->kernel->relays(comm->device); relay;
         relay = relay->next) {
        if (relay->name.peer != peer || !relay->waits)
            continue;
        watched = relay->link->watched;
        if (relay->link->broken)
            stall->fault = tt_link_fault(relay->link);
    }
    tt_stall_await(stall, peer, watched);
}

/* A kernel that has lost its GPU to another process is not stalled, so only a report that was begun
 * since the last look counts. */
static void watch_kernel(tutti_comm *comm, double now)
{
    tt_proxy *proxy = comm->calls->proxy;
    tt_kernel_stall report;
    bool stalled = comm->device->ops->kernel->stalled(comm->device, &report);
    record_calls(comm);
    tt_bad_choice bad;
    if (comm->device->ops->kernel->refused(comm->device, &bad))
        tt_fail_for_choice(comm, bad);
    if (!stalled || tt_signature_is_one_sided(report.signature) || tt_comm_failed(comm) ||
        (report.position == proxy->position && report.looks < proxy->looks + 2))
        return;
    comm->calls->watch.moved |= report.position != proxy->position;
    proxy->position = report.position;
    proxy->looks = report.looks;
    tt_stall stall = {report.signature, !tt_collective_is_paired(report.collective),
                      .receiving = report.collective == TT_RECV};
    for (uint32_t i = 0; i < report.npeers; i++)
        await_peer(comm, report.peers[i], &stall);
    if (report.disagrees)
        stall.fault =
            (tt_fault){TT_OTHER_CALL, report.peers[0], 0, report.signature, report.theirs};
    tt_watch_stall(comm, &comm->calls->watch, &stall, now);
}

/* The proxy knows better than the kernel what these wait for. */
static void watch_accesses(tt_batch *batch, double now)
{
    tutti_comm *comm = batch->comm;
    for (const tt_relay *relay = comm->device->ops->kernel->relays(comm->device);
         relay && comm->calls->proxy->accesses; relay = relay->next) {
        tt_relayed_access *s = accesses_of(comm, relay);
        if (s->moving != relay)
            continue;
        tt_stall stall = {tt_relayed_access_signature(s->signature),
                          .receiving =
                              s->piece.kind == TT_GETS || s->piece.kind == TT_AWAITS_SIGNALS};
        tt_access_stall(comm, &s->piece, &stall, now);
        tt_watch_stall(comm, &comm->calls->watch, &stall, now);
        batch->awaits_messages = true;
    }
}

double tt_proxy_stalled(tt_batch *batch, double now, bool *awaits_links)
{
    tutti_comm *comm = batch->comm;
    tt_proxy *proxy = comm->calls->proxy;
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    watch_kernel(comm, now);
    watch_accesses(batch, now);
    /* Before the look, so that a launch after it is sure to ring. */
    proxy->dozing = true;
    *awaits_links = kernel->relays(comm->device) && kernel->is_busy(comm->device);
    if (!*awaits_links)
        return now + IDLE_SECONDS;
    if (proxy->active == 0)
        proxy->active = now;
    return now + TT_MIN(BUSY_SECONDS / 8 + (now - proxy->active) / 32, BUSY_SECONDS);
}

/* A graph may replay at any time, so this lasts even while no kernel runs. */
bool tt_proxy_holds(tt_batch *batch)
{
    tutti_comm *comm = batch->comm;
    tt_proxy *proxy = comm->calls->proxy;
    const tt_kernel_ops *kernel = comm->device->ops->kernel;
    if (!proxy->failed) {
        tt_links_revoke(comm->links);
        if (proxy->accesses)
            tt_accesses_abort(comm);
        kernel->order(comm->device, TT_KERNEL_HOLDS);
        proxy->failed = true;
        proxy->position = 0;
    }
    if (tt_hold_is_waived(comm))
        return false;
    /* Only a kernel that has had the order and still stalls holds anything. */
    tt_kernel_stall report;
    if (!kernel->stalled(comm->device, &report))
        return true;
    if (report.position != proxy->position) {
        proxy->position = report.position;
        proxy->looks = report.looks;
    }
    return report.looks < proxy->looks + 2 || tt_hold_judge(comm, &proxy->held) == TT_HOLD;
}

void tt_proxy_abort(tt_batch *batch)
{
    const tutti_comm *comm = batch->comm;
    comm->device->ops->kernel->order(comm->device,
                                     tt_hold_is_waived(comm) ? TT_KERNEL_QUITS : TT_KERNEL_TRAPS);
}

void tt_proxy_retire(tt_batch *batch)
{
    batch->comm->calls->proxy->retired = true;
}

tutti_status tt_proxy_start(tutti_comm *comm, tt_error *error)
{
    TT_TRY(tt_progress_start(&comm->context->progress, error));
    if (!(comm->calls->proxy = calloc(1, sizeof(tt_proxy))))
        return tt_fail_memory(error);
    /* The links are its own for good, so no call may run on its caller's thread. */
    comm->queued++;
    tt_progress_submit(&comm->context->progress, &comm->calls->background.task);
    return TUTTI_OK;
}

void tt_proxy_rouse(tutti_comm *comm)
{
    tt_proxy *proxy = comm->calls->proxy;
    if (!comm->device->ops->kernel->relays(comm->device))
        return;
    proxy->roused = true;
    if (atomic_exchange(&proxy->dozing, false))
        tt_alarm_ring(&comm->context->alarm);
}

void tt_proxy_stop(tutti_comm *comm)
{
    tt_proxy *proxy = comm->calls->proxy;
    if (!proxy)
        return;
    tt_hold_acknowledge(comm);
    comm->device->ops->kernel->drain(comm->device);
    comm->let_go |= comm->device->ops->kernel->has_quit(comm->device);
    proxy->stopping = true;
    tt_alarm_ring(&comm->context->alarm);
    for (double start = tt_now(); !proxy->retired;)
        tt_doze(start);
    free(proxy->accesses);
    free(proxy->calls.items);
    free(proxy);
    comm->calls->proxy = NULL;
    comm->queued--;
}
