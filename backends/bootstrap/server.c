#include "bootstrap/server.h"

#include "ports/platform.h"
#include "posix/identity.h"
#include "posix/socket.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>

/* How long a caller may take to say what it wants. */
#define PATIENCE 30.0

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tt_server *running;

tt_connection *tt_server_add(tt_server *server, int socket, const tt_protocol *protocol,
                             void *owner)
{
    tt_connection *connection = socket >= 0 ? malloc(sizeof *connection) : NULL;
    struct epoll_event event = {EPOLLIN, {.ptr = connection}};
    if (!connection || epoll_ctl(server->events, EPOLL_CTL_ADD, socket, &event) != 0) {
        free(connection);
        tt_descriptor_close(&socket);
        return NULL;
    }
    *connection =
        (tt_connection){server, protocol, owner, .socket = socket, .next = server->connections};
    return server->connections = connection;
}

static void reserve_descriptor(tt_server *server)
{
    if (server->spare < 0)
        server->spare = tt_descriptor_own(fcntl(server->bell, F_DUPFD_CLOEXEC, 0));
}

/* Out of descriptors, it takes a call with the spare one, to hear what for and to say so. */
static tt_connection *accept_with_spare(tt_connection *listener)
{
    tt_server *server = listener->server;
    int failure = errno;
    tt_descriptor_close(&server->spare);
    tt_connection *caller =
        tt_server_add(server, tt_socket_accept(listener->socket), &tt_unknown_caller, NULL);
    if (caller) {
        caller->is_surplus = true;
    } else if (!tt_would_block() && poll(&(struct pollfd){listener->socket, POLLIN, 0}, 1, 0) > 0) {
        tt_hosting_overload(server, listener->endpoint, failure);
        /* The listener stays readable. Do not spin on it. */
        tt_server_unlock();
        tt_nap(2e-3);
        tt_server_relock();
    }
    return caller;
}

static bool is_at_chosen_interface(const tt_connection *listener, const tt_connection *caller)
{
    const tt_interfaces *interfaces = listener->owner;
    if (!interfaces || !interfaces->filtered)
        return true;
    tt_address dialled = tt_socket_near_end(caller->socket);
    const tt_interface *found = tt_interfaces_find(interfaces, &dialled);
    return found && found->chosen;
}

/* Says whether there may be more. Linux's accept also passes on errors of the caller's network. */
static bool accept_caller(tt_connection *listener)
{
    tt_connection *caller = tt_server_add(listener->server, tt_socket_accept(listener->socket),
                                          &tt_unknown_caller, NULL);
    if (!caller && !(tt_lacks_resources(errno) && (caller = accept_with_spare(listener))))
        return false;
    caller->endpoint = listener->endpoint;
    caller->expires = tt_now() + (caller->is_surplus ? 1 : PATIENCE);
    if (!is_at_chosen_interface(listener, caller))
        tt_connection_drop(caller);
    return !caller->is_surplus;
}

double tt_server_sweep(tt_server *server)
{
    double now = tt_now();
    for (tt_connection *c = server->connections; c; c = c->next)
        if (c->expires > 0 && c->expires <= now)
            tt_connection_lose(c, ETIMEDOUT);
    double posted = tt_mail_dispatch(server, now);
    double listened = tt_hosting_advance(server, now), dialled = tt_dials_advance(server, now);
    double due = fmin(posted, fmin(listened, dialled));
    for (tt_connection **link = &server->connections, *c; (c = *link);) {
        if (c->socket >= 0) {
            due = c->expires > 0 ? TT_MIN(due, c->expires) : due;
            link = &c->next;
        } else {
            *link = c->next;
            free(c->payload);
            free(c->output);
            free(c);
        }
    }
    return due - now;
}

static void *run(void *argument)
{
    tt_server *server = argument;
    pthread_setname_np(pthread_self(), "tutti-control");
    for (double rest = INFINITY;;) {
        struct epoll_event events[64];
        int count =
            epoll_wait(server->events, events, TT_LENGTH(events),
                       isinf(rest) ? -1 : (int)(1e3 * TT_MAX(0, TT_MIN(rest, 3600)) + .999));
        pthread_mutex_lock(&lock);
        for (int i = 0; i < count; i++) {
            tt_connection *c = events[i].data.ptr;
            if (!c)
                tt_bell_silence(server->bell);
            else if (c->protocol)
                tt_connection_serve(c);
            else
                while (c->socket >= 0 && accept_caller(c))
                    continue;
        }
        reserve_descriptor(server);
        rest = tt_server_sweep(server);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static tutti_status start(tt_server *server, tt_error *error)
{
    server->site = (tt_site){.network = tt_network_id(), .listener = (uint32_t)tt_random() | 1};
    TT_TRY(tt_bell_open(&server->bell, error));
    server->events = tt_descriptor_own(epoll_create1(EPOLL_CLOEXEC));
    if (server->events < 0 || epoll_ctl(server->events, EPOLL_CTL_ADD, server->bell,
                                        &(struct epoll_event){EPOLLIN, {.ptr = NULL}}) != 0)
        return tt_fail_errno(error, "cannot create an epoll descriptor");
    reserve_descriptor(server);
    return tt_thread_start(&(tt_thread){0}, run, server, error);
}

void tt_server_relock(void)
{
    pthread_mutex_lock(&lock);
}

void tt_server_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void tt_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &steady);
    pthread_condattr_destroy(&steady);
}

void tt_server_wait(pthread_cond_t *condition, double deadline)
{
    double until = TT_MIN(deadline, 1e15);
    time_t whole = (time_t)until;
    pthread_cond_timedwait(condition, &lock,
                           &(struct timespec){whole, (long)((until - (double)whole) * 1e9)});
}

/* The child has neither the thread nor the sockets, and starts its own if it needs them. */
static void forget_in_child(void)
{
    static tt_server *volatile parents; /* keeps it from looking like a leak */
    parents = running ? running : parents;
    running = NULL;
    pthread_mutex_unlock(&lock);
}

/* A program that ends without destroying its communicators has not been killed. The wait is bounded
 * because a signal handler may call exit on the thread that holds the lock. */
__attribute__((destructor)) static void take_leave(void)
{
    for (int tries = 0; pthread_mutex_trylock(&lock) != 0; tt_nap(1e-3))
        if (++tries == 200)
            return;
    if (running)
        tt_mail_say_goodbye(running);
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(tt_server_relock, tt_server_unlock, forget_in_child);
}

static tutti_status create(tt_error *error)
{
    tt_server *server = malloc(sizeof *server);
    if (!server)
        return tt_fail_memory(error);
    *server = (tt_server){.secret = tt_random_secret(), .events = -1, .bell = -1, .spare = -1};
    tutti_status status = start(server, error);
    if (status == TUTTI_OK) {
        running = server;
        return TUTTI_OK;
    }
    tt_descriptor_close(&server->events);
    tt_descriptor_close(&server->spare);
    tt_bell_close(server->bell);
    free(server);
    return status;
}

tutti_status tt_server_lock(tt_server **server, tt_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    tutti_status status = running ? TUTTI_OK : create(error);
    *server = running;
    if (status != TUTTI_OK)
        pthread_mutex_unlock(&lock);
    return status;
}
