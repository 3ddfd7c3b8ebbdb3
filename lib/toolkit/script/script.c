#include "toolkit/script/script.h"

#include "toolkit/verify/ensemble.h"

tutti_status tt_script_start(tt_script *script, tt_error *error)
{
    script->passages = calloc((size_t)script->nranks, sizeof *script->passages);
    return script->passages ? TUTTI_OK : tt_fail_memory(error);
}

tutti_status tt_script_add_place(tt_script *script, tt_place place, tt_error *error)
{
    if (script->places.count == TT_SCRIPT_MAX_USES)
        return tt_script_fail(script, error, 0, "too large: its steps have over %d places",
                              TT_SCRIPT_MAX_USES);
    return TT_PUSH(script->places, place) ? TUTTI_OK : tt_fail_memory(error);
}

tutti_status tt_script_add_step(tt_script *script, tt_script_step step, tt_error *error)
{
    size_t count = script->steps.count;
    const tt_script_step *steps = script->steps.items;
    step.first_place = count ? steps[count - 1].first_place + tt_places_in(&steps[count - 1]) : 0;
    step.ndestinations = (uint32_t)script->places.count - step.first_place - step.nsources;
    return TT_PUSH(script->steps, step) ? TUTTI_OK : tt_fail_memory(error);
}

void tt_script_free(tt_script *script)
{
    free(script->passages);
    free(script->steps.items);
    free(script->places.items);
}

static void replay_steps(const tt_script *script, tt_builder *b, const tt_passage *passage)
{
    tt_cut(b, (int)script->chunks_per_block, (int)script->widest);
    tt_place buffers[TT_SPACES] = {[TT_INPUT] = tt_input(b), [TT_OUTPUT] = tt_output(b)};
    buffers[TT_SCRATCH] = tt_scratch(b, (tt_place){TT_SCRATCH, .chunks = passage->scratch_chunks});
    for (uint32_t s = passage->first; s < passage->end; s++) {
        const tt_script_step *step = &script->steps.items[s];
        for (uint32_t i = 0; i < tt_places_in(step); i++) {
            tt_place place = tt_sources_of(script, step)[i];
            if (place.space != TT_LINK) {
                place = tt_slice(buffers[place.space], (int)place.index, (int)place.chunks);
                place.shape = step->position;
            }
            (i < step->nsources ? tt_from : tt_to)(b, place);
        }
        if (step->buffered)
            tt_buffer(b);
        tt_in_lane(b, step->lane);
        tt_at_line(b, step->line);
        tt_emit(b);
    }
}

void tt_script_replay(const tt_script *script, tt_builder *b, const tt_request *r)
{
    const tt_collective_info *info = &tt_collectives[script->collective];
    if (r->nranks != script->nranks)
        tt_refuse(b, "it is for %d rank%s", script->nranks, script->nranks == 1 ? "" : "s");
    else if (info->rooted && r->root != script->root)
        tt_refuse(b, "its root is rank %d, not rank %d", script->root, r->root);
    else if (!tt_script_serves(script, r->in_place))
        tt_refuse(b, "it runs only %s place", r->in_place ? "out of" : "in");
    else if (r->reproducible && !script->verdict.rank_order)
        tt_refuse(b, "it does not fold in rank order, as TUTTI_REPRODUCIBLE asks");
    else
        replay_steps(script, b, &script->passages[r->rank][r->in_place]);
}

typedef struct reading {
    tt_request request;
    const tt_script *script;
} reading;

static void replay_reading(tt_builder *b, const tt_request *r)
{
    const tt_script *script = ((const reading *)r)->script;
    replay_steps(script, b, &script->passages[r->rank][r->in_place]);
}

tutti_status tt_script_build(const tt_script *script, int rank, bool in_place,
                             tt_schedule *schedule, tt_error *error)
{
    reading r = {{script->collective, rank, script->nranks, script->root, .in_place = in_place},
                 script};
    return tt_schedule_build(schedule, replay_reading, &r.request, error);
}

static tutti_status prove(tt_script *script, tt_ensemble *all, tt_error *error)
{
    TT_TRY(tt_script_find_positions(script, error));
    for (int in_place = 0; in_place < 2; in_place++) {
        if (!tt_script_serves(script, in_place))
            continue;
        if (!(all->placements[in_place] = calloc((size_t)all->nranks, sizeof(tt_schedule))))
            return tt_fail_memory(error);
        for (int rank = 0; rank < all->nranks; rank++)
            TT_TRY(
                tt_script_build(script, rank, in_place, &all->placements[in_place][rank], error));
    }
    return tt_verify_placements(all->placements, all->nranks, &script->verdict, error);
}

tutti_status tt_script_prove(tt_script *script, tt_error *error)
{
    tt_ensemble all = {.nranks = script->nranks};
    tutti_status status = prove(script, &all, error);
    tt_ensemble_free(&all);
    if (status == TUTTI_OK || status == TUTTI_ERR_SYSTEM)
        return status;
    return tt_script_fail(script, error, 0, "%s", error->text);
}

static uint64_t mix(uint64_t hash, uint32_t a, uint32_t b, uint32_t c)
{
    return tt_hash(tt_hash(tt_hash(hash, &a, sizeof a), &b, sizeof b), &c, sizeof c);
}

uint64_t tt_script_digest(const tt_script *script)
{
    uint64_t hash =
        mix(TT_HASH_SEED, script->collective, (uint32_t)script->nranks, (uint32_t)script->root);
    hash = mix(hash, script->chunks_per_block, script->widest, 0);
    for (int i = 0; i < 2 * script->nranks; i++) {
        const tt_passage *passage = &script->passages[i / 2][i % 2];
        hash = mix(hash, passage->present, passage->first, passage->end);
    }
    for (size_t s = 0; s < script->steps.count; s++) {
        const tt_script_step *step = &script->steps.items[s];
        hash = mix(hash, step->nsources, step->ndestinations, 2 * step->lane + step->buffered);
        for (uint32_t i = 0; i < tt_places_in(step); i++) {
            const tt_place *place = &tt_sources_of(script, step)[i];
            hash = mix(hash, place->space, place->index, place->chunks);
        }
    }
    return hash;
}
