#include "save/save.h"

#include "toolkit/script/script.h"
#include "toolkit/verify/ensemble.h"

#include <string.h>

static tt_place place_of(const tt_schedule *s, const tt_step *step, uint32_t i)
{
    const tt_operand *operand = &s->operands[step->first_operand + i];
    if (operand->space == TT_LINK)
        return tt_peer(s->links[operand->index].peer, (int)s->links[operand->index].channel);
    return (tt_place){operand->space, operand->index, step->chunks, 0};
}

/* Whether it sends a copy of what it could have lent. */
static bool is_buffered(const tt_schedule *s, const tt_step *step)
{
    const tt_operand *sources = &s->operands[step->first_operand];
    const tt_operand *destinations = sources + step->nsources;
    return step->lent == TT_NONE && destinations[step->ndestinations - 1].space == TT_LINK &&
           (destinations->space != TT_LINK || step->nsources == 1);
}

static tutti_status transcribe(tt_script *script, const tt_schedule *s, tt_error *error)
{
    for (const tt_step *step = s->steps; step < s->steps + s->nsteps; step++) {
        for (uint32_t i = 0; i < step->nsources + step->ndestinations; i++)
            TT_TRY(tt_script_add_place(script, place_of(s, step, i), error));
        tt_script_step copy = {.nsources = step->nsources,
                               .lane = step->lane,
                               .position = step->shape % s->chunks_per_block,
                               .buffered = is_buffered(s, step)};
        TT_TRY(tt_script_add_step(script, copy, error));
    }
    return TUTTI_OK;
}

static bool same_steps(const tt_schedule *a, const tt_schedule *b)
{
    bool same = a->nsteps == b->nsteps;
    for (uint32_t s = 0; same && s < a->nsteps; s++) {
        const tt_step *x = &a->steps[s], *y = &b->steps[s];
        same = x->lane == y->lane && x->nsources == y->nsources &&
               x->ndestinations == y->ndestinations && x->lent == y->lent;
        for (uint32_t i = 0; same && i < x->nsources + x->ndestinations; i++)
            same = tt_same_place(place_of(a, x, i), place_of(b, y, i));
    }
    return same;
}

/* Whether a rank's steps out of place, when run in place, are its steps in place. */
static tutti_status serves_both(const tt_schedule *apart, const tt_schedule *in_place, bool *both,
                                tt_error *error)
{
    tt_script script = {"",          apart->collective,       apart->nranks,
                        apart->root, apart->chunks_per_block, .widest = apart->widest};
    tt_schedule replayed = {0};
    tutti_status status = tt_script_start(&script, error);
    if (status == TUTTI_OK) {
        script.passages[apart->rank][1] =
            (tt_passage){0, apart->nsteps, apart->scratch_chunks, true};
        status = transcribe(&script, apart, error);
    }
    if (status == TUTTI_OK)
        status = tt_script_build(&script, apart->rank, true, &replayed, error);
    *both = status == TUTTI_OK && same_steps(&replayed, in_place);
    tt_schedule_free(&replayed);
    tt_script_free(&script);
    return status;
}

static void write_rank(FILE *file, const tt_schedule *s, const char *placement)
{
    fprintf(file, "\nrank %d%s:\n", s->rank, placement);
    uint32_t lane = s->nlanes > 1 ? TT_NONE : 0;
    for (const tt_step *step = s->steps; step < s->steps + s->nsteps; step++) {
        if (step->lane != lane)
            fprintf(file, "  lane %u:\n", lane = step->lane);
        fputs(s->nlanes > 1 ? "    " : "  ", file);
        for (uint32_t i = 0; i < step->nsources + step->ndestinations; i++) {
            tt_place place = place_of(s, step, i);
            char name[48] = "";
            tt_place_describe(place.space, place.index, place.chunks, name, sizeof name);
            fputs(i == 0                ? ""
                  : i < step->nsources  ? " + "
                  : i == step->nsources ? " -> "
                                        : ", ",
                  file);
            fputs(name, file);
        }
        fputs(is_buffered(s, step) ? " buffered\n" : "\n", file);
    }
}

static void write_heading(FILE *file, const tt_schedule *s, const char *remark)
{
    fprintf(file, "tutti-schedule %d\n", TT_SCRIPT_VERSION);
    while (remark && *remark) {
        size_t length = strcspn(remark, "\r\n");
        fprintf(file, "# %.*s\n", (int)length, remark);
        remark += length + (remark[length] != '\0');
    }
    fprintf(file, "collective %s\nranks %d\n", tt_collectives[s->collective].name, s->nranks);
    if (tt_collectives[s->collective].rooted)
        fprintf(file, "root %d\n", s->root);
    fprintf(file, "chunks %u\n", s->chunks_per_block);
    if (s->widest > 1)
        fprintf(file, "widest %u\n", s->widest);
}

static tutti_status write_all(FILE *file, const tt_ensemble *all, const char *remark,
                              tt_error *error)
{
    tt_verdict verdict;
    TT_TRY(tt_verify_placements(all->placements, all->nranks, &verdict, error));
    const tt_schedule *apart = all->placements[0], *in_place = all->placements[1];
    write_heading(file, tt_ensemble_first(all), remark);
    for (int rank = 0; rank < all->nranks; rank++) {
        bool both = false;
        if (apart && in_place)
            TT_TRY(serves_both(&apart[rank], &in_place[rank], &both, error));
        if (apart)
            write_rank(file, &apart[rank], both ? "" : " out of place");
        if (in_place && !both)
            write_rank(file, &in_place[rank], " in place");
    }
    fputs("\nend\n", file);
    return fflush(file) == 0 && !ferror(file) ? TUTTI_OK
                                              : tt_fail_errno(error, "cannot write the schedule");
}

tutti_status tt_algorithm_save(const tt_algorithm *algorithm, tt_request request,
                               const char *remark, FILE *file, tt_error *error)
{
    tt_ensemble all;
    tutti_status status = tt_ensemble_build(&all, algorithm, request, error);
    if (status == TUTTI_OK)
        status = write_all(file, &all, remark, error);
    tt_ensemble_free(&all);
    return status;
}
