/* Finds what a caller asks for, and lets it in if it has the secret. */
#include "bootstrap/server.h"

#include <errno.h>

void tt_service_open(tt_service *service)
{
    service->name = (uint64_t)tt_secret_for(service->secret, "name");
    service->next = service->server->services;
    service->server->services = service;
}

void tt_service_close(tt_service *service)
{
    tt_service **link = &service->server->services;
    while (*link && *link != service)
        link = &(*link)->next;
    if (*link)
        *link = service->next;
}

static tt_service *find_service(const tt_connection *c)
{
    tt_service *service = c->server->services;
    while (service && (service->name != c->hello.name || service->purpose != c->hello.purpose ||
                       service->rank != c->hello.rank))
        service = service->next;
    return service;
}

static tt_reception examine(tt_connection *c, const tt_service *service)
{
    if (c->hello.listener != (c->endpoint ? 0 : c->server->site.listener))
        return TT_GONE;
    if (service)
        c->key = service->secret;
    else if (c->hello.purpose != TT_FOR_MEETING || !tt_hosting_secret(c, &c->key))
        return TT_UNKNOWN;
    return tt_connection_believe(c) ? TT_REACHED : TT_DENIED;
}

static void greet(tt_connection *c, size_t bytes)
{
    memcpy(&c->hello, c->payload, sizeof c->hello);
    tt_service *service = find_service(c);
    tt_reception outcome = examine(c, service);
    if (outcome == TT_REACHED && c->is_surplus) {
        if (c->hello.purpose == TT_FOR_MEETING)
            tt_hosting_turn_away(c);
        c->greeted = false; /* it has had no answer, and so cannot check a signature */
        tt_connection_refuse(c, TT_OVERLOADED);
    } else if (outcome != TT_REACHED) {
        tt_hosting_note(c, outcome);
        tt_connection_refuse(c, outcome);
    } else if (service && service->purpose == TT_FOR_MAIL) {
        /* A note must get through even if its sender cannot wait for an answer. */
        service->enter(service, c, TT_FRAME_HELLO, bytes);
    } else {
        tt_connection_send(c, TT_FRAME_ANSWER, NULL, 0);
    }
}

/* The service is looked up again, since it may have closed meanwhile. */
static void receive(tt_connection *c, tt_frame_kind kind, size_t bytes)
{
    tt_service *service = c->greeted ? find_service(c) : NULL;
    bool meets = c->greeted && c->hello.purpose == TT_FOR_MEETING;
    if (!c->greeted && kind == TT_FRAME_HELLO && bytes >= sizeof(tt_hello))
        greet(c, bytes);
    else if (meets && kind == TT_FRAME_JOIN && bytes == sizeof(tt_join))
        tt_hosting_join(c, (const tt_join *)c->payload);
    else if (service)
        service->enter(service, c, kind, bytes);
    else
        tt_connection_drop(c);
}

static void lose(tt_connection *c, int reason)
{
    if (reason == EPROTONOSUPPORT)
        tt_hosting_note(c, TT_OTHER_VERSION);
}

const tt_protocol tt_unknown_caller = {receive, lose};
