/* The life of a communicator's messages, and of a request. */
#include "messages/messages.h"

#include "fault/failure.h"
#include "messages/driving.h"
#include "messages/receiver.h"
#include "messages/sender.h"
#include "messages/wait.h"

/* A message that is moving cannot be stopped, but its peer has asked for it and soon has it. */
#define CANCEL_SECONDS 5.0

enum { MOST_FREE = 64, GATHER_TAG = -1 };

static void trim(void *argument)
{
    tt_messages *messages = argument;
    if (pthread_mutex_trylock(&messages->lock) != 0)
        return;
    if (messages->partners)
        tt_links_trim(messages->links);
    pthread_mutex_unlock(&messages->lock);
}

tutti_status tt_messages_open(tutti_comm *comm, tt_error *error)
{
    tt_messages *messages = comm->messages = malloc(sizeof *messages);
    if (!messages)
        return tt_fail_memory(error);
    *messages = (tt_messages){comm, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .task = {&tt_messages_task, .alarm = &comm->context->alarm}};
    tt_dlist_init(&messages->engaged);
    tt_dlist_init(&messages->live);
    tt_dlist_init(&messages->free);
    comm->references++;
    return tt_comm_open_links(comm, &messages->links, "messages", trim, messages, error);
}

void tt_messages_place(tutti_comm *comm)
{
    tt_assert(comm->selector.message_bytes >= TT_EAGER_BYTES);
    comm->messages->links->nranks = comm->nranks;
    comm->messages->links->slot_bytes = comm->selector.message_bytes;
}

/* Lets go of the lock, and ends them if nothing needs them any more. */
static void leave(tt_messages *messages)
{
    if (!messages->closed) {
        tt_messages_leave(messages);
        return;
    }
    bool unused = !messages->links && tt_dlist_is_empty(&messages->live);
    pthread_mutex_unlock(&messages->lock);
    if (!unused)
        return;
    TT_EACH_NODE (node, &messages->free)
        free(TT_CONTAINER(node, tutti_request, node));
    pthread_mutex_destroy(&messages->lock);
    tt_comm_unreference(messages->comm);
    free(messages);
}

static bool is_unfinished(const tutti_request *request)
{
    return request->state != TT_DONE;
}

static bool is_moving(const tutti_request *request)
{
    return request->state == TT_MOVING || request->state == TT_SETTLING;
}

/* A peer is writing or reading one. */
static bool uses_window(tt_partner *p)
{
    return p->accesses.served && (p->has_frame || p->accesses.replies ||
                                  !tt_link_settled(p->out, p->accesses.reply.pinned));
}

void tt_messages_close(tutti_comm *comm)
{
    tt_messages *messages = comm->messages;
    if (!messages)
        return;
    pthread_mutex_lock(&comm->lock);
    comm->messages = NULL;
    pthread_mutex_unlock(&comm->lock);
    pthread_mutex_lock(&messages->lock);
    messages->closed = true;
    for (double start = tt_now(); messages->attended ||
                                  messages->waiters + messages->sleepers > 0 ||
                                  messages->copies.strand.busy;) {
        pthread_mutex_unlock(&messages->lock);
        tt_alarm_ring(messages->task.alarm);
        tt_doze(start);
        pthread_mutex_lock(&messages->lock);
    }
    TT_EACH_NODE (node, &messages->live) {
        tutti_request *request = TT_CONTAINER(node, tutti_request, node);
        if (is_moving(request))
            tt_links_revoke(messages->links);
        tt_request_enter(request, TT_DONE);
    }
    for (int rank = 0; messages->partners && rank < comm->nranks; rank++)
        if (messages->partners[rank] && uses_window(messages->partners[rank]))
            tt_links_revoke(messages->links);
    tt_links_close(messages->links);
    for (int rank = 0; messages->partners && rank < comm->nranks; rank++)
        if (messages->partners[rank])
            tt_partner_free(messages, messages->partners[rank]);
    tt_receiver_free_early(messages);
    free(messages->table.buckets);
    free(messages->partners);
    free(messages->nudges.items);
    free(messages->windows.items);
    messages->links = NULL;
    leave(messages);
}

bool tt_messages_use(tutti_comm *comm, const void *memory, size_t bytes)
{
    bool used = false;
    pthread_mutex_lock(&comm->messages->lock);
    TT_EACH_NODE (node, &comm->messages->live) {
        const tutti_request *request = TT_CONTAINER(node, tutti_request, node);
        used |= tt_overlap((uintptr_t)request->transfer.data, request->capacity, (uintptr_t)memory,
                           bytes) &&
                (is_unfinished(request) || !request->sends);
    }
    pthread_mutex_unlock(&comm->messages->lock);
    return used;
}

static tutti_request *make_request(tt_messages *messages, const tt_message_arguments *a)
{
    tutti_request *request;
    if (messages->nfree > 0) {
        request = TT_CONTAINER(messages->free.next, tutti_request, node);
        tt_dlist_remove(&request->node);
        messages->nfree--;
    } else if (!tt_table_open(&messages->table) || !(request = malloc(sizeof *request))) {
        return NULL;
    }
    *request = (tutti_request){.messages = messages,
                               .sends = a->sends,
                               .dtype = a->dtype,
                               .peer = a->peer,
                               .tag = a->tag,
                               .source = a->peer,
                               .capacity = a->bytes,
                               .order = ++messages->clock,
                               .transfer = {a->buffer, .bytes = a->bytes},
                               .watch.moved = true};
    tt_dlist_init(&request->queue);
    tt_dlist_insert(&messages->live, &request->node);
    return request;
}

/* An unfinished one is of a communicator that has failed, and gets its buffer back. */
static void free_request(tutti_request *request)
{
    tt_messages *messages = request->messages;
    if (is_unfinished(request) && messages->links)
        tt_links_revoke(messages->links);
    tt_request_enter(request, TT_FREE);
    tt_dlist_remove(&request->node);
    tt_dlist_insert(&messages->free, &request->node);
    /* The oldest goes, so that using the newest again is found out. */
    if (++messages->nfree > MOST_FREE) {
        tutti_request *oldest = TT_CONTAINER(messages->free.next, tutti_request, node);
        tt_dlist_remove(&oldest->node);
        messages->nfree--;
        free(oldest);
    }
}

static tutti_status check_open(const tt_messages *messages, tt_error *error)
{
    if (messages->closed)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "the request has outlived its communicator, which rank %d has destroyed",
                       messages->comm->rank);
    if (!tt_comm_failed(messages->comm))
        return TUTTI_OK;
    *error = messages->comm->failure;
    return error->status;
}

static void start(tt_messages *messages, tutti_request *request)
{
    tt_partner *p = request->peer < 0 ? NULL : tt_partner_engage(messages, request->peer);
    if (!request->sends)
        tt_receiver_start(request);
    else if (p && p->out)
        tt_sender_start(p, request);
    else if (p)
        tt_receiver_take_own(p, request);
    if (!p || !p->out || tt_comm_failed(messages->comm))
        return;
    /* Credit that has come back would otherwise be missed. */
    if (request->sends && p->credit < (int64_t)tt_early_cost(request->capacity))
        tt_receiver_pull(messages, p);
    tt_sender_push(messages, p);
    if (tt_partner_is_idle(messages, p))
        tt_dlist_remove(&p->node);
}

tutti_status tt_request_start(tutti_comm *comm, const tt_message_arguments *arguments,
                              tutti_request **request, tt_error *error)
{
    tt_messages *messages = comm->messages;
    pthread_mutex_lock(&messages->lock);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): they last as long as their communicator
    tutti_status status = check_open(messages, error);
    if (status == TUTTI_OK && !(*request = make_request(messages, arguments)))
        status = tt_fail_memory(error);
    if (status == TUTTI_OK)
        start(messages, *request);
    leave(messages);
    return status;
}

/* Takes the lock, if it succeeds. */
static tutti_status enter(const tutti_request *request, tt_error *error)
{
    tt_messages *messages = request->messages;
    if (messages->comm->forks != tt_forks)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "the request belongs to the process that this one forked from");
    pthread_mutex_lock(&messages->lock);
    if (request->state != TT_FREE)
        return TUTTI_OK;
    pthread_mutex_unlock(&messages->lock);
    return tt_fail(error, TUTTI_ERR_USAGE, "the request has been freed by a wait or a cancel");
}

static tutti_status time_out(const tutti_request *request, double seconds, tt_error *error)
{
    tt_error_set(error, TUTTI_ERR_TIMEOUT, "%s %s ",
                 tt_signature_describe(tt_request_signature(request), !request->sends).text,
                 request->sends ? "to" : "from");
    if (request->peer == TUTTI_ANY_PEER)
        tt_append(error->text, sizeof error->text, "any rank");
    else
        tt_append(error->text, sizeof error->text, "rank %d", request->peer);
    tt_append(error->text, sizeof error->text, " is not over after %g s", seconds);
    return TUTTI_ERR_TIMEOUT;
}

tutti_status tt_request_wait(tutti_request *request, double seconds, tutti_message_info *info,
                             tt_error *error)
{
    tt_messages *messages = request->messages;
    TT_TRY(enter(request, error));
    tt_request_await(request, seconds);
    tutti_status status = TUTTI_OK;
    if (is_unfinished(request) || messages->closed)
        status = check_open(messages, error);
    /* From a wait with a time of its own, that status would say that the request is still live. */
    if (status == TUTTI_ERR_TIMEOUT && seconds >= 0)
        status = error->status = TUTTI_ERR_PEER;
    if (status == TUTTI_OK && is_unfinished(request)) {
        status = time_out(request, seconds, error);
    } else {
        if (status == TUTTI_OK && info)
            *info = (tutti_message_info){request->source, request->tag,
                                         request->transfer.bytes / tt_dtype_bytes(request->dtype)};
        free_request(request);
    }
    leave(messages);
    return status;
}

static void let_finish(tutti_request *request)
{
    tutti_comm *comm = request->messages->comm;
    double most = TT_MIN(CANCEL_SECONDS, tt_comm_timeout(comm));
    size_t done = request->transfer.done;
    for (double since = tt_now();
         is_moving(request) && check_open(request->messages, &(tt_error){0}) == TUTTI_OK;) {
        tt_request_await(request, 0.02);
        if (request->transfer.done != done) {
            done = request->transfer.done;
            since = tt_now();
        } else if (is_moving(request) && tt_now() > since + most) {
            tt_error error;
            tt_error_set(&error, TUTTI_ERR_TIMEOUT,
                         "rank %d cancelled a message under way, and rank %d was silent for %g s",
                         comm->rank, request->source, most);
            tt_comm_fail(comm, &error);
        }
    }
}

static void withdraw(tt_messages *messages, tutti_request *request)
{
    if (!request->sends) {
        tt_receiver_withdraw(request);
    } else if (is_unfinished(request)) {
        tt_partner *p = messages->partners[request->peer];
        if (!p->out) {
            tt_receiver_withdraw_own(p, request);
            return;
        }
        tt_sender_withdraw(p, request);
        tt_sender_push(messages, p);
    }
}

tutti_status tt_request_cancel(tutti_request *request, tt_error *error)
{
    tt_messages *messages = request->messages;
    TT_TRY(enter(request, error));
    if (is_moving(request))
        let_finish(request);
    if (check_open(messages, &(tt_error){0}) == TUTTI_OK)
        withdraw(messages, request);
    free_request(request);
    leave(messages);
    return TUTTI_OK;
}

static tutti_status exchange(tutti_comm *comm, const tt_message_arguments both[2], tt_error *error)
{
    tutti_request *requests[2] = {NULL, NULL};
    tutti_status status = TUTTI_OK;
    for (int i = 0; i < 2 && status == TUTTI_OK; i++)
        status = tt_request_start(comm, &both[i], &requests[i], error);
    for (int i = 0; i < 2 && requests[i]; i++) {
        if (status == TUTTI_OK)
            status = tt_request_wait(requests[i], -1, NULL, error);
        else
            tt_request_cancel(requests[i], &(tt_error){0});
    }
    return status;
}

/* Bruck's: each round doubles the blocks that a rank has, counted from its own. */
tutti_status tt_messages_gather(tutti_comm *comm, const void *mine, size_t bytes, void *all,
                                tt_error *error)
{
    int n = comm->nranks, rank = comm->rank;
    char *blocks = malloc((size_t)n * bytes);
    if (!blocks)
        return tt_fail_memory(error);
    memcpy(blocks, mine, bytes);
    tutti_status status = TUTTI_OK;
    for (int had = 1; had < n && status == TUTTI_OK; had *= 2) {
        size_t round_bytes = (size_t)TT_MIN(had, n - had) * bytes;
        const tt_message_arguments both[2] = {
            {false, blocks + (size_t)had * bytes, round_bytes, TUTTI_UINT8, (rank + had) % n,
             GATHER_TAG},
            {true, blocks, round_bytes, TUTTI_UINT8, (rank + n - had) % n, GATHER_TAG}};
        status = exchange(comm, both, error);
    }
    for (int i = 0; i < n && status == TUTTI_OK; i++)
        memcpy((char *)all + (size_t)((rank + i) % n) * bytes, blocks + (size_t)i * bytes, bytes);
    free(blocks);
    return status;
}
