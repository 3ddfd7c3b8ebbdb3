#include "chaos/episode.h"

#include "base/error.h"
#include "support/random.h"

const char *const fault_names[FAULT_KINDS] = {"kill", "stop", "cut", "abort", "mismatch"};

/* Short times are as likely as long ones. */
static double draw_delay(uint64_t *random, unsigned most_log2_us)
{
    return 1e-6 * (double)tt_draw(random, UINT64_C(1) << (8 + tt_draw(random, most_log2_us - 7)));
}

static void draw_faults(episode *e, uint64_t *random, bool may_cut)
{
    static const fault_kind loud[] = {KILL, KILL, ABORT}, silent[] = {STOP, CUT};
    unsigned killed = 0;
    bool any_silent = tt_draw(random, 2);
    for (int i = 0; i < e->nfaults; i++) {
        fault *f = &e->faults[i];
        f->kind =
            any_silent && tt_draw(random, 4) ? TT_PICK(random, silent) : TT_PICK(random, loud);
        f->kind = f->kind == CUT && !may_cut ? STOP : f->kind;
        /* The lowest ranks host meetings and lead shrinks. */
        f->rank = (int)tt_draw(random, tt_draw(random, 2) ? 2 : (uint64_t)e->nranks);
        while (killed >> f->rank & 1)
            f->rank = (f->rank + 1) % e->nranks;
        killed |= (unsigned)(f->kind == KILL) << f->rank;
        f->hits_shrink = i > 0 && tt_draw(random, 4);
        f->delay = draw_delay(random, 16);
        e->has_cut |= f->kind == CUT;
        e->patient &= f->kind != STOP && f->kind != CUT;
    }
}

episode episode_draw(uint64_t seed, bool may_cut)
{
    uint64_t random = seed;
    episode e = {.seed = seed};
    e.nranks = 3 + (int)tt_draw(&random, MAX_RANKS - 2);
    e.nfaults = 1 + (int)tt_draw(&random, MAX_FAULTS);
    e.hits_init = tt_draw(&random, 6) == 0;
    e.nonblocking = tt_draw(&random, 3) == 0;
    e.patient = !e.hits_init;
    draw_faults(&e, &random, may_cut);
    static const char *const transports[] = {NULL, "tcp", "mixed"};
    e.transport = TT_PICK(&random, transports);
    /* Unnoticed, or over while the ranks time out, while they shrink, or after they have. */
    e.outage = SHORT_TIMEOUT * 1e-3 * (double)tt_draw(&random, 3200);
    uint64_t twist = e.patient ? tt_draw(&random, 6) : 2;
    e.polls = twist == 0;
    e.faults[0].kind = twist == 1 ? MISMATCH : e.faults[0].kind;
    e.resets = e.has_cut && tt_draw(&random, 2);
    return e;
}

void episode_describe(const episode *e, char *text, size_t capacity)
{
    *text = '\0';
    tt_append(text, capacity, "%d%s ranks%s%s:", e->nranks, e->nonblocking ? " nonblocking" : "",
              e->hits_init ? " in init" : "", e->polls ? " that poll" : "");
    for (const fault *f = e->faults; f < e->faults + e->nfaults; f++)
        tt_append(text, capacity, " %s %d after %.1f ms%s,", fault_names[f->kind], f->rank,
                  1e3 * f->delay, f->hits_shrink ? " of shrinking" : "");
    tt_append(text, capacity, " outages of %.2f s%s", e->outage, e->resets ? ", with resets" : "");
}
