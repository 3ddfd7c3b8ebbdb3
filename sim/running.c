#include "sim/running.h"

#include <math.h>

#define FULL (1 + 1e-9)

tutti_status tt_running_share(tt_running *r, size_t nedges, tt_error *error)
{
    r->wanted = calloc(nedges + 1, sizeof *r->wanted);
    r->edges = calloc(nedges + 1, sizeof *r->edges);
    return r->wanted && r->edges ? TUTTI_OK : tt_fail_memory(error);
}

void tt_running_free(tt_running *r)
{
    free(r->heap.items);
    free(r->wanted);
    free(r->edges);
}

static void sink(tt_running *r, size_t at, tt_sharer sharer)
{
    tt_sharer *heap = r->heap.items;
    for (size_t child = 2 * at + 1; child < r->heap.count; at = child, child = 2 * at + 1) {
        child += child + 1 < r->heap.count && heap[child + 1].ends < heap[child].ends;
        if (sharer.ends <= heap[child].ends)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sharer;
}

static void count_demands(tt_running *r, const tt_solo *solo, double sign)
{
    for (size_t i = 0; r->wanted && i < solo->demands.count; i++) {
        double *wanted = &r->wanted[solo->demands.items[i].edge], before = *wanted;
        *wanted += sign * solo->demands.items[i].load;
        r->stale |= before > FULL || *wanted > FULL;
    }
}

tutti_status tt_running_add(tt_running *r, tt_sharer sharer, double now, tt_error *error)
{
    sharer.speed = 1;
    sharer.since = now;
    sharer.ends = now + sharer.left;
    sharer.limit = sharer.solo ? sharer.solo->busiest : TT_NO_EDGE;
    if (!TT_PUSH(r->heap, sharer))
        return tt_fail_memory(error);
    size_t at = r->heap.count - 1;
    for (; at > 0 && r->heap.items[(at - 1) / 2].ends > sharer.ends; at = (at - 1) / 2)
        r->heap.items[at] = r->heap.items[(at - 1) / 2];
    r->heap.items[at] = sharer;
    if (sharer.solo)
        count_demands(r, sharer.solo, 1);
    return TUTTI_OK;
}

/* If it is, its limit becomes the fullest of its links. */
static bool is_crowded(const tt_running *r, tt_sharer *s)
{
    double most = FULL;
    for (size_t i = 0; i < s->solo->demands.count; i++) {
        uint32_t edge = s->solo->demands.items[i].edge;
        if (r->wanted[edge] > most * FULL) {
            most = r->wanted[edge];
            s->limit = edge;
        }
    }
    return most > FULL;
}

static void share_anew(tt_running *r, double now)
{
    tt_sharer *all = r->heap.items;
    size_t ncrowded = 0;
    for (size_t i = 0; i < r->heap.count; i++) {
        tt_sharer s = all[i];
        double work = (now - s.since) * s.speed;
        s.worked += work;
        s.left = fmax(s.left - work, 0);
        s.since = now;
        s.speed = 1;
        size_t place = is_crowded(r, &s) ? ncrowded++ : i;
        all[i] = all[place];
        all[place] = s;
    }
    tt_share_links(all, ncrowded, r->edges);
    for (size_t i = r->heap.count; i-- > 0;) {
        all[i].ends = now + all[i].left / all[i].speed;
        sink(r, i, all[i]);
    }
}

double tt_running_next(tt_running *r, double now)
{
    if (r->stale)
        share_anew(r, now);
    r->stale = false;
    return r->heap.count > 0 ? r->heap.items->ends : INFINITY;
}

bool tt_running_take(tt_running *r, double now, tt_sharer *ended)
{
    if (r->heap.count == 0 || r->heap.items->ends > now * (1 + 1e-12))
        return false;
    *ended = *r->heap.items;
    r->heap.count--;
    sink(r, 0, r->heap.items[r->heap.count]);
    if (ended->solo)
        count_demands(r, ended->solo, -1);
    return true;
}
