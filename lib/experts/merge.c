#include "experts/merge.h"

#include "base/element.h"
#include "schedule/tiling.h"

#include <string.h>

static void spill(const tt_merge *m, const tt_inflow *in, size_t from, size_t end)
{
    if (from < end)
        tt_rows_move(&m->rows, TT_RECEIVED_ROWS + from, in->held + (from - in->held_from),
                     end - from);
}

/* Takes the row of one of this rank's choices from its inflow. */
static const char *take_row(tt_merge *m, size_t choice, uint32_t rank)
{
    const tt_row_maps *maps = &m->rows.maps;
    const char *staged = (char *)maps->sides[1].parts[0] + choice * maps->bytes[0];
    if (!m->inflows)
        return staged;
    if (rank == m->routing->experts->layout.rank) {
        size_t row = tt_row_of(&maps->sides[0], maps->sides[1].first_item + (uint32_t)choice, 0);
        return (char *)maps->sides[0].parts[0] + row * maps->bytes[0];
    }
    tt_inflow *in = &m->inflows[rank];
    size_t at = in->used;
    if ((in->used += maps->pitch) > in->arrived) {
        m->awaited = m->awaited ? m->awaited : in;
        return NULL;
    }
    return in->held && at >= in->held_from ? in->held + (at - in->held_from) : staged;
}

static bool weigh_token(tt_merge *m)
{
    const tt_expert_layout *layout = &m->routing->experts->layout;
    const int32_t *choices = (int32_t *)tt_own_choices(m->routing);
    const void *rows[TT_MAX_TOP_K];
    float weights[TT_MAX_TOP_K];
    uint32_t ranks[TT_MAX_TOP_K], count = 0;
    m->awaited = NULL;
    for (size_t c = m->token * layout->top_k; c < (m->token + 1) * layout->top_k; c++) {
        if (choices[c] < 0)
            continue;
        ranks[count] = (uint32_t)choices[c] / layout->local_experts;
        rows[count] = take_row(m, c, ranks[count]);
        weights[count++] = m->weights[c];
    }
    while (m->awaited && count > 0)
        m->inflows[ranks[--count]].used -= m->rows.maps.pitch;
    if (m->awaited)
        return false;
    size_t bytes = m->rows.maps.bytes[0];
    void *out = m->out + m->token * bytes;
    if (count == 0)
        memset(out, 0, bytes);
    else
        m->host->ops->fold(m->host,
                           &(tt_fold){rows, &out, count, 1, bytes / tt_dtype_bytes(m->dtype),
                                      m->dtype, TT_WEIGHTED, 1, .scales = weights});
    return true;
}

void tt_merge_advance(tt_merge *m)
{
    while (m->token < m->ntokens && weigh_token(m))
        m->token++;
}

static tt_inflow *inflow_at(const tt_merge *m, size_t offset)
{
    tt_inflow *in = m->inflows;
    for (size_t count = m->routing->experts->layout.nranks; count > 1; count -= count / 2)
        in += in[count / 2].start <= offset ? count / 2 : 0;
    return in;
}

/* A message's ticket names its inflow. This rank's own rows are read where they lie. */
static tt_ticket fold(tt_device *base, const tt_fold *f)
{
    tt_merge *m = (tt_merge *)base;
    if ((uintptr_t)f->destinations[0] < TT_FOREIGN_ADDRESSES)
        return tt_row_device_ops.fold(base, f);
    if ((uintptr_t)f->sources[0] >= TT_FOREIGN_ADDRESSES)
        return TT_TICKET_DONE;
    size_t at = (uintptr_t)f->destinations[0] - (uintptr_t)TT_RECEIVED_ROWS;
    size_t pitch = m->rows.maps.pitch;
    tt_inflow *in = inflow_at(m, at);
    *in = (tt_inflow){in->start, in->used, at + f->count, at, f->sources[0]};
    /* The rest of a row that the last message began. */
    spill(m, in, at, TT_MIN(tt_divide_up(at, pitch) * pitch, in->arrived));
    if (!m->awaited || m->awaited == in)
        tt_merge_advance(m);
    return 1 + (tt_ticket)(in - m->inflows);
}

/* The executor keeps its lanes within a window of tiles. So a message is not kept while one that is
 * half a window later is awaited: the earliest tile of all ranks can then always end. */
static bool done(tt_device *base, tt_ticket ticket)
{
    const tt_merge *m = (tt_merge *)base;
    tt_inflow *in = &m->inflows[ticket - 1];
    const tt_inflow *awaited = m->awaited;
    if (in->used < in->arrived && awaited != in &&
        awaited->arrived - awaited->start <
            in->held_from - in->start + TT_MAX_WINDOW / 2 * m->slice_bytes)
        return false;
    spill(m, in, TT_MAX(in->used, in->held_from), in->arrived);
    in->held = NULL;
    return true;
}

const tt_device_ops tt_merge_ops = {.name = "merge", .fold = fold, .done = done};
