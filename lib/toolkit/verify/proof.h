/* What the verifier's passes share. Each pass relies on those declared before it. */
#pragma once

#include "schedule/schedule.h"
#include "toolkit/verify/expressions.h"
#include "toolkit/verify/verdict.h"

/* One end of a message. */
typedef struct tt_message_end {
    uint32_t step;
    uint32_t next;       /* the operand of the next message in the same direction, or TT_NONE */
    uint32_t partner;    /* the peer's step at the other end */
    uint32_t frees_cell; /* for a send: the peer's step that frees its cell, or TT_NONE */
    uint32_t twin;       /* the same message's operand in the other placement */
} tt_message_end;

typedef struct tt_link_uses {
    tt_link_name name;
    uint32_t first[2]; /* the operand of the first receive and send, or TT_NONE */
} tt_link_uses;

typedef struct tt_rank_facts {
    uint32_t *previous;   /* by step: the one before it in its lane, or TT_NONE */
    tt_message_end *ends; /* by operand */
    tt_link_uses *links;  /* sorted by name */
    uint32_t *results;    /* by step: where its chunks start in the proof's `results` */
} tt_rank_facts;

typedef struct tt_step_id {
    int rank;
    uint32_t step;
} tt_step_id;

typedef struct tt_proof {
    const tt_schedule *schedules;
    int nranks;
    uint32_t cells;
    tt_error *error;
    tt_rank_facts *facts;
    size_t nsteps;               /* of all ranks */
    size_t most_uses;            /* of chunks, by one rank */
    tt_step_id *order;           /* all steps, in an order in which they can run */
    tt_expressions *expressions; /* which the proofs of two placements share */
    TT_VECTOR(uint32_t) results; /* what the steps yield */
    uint32_t *sums;              /* by chunk of input: its last complete sum, or TT_NONE */
    TT_VECTOR(void *) allocations;
} tt_proof;

tutti_status tt_prove_form(tt_proof *proof);
tutti_status tt_prove_no_race(tt_proof *proof);
tutti_status tt_prove_messages_match(tt_proof *proof);
tutti_status tt_prove_no_deadlock(tt_proof *proof);
tutti_status tt_prove_result(tt_proof *proof, tt_verdict *verdict);
/* `rounds` is as for tt_number_rounds, or NULL. */
tutti_status tt_count_rounds(tt_proof *proof, uint32_t *rounds, uint32_t *most);

/* Takes the complete proofs of both placements. The second is its last part. */
tutti_status tt_prove_mixes(tt_proof proofs[2]);
tutti_status tt_prove_no_mix_deadlocks(tt_proof proofs[2]);

/* Arrays that last until tt_proof_free, filled with 0 or with TT_NONE. NULL if memory ran out. */
void *tt_proof_zeros(tt_proof *proof, size_t count, size_t item_bytes);
void *tt_proof_nones(tt_proof *proof, size_t count, size_t item_bytes);
void tt_proof_free(tt_proof *proof);

/* Such as "rank 2 (step 3: input[2] -> rank 3)", cut short if it is long. */
typedef struct tt_step_name {
    char text[100];
} tt_step_name;
tt_step_name tt_name_step(const tt_schedule *schedule, uint32_t step);

#define tt_reject(proof, ...) tt_fail((proof)->error, TUTTI_ERR_ARGUMENT, __VA_ARGS__)
/* The text goes on from the step's name. */
#define tt_reject_step(proof, schedule, step, ...)                                                 \
    (tt_error_set((proof)->error, TUTTI_ERR_ARGUMENT, "%s ", tt_name_step(schedule, step).text),   \
     tt_append((proof)->error->text, TT_ERROR_TEXT_BYTES, __VA_ARGS__), TUTTI_ERR_ARGUMENT)

static inline uint32_t tt_first_destination(const tt_step *step)
{
    return step->first_operand + step->nsources;
}

static inline uint32_t tt_operands_end(const tt_step *step)
{
    return tt_first_destination(step) + step->ndestinations;
}
