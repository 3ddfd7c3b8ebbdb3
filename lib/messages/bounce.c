#include "messages/bounce.h"

#include "fault/failure.h"

static void copy(tt_work *work)
{
    tt_bounce *bounce = (tt_bounce *)work;
    tt_messages *messages = bounce->messages;
    tutti_comm *comm = messages->comm;
    tt_error cause;
    if (comm->device->ops->copy(comm->device, bounce->to, bounce->from, bounce->bytes, &cause))
        tt_comm_fail_device(comm, "a one-sided call", &cause);
    else
        bounce->busy = false;
    messages->copies.ended++;
    tt_alarm_ring(&comm->context->alarm);
}

tt_bounce *tt_bounce_take(tt_messages *messages, tt_bounce **bounce)
{
    size_t capacity = TT_MAX(TT_BOUNCE_BYTES, messages->links->slot_bytes);
    if (!*bounce && (*bounce = malloc(sizeof **bounce + capacity)))
        **bounce = (tt_bounce){{copy, NULL}, messages, .capacity = capacity};
    if (*bounce)
        return (*bounce)->busy ? NULL : *bounce;
    tt_error error;
    (void)tt_fail_memory(&error);
    tt_comm_fail(messages->comm, &error);
    return NULL;
}

static void start(tt_bounce *bounce, void *to, const void *from, size_t bytes)
{
    tt_messages *messages = bounce->messages;
    tt_assert(bytes <= bounce->capacity);
    if (bytes == 0)
        return;
    bounce->to = to;
    bounce->from = from;
    bounce->bytes = bytes;
    bounce->busy = true;
    messages->copies.begun++;
    tt_helpers_run(&messages->comm->context->helpers, &messages->copies.strand, &bounce->work);
}

void tt_bounce_fill(tt_bounce *bounce, const void *from, size_t bytes)
{
    start(bounce, bounce->data, from, bytes);
}

void tt_bounce_drain(tt_bounce *bounce, void *to, size_t bytes)
{
    start(bounce, to, bounce->data, bytes);
}

void tt_bounces_await(const tt_messages *messages)
{
    uint64_t begun = messages->copies.begun;
    for (double start = tt_now(); messages->copies.ended < begun;)
        tt_doze(start);
}
