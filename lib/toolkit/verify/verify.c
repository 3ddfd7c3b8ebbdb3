#include "toolkit/verify/verify.h"

#include "ports/transport.h"
#include "toolkit/verify/proof.h"

#include <string.h>

static tutti_status find_order(tt_proof *proof)
{
    if (proof->nranks < 1 || proof->nranks > TT_MAX_RANKS)
        return tt_reject(proof, "%d ranks are not between 1 and %d", proof->nranks, TT_MAX_RANKS);
    if (proof->cells == 0)
        return tt_reject(proof, "a link needs at least one cell");
    proof->facts = tt_proof_zeros(proof, (size_t)proof->nranks, sizeof *proof->facts);
    if (!proof->facts)
        return tt_fail_memory(proof->error);
    TT_TRY(tt_prove_form(proof));
    TT_TRY(tt_prove_no_race(proof));
    TT_TRY(tt_prove_messages_match(proof));
    return tt_prove_no_deadlock(proof);
}

static tutti_status prove(tt_proof *proof, tt_verdict *verdict)
{
    *verdict = (tt_verdict){0};
    TT_TRY(find_order(proof));
    TT_TRY(tt_prove_result(proof, verdict));
    return tt_count_rounds(proof, NULL, &verdict->rounds);
}

tutti_status tt_verify(const tt_schedule *schedules, int nranks, uint32_t cells,
                       tt_verdict *verdict, tt_error *error)
{
    tt_expressions expressions = {0};
    tt_proof proof = {schedules, nranks, cells, error, .expressions = &expressions};
    tutti_status status = prove(&proof, verdict);
    tt_proof_free(&proof);
    tt_expressions_free(&expressions);
    return status;
}

static tutti_status fail_only(tt_error *error, const char *when)
{
    tt_error reason = *error;
    return tt_fail(error, reason.status, "%s: %s", when, reason.text);
}

static tutti_status prove_both(tt_proof proofs[2], tt_verdict *verdict)
{
    tt_verdict in_place;
    TT_TRY(prove(&proofs[0], verdict));
    if (find_order(&proofs[1]) != TUTTI_OK || tt_prove_result(&proofs[1], &in_place) != TUTTI_OK)
        return fail_only(proofs->error, "in place, where input and output are one buffer");
    if (tt_prove_mixes(proofs) != TUTTI_OK)
        return fail_only(proofs->error, "with only some ranks in place");
    size_t sums_bytes = proofs->schedules->input.chunks * sizeof *proofs->sums;
    verdict->same_bits &=
        in_place.same_bits && (proofs->schedules->collective != TT_ALLREDUCE ||
                               !memcmp(proofs[0].sums, proofs[1].sums, sums_bytes));
    verdict->rank_order &= in_place.rank_order;
    return TUTTI_OK;
}

tutti_status tt_verify_placements(tt_schedule *const placements[2], int nranks, tt_verdict *verdict,
                                  tt_error *error)
{
    if (!placements[0] || !placements[1])
        return tt_verify(placements[!placements[0]], nranks, TT_MIN_DEPTH, verdict, error);
    tt_expressions expressions = {0};
    tt_proof proofs[2];
    for (int p = 0; p < 2; p++)
        proofs[p] =
            (tt_proof){placements[p], nranks, TT_MIN_DEPTH, error, .expressions = &expressions};
    tutti_status status = prove_both(proofs, verdict);
    tt_proof_free(&proofs[0]);
    tt_proof_free(&proofs[1]);
    tt_expressions_free(&expressions);
    return status;
}

tutti_status tt_number_rounds(const tt_schedule *schedules, int nranks, uint32_t *rounds,
                              tt_error *error)
{
    tt_proof proof = {schedules, nranks, TT_MIN_DEPTH, .error = error};
    uint32_t most;
    tutti_status status = find_order(&proof);
    if (status == TUTTI_OK)
        status = tt_count_rounds(&proof, rounds, &most);
    tt_proof_free(&proof);
    return status;
}
