#include "chaos/episode.h"
#include "support/hosts.h"

#include <signal.h>

enum { PROVING_STEPS = 8 };

static int host_of(const stage *s, int rank)
{
    return rank * HOSTS / (s->plan.nranks + 1);
}

static bool all_joined(const stage *s)
{
    bool all = true;
    for (int rank = 0; rank < s->plan.nranks; rank++)
        all &= s->ranks[rank].joined || s->ranks[rank].left;
    return all;
}

static void strike(stage *s, const fault *f, unsigned *cut_hosts)
{
    s->during_init += !all_joined(s);
    s->during_shrink += s->shrinking > 0;
    if (s->struck_at == 0)
        s->struck_at = tt_seconds();
    int host = host_of(s, f->rank);
    s->killed |= (unsigned)(f->kind == KILL) << f->rank;
    if (f->kind == KILL || f->kind == STOP)
        TT_CHECK(kill(tt_process_of(f->rank), f->kind == KILL ? SIGKILL : SIGSTOP) == 0);
    else if (f->kind == CUT && !(*cut_hosts >> host & 1))
        TT_CHECK(tt_hosts_do("%s %d", s->plan.resets ? "reset" : "cut", host));
    *cut_hosts |= (unsigned)(f->kind == CUT) << host;
    if (f->kind == ABORT)
        s->ranks[f->rank].must_abort = true;
    if (f->kind == MISMATCH)
        s->ranks[f->rank].must_differ = true;
}

static void heal(stage *s, unsigned cut_hosts)
{
    for (const fault *f = s->plan.faults; f < s->plan.faults + s->plan.nfaults; f++)
        if (f->kind == STOP && !(s->killed >> f->rank & 1))
            TT_CHECK(kill(tt_process_of(f->rank), SIGCONT) == 0);
    for (int host = 0; host < HOSTS; host++)
        if (cut_hosts >> host & 1)
            TT_CHECK(tt_hosts_do("mend %d", host));
}

/* Whether all ranks that have neither died nor left work together again. */
static bool has_settled(const stage *s, unsigned *steps, unsigned *generations)
{
    unsigned living = 0;
    for (int rank = 0; rank < s->plan.nranks; rank++)
        living |= (unsigned)(!(s->killed >> rank & 1) && !s->ranks[rank].left) << rank;
    bool settled = true;
    for (int rank = 0; rank < s->plan.nranks; rank++) {
        const rank_state *r = &s->ranks[rank];
        if (!(living >> rank & 1))
            continue;
        if (r->must_abort || r->members != living || generations[rank] != r->generation + 1) {
            generations[rank] = r->generation + 1;
            steps[rank] = r->steps;
        }
        settled &= r->steps - steps[rank] >= PROVING_STEPS;
    }
    return settled;
}

void saboteur_run(stage *s)
{
    const episode *e = &s->plan;
    while (!e->hits_init && !all_joined(s))
        tt_sleep(1e-3);
    unsigned cut_hosts = 0;
    bool silenced = false;
    for (const fault *f = e->faults; f < e->faults + e->nfaults; f++) {
        for (double until = tt_seconds() + 2 * SHORT_TIMEOUT;
             f->hits_shrink && !s->shrinks && tt_seconds() < until;)
            tt_sleep(2e-4);
        tt_sleep(f->delay);
        strike(s, f, &cut_hosts);
        silenced |= f->kind == STOP || f->kind == CUT;
    }
    s->calm = true;
    tt_sleep(silenced ? e->outage : 0);
    heal(s, cut_hosts);
    s->healed = true;
    unsigned steps[MAX_RANKS] = {0}, generations[MAX_RANKS] = {0};
    while (!has_settled(s, steps, generations))
        tt_sleep(5e-3);
    s->over = true;
}
