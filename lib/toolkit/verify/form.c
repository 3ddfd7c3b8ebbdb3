/* Checks each field that the executor or a later pass would otherwise take on trust. */
#include "ports/transport.h"
#include "toolkit/verify/proof.h"

#include <string.h>

/* Bounds time and memory, and keeps every count in 32 bits. A ring of 4,096 ranks takes half. */
enum { MAX_CHUNK_USES = 1 << 28 };

static tutti_status check_call(tt_proof *proof, int rank)
{
    const tt_schedule *s = &proof->schedules[rank];
    if (s->rank != rank || s->nranks != proof->nranks)
        return tt_reject(proof, "rank %d of %d has the schedule of rank %d of %d", rank,
                         proof->nranks, s->rank, s->nranks);
    if ((unsigned)s->collective >= TT_COLLECTIVES)
        return tt_reject(proof, "rank %d has the unknown collective %u", rank, s->collective);
    if (s->collective == TT_BARRIER)
        return tt_reject(proof, "rank %d: a barrier's schedule must be an allreduce's", rank);
    if (tt_collectives[s->collective].rooted && (s->root < 0 || s->root >= s->nranks))
        return tt_reject(proof, "rank %d has root %d, which is not a rank", rank, s->root);
    uint32_t most = TT_MAX_CHUNKS / tt_collective_blocks(s->collective, s->nranks);
    if (s->chunks_per_block < 1 || s->chunks_per_block > most || s->widest < 1 ||
        s->scratch_chunks > TT_MAX_CHUNKS)
        return tt_reject(proof,
                         "rank %d cannot have %u chunks a block, %u a message and %u of scratch",
                         rank, s->chunks_per_block, s->widest, s->scratch_chunks);
    return TUTTI_OK;
}

static tutti_status check_agreement(tt_proof *proof, const tt_schedule *s)
{
    bool paired = tt_collective_is_paired(s->collective);
    const tt_schedule *other = &proof->schedules[paired ? s->root : 0];
    tt_collective opposite = s->collective == TT_SEND ? TT_RECV : TT_SEND;
    const tt_collective_info *info = &tt_collectives[s->collective];
    if (other->collective != (paired ? opposite : s->collective) ||
        paired != tt_collective_is_paired(proof->schedules->collective))
        return tt_reject(proof, "rank %d runs %s, which does not match what the others run",
                         s->rank, info->name);
    if (info->rooted && other->root != (paired ? s->rank : s->root))
        return tt_reject(proof, "rank %d has root %d, but rank %d has root %d", s->rank, s->root,
                         other->rank, other->root);
    if (s->chunks_per_block != other->chunks_per_block || s->widest != other->widest)
        return tt_reject(proof,
                         "rank %d has %u chunks a block and %u a message, but rank %d has %u and "
                         "%u, so their tiles would differ",
                         s->rank, s->chunks_per_block, s->widest, other->rank,
                         other->chunks_per_block, other->widest);
    return TUTTI_OK;
}

static tutti_status check_buffers(tt_proof *proof, const tt_schedule *s)
{
    const tt_collective_info *info = &tt_collectives[s->collective];
    uint32_t in = tt_buffer_blocks(info->input, s->rank, s->nranks, s->root) * s->chunks_per_block;
    uint32_t out =
        tt_buffer_blocks(info->output, s->rank, s->nranks, s->root) * s->chunks_per_block;
    tt_extent input = {in ? TT_INPUT : TT_NOWHERE, 0, in};
    tt_extent output = {out ? TT_OUTPUT : TT_NOWHERE, 0, out};
    if (s->in_place) {
        tt_extent *inner = in <= out ? &input : &output;
        inner->space = in <= out ? TT_OUTPUT : TT_INPUT;
        inner->first = in == out ? 0 : (uint32_t)s->rank * s->chunks_per_block;
    }
    if ((s->in_place && !(in && out)) || memcmp(&input, &s->input, sizeof input) != 0 ||
        memcmp(&output, &s->output, sizeof output) != 0)
        return tt_reject(proof, "rank %d does not have the buffers of %s %s", s->rank, info->name,
                         s->in_place ? "in place" : "out of place");
    return TUTTI_OK;
}

static tutti_status check_links(tt_proof *proof, const tt_schedule *s)
{
    for (uint32_t i = 0; i < s->nlinks; i++) {
        const tt_link_name *link = &s->links[i];
        bool allowed = tt_collective_is_paired(s->collective)
                           ? link->channel == TT_P2P_CHANNEL && link->peer == s->root
                           : link->channel < TT_P2P_CHANNEL;
        if (!allowed || link->peer < 0 || link->peer >= s->nranks || link->peer == s->rank)
            return tt_reject(proof, "rank %d has no link to rank %d on channel %u", s->rank,
                             link->peer, link->channel);
    }
    return TUTTI_OK;
}

/* After this, the step can be described. */
static tutti_status check_indices(tt_proof *proof, const tt_schedule *s, uint32_t index)
{
    const tt_step *step = &s->steps[index];
    if (step->nsources == 0 || step->ndestinations == 0 || step->chunks == 0 ||
        step->chunks > TT_MAX_CHUNKS)
        return tt_reject(proof, "rank %d, step %u has %u sources, %u destinations and %u chunks",
                         s->rank, index, step->nsources, step->ndestinations, step->chunks);
    if (step->first_operand != (index > 0 ? tt_operands_end(step - 1) : 0) ||
        (uint64_t)step->first_operand + step->nsources + step->ndestinations > s->noperands)
        return tt_reject(proof, "rank %d, step %u has operands that are not the next in the list",
                         s->rank, index);
    if (step->first_wait != (index > 0 ? step[-1].first_wait + step[-1].nwaits : 0) ||
        (uint64_t)step->first_wait + step->nwaits > s->nwaits)
        return tt_reject(proof, "rank %d, step %u has waits that are not the next in the list",
                         s->rank, index);
    for (uint32_t o = step->first_operand; o < tt_operands_end(step); o++) {
        const tt_operand *operand = &s->operands[o];
        if (operand->space == TT_NOWHERE || operand->space >= TT_SPACES ||
            (operand->space == TT_LINK && operand->index >= s->nlinks))
            return tt_reject(proof, "rank %d, step %u has an operand that is no chunk and no link",
                             s->rank, index);
    }
    return TUTTI_OK;
}

static tutti_status check_operand(tt_proof *proof, const tt_schedule *s, uint32_t index, uint32_t o)
{
    const tt_step *step = &s->steps[index];
    const tt_operand *operand = &s->operands[o];
    bool writes = o >= tt_first_destination(step);
    if ((writes || operand->space == TT_LINK) && operand->writer != TT_NONE)
        return tt_reject_step(proof, s, index, "names a writer for a link or a destination");
    if (operand->space == TT_LINK) {
        if (step->chunks > s->widest)
            return tt_reject_step(proof, s, index, "has a message of %u chunks, but %u is the most",
                                  step->chunks, s->widest);
        return TUTTI_OK;
    }
    uint32_t limit = tt_space_chunks(s, operand->space);
    if (operand->index >= limit || step->chunks > limit - operand->index)
        return tt_reject_step(proof, s, index, "reaches outside %s, which has %u chunks",
                              tt_space_name(operand->space), limit);
    if (operand->space != TT_SCRATCH &&
        operand->index % s->chunks_per_block != step->shape % s->chunks_per_block)
        return tt_reject_step(proof, s, index, "mixes chunks whose lengths can differ");
    if (writes && operand->space == TT_INPUT && !s->in_place)
        return tt_reject_step(proof, s, index, "writes the input of a call that is out of place");
    if (o > tt_first_destination(step) && operand[-1].space == TT_LINK)
        return tt_reject_step(proof, s, index, "lists a link before a local destination");
    return TUTTI_OK;
}

static bool lends_its_result(const tt_schedule *s, const tt_step *step)
{
    return step->lent >= step->first_operand && step->lent < tt_operands_end(step) &&
           s->operands[step->lent].space != TT_LINK &&
           (step->lent >= tt_first_destination(step) || step->nsources == 1);
}

static tutti_status check_step(tt_proof *proof, const tt_schedule *s, uint32_t index)
{
    const tt_step *step = &s->steps[index];
    TT_TRY(check_indices(proof, s, index));
    for (uint32_t o = step->first_operand; o < tt_operands_end(step); o++)
        TT_TRY(check_operand(proof, s, index, o));
    bool sends = s->operands[tt_operands_end(step) - 1].space == TT_LINK;
    if (step->lent != TT_NONE && !(sends && lends_its_result(s, step)))
        return tt_reject_step(proof, s, index, "lends an operand that is not what it sends");
    if (step->final > 1 ||
        (step->final && s->operands[tt_first_destination(step)].space != s->output.space))
        return tt_reject_step(proof, s, index, "is marked final, but does not store output first");
    for (uint32_t w = step->first_wait; w < step->first_wait + step->nwaits; w++) {
        if (s->waits[w].step >= index)
            return tt_reject_step(proof, s, index, "waits for step %u, which is not an earlier one",
                                  s->waits[w].step);
        if (s->waits[w].settled > 1)
            return tt_reject_step(proof, s, index, "has a wait of an unknown kind");
    }
    return TUTTI_OK;
}

/* A lane runs its steps in the order of their numbers, by which the executor tests a wait. */
static tutti_status check_lanes(tt_proof *proof, const tt_schedule *s)
{
    if (s->nlanes > s->nsteps)
        return tt_reject(proof, "rank %d has more lanes than steps", s->rank);
    uint32_t *last = tt_proof_nones(proof, s->nlanes, sizeof *last);
    uint32_t *previous = tt_proof_nones(proof, s->nsteps, sizeof *previous);
    if (!last || !previous)
        return tt_fail_memory(proof->error);
    proof->facts[s->rank].previous = previous;
    for (uint32_t i = 0; i < s->nsteps; i++) {
        uint32_t lane = s->steps[i].lane;
        if (lane >= s->nlanes ||
            (last[lane] == TT_NONE ? s->lanes[lane] : s->steps[last[lane]].next) != i)
            return tt_reject_step(proof, s, i, "is in lane %u, which does not lead to it", lane);
        previous[i] = last[lane];
        last[lane] = i;
    }
    for (uint32_t lane = 0; lane < s->nlanes; lane++)
        if (last[lane] == TT_NONE || s->steps[last[lane]].next != TT_NONE)
            return tt_reject(proof, "lane %u of rank %d leads to a step that is not its own", lane,
                             s->rank);
    return TUTTI_OK;
}

static uint64_t chunk_uses(const tt_schedule *s)
{
    uint64_t uses = (uint64_t)s->input.chunks + s->output.chunks + s->scratch_chunks;
    for (uint32_t i = 0; i < s->nsteps; i++)
        uses += (uint64_t)s->steps[i].chunks * (s->steps[i].nsources + s->steps[i].ndestinations);
    return uses;
}

tutti_status tt_prove_form(tt_proof *proof)
{
    for (int rank = 0; rank < proof->nranks; rank++)
        TT_TRY(check_call(proof, rank));
    uint64_t uses = 0;
    for (const tt_schedule *s = proof->schedules; s < proof->schedules + proof->nranks; s++) {
        TT_TRY(check_agreement(proof, s));
        TT_TRY(check_buffers(proof, s));
        TT_TRY(check_links(proof, s));
        for (uint32_t i = 0; i < s->nsteps; i++)
            TT_TRY(check_step(proof, s, i));
        if (s->noperands != (s->nsteps > 0 ? tt_operands_end(&s->steps[s->nsteps - 1]) : 0))
            return tt_reject(proof, "rank %d has operands that belong to no step", s->rank);
        TT_TRY(check_lanes(proof, s));
        proof->nsteps += s->nsteps;
        uint64_t own_uses = chunk_uses(s);
        proof->most_uses = TT_MAX(proof->most_uses, own_uses);
        uses += own_uses;
        if (uses > MAX_CHUNK_USES)
            return tt_fail(proof->error, TUTTI_ERR_UNSUPPORTED,
                           "too large to prove: the ranks use chunks more than %d times",
                           MAX_CHUNK_USES);
    }
    return TUTTI_OK;
}
