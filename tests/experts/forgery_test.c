/* A peer that skips its own checks, as a faulty one might. */
#include "api/handles.h"
#include "experts/lists.h"
#include "experts/scenarios.h"

#include <criterion/criterion.h>

/* Rank 0 claims enough rows to fill rank 1's first expert, which rank 1's own tokens choose too. */
static void crowd_out(tt_rank *self)
{
    tt_layer l = tt_layer_create(self, tt_small_layer);
    tt_layer_try(&l, (tt_batch){0}, NULL);
    tutti_comm *owner;
    const tt_experts *e =
        ((tt_experts_handle *)tt_handle_find(l.experts, TT_EXPERTS_HANDLE, &owner))->experts;
    int32_t *choices = (int32_t *)e->last.routing->tables.choices, counts[2];
    const uint32_t *places = (uint32_t *)e->last.routing->tables.places;
    size_t each = tt_choices_a_rank(&e->layout);
    for (size_t c = 0; c < 2 * each; c++)
        choices[c] = c < each || c % 2 == 0 ? 2 : -1;
    tt_lists_make(e->last.routing, counts);
    for (size_t c = each; self->rank == 1 && c < 2 * each; c += 2)
        TT_CHECKF(places[c] < 2 * l.shape.max_tokens, "choice %zu has row %u", c, places[c]);
    tt_layer_destroy(&l);
}

Test(forgery, repeated_choices_take_no_row_that_a_combine_will_read)
{
    TT_RUN(crowd_out, .nranks = 2);
}
