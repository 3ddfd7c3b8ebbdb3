/* Checks a script's numbers, in its author's terms and before anything is allocated by them. */
#include "ports/transport.h"
#include "toolkit/script/script.h"

typedef struct checker {
    tt_script *script;
    tt_error *error;
    int rank;
    tt_passage *passage;
    tt_script_step *step;
    uint64_t sizes[TT_SPACES]; /* in chunks */
    uint64_t uses;
} checker;

#define refuse(c, ...) tt_script_fail((c)->script, (c)->error, (c)->step->line, __VA_ARGS__)

typedef struct place_name {
    char text[48];
} place_name;

static place_name name_of(tt_place place)
{
    place_name name = {""};
    tt_place_describe(place.space, place.index, place.chunks, name.text, sizeof name.text);
    return name;
}

static tutti_status check_link(const checker *c, tt_place link)
{
    if (link.index >= (uint32_t)c->script->nranks)
        return refuse(c, "rank %d names rank %d, which is out of range for %d ranks", c->rank,
                      (int)link.index, c->script->nranks);
    if ((int)link.index == c->rank)
        return refuse(c, "rank %d has no link to itself", c->rank);
    if (link.chunks >= TT_P2P_CHANNEL)
        return refuse(c, "rank %d names channel %d, which is out of range: the last is %d", c->rank,
                      (int)link.chunks, TT_P2P_CHANNEL - 1);
    return TUTTI_OK;
}

static tutti_status check_chunks(const checker *c, tt_place place)
{
    const char *space = tt_space_name(place.space);
    if ((int)place.index < 0 || (int)place.chunks < 1)
        return refuse(c, "rank %d names %d chunks from %s[%d], which is out of range", c->rank,
                      (int)place.chunks, space, (int)place.index);
    if (c->sizes[place.space] == 0)
        return refuse(c, "rank %d has no %s, since it is not the root", c->rank, space);
    if ((uint64_t)place.index + place.chunks > c->sizes[place.space])
        return refuse(c, "%s is out of range: rank %d's %s ends with chunk %u", name_of(place).text,
                      c->rank, space, (unsigned)c->sizes[place.space] - 1);
    return TUTTI_OK;
}

static tutti_status check_step(checker *c)
{
    tt_script *script = c->script;
    tt_script_step *step = c->step;
    const tt_place *places = tt_sources_of(script, step), *local = NULL, *placed = NULL;
    uint32_t per_block = script->chunks_per_block;
    bool talks = false;
    for (const tt_place *place = places; place < places + tt_places_in(step); place++) {
        talks |= place->space == TT_LINK;
        TT_TRY(place->space == TT_LINK ? check_link(c, *place) : check_chunks(c, *place));
        if (place->space == TT_LINK)
            continue;
        local = local ? local : place;
        if (place->chunks != local->chunks)
            return refuse(c, "rank %d's %s and %s differ in length", c->rank, name_of(*local).text,
                          name_of(*place).text);
        if (place->space == TT_SCRATCH) {
            c->passage->scratch_chunks =
                TT_MAX(c->passage->scratch_chunks, place->index + place->chunks);
            continue;
        }
        placed = placed ? placed : place;
        if (place->index % per_block != placed->index % per_block)
            return refuse(c,
                          "rank %d's %s and %s lie at different places in their blocks, so their "
                          "lengths can differ",
                          c->rank, name_of(*placed).text, name_of(*place).text);
    }
    step->position = placed ? placed->index % per_block : TT_NONE;
    if (!local)
        return tt_places_in(step) == 0
                   ? TUTTI_OK
                   : refuse(c,
                            "a step of rank %d needs input, output or scratch to give it a length",
                            c->rank);
    if (step->nsources == 0 || step->ndestinations == 0)
        return refuse(c, "a step of rank %d has no %s", c->rank,
                      step->nsources ? "destination" : "source");
    if (talks)
        script->widest = TT_MAX(script->widest, local->chunks);
    c->uses += (uint64_t)local->chunks * tt_places_in(step);
    return TUTTI_OK;
}

static tutti_status check_size(const checker *c, uint32_t line)
{
    if (c->uses <= TT_SCRIPT_MAX_USES)
        return TUTTI_OK;
    return tt_script_fail(c->script, c->error, line,
                          "too large to prove: by rank %d it uses chunks and lanes over %d times",
                          c->rank, TT_SCRIPT_MAX_USES);
}

static tutti_status check_passage(checker *c)
{
    tt_script *script = c->script;
    const tt_collective_info *info = &tt_collectives[script->collective];
    for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++)
        c->uses += c->sizes[space] =
            (uint64_t)script->chunks_per_block *
            tt_buffer_blocks(space == TT_INPUT ? info->input : info->output, c->rank,
                             script->nranks, script->root);
    uint32_t last_lane = 0;
    for (uint32_t s = c->passage->first; s < c->passage->end; s++) {
        c->step = &script->steps.items[s];
        if ((int)c->step->lane < 0)
            return refuse(c, "rank %d names lane %d, which is out of range", c->rank,
                          (int)c->step->lane);
        uint32_t before = c->passage->scratch_chunks + last_lane;
        TT_TRY(check_step(c));
        last_lane = TT_MAX(last_lane, c->step->lane);
        c->uses += c->passage->scratch_chunks + last_lane - before;
        TT_TRY(check_size(c, c->step->line));
    }
    return check_size(c, 0);
}

static tutti_status check_placement(tt_script *script, bool in_place, tt_error *error)
{
    int present = 0;
    for (int rank = 0; rank < script->nranks; rank++)
        present += script->passages[rank][in_place].present;
    checker c = {script, error, .sizes[TT_SCRATCH] = TT_MAX_CHUNKS};
    for (; present > 0 && c.rank < script->nranks; c.rank++) {
        c.passage = &script->passages[c.rank][in_place];
        if (!c.passage->present && script->passages[c.rank][!in_place].present)
            return tt_script_fail(script, error, 0,
                                  "rank %d has no steps %s place, but others have", c.rank,
                                  in_place ? "in" : "out of");
        if (!c.passage->present)
            return tt_script_fail(script, error, 0, "rank %d of its %d ranks is missing", c.rank,
                                  script->nranks);
        TT_TRY(check_passage(&c));
    }
    script->uses = TT_MAX(script->uses, c.uses);
    return TUTTI_OK;
}

tutti_status tt_script_check(tt_script *script, tt_error *error)
{
    uint32_t blocks = tt_collective_blocks(script->collective, script->nranks);
    if (script->chunks_per_block < 1 || script->chunks_per_block > TT_MAX_CHUNKS / blocks)
        return tt_script_fail(script, error, 0, "%d chunks a block are not from 1 to %u",
                              (int)script->chunks_per_block, TT_MAX_CHUNKS / blocks);
    script->widest = TT_MAX(script->widest, 1);
    TT_TRY(check_placement(script, false, error));
    TT_TRY(check_placement(script, true, error));
    int placements = tt_script_serves(script, false) + tt_script_serves(script, true);
    if (placements == 0)
        return tt_script_fail(script, error, 0, "none of its %d ranks has steps", script->nranks);
    if (placements == 1 && tt_collectives[script->collective].rooted)
        return tt_script_fail(script, error, 0,
                              "a %s must run both in and out of place, since only its root knows "
                              "which a call is",
                              tt_collectives[script->collective].name);
    return TUTTI_OK;
}
