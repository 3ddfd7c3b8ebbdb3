#include "messages/driving.h"

#include "messages/receiver.h"
#include "messages/sender.h"

/* How long the progress thread leaves the messages to their owners. It would only take a core and
 * the lock from them. */
#define STAND_BACK_SECONDS 1e-3
#define LISTEN_SECONDS 0.1 /* to a rank that has nudged, after its last frame */

static void take_nudges(tt_messages *messages)
{
    tutti_comm *comm = messages->comm;
    messages->has_nudges = false;
    for (;;) {
        pthread_mutex_lock(&comm->lock);
        int rank = messages->nudges.count ? messages->nudges.items[--messages->nudges.count] : -1;
        pthread_mutex_unlock(&comm->lock);
        if (rank < 0)
            return;
        tt_partner *p = tt_comm_failed(comm) ? NULL : tt_partner_engage(messages, rank);
        if (p)
            p->nudged_until = tt_now() + LISTEN_SECONDS;
    }
}

bool tt_messages_progress(tt_messages *messages)
{
    if (TT_UNLIKELY(messages->has_nudges))
        take_nudges(messages);
    bool moved =
        !tt_comm_failed(messages->comm) && messages->links->polls && tt_links_poll(messages->links);
    TT_EACH_NODE (node, &messages->engaged) {
        tt_partner *p = TT_CONTAINER(node, tt_partner, node);
        if (tt_comm_failed(messages->comm))
            break;
        bool pulled = tt_receiver_pull(messages, p);
        if (TT_UNLIKELY(p->nudged_until > 0) && (pulled || tt_now() > p->nudged_until))
            p->nudged_until = pulled ? tt_now() + LISTEN_SECONDS : 0;
        moved |= tt_sender_push(messages, p) || pulled;
        if (tt_partner_is_idle(messages, p))
            tt_dlist_remove(node);
    }
    if (moved && messages->sleepers > 0)
        tt_alarm_ring(messages->task.alarm);
    return moved;
}

/* Without a thread, the messages move only while a request is waited for. */
static void summon(tt_messages *messages)
{
    tt_progress_thread *progress = &messages->comm->context->progress;
    if (messages->attended || tt_progress_start(progress, &(tt_error){0}) != TUTTI_OK ||
        atomic_exchange(&messages->attended, true))
        return;
    messages->background.stands_back = true;
    messages->background.done = false;
    tt_progress_submit(progress, &messages->task);
}

static bool needs_thread(const tt_messages *messages)
{
    return !messages->closed && !tt_comm_failed(messages->comm) && messages->sleepers == 0 &&
           (!tt_dlist_is_empty(&messages->engaged) || messages->has_nudges);
}

void tt_messages_hand_over(tt_messages *messages)
{
    if (needs_thread(messages))
        summon(messages);
}

void tt_messages_leave(tt_messages *messages)
{
    tt_context_rest(messages->comm->context);
    if (messages->sleepers > 0 || messages->background.asleep)
        tt_alarm_ring(messages->task.alarm);
    messages->background.asleep = false;
    tt_messages_hand_over(messages);
    pthread_mutex_unlock(&messages->lock);
}

unsigned tt_messages_arm(tt_messages *messages, tt_wait_set *set)
{
    messages->sleepers++;
    return tt_links_arm(messages->links, set);
}

void tt_messages_disarm(tt_messages *messages, unsigned armed, bool hands_over)
{
    tt_links_disarm(messages->links, armed);
    pthread_mutex_lock(&messages->lock);
    messages->sleepers--;
    if (hands_over)
        tt_messages_hand_over(messages);
    pthread_mutex_unlock(&messages->lock);
}

/* It cannot take the messages' lock, whose holder may be waiting for the control thread. */
void tt_messages_hear_nudge(tutti_comm *comm, int rank)
{
    pthread_mutex_lock(&comm->lock);
    tt_messages *messages = comm->messages;
    if (comm->made && messages && rank >= 0 && rank < comm->nranks && rank != comm->rank &&
        messages->nudges.count < (size_t)comm->nranks && TT_PUSH(messages->nudges, rank)) {
        messages->has_nudges = true;
        summon(messages);
        tt_alarm_ring(messages->task.alarm);
    }
    pthread_mutex_unlock(&comm->lock);
}

static tt_progress advance(tt_task *task)
{
    tt_messages *messages = TT_CONTAINER(task, tt_messages, task);
    if (messages->background.done)
        return TT_FINISHED;
    messages->background.stands_back |= messages->waits != messages->background.waits;
    if (messages->background.stands_back || pthread_mutex_trylock(&messages->lock) != 0)
        return TT_STALLED;
    bool moved = !messages->closed && tt_messages_progress(messages);
    messages->background.done = !needs_thread(messages);
    pthread_mutex_unlock(&messages->lock);
    if (messages->background.done)
        return TT_FINISHED;
    return moved ? TT_MOVED : TT_STALLED;
}

static double watch(tt_task *task, double now, tt_wait_set *set)
{
    tt_messages *messages = TT_CONTAINER(task, tt_messages, task);
    uint64_t waits = messages->waits;
    messages->background.stands_back = waits != messages->background.waits;
    messages->background.waits = waits;
    if (messages->background.stands_back || pthread_mutex_trylock(&messages->lock) != 0)
        return now + STAND_BACK_SECONDS;
    bool stands_back = messages->background.stands_back = messages->waiters > 0;
    messages->background.done = !needs_thread(messages);
    if (set && !stands_back && !messages->background.done) {
        messages->background.armed = tt_links_arm(messages->links, set);
        messages->background.asleep = true;
    }
    pthread_mutex_unlock(&messages->lock);
    return now + (stands_back ? STAND_BACK_SECONDS : LISTEN_SECONDS);
}

static void disarm(tt_task *task)
{
    tt_messages *messages = TT_CONTAINER(task, tt_messages, task);
    tt_links_disarm(messages->links, messages->background.armed);
    messages->background.armed = 0;
}

/* Closing waits until it sees the task gone while it holds the lock. */
static void retire(tt_task *task)
{
    tt_messages *messages = TT_CONTAINER(task, tt_messages, task);
    pthread_mutex_lock(&messages->lock);
    tt_context_rest(messages->comm->context);
    messages->attended = messages->background.asleep = false;
    tt_messages_hand_over(messages);
    pthread_mutex_unlock(&messages->lock);
}

const tt_task_ops tt_messages_task = {advance, watch, disarm, .retire = retire};
