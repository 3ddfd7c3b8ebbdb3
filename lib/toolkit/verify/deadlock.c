/* Searches depth first through what each step waits for. That finds a cycle, or else an order in
 * which all steps can run.
 *
 * With two placements, a step waits for the other end of its message in both. Any mix of placements
 * has only some of these waits, so none has a cycle if there is none among them all. */
#include "toolkit/verify/proof.h"

#include <string.h>

typedef enum reason { NO_WAIT, LANE, WAIT, RELEASE, READER, MESSAGE, CELL } reason;

/* A step's end, or the release of all its messages. */
typedef struct event {
    tt_step_id id;
    bool release, placement;
    uint8_t reason;    /* why the event before it on the path waits for it */
    uint32_t explored; /* how many of its own waits the search has followed */
} event;

enum { UNSEEN, ON_PATH, HAPPENED };

/* For a cycle in an error's text, which gets a file's name in front. */
enum { ROOM = 340 };

typedef struct search {
    tt_proof *proofs;
    uint32_t nproofs;
    uint8_t **states[2]; /* by proof and rank; two for each step */
    event *path;
    size_t depth, ordered;
} search;

static uint8_t *state_of(const search *s, event e)
{
    return &s->states[e.placement][e.id.rank][2 * (size_t)e.id.step + e.release];
}

static event awaiting(bool placement, int rank, uint32_t step, reason why)
{
    return (event){{rank, step}, why == RELEASE, placement, step == TT_NONE ? NO_WAIT : why, 0};
}

/* Each operand may give an event something to wait for, then each wait, then the lane. */
static uint32_t count_waits(const search *s, event e)
{
    const tt_step *step = &s->proofs[e.placement].schedules[e.id.rank].steps[e.id.step];
    return s->nproofs * (step->nsources + step->ndestinations) + (e.release ? 0 : step->nwaits + 1);
}

static event find_wait(const search *in, event e, uint32_t i)
{
    const tt_schedule *s = &in->proofs[e.placement].schedules[e.id.rank];
    const tt_rank_facts *facts = &in->proofs[e.placement].facts[e.id.rank];
    const tt_step *step = &s->steps[e.id.step];
    uint32_t once = step->nsources + step->ndestinations, operands = in->nproofs * once;
    if (i == operands + step->nwaits)
        return awaiting(e.placement, s->rank, facts->previous[e.id.step], LANE);
    if (i >= operands) {
        const tt_wait *wait = &s->waits[step->first_wait + i - operands];
        /* Even if nothing is lent: the executor also waits for a copy to be pushed out. */
        bool sends = s->operands[tt_operands_end(&s->steps[wait->step]) - 1].space == TT_LINK;
        return awaiting(e.placement, s->rank, wait->step, wait->settled && sends ? RELEASE : WAIT);
    }
    bool placement = e.placement != (i >= once);
    i -= i >= once ? once : 0;
    const tt_operand *operand = &s->operands[step->first_operand + i];
    if (operand->space != TT_LINK || (e.release && i < step->nsources))
        return awaiting(placement, s->rank, TT_NONE, NO_WAIT);
    int peer = s->links[operand->index].peer;
    const tt_message_end *end = &facts->ends[step->first_operand + i];
    if (placement != e.placement)
        end = &in->proofs[placement].facts[e.id.rank].ends[end->twin];
    if (i >= step->nsources && !e.release)
        return awaiting(placement, peer, end->frees_cell, CELL);
    return awaiting(placement, peer, end->partner, e.release ? READER : MESSAGE);
}

static void append_step(const search *s, event e)
{
    tt_append(s->proofs->error->text, TT_ERROR_TEXT_BYTES, " %s%s",
              tt_name_step(&s->proofs[e.placement].schedules[e.id.rank], e.id.step).text,
              e.placement ? " in place" : "");
}

/* Ends a cycle that is too long to spell out. */
static void list_rest(const search *s, const event *e, const event *end)
{
    char *text = s->proofs->error->text;
    size_t unnamed = 0;
    tt_append(text, TT_ERROR_TEXT_BYTES, ", and so on through");
    for (; e < end; e++) {
        uint32_t line = s->proofs[e->placement].schedules[e->id.rank].steps[e->id.step].line;
        if (!e->release && strlen(text) > ROOM)
            unnamed++;
        else if (!e->release)
            tt_append(text, TT_ERROR_TEXT_BYTES, " rank %d (%s %u),", e->id.rank,
                      line ? "line" : "step", line ? line : e->id.step);
    }
    if (unnamed)
        tt_append(text, TT_ERROR_TEXT_BYTES, " %zu more,", unnamed);
    tt_append(text, TT_ERROR_TEXT_BYTES, " back to the first");
}

/* The cycle runs from where `closing` lies on the path to the path's end, and back. */
static tutti_status explain(const search *s, event closing)
{
    static const char *const phrases[] = {
        [LANE] = "comes after",
        [WAIT] = "waits for",
        [READER] = "waits for what it lent to be released by",
        [MESSAGE] = "waits for a message from",
        [CELL] = "waits for a cell to be freed by",
    };
    const event *path = s->path;
    size_t first = s->depth - 1;
    while (state_of(s, path[first]) != state_of(s, closing))
        first--;
    size_t length = s->depth - first, start = path[first].release;
    tt_error *error = s->proofs->error;
    tt_error_set(error, TUTTI_ERR_ARGUMENT, "deadlock:");
    append_step(s, path[first + start]);
    const char *joint = " ", *advice = "";
    for (size_t i = start + 1; i <= start + length; i++) {
        event e = i == length ? closing : path[first + i % length];
        if (e.release)
            continue;
        if (i < length &&
            strlen(error->text) + (length - i) * sizeof(tt_step_name) >
                ROOM + sizeof(tt_step_name) &&
            *joint == ',') {
            list_rest(s, &path[first + i], &path[s->depth]);
            break;
        }
        tt_append(error->text, sizeof error->text, "%s%s", joint, phrases[e.reason]);
        append_step(s, e);
        joint = ", which ";
        advice = e.reason == READER ? "; a buffered step lends nothing" : advice;
    }
    tt_append(error->text, sizeof error->text, "%s", advice);
    return TUTTI_ERR_ARGUMENT;
}

static tutti_status enter(search *s, event e)
{
    if (e.reason == NO_WAIT || *state_of(s, e) == HAPPENED)
        return TUTTI_OK;
    if (*state_of(s, e) == ON_PATH)
        return explain(s, e);
    *state_of(s, e) = ON_PATH;
    s->path[s->depth++] = e;
    return TUTTI_OK;
}

static tutti_status reach(search *s, bool placement, int rank, uint32_t step)
{
    TT_TRY(enter(s, awaiting(placement, rank, step, LANE)));
    while (s->depth > 0) {
        event *e = &s->path[s->depth - 1];
        if (e->explored < count_waits(s, *e)) {
            uint32_t i = e->explored++;
            TT_TRY(enter(s, find_wait(s, *e, i)));
            continue;
        }
        *state_of(s, *e) = HAPPENED;
        if (!e->release && s->nproofs == 1)
            s->proofs->order[s->ordered++] = e->id;
        s->depth--;
    }
    return TUTTI_OK;
}

static tutti_status search_all(tt_proof *proofs, uint32_t nproofs)
{
    search s = {proofs, .nproofs = nproofs};
    size_t nsteps = 0;
    for (uint32_t p = 0; p < nproofs; nsteps += proofs[p++].nsteps) {
        if (!(s.states[p] = tt_proof_zeros(proofs, (size_t)proofs->nranks, sizeof **s.states)))
            return tt_fail_memory(proofs->error);
        for (int rank = 0; rank < proofs->nranks; rank++)
            if (!(s.states[p][rank] = tt_proof_zeros(proofs, proofs[p].schedules[rank].nsteps, 2)))
                return tt_fail_memory(proofs->error);
    }
    if (!(s.path = tt_proof_zeros(proofs, 2 * nsteps, sizeof *s.path)))
        return tt_fail_memory(proofs->error);
    for (uint32_t p = 0; p < nproofs; p++)
        for (int rank = 0; rank < proofs->nranks; rank++)
            for (uint32_t step = 0; step < proofs[p].schedules[rank].nsteps; step++)
                TT_TRY(reach(&s, p, rank, step));
    return TUTTI_OK;
}

tutti_status tt_prove_no_deadlock(tt_proof *proof)
{
    proof->order = tt_proof_zeros(proof, proof->nsteps, sizeof *proof->order);
    return proof->order ? search_all(proof, 1) : tt_fail_memory(proof->error);
}

tutti_status tt_prove_no_mix_deadlocks(tt_proof proofs[2])
{
    return search_all(proofs, 2);
}
