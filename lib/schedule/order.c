#include "schedule/order.h"

#include "base/util.h"

#include <string.h>

static uint32_t *make_nones(size_t count)
{
    uint32_t *array = malloc((count + 1) * sizeof *array);
    return array ? memset(array, 0xff, (count + 1) * sizeof *array) : NULL;
}

static uint32_t find_leader(uint32_t *leaders, uint32_t step)
{
    while (leaders[step] != step)
        step = leaders[step] = leaders[leaders[step]];
    return step;
}

static void join(uint32_t *leaders, uint32_t *first_user, uint32_t step)
{
    if (*first_user == TT_NONE)
        *first_user = step;
    uint32_t a = find_leader(leaders, *first_user), b = find_leader(leaders, step);
    leaders[TT_MAX(a, b)] = TT_MIN(a, b);
}

/* Both ends of a link must see its messages in one order, so one lane serves each direction. */
static void find_leaders(const tt_schedule *schedule, uint32_t *leaders, uint32_t *link_users,
                         uint32_t *lane_users)
{
    for (uint32_t s = 0; s < schedule->nsteps; s++) {
        const tt_step *step = &schedule->steps[s];
        leaders[s] = s;
        join(leaders, &lane_users[step->lane], s);
        for (uint32_t i = 0; i < step->nsources + step->ndestinations; i++) {
            const tt_operand *operand = &schedule->operands[step->first_operand + i];
            if (operand->space == TT_LINK)
                join(leaders, &link_users[2 * operand->index + (i >= step->nsources)], s);
        }
    }
}

static bool form_lanes(tt_schedule *schedule, uint32_t last_lane)
{
    uint32_t *leaders = make_nones(schedule->nsteps), *last = make_nones(schedule->nsteps);
    uint32_t *link_users = make_nones(2 * (size_t)schedule->nlinks);
    uint32_t *lane_users = make_nones((size_t)last_lane + 1);
    schedule->lanes = make_nones(schedule->nsteps);
    bool allocated = leaders && last && link_users && lane_users && schedule->lanes;
    if (allocated)
        find_leaders(schedule, leaders, link_users, lane_users);
    for (uint32_t s = 0; allocated && s < schedule->nsteps; s++) {
        tt_step *step = &schedule->steps[s];
        uint32_t leader = find_leader(leaders, s);
        if (leader == s) {
            step->lane = schedule->nlanes;
            schedule->lanes[schedule->nlanes++] = s;
        } else {
            step->lane = schedule->steps[leader].lane;
            schedule->steps[last[leader]].next = s;
        }
        step->next = TT_NONE;
        last[leader] = s;
    }
    free(leaders);
    free(last);
    free(link_users);
    free(lane_users);
    return allocated;
}

/* One step's use of one chunk, chained to the use before it as far back as the last write. */
typedef struct use {
    uint32_t step, previous;
    bool pins;
} use;

typedef struct history {
    tt_schedule *schedule;
    uint32_t *writer[TT_SPACES], *last_use[TT_SPACES]; /* by chunk */
    TT_VECTOR(use) uses;
    TT_VECTOR(tt_wait) waits;
    uint32_t *last_wait; /* by step: the last entry of `waits` that is for it */
    bool complete;
} history;

static void add_wait(history *h, uint32_t waiter, uint32_t awaited, bool settled)
{
    const tt_step *steps = h->schedule->steps;
    if (awaited == TT_NONE || awaited == waiter ||
        (!settled && steps[awaited].lane == steps[waiter].lane))
        return;
    uint32_t *known = &h->last_wait[awaited];
    if (*known >= steps[waiter].first_wait && *known < h->waits.count) {
        h->waits.items[*known].settled |= settled;
        return;
    }
    *known = (uint32_t)h->waits.count;
    h->complete &= TT_PUSH(h->waits, (tt_wait){awaited, settled});
}

static void touch(history *h, uint32_t s, uint32_t operand_index, bool writes)
{
    const tt_step *step = &h->schedule->steps[s];
    tt_operand *operand = &h->schedule->operands[operand_index];
    uint32_t *writer = h->writer[operand->space], *last_use = h->last_use[operand->space];
    operand->writer = writes ? TT_NONE : writer[operand->index];
    for (uint32_t chunk = operand->index; chunk < operand->index + step->chunks; chunk++) {
        if (writes) {
            for (uint32_t u = last_use[chunk]; u < h->uses.count; u = h->uses.items[u].previous)
                add_wait(h, s, h->uses.items[u].step, h->uses.items[u].pins);
            writer[chunk] = s;
            last_use[chunk] = TT_NONE;
        } else {
            add_wait(h, s, writer[chunk], false);
        }
        if (TT_PUSH(h->uses, (use){s, last_use[chunk], step->lent == operand_index}))
            last_use[chunk] = (uint32_t)h->uses.count - 1;
        else
            h->complete = false;
    }
}

static bool is_final(const history *h, uint32_t s)
{
    const tt_step *step = &h->schedule->steps[s];
    const tt_operand *first = &h->schedule->operands[step->first_operand + step->nsources];
    if (first->space != h->schedule->output.space)
        return false;
    for (uint32_t chunk = first->index; chunk < first->index + step->chunks; chunk++) {
        uint32_t last = h->last_use[first->space][chunk];
        if (last >= h->uses.count || h->uses.items[last].step != s)
            return false;
    }
    return true;
}

static bool derive_waits(tt_schedule *schedule)
{
    history h = {.schedule = schedule, .last_wait = make_nones(schedule->nsteps)};
    h.complete = h.last_wait != NULL;
    for (tt_space space = TT_INPUT; space <= TT_SCRATCH; space++) {
        h.writer[space] = make_nones(tt_space_chunks(schedule, space));
        h.last_use[space] = make_nones(tt_space_chunks(schedule, space));
        h.complete &= h.writer[space] && h.last_use[space];
    }
    for (uint32_t s = 0; h.complete && s < schedule->nsteps; s++) {
        tt_step *step = &schedule->steps[s];
        step->first_wait = (uint32_t)h.waits.count;
        for (uint32_t i = 0; i < step->nsources + step->ndestinations; i++)
            if (schedule->operands[step->first_operand + i].space != TT_LINK)
                touch(&h, s, step->first_operand + i, i >= step->nsources);
        step->nwaits = (uint32_t)h.waits.count - step->first_wait;
    }
    for (uint32_t s = 0; h.complete && s < schedule->nsteps; s++)
        schedule->steps[s].final = is_final(&h, s);
    schedule->waits = h.waits.items;
    schedule->nwaits = (uint32_t)h.waits.count;
    for (tt_space space = TT_INPUT; space <= TT_SCRATCH; space++) {
        free(h.writer[space]);
        free(h.last_use[space]);
    }
    free(h.uses.items);
    free(h.last_wait);
    return h.complete;
}

bool tt_schedule_order(tt_schedule *schedule, uint32_t last_lane, bool lanes_only)
{
    return form_lanes(schedule, last_lane) && (lanes_only || derive_waits(schedule));
}
