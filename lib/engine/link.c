#include "engine/link.h"

#include "ports/copy.h"

bool tt_link_send(tt_link *link, tt_pool *pool, tt_device *host, tt_message *message,
                  size_t lendable)
{
    if (!tt_link_has_room(link, link->depth))
        return false;
    bool copied = tt_link_copies(link, message->bytes);
    message->lent = !copied && lendable > 0 && tt_link_lends(link, pool, message, lendable, true);
    if (copied || message->lent)
        return tt_link_post(link, pool, NULL, message);
    tt_slot *slot = tt_link_take_slot(link, pool, NULL);
    if (!slot)
        return false;
    tt_device_copy(host, slot->memory.base, message->data, message->bytes, link->distant);
    tt_message_stage(message, slot);
    bool posted = tt_link_post(link, pool, slot, message);
    tt_pool_put(pool, slot);
    return posted;
}

bool tt_link_receive(tt_link *link, tt_device *host, const tt_message *message, void *place,
                     bool streaming)
{
    if (message->lent && !link->ops->borrow(link))
        return tt_link_break(link, 0);
    tt_device_copy(host, place, message->data, message->bytes, streaming);
    return link->ops->release(link) || tt_link_break(link, 0);
}
