/* The one order of a fused call, which every runner follows. Collectives and steps take turns: step
 * s makes panel s ready, the panel moves, and a later step takes it up and reuses its slot. A
 * handshake, if there is one, is the first collective. */
#pragma once

#include "fused/panels.h"

/* Steps may be taken on another thread than collectives. */
typedef struct tt_sequence {
    const tt_fused *fused;
    _Atomic bool agreed;         /* the handshake is over, or there is none */
    _Atomic size_t moved, steps; /* panels, and the device's steps, that are over */
} tt_sequence;

/* A lone rank has nothing to move. */
static inline void tt_sequence_start(tt_sequence *s, const tt_fused *fused)
{
    bool alone = fused->comm->nranks == 1;
    *s = (tt_sequence){fused, alone || !fused->panels.shakes_hands, alone ? fused->panels.count : 0,
                       0};
}

static inline bool tt_sequence_may_move(const tt_sequence *s)
{
    return !s->agreed || (s->moved < s->fused->panels.count && s->moved < s->steps);
}

/* The next collective, made from the operation's own call. It has no scratch yet. */
static inline void tt_sequence_call(const tt_sequence *s, const tt_call *whole,
                                    const tt_schedule *schedule, tt_call *call)
{
    tt_fused_call(s->fused, s->agreed ? s->moved : TT_HANDSHAKE, whole, schedule, call);
}

static inline void tt_sequence_moved(tt_sequence *s)
{
    s->moved += s->agreed;
    s->agreed = true;
}

/* Without slots a step writes the output, which must wait for the handshake. */
static inline bool tt_sequence_may_step(const tt_sequence *s)
{
    size_t nslots = s->fused->nslots;
    return s->steps < tt_fused_steps(s->fused) &&
           (nslots ? s->steps < s->moved + nslots : s->agreed);
}

static inline tutti_status tt_sequence_step(tt_sequence *s, void *stream, tt_error *error)
{
    TT_TRY(tt_fused_step(s->fused, s->steps, stream, error));
    s->steps++;
    return TUTTI_OK;
}

static inline bool tt_sequence_is_over(const tt_sequence *s)
{
    return s->moved == s->fused->panels.count && s->steps == tt_fused_steps(s->fused);
}
