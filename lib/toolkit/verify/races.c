/* Proves that a rank's conflicting accesses happen in the order of their steps' numbers. Only lanes
 * and waits count, not messages: a transport may fill a destination before its step can start. */
#include "toolkit/verify/proof.h"

/* One operand's use of one chunk, chained to the use before it as far back as the last write. */
typedef struct use {
    uint32_t step, operand, previous;
} use;

typedef struct chunk_history {
    uint32_t writer, last_use;
} chunk_history;

/* What is known of a step. Each field holds the last step, or search, of which it was true. */
typedef struct marks {
    uint32_t precedes, settles_before, searched;
} marks;

typedef struct history {
    tt_proof *proof;
    const tt_schedule *schedule;
    chunk_history *chunks[TT_SPACES];
    use *uses;
    uint32_t nuses;
    marks *marks;
    uint32_t *pending, npending, searches;
} history;

static void visit(history *h, uint32_t step, uint32_t earliest)
{
    if (step != TT_NONE && step >= earliest && h->marks[step].searched != h->searches) {
        h->marks[step].searched = h->searches;
        h->pending[h->npending++] = step;
    }
}

/* The builder writes out every wait that is needed, so its schedules never come to this search. */
static bool follows_indirectly(history *h, uint32_t later, uint32_t earlier, bool settled)
{
    const tt_schedule *s = h->schedule;
    h->searches++;
    h->npending = 0;
    visit(h, later, earlier);
    while (h->npending > 0) {
        uint32_t index = h->pending[--h->npending];
        const tt_step *step = &s->steps[index];
        if (!settled && step->lane == s->steps[earlier].lane)
            return true;
        for (uint32_t w = step->first_wait; w < step->first_wait + step->nwaits; w++) {
            if (s->waits[w].step == earlier && s->waits[w].settled)
                return true;
            visit(h, s->waits[w].step, earlier);
        }
        visit(h, h->proof->facts[s->rank].previous[index], earlier);
    }
    return false;
}

static bool follows(history *h, uint32_t later, uint32_t earlier, bool settled)
{
    const tt_step *steps = h->schedule->steps;
    uint32_t *known = settled ? &h->marks[earlier].settles_before : &h->marks[earlier].precedes;
    if (*known == later || (!settled && steps[later].lane == steps[earlier].lane))
        return true;
    if (!follows_indirectly(h, later, earlier, settled))
        return false;
    *known = later;
    return true;
}

static tutti_status check_after(history *h, use now, use before, uint32_t chunk)
{
    const tt_schedule *s = h->schedule;
    const tt_operand *operand = &s->operands[now.operand];
    const char *space = tt_space_name(operand->space);
    bool writes = now.operand >= tt_first_destination(&s->steps[now.step]);
    bool wrote = before.operand >= tt_first_destination(&s->steps[before.step]);
    if (before.step == now.step) {
        if (wrote || s->operands[before.operand].index != operand->index)
            return tt_reject_step(h->proof, s, now.step, "has operands that overlap in %s[%u]",
                                  space, chunk);
    } else if (!follows(h, now.step, before.step, false)) {
        return tt_reject(h->proof, "race on %s[%u]: %s %s it and %s %s it, in either order", space,
                         chunk, tt_name_step(s, before.step).text, wrote ? "writes" : "reads",
                         tt_name_step(s, now.step).text, writes ? "writes" : "reads");
    } else if (writes && s->steps[before.step].lent == before.operand &&
               !follows(h, now.step, before.step, true)) {
        return tt_reject(h->proof,
                         "race on %s[%u]: %s lends it, and %s overwrites it without waiting for "
                         "the messages to be released",
                         space, chunk, tt_name_step(s, before.step).text,
                         tt_name_step(s, now.step).text);
    }
    return TUTTI_OK;
}

static tutti_status check_use(history *h, use now, uint32_t chunk)
{
    const tt_schedule *s = h->schedule;
    tt_space space = s->operands[now.operand].space;
    chunk_history *past = &h->chunks[space][chunk];
    if (past->writer != TT_NONE) {
        use write = h->uses[past->writer];
        const tt_step *writer = &s->steps[write.step];
        if (writer->final && write.operand == tt_first_destination(writer) &&
            write.step != now.step)
            return tt_reject_step(h->proof, s, write.step,
                                  "is marked final, but step %u uses %s[%u]", now.step,
                                  tt_space_name(space), chunk);
    }
    if (now.operand >= tt_first_destination(&s->steps[now.step])) {
        for (uint32_t u = past->last_use; u != TT_NONE; u = h->uses[u].previous)
            TT_TRY(check_after(h, now, h->uses[u], chunk));
        past->writer = h->nuses;
    } else {
        if (past->writer != TT_NONE)
            TT_TRY(check_after(h, now, h->uses[past->writer], chunk));
        now.previous = past->last_use;
    }
    past->last_use = h->nuses;
    h->uses[h->nuses++] = now;
    return TUTTI_OK;
}

static tutti_status check_step(history *h, uint32_t index)
{
    const tt_schedule *s = h->schedule;
    const tt_step *step = &s->steps[index];
    for (uint32_t w = step->first_wait; w < step->first_wait + step->nwaits; w++) {
        h->marks[s->waits[w].step].precedes = index;
        if (s->waits[w].settled)
            h->marks[s->waits[w].step].settles_before = index;
    }
    for (uint32_t o = step->first_operand; o < tt_operands_end(step); o++) {
        const tt_operand *operand = &s->operands[o];
        if (operand->space == TT_LINK)
            continue;
        uint32_t write = h->chunks[operand->space][operand->index].writer;
        uint32_t writer = write == TT_NONE ? TT_NONE : h->uses[write].step;
        if (o < tt_first_destination(step) && operand->writer != writer)
            return tt_reject_step(h->proof, s, index,
                                  "names the wrong step as the writer of %s[%u]",
                                  tt_space_name(operand->space), operand->index);
        for (uint32_t i = 0; i < step->chunks; i++)
            TT_TRY(check_use(h, (use){index, o, TT_NONE}, operand->index + i));
        /* It would be lost from the chunk's history, which starts anew at each write. */
        if (o >= tt_first_destination(step) && step->lent == step->first_operand &&
            s->operands[step->lent].space == operand->space &&
            s->operands[step->lent].index == operand->index)
            return tt_reject_step(h->proof, s, index, "overwrites the source that it lends");
    }
    return TUTTI_OK;
}

static tutti_status check_rank(history *h, const tt_schedule *s)
{
    h->schedule = s;
    h->nuses = 0;
    h->marks = tt_proof_zeros(h->proof, s->nsteps, sizeof *h->marks);
    h->pending = tt_proof_zeros(h->proof, s->nsteps, sizeof *h->pending);
    if (!h->marks || !h->pending)
        return tt_fail_memory(h->proof->error);
    for (tt_space space = TT_INPUT; space <= TT_SCRATCH; space++) {
        h->chunks[space] =
            tt_proof_nones(h->proof, tt_space_chunks(s, space), sizeof(chunk_history));
        if (!h->chunks[space])
            return tt_fail_memory(h->proof->error);
    }
    for (uint32_t i = 0; i < s->nsteps; i++)
        TT_TRY(check_step(h, i));
    return TUTTI_OK;
}

tutti_status tt_prove_no_race(tt_proof *proof)
{
    history h = {.proof = proof, .uses = tt_proof_zeros(proof, proof->most_uses, sizeof(use))};
    if (!h.uses)
        return tt_fail_memory(proof->error);
    for (int rank = 0; rank < proof->nranks; rank++)
        TT_TRY(check_rank(&h, &proof->schedules[rank]));
    return TUTTI_OK;
}
