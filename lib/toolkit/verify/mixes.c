/* Proves that each message is the same in both placements. A rank then gets what its own placement
 * was proved with, whichever its peers chose, and so computes what it did in that proof. */
#include "toolkit/verify/proof.h"

#include <string.h>

static const uint32_t *yield_of(const tt_proof *proof, int rank, uint32_t step)
{
    return &proof->results.items[proof->facts[rank].results[step]];
}

/* `o` has the first operand of one direction of one link, in each placement. */
static tutti_status pair_twins(tt_proof proofs[2], int rank, uint32_t o[2], bool sends)
{
    const tt_schedule *s[2] = {&proofs[0].schedules[rank], &proofs[1].schedules[rank]};
    tt_message_end *ends[2] = {proofs[0].facts[rank].ends, proofs[1].facts[rank].ends};
    while (o[0] != TT_NONE && o[1] != TT_NONE) {
        tt_message_end *a = &ends[0][o[0]], *b = &ends[1][o[1]];
        uint32_t chunks = s[0]->steps[a->step].chunks;
        if (sends && (chunks != s[1]->steps[b->step].chunks ||
                      memcmp(yield_of(&proofs[0], rank, a->step),
                             yield_of(&proofs[1], rank, b->step), chunks * sizeof(uint32_t)) != 0))
            return tt_reject_step(proofs, s[0], a->step, "sends other data than %s does in place",
                                  tt_name_step(s[1], b->step).text);
        a->twin = o[1];
        b->twin = o[0];
        o[0] = a->next;
        o[1] = b->next;
    }
    bool extra = o[1] != TT_NONE;
    if (o[extra] == TT_NONE)
        return TUTTI_OK;
    return tt_reject_step(proofs, s[extra], ends[extra][o[extra]].step,
                          "has a message only %s place", extra ? "in" : "out of");
}

static tutti_status compare_rank(tt_proof proofs[2], int rank)
{
    const tt_schedule *a = &proofs[0].schedules[rank], *b = &proofs[1].schedules[rank];
    if (a->chunks_per_block != b->chunks_per_block || a->widest != b->widest)
        return tt_reject(proofs, "rank %d cuts its data in another way in place", rank);
    for (uint32_t i = 0; i < TT_MAX(a->nlinks, b->nlinks); i++) {
        const tt_link_uses *x = &proofs[0].facts[rank].links[i],
                           *y = &proofs[1].facts[rank].links[i];
        if (a->nlinks != b->nlinks || memcmp(&x->name, &y->name, sizeof x->name) != 0)
            return tt_reject(proofs, "rank %d uses other links in place", rank);
        for (int sends = 0; sends < 2; sends++)
            TT_TRY(pair_twins(proofs, rank, (uint32_t[]){x->first[sends], y->first[sends]}, sends));
    }
    return TUTTI_OK;
}

static bool has_wait(const tt_schedule *s, const tt_step *step, tt_wait wanted)
{
    const tt_wait *waits = s->waits;
    for (uint32_t w = step->first_wait; w < step->first_wait + TT_MIN(step->nwaits, 16); w++)
        if (waits[w].step == wanted.step && waits[w].settled >= wanted.settled)
            return true;
    return false;
}

/* It may miss that this holds, which costs only a search. */
static bool only_waits_more_in_place(const tt_proof proofs[2], int rank)
{
    const tt_schedule *a = &proofs[0].schedules[rank], *b = &proofs[1].schedules[rank];
    bool holds = a->nsteps == b->nsteps;
    for (uint32_t s = 0; holds && s < a->nsteps; s++) {
        const tt_step *x = &a->steps[s], *y = &b->steps[s];
        holds = x->lane == y->lane;
        for (uint32_t o = x->first_operand; holds && o < tt_operands_end(x); o++)
            holds = a->operands[o].space != TT_LINK ||
                    proofs[1].facts[rank].ends[proofs[0].facts[rank].ends[o].twin].step == s;
        for (uint32_t w = x->first_wait; holds && w < x->first_wait + x->nwaits; w++)
            holds = has_wait(b, y, a->waits[w]);
    }
    return holds;
}

tutti_status tt_prove_mixes(tt_proof proofs[2])
{
    for (int rank = 0; rank < proofs->nranks; rank++)
        TT_TRY(compare_rank(proofs, rank));
    for (int rank = 0; rank < proofs->nranks; rank++)
        if (!only_waits_more_in_place(proofs, rank))
            return tt_prove_no_mix_deadlocks(proofs);
    return TUTTI_OK;
}
