/* Picks how to run a call, from facts that all ranks share: never from a buffer, a placement or an
 * element type. */
#pragma once

#include "select/selector.h"

/* The selector must not move afterwards. Overheads and crowding start at zero, and may change until
 * the first choice. */
tutti_status tt_selector_init(tt_selector *selector, const tt_topology *topology, tt_error *error);
void tt_selector_free(tt_selector *selector);

static inline bool tt_tuned_for(const tt_tuned *row, int nranks, int nnodes)
{
    return row->nranks == nranks && (row->nnodes == TT_ANY || row->nnodes == nnodes);
}

/* Whether any row is for this job. */
bool tt_tuning_fits(const tt_tuning *tuning, int nranks, int nnodes);

__attribute__((cold)) tutti_status tt_select_anew(tt_selector *selector, tt_query query,
                                                  tt_choice *choice, tt_error *error);

static inline tt_choice *tt_known_choice(tt_selector *selector, tt_query query)
{
    return &selector->choices[query.uneven][query.collective][tt_size_class(query.bytes)];
}

/* Fails with TUTTI_ERR_UNSUPPORTED if a forced algorithm cannot serve the call. */
static inline tutti_status tt_select(tt_selector *selector, tt_query query, tt_choice *choice,
                                     tt_error *error)
{
    tt_choice *known = tt_known_choice(selector, query);
    if (TT_UNLIKELY(!known->algorithm))
        TT_TRY(tt_select_anew(selector, query, known, error));
    *choice = *known;
    return TUTTI_OK;
}

/* Makes `choice` what tt_select gives for this size class, and fills in what it leaves open.
 * Without an algorithm, it becomes the selector's own pick again. */
tutti_status tt_select_impose(tt_selector *selector, tt_query query, tt_choice *choice,
                              tt_error *error);

/* Says in one line what tt_select picks, and why. */
tutti_status tt_select_explain(const tt_selector *selector, tt_query query, char *text,
                               size_t capacity, tt_error *error);
