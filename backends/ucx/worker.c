/* UCX's context, and a bundle's worker. */
#include "base/setting.h"
#include "posix/address.h"
#include "posix/signals.h"
#include "ucx/internal.h"

#include <net/if.h>
#include <string.h>

/* For a peer that is alive, a flush takes milliseconds. */
#define FLUSH_SECONDS 2.0
#define CLOSE_SECONDS 0.5
#define HANDSHAKE_SECONDS 0.1

static tutti_status check(ucs_status_t status, const char *what, tt_error *error)
{
    if (status == UCS_OK)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_SYSTEM,
                   "UCX cannot %s: %s; check the UCX_* variables, or set TUTTI_TRANSPORT=shm,tcp",
                   what, tt_ucp.status_string(status));
}

/* UCX takes the name of a setting without its variable's prefix. */
static void set_default(ucp_config_t *config, const char *variable, const char *value)
{
    const char *prefix = strstr(variable, "UCX_TCP_") ? "UCX_TCP_" : "UCX_";
    if (!getenv(variable))
        tt_ucp.config_modify(config, variable + strlen(prefix), value);
}

/* Appends ",name" for each interface that TUTTI_SOCKET_IFNAME chooses. False if it is not set. */
static bool list_interfaces(char *list, size_t capacity)
{
    const char *filter = tt_setting("TUTTI_SOCKET_IFNAME");
    struct if_nameindex *all = filter ? if_nameindex() : NULL;
    if (!all)
        return false;
    for (const struct if_nameindex *entry = all; entry->if_name; entry++)
        if (tt_filter_admits(filter, entry->if_name))
            tt_append(list, capacity, ",%s", entry->if_name);
    if_freenameindex(all);
    return *list;
}

static tutti_status make_context(tt_ucx_shared *shared, tt_error *error)
{
    TT_TRY(tt_ucp_load(error));
    char devices[1024] = "";
    shared->on_rdma = tt_rdma_find_ports(devices, sizeof devices);
    ucp_config_t *config;
    TT_TRY(check(tt_ucp.config_read(NULL, NULL, &config), "read its settings", error));
    if (list_interfaces(devices, sizeof devices))
        set_default(config, "UCX_NET_DEVICES", devices + 1);
    set_default(config, "UCX_MAX_RNDV_RAILS", "4");
    /* Without RDMA, a body that waits for its receiver saves no copy, and stalls the stream. */
    if (!shared->on_rdma) {
        set_default(config, "UCX_RNDV_THRESH", "inf");
        set_default(config, "UCX_MAX_EAGER_RAILS", "4");
    }
    /* These cannot report a peer's failure, so go unused, and a kill can leave their segments. */
    set_default(config, "UCX_TLS", "^posix,sysv");
    /* Half a body a system call. Connects stay blocking, or a refusal could abort UCX 1.13. */
    set_default(config, "UCX_TCP_RX_SEG_SIZE", "129k");
    /* Tutti watches its peers itself, and tells a stopped one from a dead one. */
    set_default(config, "UCX_KEEPALIVE_INTERVAL", "inf");
    ucp_params_t params = {.field_mask =
                               UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP,
                           .mt_workers_shared = 1};
    ucp_context_h context;
    ucs_status_t status =
        tt_ucp.init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, &context);
    tt_ucp.config_release(config);
    shared->context = status == UCS_OK ? context : NULL;
    return check(status, "start", error);
}

static tutti_status make_worker(tt_ucx *ucx, tt_error *error)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h worker;
    TT_TRY(check(tt_ucp.worker_create(ucx->shared->context, &params, &worker), "make a worker",
                 error));
    ucx->worker = worker;
    return check(tt_ucp.worker_get_efd(worker, &ucx->events), "wait for events", error);
}

static tutti_status start(tt_ucx *ucx, tt_error *error)
{
    if (ucx->mail_bell < 0)
        TT_TRY(tt_bell_open(&ucx->mail_bell, error));
    TT_TRY(make_worker(ucx, error));
    ucp_address_t *address;
    size_t bytes;
    TT_TRY(
        check(tt_ucp.worker_get_address(ucx->worker, &address, &bytes), "tell its address", error));
    if ((ucx->address = malloc(bytes))) {
        memcpy(ucx->address, address, bytes);
        ucx->address_bytes = bytes;
    }
    tt_ucp.worker_release_address(ucx->worker, address);
    return ucx->address ? TUTTI_OK : tt_fail_memory(error);
}

/* UCX starts a thread in either of these, which must take none of the program's signals. */
tutti_status tt_ucx_make_context(tt_ucx_shared *shared, tt_error *error)
{
    sigset_t before = tt_signals_block();
    tutti_status status = make_context(shared, error);
    tt_signals_restore(&before);
    return status;
}

tutti_status tt_ucx_start(tt_ucx *ucx, tt_error *error)
{
    if (ucx->worker || ucx->halted)
        return TUTTI_OK;
    sigset_t before = tt_signals_block();
    tutti_status status = start(ucx, error);
    tt_signals_restore(&before);
    if (status == TUTTI_OK) {
        tt_bell_ring(ucx->shared->keeper_bell);
    } else if (ucx->worker) {
        tt_ucp.worker_destroy(ucx->worker);
        ucx->worker = NULL;
    }
    return status;
}

bool tt_ucx_progress(tt_ucx *ucx)
{
    if (!ucx->worker)
        return false;
    bool moved = tt_ucp.worker_progress(ucx->worker) > 0;
    return (TT_UNLIKELY(ucx->unsettled) && tt_ucx_attend_peers(ucx, !moved)) || moved;
}

static void finish(tt_ucx *ucx, void *request, double deadline)
{
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (tt_ucp.request_check_status(request) == UCS_INPROGRESS && tt_now() < deadline)
        if (tt_ucp.worker_progress(ucx->worker) == 0)
            tt_nap(1e-4);
    tt_ucp.request_free(request);
}

/* A message settles when UCX has copied it, which may be before it has left this host. Flushing the
 * worker would not do: over TCP that ends once the kernel has it, and a reset then drops it. */
void tt_ucx_flush(tt_ucx *ucx)
{
    double deadline = tt_now() + FLUSH_SECONDS;
    for (tt_ucx_peer *peer = ucx->peers; peer; peer = peer->next)
        if (peer->endpoint && !peer->failing)
            peer->flush = tt_ucp.ep_flush_nbx(peer->endpoint, &(ucp_request_param_t){0});
    for (tt_ucx_peer *peer = ucx->peers; peer; peer = peer->next) {
        finish(ucx, peer->flush, deadline);
        peer->flush = NULL;
    }
}

void tt_ucx_halt(tt_ucx *ucx)
{
    ucx->halted = true;
    if (!ucx->worker)
        return;
    ucx->address_bytes = 0;
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    /* UCX 1.13, if built with assertions, can abort at either end of a handshake that is cut. */
    while (tt_now() < ucx->last_introduction + HANDSHAKE_SECONDS)
        if (tt_ucp.worker_progress(ucx->worker) == 0)
            tt_nap(5e-4);
    double deadline = tt_now() + CLOSE_SECONDS;
    for (tt_ucx_peer *peer = ucx->peers; peer; peer = peer->next)
        peer->failing = peer->lost = true;
    for (tt_ucx_peer *peer = ucx->peers; peer; peer = peer->next) {
        if (peer->endpoint)
            finish(ucx, tt_ucp.ep_close_nbx(peer->endpoint, &force), deadline);
        peer->endpoint = NULL;
        for (tt_ucx_link *link = peer->links; link; link = link->next)
            tt_ucx_clear(link);
    }
    /* UCX ends the requests of a closed endpoint only later. */
    for (int idle = 0; idle < 8 && tt_now() < deadline;)
        idle = tt_ucp.worker_progress(ucx->worker) > 0 ? 0 : idle + 1;
    tt_ucp.worker_destroy(ucx->worker);
    ucx->worker = NULL;
    for (tt_ucx_peer *peer = ucx->peers; peer; peer = peer->next)
        for (tt_ucx_link *link = peer->links; link; link = link->next)
            tt_ucx_withdraw(&ucx->shared->base, &link->buffers);
}
