#include "experts/lists.h"

#include "fault/failure.h"

#include <inttypes.h>
#include <string.h>

bool tt_choices_check(const tt_routing *routing, const int64_t *choices, size_t ntokens,
                      tt_bad_choice *bad)
{
    const tt_expert_shape *shape = &routing->experts->shape;
    int32_t *kept = (int32_t *)tt_own_choices(routing);
    size_t k = shape->top_k;
    for (size_t token = 0; token < ntokens; token++) {
        for (size_t j = 0; j < k; j++) {
            int64_t expert = *choices++;
            bool repeats = false;
            for (size_t earlier = 1; earlier <= j; earlier++)
                repeats |= *(kept - earlier) == expert;
            if (expert != -1 && (repeats || (uint64_t)expert >= shape->nexperts)) {
                *bad = (tt_bad_choice){token, expert, shape->nexperts};
                return false;
            }
            *kept++ = (int32_t)expert;
        }
    }
    memset(kept, 0xff, (shape->max_tokens - ntokens) * k * sizeof *kept);
    return true;
}

void tt_fail_for_choice(tutti_comm *comm, tt_bad_choice bad)
{
    tt_error error;
    tt_error_set(&error, TUTTI_ERR_ARGUMENT,
                 "dispatch: token %" PRIu64 " of rank %d chooses expert %" PRId64, bad.token,
                 comm->rank, bad.expert);
    if ((uint64_t)bad.expert < bad.nexperts)
        tt_append(error.text, sizeof error.text, " twice");
    else
        tt_append(error.text, sizeof error.text, ", which is out of range for %" PRIu64 " experts",
                  bad.nexperts);
    tt_comm_fail(comm, &error);
}

/* Choices are read as unsigned, so that one comparison finds those of a rank. */
static const uint32_t *choices_of(const tt_routing *routing, uint32_t rank)
{
    return (uint32_t *)routing->tables.choices +
           rank * tt_choices_a_rank(&routing->experts->layout);
}

/* A peer that repeats an expert cannot take the rows of later ranks. So this rank's own choices
 * always have a place, which a combine reads unchecked. */
static void place_choices(const tt_routing *routing, int32_t *counts)
{
    const tt_expert_layout *layout = &routing->experts->layout;
    size_t count = tt_choices_a_rank(layout);
    uint32_t local = layout->local_experts, rows = layout->nranks * layout->max_tokens;
    memset(counts, 0, local * sizeof *counts);
    for (uint32_t rank = 0; rank < layout->nranks; rank++) {
        const uint32_t *choices = choices_of(routing, rank);
        uint32_t *places =
            (uint32_t *)routing->tables.places + ((uint32_t *)layout->seats)[rank] * count;
        uint32_t most = (rank + 1) * layout->max_tokens;
        for (size_t c = 0; c < count; c++) {
            uint32_t expert = choices[c] - layout->rank * local;
            bool fits = expert < local && (uint32_t)counts[expert] < most;
            places[c] = fits ? expert * rows + (uint32_t)counts[expert]++ : TT_NO_ROW;
        }
    }
}

static bool is_listed(const tt_expert_layout *layout, const tt_row_list *list, uint32_t expert)
{
    uint32_t local = layout->local_experts;
    if (list->kind != TT_TOKENS_FOR_NODE)
        return expert - list->target * local < local;
    return expert < local * layout->nranks &&
           ((uint32_t *)layout->nodes)[expert / local] == list->target;
}

static tt_row_span make_list(const tt_routing *routing, const tt_row_list *list)
{
    const tt_expert_layout *layout = &routing->experts->layout;
    uint32_t *items = (uint32_t *)routing->tables.items + list->start, count = 0;
    uint32_t width = list->kind == TT_CHOICES_OF_RANK ? 1 : layout->top_k;
    uint32_t per_seat = (uint32_t)tt_choices_a_rank(layout) / width;
    for (uint32_t seat = list->first_seat; seat < list->first_seat + list->nseats; seat++) {
        const uint32_t *choices = choices_of(routing, ((uint32_t *)layout->ranks)[seat]);
        for (uint32_t i = 0; i < per_seat && count < list->capacity; i++) {
            bool listed = false;
            for (uint32_t j = 0; j < width; j++)
                listed |= is_listed(layout, list, *choices++);
            items[count] = seat * per_seat + i;
            count += listed;
        }
    }
    return (tt_row_span){list->start, count};
}

void tt_lists_make(const tt_routing *routing, int32_t *counts)
{
    const tt_expert_layout *layout = &routing->experts->layout;
    place_choices(routing, counts);
    for (uint32_t l = 0; l < layout->nlists; l++)
        ((tt_row_span *)routing->tables.spans)[l] =
            make_list(routing, (tt_row_list *)layout->lists + l);
}
