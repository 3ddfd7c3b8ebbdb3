/* Runs the steps on expressions instead of numbers, then looks at what each output holds. With no
 * race, one possible order of the steps stands for all. */
#include "toolkit/verify/proof.h"

typedef struct rank_state {
    uint32_t *memory[TT_SPACES]; /* by chunk: an expression, or TT_NONE */
    uint32_t *writer[TT_SPACES]; /* by chunk: the step that wrote it last, or TT_NONE */
} rank_state;

typedef struct machine {
    tt_proof *proof;
    tt_expressions *expressions;
    uint32_t ninputs;
    rank_state *ranks;
    TT_VECTOR(uint32_t) stack;
    uint32_t *counted; /* by rank: the last sum in which its input was found */
    bool *complete;    /* by expression: it is known to hold each rank's input once */
} machine;

static tutti_status load_rank(machine *m, const tt_schedule *s)
{
    rank_state *state = &m->ranks[s->rank];
    uint32_t *results = tt_proof_zeros(m->proof, s->nsteps, sizeof *results);
    bool allocated = (m->proof->facts[s->rank].results = results) != NULL;
    for (tt_space space = TT_INPUT; space <= TT_SCRATCH; space++) {
        state->memory[space] =
            tt_proof_nones(m->proof, tt_space_chunks(s, space), sizeof(uint32_t));
        state->writer[space] =
            tt_proof_nones(m->proof, tt_space_chunks(s, space), sizeof(uint32_t));
        allocated &= state->memory[space] && state->writer[space];
    }
    for (uint32_t chunk = 0; allocated && chunk < s->input.chunks; chunk++) {
        uint32_t input = m->ninputs++;
        if (input == m->expressions->all.count) /* else the other placement has made it */
            input = tt_expression_input(m->expressions, s->rank, chunk);
        state->memory[s->input.space][s->input.first + chunk] = input;
        allocated = input != TT_NONE;
    }
    return allocated ? TUTTI_OK : tt_fail_memory(m->proof->error);
}

/* Pushes one chunk of a source. */
static tutti_status read_source(machine *m, tt_step_id id, uint32_t o, uint32_t offset)
{
    const tt_schedule *s = &m->proof->schedules[id.rank];
    const tt_operand *source = &s->operands[o];
    uint32_t value;
    if (source->space == TT_LINK) {
        uint32_t sender = m->proof->facts[id.rank].ends[o].partner;
        uint32_t sent = m->proof->facts[s->links[source->index].peer].results[sender];
        value = m->proof->results.items[sent + offset];
    } else {
        const uint32_t *chunks = &m->ranks[id.rank].memory[source->space][source->index];
        const char *space = tt_space_name(source->space);
        uint32_t per_block = s->chunks_per_block, chunk = source->index + offset;
        value = chunks[offset];
        if (value == TT_NONE)
            return tt_reject_step(m->proof, s, id.step, "reads %s[%u], which nothing has written",
                                  space, chunk);
        const tt_expression *held = tt_expression_at(m->expressions, value);
        uint32_t first_weight = tt_expression_at(m->expressions, chunks[0])->weight;
        if (held->chunk % per_block != (s->steps[id.step].shape % per_block + offset) % per_block)
            return tt_reject_step(m->proof, s, id.step,
                                  "reads %s[%u], which holds a chunk whose length can differ",
                                  space, chunk);
        if (held->weight != first_weight)
            return tt_reject_step(m->proof, s, id.step,
                                  "takes sums of %u and of %u inputs as one operand, so an average "
                                  "would be wrong",
                                  first_weight, held->weight);
        if (tt_collectives[s->collective].reduces &&
            (m->ranks[id.rank].writer[source->space][chunk] == TT_NONE) !=
                (source->writer == TT_NONE))
            return tt_reject_step(m->proof, s, id.step,
                                  "takes untouched input and written chunks as one operand, so a "
                                  "premultiplied sum would be wrong");
    }
    return TT_PUSH(m->stack, value) ? TUTTI_OK : tt_fail_memory(m->proof->error);
}

static tutti_status run_step(machine *m, tt_step_id id)
{
    const tt_schedule *s = &m->proof->schedules[id.rank];
    const tt_step *step = &s->steps[id.step];
    rank_state *state = &m->ranks[id.rank];
    uint32_t result = m->proof->facts[id.rank].results[id.step] = (uint32_t)m->proof->results.count;
    for (uint32_t offset = 0; offset < step->chunks; offset++) {
        m->stack.count = 0;
        for (uint32_t o = step->first_operand; o < tt_first_destination(step); o++)
            TT_TRY(read_source(m, id, o, offset));
        uint32_t value = tt_expression_fold(m->expressions, m->stack.items, step->nsources);
        if (value == TT_NONE || !TT_PUSH(m->proof->results, value))
            return tt_fail_memory(m->proof->error);
    }
    for (uint32_t o = tt_first_destination(step); o < tt_operands_end(step); o++) {
        const tt_operand *store = &s->operands[o];
        for (uint32_t offset = 0; store->space != TT_LINK && offset < step->chunks; offset++) {
            state->memory[store->space][store->index + offset] =
                m->proof->results.items[result + offset];
            state->writer[store->space][store->index + offset] = id.step;
        }
    }
    return TUTTI_OK;
}

/* One chunk of output, and what belongs in it. */
typedef struct goal {
    int rank;
    uint32_t chunk, value;
    uint32_t input_rank, input_chunk; /* the rank is TT_NONE for the sum over all ranks */
} goal;

static goal find_goal(const machine *m, const tt_schedule *s, uint32_t chunk)
{
    const tt_collective_info *info = &tt_collectives[s->collective];
    uint32_t per_block = s->chunks_per_block;
    return (goal){
        .rank = s->rank,
        .chunk = chunk,
        .value = m->ranks[s->rank].memory[s->output.space][s->output.first + chunk],
        .input_rank = info->reduces           ? TT_NONE
                      : info->output.per_rank ? chunk / per_block
                                              : (uint32_t)s->root,
        .input_chunk =
            (info->input.per_rank ? (uint32_t)s->rank * per_block : 0) + chunk % per_block,
    };
}

static tutti_status check_copy(machine *m, goal g)
{
    const tt_expression *held = tt_expression_at(m->expressions, g.value);
    if (held->nterms > 0)
        return tt_reject(m->proof, "rank %d's output[%u] holds a fold, not rank %u's input[%u]",
                         g.rank, g.chunk, g.input_rank, g.input_chunk);
    if (held->first != g.input_rank || held->chunk != g.input_chunk)
        return tt_reject(m->proof,
                         "rank %d's output[%u] holds rank %u's input[%u], not rank %u's input[%u]",
                         g.rank, g.chunk, held->first, held->chunk, g.input_rank, g.input_chunk);
    return TUTTI_OK;
}

/* Stops at the first input that it meets twice, so no tree takes long. */
static tutti_status check_sum(machine *m, goal g)
{
    const tt_expressions *e = m->expressions;
    m->stack.count = 0;
    bool pushed = TT_PUSH(m->stack, g.value);
    while (pushed && m->stack.count > 0) {
        const tt_expression *part = tt_expression_at(e, m->stack.items[--m->stack.count]);
        for (uint32_t i = part->nterms; pushed && i-- > 0;)
            pushed = TT_PUSH(m->stack, e->terms.items[part->first + i]);
        if (part->nterms > 0)
            continue;
        if (part->chunk != g.input_chunk)
            return tt_reject(m->proof,
                             "rank %d's output[%u] holds rank %u's input[%u], not its input[%u]",
                             g.rank, g.chunk, part->first, part->chunk, g.input_chunk);
        if (m->counted[part->first] == g.value)
            return tt_reject(m->proof, "rank %d's output[%u] holds rank %u's input[%u] twice",
                             g.rank, g.chunk, part->first, part->chunk);
        m->counted[part->first] = g.value;
    }
    if (!pushed)
        return tt_fail_memory(m->proof->error);
    for (int rank = 0; rank < m->proof->nranks; rank++)
        if (m->counted[rank] != g.value)
            return tt_reject(m->proof, "rank %d's output[%u] lacks rank %d's input[%u]", g.rank,
                             g.chunk, rank, g.input_chunk);
    m->complete[g.value] = true;
    return TUTTI_OK;
}

static bool is_in_rank_order(const tt_expressions *e, uint32_t sum)
{
    const tt_expression *fold = tt_expression_at(e, sum);
    for (uint32_t i = 0; i < fold->nterms; i++) {
        const tt_expression *term = tt_expression_at(e, e->terms.items[fold->first + i]);
        if (term->nterms > 0 || term->first != i)
            return false;
    }
    return true;
}

/* Ends an error about a chunk of output with the step that left it so. */
static tutti_status blame(const machine *m, const tt_schedule *s, uint32_t chunk)
{
    tt_error *error = m->proof->error;
    uint32_t writer = m->ranks[s->rank].writer[s->output.space][s->output.first + chunk];
    if (error->status == TUTTI_ERR_ARGUMENT && writer == TT_NONE)
        tt_append(error->text, sizeof error->text, "; no step writes it");
    else if (error->status == TUTTI_ERR_ARGUMENT)
        tt_append(error->text, sizeof error->text, "; the last to write it is %s",
                  tt_name_step(s, writer).text);
    return error->status;
}

static bool hears_from(const tt_schedule *s, uint32_t rank)
{
    bool hears = rank == (uint32_t)s->rank;
    for (const tt_step *step = s->steps; step < s->steps + s->nsteps; step++)
        for (uint32_t o = step->first_operand; o < tt_first_destination(step); o++)
            hears |= s->operands[o].space == TT_LINK &&
                     s->links[s->operands[o].index].peer == (int32_t)rank;
    return hears;
}

static tutti_status check_outputs(machine *m, tt_verdict *verdict)
{
    tt_proof *proof = m->proof;
    proof->sums = tt_proof_nones(proof, proof->schedules->input.chunks, sizeof *proof->sums);
    m->counted = tt_proof_nones(proof, (size_t)proof->nranks, sizeof *m->counted);
    m->complete = tt_proof_zeros(proof, m->expressions->all.count, sizeof *m->complete);
    if (!proof->sums || !m->counted || !m->complete)
        return tt_fail_memory(proof->error);
    tt_verdict found = {.same_bits = true, .rank_order = true};
    for (const tt_schedule *s = proof->schedules; s < proof->schedules + proof->nranks; s++) {
        for (uint32_t chunk = 0; chunk < s->output.chunks; chunk++) {
            goal g = find_goal(m, s, chunk);
            if (g.value == TT_NONE && s->sparse && !hears_from(s, g.input_rank))
                continue;
            if (g.value == TT_NONE)
                return tt_reject(proof, "rank %d's output[%u] is never written", s->rank, chunk);
            if (g.input_rank != TT_NONE) {
                if (check_copy(m, g) != TUTTI_OK)
                    return blame(m, s, chunk);
                continue;
            }
            if (!m->complete[g.value] ||
                tt_expression_at(m->expressions, g.value)->chunk != g.input_chunk) {
                if (check_sum(m, g) != TUTTI_OK)
                    return blame(m, s, chunk);
                found.rank_order &= is_in_rank_order(m->expressions, g.value);
                found.same_bits &= proof->sums[g.input_chunk] == TT_NONE;
                proof->sums[g.input_chunk] = g.value;
            }
        }
    }
    *verdict = found;
    return TUTTI_OK;
}

static tutti_status run(machine *m, tt_verdict *verdict)
{
    tt_proof *proof = m->proof;
    m->ranks = tt_proof_zeros(proof, (size_t)proof->nranks, sizeof *m->ranks);
    if (!m->ranks)
        return tt_fail_memory(proof->error);
    for (int rank = 0; rank < proof->nranks; rank++)
        TT_TRY(load_rank(m, &proof->schedules[rank]));
    for (size_t i = 0; i < proof->nsteps; i++)
        TT_TRY(run_step(m, proof->order[i]));
    return check_outputs(m, verdict);
}

tutti_status tt_prove_result(tt_proof *proof, tt_verdict *verdict)
{
    machine m = {.proof = proof, .expressions = proof->expressions};
    tutti_status status = run(&m, verdict);
    free(m.stack.items);
    return status;
}
