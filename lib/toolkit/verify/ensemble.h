/* All ranks' schedules for one call, in each placement that an algorithm serves. */
#pragma once

#include "algorithms/algorithm.h"

typedef struct tt_ensemble {
    int nranks;
    tt_schedule *placements[2]; /* out of place and in place; NULL where it refuses */
} tt_ensemble;

/* Ignores the request's `rank` and `in_place`. Fails if the algorithm refuses both placements. The
 * caller frees the ensemble either way. */
tutti_status tt_ensemble_build(tt_ensemble *ensemble, const tt_algorithm *algorithm,
                               tt_request request, tt_error *error);
void tt_ensemble_free(tt_ensemble *ensemble);

/* Out of place, if it has that. */
static inline const tt_schedule *tt_ensemble_first(const tt_ensemble *ensemble)
{
    return ensemble->placements[!ensemble->placements[0]];
}
