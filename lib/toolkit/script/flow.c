/* Follows data through a script: from sender to receiver, and through scratch. */
#include "toolkit/script/script.h"

#include <string.h>

typedef struct message_end {
    uint64_t link; /* sender, receiver and channel */
    uint32_t place, step;
} message_end;

static int compare_ends(const void *left, const void *right)
{
    const message_end *a = left, *b = right;
    return a->link != b->link ? (a->link > b->link) - (a->link < b->link)
                              : (a->step > b->step) - (a->step < b->step);
}

typedef TT_VECTOR(message_end) end_list;

static bool list_ends(const tt_script *script, bool in_place, bool sends, end_list *ends)
{
    for (uint64_t rank = 0; rank < (uint64_t)script->nranks; rank++) {
        const tt_passage *passage = &script->passages[rank][in_place];
        for (uint32_t s = passage->first; s < passage->end; s++) {
            const tt_script_step *step = &script->steps.items[s];
            for (uint32_t i = sends ? step->nsources : 0;
                 i < (sends ? tt_places_in(step) : step->nsources); i++) {
                const tt_place *place = &tt_sources_of(script, step)[i];
                uint64_t peer = place->index, pair = sends ? rank << 16 | peer : peer << 16 | rank;
                if (place->space == TT_LINK &&
                    !TT_PUSH(*ends,
                             (message_end){pair << 16 | place->chunks, step->first_place + i, s}))
                    return false;
            }
        }
    }
    if (ends->count > 0)
        qsort(ends->items, ends->count, sizeof *ends->items, compare_ends);
    return true;
}

uint32_t *tt_script_find_senders(const tt_script *script, bool in_place, bool *all)
{
    end_list sends = {0}, receives = {0};
    size_t bytes = (script->places.count + 1) * sizeof(uint32_t), paired = 0;
    bool listed =
        list_ends(script, in_place, true, &sends) && list_ends(script, in_place, false, &receives);
    uint32_t *senders = listed ? malloc(bytes) : NULL;
    if (senders)
        memset(senders, 0xff, bytes);
    for (size_t s = 0, r = 0; senders && s < sends.count && r < receives.count;) {
        uint64_t sent_on = sends.items[s].link, received_on = receives.items[r].link;
        if (sent_on == received_on) {
            senders[receives.items[r].place] = sends.items[s].step;
            paired++;
        }
        s += sent_on <= received_on;
        r += sent_on >= received_on;
    }
    *all = paired == sends.count && paired == receives.count;
    free(sends.items);
    free(receives.items);
    return senders;
}

/* Data that lies this many chunks into what a step yields. */
typedef struct origin {
    uint32_t step, offset;
} origin;

typedef struct tracer {
    tt_script *script;
    bool in_place;
    origin *origins; /* by step, for those that have only scratch and links */
    uint32_t *senders, *path;
} tracer;

static bool trace_step(tracer *t, uint32_t s, const origin *scratch)
{
    const tt_script_step *step = &t->script->steps.items[s];
    const tt_place *first = tt_sources_of(t->script, step);
    bool all;
    if (first->space == TT_LINK && !t->senders &&
        !(t->senders = tt_script_find_senders(t->script, t->in_place, &all)))
        return false;
    t->origins[s] = first->space == TT_LINK ? (origin){t->senders[step->first_place], 0}
                                            : scratch[first->index];
    return true;
}

static bool trace_passage(tracer *t, const tt_passage *passage)
{
    size_t bytes = (passage->scratch_chunks + 1) * sizeof(origin);
    origin *scratch = malloc(bytes);
    bool traced = scratch && memset(scratch, 0xff, bytes);
    for (uint32_t s = passage->first; traced && s < passage->end; s++) {
        const tt_script_step *step = &t->script->steps.items[s];
        if (step->position == TT_NONE)
            traced = trace_step(t, s, scratch);
        for (uint32_t i = step->nsources; i < tt_places_in(step); i++) {
            const tt_place *place = &tt_sources_of(t->script, step)[i];
            for (uint32_t c = 0; place->space == TT_SCRATCH && c < place->chunks; c++)
                scratch[place->index + c] = (origin){s, c};
        }
    }
    free(scratch);
    return traced;
}

/* Data that comes from nowhere, or from itself, gets any position: the proof will say why. */
static void settle(const tracer *t, uint32_t s)
{
    tt_script_step *steps = t->script->steps.items;
    size_t depth = 0;
    for (; s != TT_NONE && steps[s].position == TT_NONE; s = t->origins[s].step) {
        steps[s].position = 0;
        t->path[depth++] = s;
    }
    while (depth-- > 0) {
        origin from = t->origins[t->path[depth]];
        if (from.step != TT_NONE)
            steps[t->path[depth]].position =
                (steps[from.step].position + from.offset) % t->script->chunks_per_block;
    }
}

static bool trace_placement(tracer *t)
{
    const tt_script *script = t->script;
    for (int rank = 0; rank < script->nranks; rank++)
        if (!trace_passage(t, &script->passages[rank][t->in_place]))
            return false;
    for (int rank = 0; rank < script->nranks; rank++) {
        const tt_passage *passage = &script->passages[rank][t->in_place];
        for (uint32_t s = passage->first; s < passage->end; s++)
            settle(t, s);
    }
    return true;
}

tutti_status tt_script_find_positions(tt_script *script, tt_error *error)
{
    origin *origins = calloc(script->steps.count + 1, sizeof *origins);
    uint32_t *path = calloc(script->steps.count + 1, sizeof *path);
    bool traced = origins && path;
    for (int in_place = 0; traced && in_place < 2; in_place++) {
        tracer t = {script, in_place, origins, NULL, path};
        traced = trace_placement(&t);
        free(t.senders);
    }
    free(origins);
    free(path);
    return traced ? TUTTI_OK : tt_fail_memory(error);
}
