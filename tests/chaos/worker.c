/* A rank that makes checked calls and exchanges messages, and shrinks whenever one fails. */
#include "base/error.h"
#include "chaos/episode.h"
#include "chaos/messages.h"
#include "faults/leftovers.h"
#include "faults/survivors.h"
#include "support/random.h"
#include "support/trial.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef struct worker {
    tt_rank now; /* with the rank and size of the present communicator */
    stage *stage;
    rank_state *state;
    pthread_mutex_t lock; /* keeps the communicator for the watchdog */
    tutti_comm *watched;
    _Atomic bool done;
    bool withdrew; /* an abort has ended one of its shrinks */
} worker;

static void *watch(void *argument)
{
    worker *w = argument;
    for (; !w->done; tt_sleep(w->stage->calm ? 2e-2 : 1e-3)) {
        if (!w->state->must_abort)
            continue;
        char text[MAX_RANKS * 700];
        pthread_mutex_lock(&w->lock);
        TT_OK(tutti_comm_abort(w->watched));
        if (w->watched)
            TT_OK(tutti_comm_dump(w->watched, text, sizeof text));
        pthread_mutex_unlock(&w->lock);
        w->state->must_abort = false;
    }
    return NULL;
}

static void replace(worker *w, tutti_comm *comm)
{
    pthread_mutex_lock(&w->lock);
    w->watched = comm;
    pthread_mutex_unlock(&w->lock);
    TT_OK(tutti_comm_destroy(w->now.comm));
    w->now.comm = comm;
    w->now.rank = tutti_comm_rank(comm);
    w->now.nranks = tutti_comm_size(comm);
}

static tutti_status call(tt_rank *rank, uint64_t *random, size_t surplus)
{
    static const size_t counts[] = {1, 40, 3000, 70000};
    size_t kinds = 1;
    while (tt_kinds[kinds].name)
        kinds++;
    tt_case c = {&tt_kinds[tt_draw(random, kinds)], .dtype = TUTTI_INT32, .seed = *random};
    c.count = TT_PICK(random, counts);
    c.root = (int)tt_draw(random, (uint64_t)rank->nranks);
    if (surplus)
        c = (tt_case){tt_kind_named("allreduce"), surplus, TUTTI_UINT8, .seed = 1};
    tt_doing("%s of %zu as rank %d of %d", c.kind->name, c.count, rank->rank, rank->nranks);
    uint64_t own = *random + (uint64_t)rank->rank;
    tt_trial trial = tt_trial_prepare(rank, c, (tt_placement){.shared_input = tt_draw(&own, 2)});
    tutti_stream *stream = NULL;
    if (tt_draw(&own, 4) == 0)
        TT_OK(tutti_stream_create(&stream));
    trial.stream = stream;
    tutti_status status = tt_trial_call(&trial);
    tutti_status waited = stream ? tutti_stream_destroy(stream) : TUTTI_OK;
    status = status == TUTTI_OK ? waited : status;
    tt_trial_finish(&trial, status == TUTTI_OK ? TT_DONE : TT_BROKE_OFF);
    return status;
}

/* A call, a round of messages, or a call while such a round is under way. */
static tutti_status step(tt_rank *rank, uint64_t *random)
{
    if (tt_draw(random, 2))
        return call(rank, random, 0);
    message_round *messages;
    tutti_status status = messages_start(rank, tt_draw(random, UINT64_MAX), &messages);
    if (status == TUTTI_OK && tt_draw(random, 2))
        status = call(rank, random, 0);
    return messages_finish(messages, status);
}

static tutti_status step_in_halves(const tt_rank *parent, uint64_t random)
{
    tt_rank half = *parent;
    tt_doing("split as rank %d of %d", parent->rank, parent->nranks);
    TT_TRY(tutti_comm_split(parent->comm, parent->rank % 2, 0, &half.comm));
    tutti_status status = tt_poll_until_ready(half.comm);
    half.rank = tutti_comm_rank(half.comm);
    half.nranks = tutti_comm_size(half.comm);
    if (status == TUTTI_OK)
        status = step(&half, &random);
    TT_OK(tutti_comm_destroy(half.comm));
    return status;
}

/* The last rank plays the newcomer. */
static tutti_status step_after_a_grow(const tt_rank *parent, uint64_t random)
{
    tt_doing("grow as rank %d of %d", parent->rank, parent->nranks);
    bool is_new = parent->rank == parent->nranks - 1;
    tutti_id id;
    if (parent->rank == 0)
        TT_OK(tutti_id_create(&id));
    TT_TRY(tutti_broadcast(&id, &id, sizeof id, TUTTI_UINT8, 0, parent->comm, NULL));
    tt_rank whole = *parent;
    tutti_comm *members;
    TT_TRY(tutti_comm_split(parent->comm, is_new ? -1 : 0, 0, &members));
    whole.comm = NULL;
    tutti_status status = tt_poll_until_ready(members ? members : parent->comm);
    if (status == TUTTI_OK)
        status = tutti_comm_grow(members, is_new || parent->rank == 0 ? &id : NULL, parent->nranks,
                                 is_new ? parent->rank : -1, &parent->config, &whole.comm);
    if (status == TUTTI_OK)
        status = tt_poll_until_ready(whole.comm);
    if (status == TUTTI_OK)
        status = step(&whole, &random);
    TT_OK(tutti_comm_destroy(whole.comm));
    TT_OK(tutti_comm_destroy(members));
    return status;
}

static tutti_status work(worker *w)
{
    stage *s = w->stage;
    uint64_t random = s->plan.seed + w->state->generation;
    bool polls = s->plan.polls && w->state->generation == 0;
    /* The odd call would not be matched by a split's, nor be numbered like a send. */
    bool only_reduces = s->plan.faults[0].kind == MISMATCH && w->state->generation == 0;
    while (!s->over) {
        tt_doing("polling");
        if (polls)
            TT_TRY(tutti_comm_query(w->now.comm, NULL));
        else if (only_reduces)
            TT_TRY(call(&w->now, &random, w->state->must_differ ? 500000 : 100));
        /* A newcomer that dies before it has come is missed only at the timeout. */
        else if (!s->plan.patient && w->now.nranks > 1 && tt_draw(&random, 6) == 0)
            TT_TRY(step_after_a_grow(&w->now, random));
        else if (tt_draw(&random, 16) == 0)
            TT_TRY(step_in_halves(&w->now, random));
        else
            TT_TRY(step(&w->now, &random));
        w->state->steps += !polls;
        if (polls || s->calm)
            tt_sleep(5e-3);
    }
    return TUTTI_OK;
}

static unsigned find_members(unsigned before, const tutti_comm *child)
{
    unsigned members = 0;
    for (int bit = 0, old = 0, rank = 0; bit < MAX_RANKS; bit++)
        if (before >> bit & 1 && tutti_comm_parent_rank(child, rank) == old++) {
            members |= 1U << bit;
            rank++;
        }
    TT_CHECK(__builtin_popcount(members) == tutti_comm_size(child));
    return members;
}

/* Another child may follow only if all ranks of the first are dead. */
static void claim_child(stage *s, unsigned generation, unsigned members)
{
    TT_CHECK(generation < MAX_GENERATIONS);
    unsigned rival = atomic_exchange(&s->children[generation], members);
    TT_CHECKF(rival == members || !(rival & (members | ~s->killed)),
              "two communicators: ranks %#x and ranks %#x", rival, members);
}

/* False once this rank is out of the job. */
static bool shrink(worker *w)
{
    stage *s = w->stage;
    tutti_comm *child;
    tutti_status status;
    tt_doing("shrinking generation %u after: %s", w->state->generation, tutti_last_error(NULL));
    s->shrinks++;
    s->shrinking++;
    bool lacks_proof;
    do {
        /* A death behind a firewall that resets may never be proved. */
        lacks_proof = s->plan.resets && s->killed && s->healed;
        status = tutti_comm_shrink(w->now.comm, &child);
        w->withdrew |= status == TUTTI_ERR_ABORTED;
    } while (status == TUTTI_ERR_ABORTED ||
             (status == TUTTI_ERR_TIMEOUT && !s->plan.patient && !lacks_proof));
    s->shrinking--;
    if (status == TUTTI_ERR_TIMEOUT && lacks_proof)
        return false;
    if (status != TUTTI_OK) {
        TT_FAILS(status, TUTTI_ERR_PEER, "gone on without");
        TT_CHECKF(!s->plan.patient || w->withdrew || s->over, "a sound rank was left out");
        return false;
    }
    if (w->state->shrunk_at == 0)
        w->state->shrunk_at = tt_seconds();
    unsigned members = find_members(w->state->members, child);
    if (!s->over)
        claim_child(s, w->state->generation, members);
    replace(w, child);
    w->state->generation++;
    w->state->members = members;
    return true;
}

/* Whatever happens, the error names a rank. */
static void check_failure(const worker *w, tutti_status status)
{
    const episode *e = &w->stage->plan;
    bool expected = status == TUTTI_ERR_PEER || status == TUTTI_ERR_ABORTED ||
                    (status == TUTTI_ERR_TIMEOUT && !e->patient) ||
                    (status == TUTTI_ERR_MISMATCH && e->faults[0].kind == MISMATCH);
    const char *text = tutti_last_error(NULL);
    TT_CHECKF(expected && (strstr(text, "rank ") || strstr(text, "that made the id")),
              "status %d: %s", status, text);
    if (w->state->failed_at == 0)
        w->state->failed_at = tt_seconds();
}

static tutti_status join(worker *w)
{
    tutti_comm *comm;
    tt_doing("init");
    w->now.config.nonblocking = w->stage->plan.nonblocking;
    TT_TRY(tutti_comm_init(&comm, &w->now.id, w->stage->plan.nranks, w->now.rank, &w->now.config));
    replace(w, comm);
    TT_TRY(tt_poll_until_ready(comm));
    w->state->joined = true;
    return TUTTI_OK;
}

void worker_run(tt_rank *self, stage *s)
{
    worker w = {*self, s, &s->ranks[self->rank], .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t watchdog;
    TT_CHECK(pthread_create(&watchdog, NULL, watch, &w) == 0);
    w.state->members = (1U << s->plan.nranks) - 1;
    tt_holdings before = tt_holdings_at_rest(self);
    tt_meet(self);
    tutti_status status = join(&w);
    if (status != TUTTI_OK)
        check_failure(&w, status);
    while (w.state->joined && (status = work(&w)) != TUTTI_OK && !s->over) {
        check_failure(&w, status);
        if (!shrink(&w))
            break;
    }
    tt_doing("leaving");
    replace(&w, NULL);
    w.state->left = true;
    while (!s->over)
        tt_sleep(1e-2);
    tt_check_holdings(before);
    w.done = true;
    pthread_join(watchdog, NULL);
}
