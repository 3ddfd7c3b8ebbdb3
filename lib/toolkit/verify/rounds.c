/* A step ends no sooner than those that it waits for, and one round after those that send to it. */
#include "toolkit/verify/proof.h"

static uint32_t round_of(const tt_proof *proof, uint32_t *const *rounds, tt_step_id id)
{
    const tt_schedule *s = &proof->schedules[id.rank];
    const tt_rank_facts *facts = &proof->facts[id.rank];
    const tt_step *step = &s->steps[id.step];
    uint32_t previous = facts->previous[id.step];
    uint32_t round = previous == TT_NONE ? 0 : rounds[id.rank][previous];
    for (uint32_t w = step->first_wait; w < step->first_wait + step->nwaits; w++)
        round = TT_MAX(round, rounds[id.rank][s->waits[w].step]);
    for (uint32_t o = step->first_operand; o < tt_first_destination(step); o++) {
        if (s->operands[o].space != TT_LINK)
            continue;
        uint32_t sent = rounds[s->links[s->operands[o].index].peer][facts->ends[o].partner];
        round = TT_MAX(round, sent + 1);
    }
    return round;
}

tutti_status tt_count_rounds(tt_proof *proof, uint32_t *rounds, uint32_t *most)
{
    uint32_t **by_rank = tt_proof_zeros(proof, (size_t)proof->nranks, sizeof *by_rank);
    rounds = rounds ? rounds : tt_proof_zeros(proof, proof->nsteps, sizeof *rounds);
    if (!by_rank || !rounds)
        return tt_fail_memory(proof->error);
    for (int rank = 0; rank < proof->nranks; rounds += proof->schedules[rank++].nsteps)
        by_rank[rank] = rounds;
    *most = 0;
    for (const tt_step_id *id = proof->order; id < proof->order + proof->nsteps; id++) {
        uint32_t round = by_rank[id->rank][id->step] = round_of(proof, by_rank, *id);
        *most = TT_MAX(*most, round);
    }
    return TUTTI_OK;
}
