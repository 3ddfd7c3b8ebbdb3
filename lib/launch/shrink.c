#include "launch/shrink.h"

#include "fault/failure.h"
#include "launch/children.h"
#include "launch/life.h"

#include <string.h>

#define REMINDER_SECONDS 0.25
/* A rank that lives answers within milliseconds, even while its user computes. */
#define LEAST_SILENCE 1.0
#define MOST_SILENCE 5.0
#define IMPATIENCE_SECONDS 0.5

enum { ROUND = TT_MAX_RANKS }; /* a ballot is a multiple of this, plus its leader */

typedef enum standing { AWAITED, PRESENT, DEAD, SILENT, ABSENT } standing;

typedef struct delegate {
    standing standing;
    bool member;
    uint64_t ballot; /* of the last motion that it was sent */
    tt_motion_kind kind;
    double first, last, reminded; /* when that was */
} delegate;

typedef struct session {
    tutti_comm *comm;
    tt_vote *vote;
    delegate *delegates;
    double start, silence; /* the first is put off by the time in which this rank was stopped */
    double tended;
    uint64_t highest; /* of the ballots that it has seen */
    tutti_comm *child;
    uint64_t child_name;
    bool over; /* it is decided, or there is an error */
    tt_error *error;
} session;

static void send_motion(session *s, int rank, tt_motion motion)
{
    motion.topic = TT_ON_SHRINKING;
    motion.sender = s->comm->rank;
    motion.impatient = tt_now() > s->start + IMPATIENCE_SECONDS;
    if (rank != s->comm->rank) {
        tt_comm_post(s->comm, rank, &motion, sizeof motion);
        return;
    }
    tt_note note = {0}, reply;
    memcpy(&note, &motion, sizeof motion);
    tt_vote_answer(s->comm, s->vote, &note, &reply);
    tt_vote_hear(s->comm, s->vote, rank, &reply);
}

/* Notes get lost, and voters change. An `eager` asker repeats itself sooner at first. Silence is
 * counted in reminders, so a rank that was stopped itself does not blame the others. */
static void ask(session *s, int rank, const tt_motion *motion, bool eager)
{
    delegate *d = &s->delegates[rank];
    double now = tt_now();
    bool is_new = d->first == 0 || d->ballot != motion->ballot || d->kind != motion->kind;
    bool reminds = now >= d->reminded + REMINDER_SECONDS;
    pthread_mutex_lock(&s->comm->lock);
    tt_view *view = &s->vote->views[rank];
    bool sends =
        is_new || reminds || (eager && view->answered && now - d->last > (d->last - d->first) / 2);
    view->unanswered += reminds;
    view->answered &= !sends;
    pthread_mutex_unlock(&s->comm->lock);
    if (!sends)
        return;
    d->ballot = motion->ballot;
    d->kind = motion->kind;
    d->first = is_new ? now : d->first;
    d->reminded = reminds ? now : d->reminded;
    d->last = now;
    send_motion(s, rank, *motion);
}

static bool is_late(const session *s)
{
    return tt_now() > s->start + tt_comm_timeout(s->comm);
}

/* One that refuses calls is not waited for, but may live behind a firewall. */
static standing judge(const session *s, const tt_view *view, tt_health health)
{
    if (tt_health_is_dead(health))
        return DEAD;
    bool refuses = tt_health_is_gone(health) && health.time > TT_MAX(view->heard, s->start);
    if (refuses || view->unanswered * REMINDER_SECONDS > s->silence)
        return SILENT;
    if (view->heard == 0)
        return AWAITED;
    if (view->voter.attendance == TT_CALLING)
        return PRESENT;
    return view->voter.attendance == TT_WITHDRAWN || is_late(s) ? ABSENT : AWAITED;
}

/* Brings the rank's standing up to date. */
static tt_view look(session *s, int rank)
{
    pthread_mutex_lock(&s->comm->lock);
    tt_view view = s->vote->views[rank];
    tt_health health = s->comm->members[rank].health;
    pthread_mutex_unlock(&s->comm->lock);
    s->highest = TT_MAX(s->highest, view.voter.promised);
    s->delegates[rank].standing = judge(s, &view, health);
    return view;
}

/* Lists the members of the child that `name` invited to. 0 if a newer invitation has come. */
static int list_members(const session *s, uint64_t name, int *ranks)
{
    int count = 0;
    pthread_mutex_lock(&s->comm->lock);
    for (int rank = 0; s->vote->invited == name && rank < s->comm->nranks; rank++)
        if (s->vote->members[rank / 8] >> rank % 8 & 1)
            ranks[count++] = rank;
    pthread_mutex_unlock(&s->comm->lock);
    return count;
}

static tutti_status open_child(session *s, uint64_t name, const int *ranks, int count)
{
    if (s->child)
        tt_comm_close(s->child);
    s->child_name = 0;
    TT_TRY(
        tt_child_open(&s->child, s->comm, (tt_child_name){TT_BY_SHRINK, 0, name}, true, s->error));
    TT_TRY(tt_comm_place(s->child, s->comm, ranks, count, s->error));
    pthread_mutex_lock(&s->comm->lock);
    s->vote->own.made = s->child_name = name;
    pthread_mutex_unlock(&s->comm->lock);
    return TUTTI_OK;
}

static void tend_child(session *s, const tt_vote *vote)
{
    if (vote->invited <= s->child_name || vote->own.pages < tt_vote_pages(s->comm))
        return;
    int *ranks = malloc((size_t)s->comm->nranks * sizeof *ranks);
    int count = ranks ? list_members(s, vote->invited, ranks) : 0;
    if (!ranks)
        (void)tt_fail_memory(s->error);
    if (count > 0)
        open_child(s, vote->invited, ranks, count);
    free(ranks);
}

/* Naps, and does what every member does meanwhile. False once the session is over. */
static bool tend(session *s)
{
    tutti_comm *comm = s->comm;
    if (s->over)
        return false;
    tt_doze(s->start);
    double now = tt_now();
    s->start += tt_time_stopped(s->tended, now);
    s->tended = now;
    pthread_mutex_lock(&comm->lock);
    tt_vote vote = *s->vote;
    pthread_mutex_unlock(&comm->lock);
    s->highest = TT_MAX(s->highest, vote.own.promised);
    if (vote.own.decided)
        s->over = true;
    else if (comm->aborted)
        tt_error_set(s->error, TUTTI_ERR_ABORTED, "rank %d aborted the shrink", comm->rank);
    else if (vote.verdict.status != TUTTI_OK)
        *s->error = vote.verdict;
    /* The leader may have come a timeout later than this rank, and wait as long for another. */
    else if (tt_now() > s->start + 2 * tt_comm_timeout(comm) + 4 * s->silence)
        tt_error_set(s->error, TUTTI_ERR_TIMEOUT,
                     "timed out while shrinking: the survivors did not agree with rank %d",
                     (int)(s->highest % ROUND));
    else
        tend_child(s, &vote);
    s->over |= s->error->status != TUTTI_OK;
    return !s->over;
}

/* Whether no lower rank can. It asks few of them: a slow one only lets it look at the next. */
static bool must_lead(session *s)
{
    bool leads = true;
    for (int rank = 0; rank < s->comm->rank; rank++) {
        tt_view view = look(s, rank);
        const delegate *d = &s->delegates[rank];
        if (d->standing == DEAD)
            continue;
        ask(s, rank, &(tt_motion){.kind = TT_INQUIRE}, false);
        if (d->standing == SILENT || d->standing == ABSENT)
            continue;
        leads = false;
        if (view.unanswered < 2 && (view.heard > 0 || tt_now() < d->first + REMINDER_SECONDS / 8))
            break;
    }
    return leads;
}

/* A verdict is only for the members: another rank might read it when it comes to try again. */
static void tell_all(session *s, const tt_motion *motion)
{
    for (int rank = 0; rank < s->comm->nranks; rank++)
        if (motion->kind == TT_GIVE_UP ? s->delegates[rank].member
                                       : s->delegates[rank].standing != DEAD)
            send_motion(s, rank, *motion);
    tt_mailbox_flush(s->comm->mailbox, tt_now() + REMINDER_SECONDS);
}

static void give_up(session *s, uint64_t ballot, int members)
{
    tt_motion motion = {.kind = TT_GIVE_UP, .ballot = ballot};
    tt_error *why = &motion.verdict;
    tt_error_set(why, TUTTI_ERR_TIMEOUT,
                 "timed out after %g s: %d of %d ranks are no majority to shrink with",
                 tt_comm_timeout(s->comm), members, s->comm->nranks);
    const char *separator = ":";
    for (int rank = 0; rank < s->comm->nranks; rank++) {
        standing is = s->delegates[rank].standing;
        if (is == SILENT || is == ABSENT) {
            tt_append(why->text, sizeof why->text, "%s rank %d %s", separator, rank,
                      is == SILENT ? "does not answer" : "has not called tutti_comm_shrink");
            separator = ";";
        }
    }
    tell_all(s, &motion);
}

typedef struct census {
    int count[ABSENT + 1];       /* by standing */
    uint64_t accepted, proposal; /* the latest among the members */
    bool yields;                 /* to a higher ballot or a lower rank */
} census;

static census count_heads(session *s, uint64_t ballot)
{
    census c = {0};
    for (int rank = 0; rank < s->comm->nranks; rank++) {
        tt_voter voter = look(s, rank).voter;
        delegate *d = &s->delegates[rank];
        c.yields |= s->highest > ballot || (d->standing == PRESENT && rank < s->comm->rank);
        if (d->standing == PRESENT && voter.promised != ballot)
            d->standing = AWAITED;
        c.count[d->standing]++;
        d->member = d->standing == PRESENT;
        if (d->member &&
            (voter.accepted > c.accepted || (voter.accepted == c.accepted && voter.proposal))) {
            c.accepted = voter.accepted;
            c.proposal = voter.proposal;
        }
        if (d->standing != DEAD && !c.yields)
            ask(s, rank, &(tt_motion){.kind = TT_PREPARE, .ballot = ballot},
                d->standing == AWAITED);
    }
    return c;
}

static bool take_census(session *s, uint64_t ballot, census *c)
{
    int nranks = s->comm->nranks;
    while (!(*c = count_heads(s, ballot)).yields) {
        int members = c->count[PRESENT], dead = c->count[DEAD];
        bool suffices = members + dead == nranks || 2 * members + (dead > 0) > nranks;
        if (!c->count[AWAITED] && suffices)
            return true;
        if (!c->count[AWAITED] && is_late(s))
            give_up(s, ballot, members);
        if (!tend(s))
            break;
    }
    return false;
}

static void write_page(const session *s, tt_motion *motion, uint32_t page)
{
    motion->page = page;
    memset(motion->members, 0, sizeof motion->members);
    for (int i = 0, rank = (int)page * TT_PAGE_RANKS; i < TT_PAGE_RANKS && rank < s->comm->nranks;
         i++)
        motion->members[i / 8] |= (uint8_t)(s->delegates[rank++].member << i % 8);
}

/* Repeats an invitation or a proposal until all members have complied. False if one cannot. */
static bool carry(session *s, tt_motion motion)
{
    do {
        bool carried = true;
        for (int rank = 0; rank < s->comm->nranks; rank++) {
            if (!s->delegates[rank].member)
                continue;
            tt_voter voter = look(s, rank).voter;
            bool invites = motion.kind == TT_INVITE;
            if (s->delegates[rank].standing != PRESENT || s->highest > motion.ballot ||
                (invites && voter.spoilt == motion.child))
                return false;
            bool complies = invites ? voter.made == motion.child
                                    : voter.accepted == motion.ballot && voter.proposal;
            if (invites && !complies)
                write_page(s, &motion, voter.accepted == motion.ballot ? voter.pages : 0);
            ask(s, rank, &motion, !complies);
            carried &= complies;
        }
        if (carried)
            return true;
    } while (tend(s));
    return false;
}

static void lead(session *s)
{
    uint64_t ballot = (s->highest / ROUND + 1) * ROUND + (uint64_t)s->comm->rank;
    census c;
    if (!take_census(s, ballot, &c))
        return;
    tt_motion motion = {.kind = TT_INVITE,
                        .ballot = ballot,
                        .child = c.proposal ? c.proposal : ballot,
                        .left_out = c.count[SILENT] + c.count[ABSENT] > 0};
    if (!c.proposal && !carry(s, motion))
        return;
    motion.kind = TT_ACCEPT;
    if (!carry(s, motion))
        return;
    motion.kind = TT_DECIDE;
    tell_all(s, &motion);
}

static void deliberate(session *s)
{
    /* Leaders that cannot hear each other must leave each other time. */
    for (double pause = 0, resume = 0; tend(s);) {
        if (!must_lead(s) || tt_now() < resume)
            continue;
        lead(s);
        resume = tt_now() + pause;
        pause = TT_MIN(2 * pause + 5e-3, 1);
    }
}

static tutti_status conclude(session *s, tutti_comm **child)
{
    tutti_comm *comm = s->comm;
    pthread_mutex_lock(&comm->lock);
    tt_vote *vote = s->vote;
    uint64_t decided = vote->own.decided;
    bool used = vote->used;
    vote->used |= decided && decided == s->child_name;
    /* After a timeout it may well call again. */
    vote->own.attendance = s->error->status == TUTTI_ERR_TIMEOUT ? TT_NOT_CALLING : TT_WITHDRAWN;
    vote->own.made = 0;
    vote->views = NULL;
    vote->members = NULL;
    pthread_mutex_unlock(&comm->lock);
    bool is_decided = decided && decided == s->child_name;
    if (is_decided && tt_child_finish(s->child, s->error) == TUTTI_OK) {
        *child = s->child;
        return TUTTI_OK;
    }
    if (s->child)
        tt_comm_close(s->child);
    if (is_decided)
        return s->error->status;
    if (used)
        return tt_fail(s->error, TUTTI_ERR_USAGE, "the communicator has been shrunk already");
    if (decided)
        return tt_fail(s->error, TUTTI_ERR_PEER, "the survivors have gone on without rank %d",
                       comm->rank);
    return s->error->status;
}

tutti_status tt_shrink(tutti_comm *comm, tutti_comm **child, tt_error *error)
{
    tt_vote *vote = &comm->children->vote;
    tt_error why = {0};
    session s = {comm,
                 vote,
                 calloc((size_t)comm->nranks, sizeof(delegate)),
                 tt_now(),
                 TT_MAX(LEAST_SILENCE, TT_MIN(tt_comm_timeout(comm), MOST_SILENCE)),
                 .tended = tt_now(),
                 .error = &why};
    tt_view *views = calloc((size_t)comm->nranks, sizeof *views);
    uint8_t *members = calloc(tt_vote_pages(comm), TT_PAGE_RANKS / 8);
    tutti_status status = s.delegates && views && members ? TUTTI_OK : tt_fail_memory(&why);
    if (status == TUTTI_OK) {
        tt_vote_convene(comm, comm->rank);
        pthread_mutex_lock(&comm->lock);
        vote->views = views;
        vote->members = members;
        vote->own.attendance = TT_CALLING;
        vote->verdict.status = TUTTI_OK;
        /* An earlier call has dropped that child, and its leader must not wait for it. */
        vote->own.spoilt = TT_MAX(vote->own.spoilt, vote->invited);
        vote->invited = 0;
        pthread_mutex_unlock(&comm->lock);
        deliberate(&s);
        status = conclude(&s, child);
    }
    free(views);
    free(members);
    free(s.delegates);
    if (status != TUTTI_OK)
        *error = why;
    return status;
}
