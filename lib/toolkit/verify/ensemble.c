#include "toolkit/verify/ensemble.h"

#include <stdlib.h>

/* Keeps an ensemble within a few GiB. A ring of 2,048 ranks takes 25 million. */
enum { MAX_OPERANDS = 1 << 25 };

static void drop(tt_ensemble *ensemble, bool in_place)
{
    for (int rank = 0; ensemble->placements[in_place] && rank < ensemble->nranks; rank++)
        tt_schedule_free(&ensemble->placements[in_place][rank]);
    free(ensemble->placements[in_place]);
    ensemble->placements[in_place] = NULL;
}

static tutti_status build_ranks(tt_ensemble *ensemble, const tt_algorithm *algorithm,
                                tt_request request, tt_error *error)
{
    tt_schedule *ranks = calloc((size_t)request.nranks, sizeof *ranks);
    if (!(ensemble->placements[request.in_place] = ranks))
        return tt_fail_memory(error);
    size_t operands = 0;
    for (request.rank = 0; request.rank < request.nranks; request.rank++) {
        TT_TRY(tt_algorithm_build(algorithm, request, &ranks[request.rank], error));
        if ((operands += ranks[request.rank].noperands) > MAX_OPERANDS)
            return tt_fail(error, TUTTI_ERR_ARGUMENT,
                           "algorithm %s is too large on %d ranks: it has over %d operands",
                           algorithm->name, request.nranks, MAX_OPERANDS);
    }
    return TUTTI_OK;
}

tutti_status tt_ensemble_build(tt_ensemble *ensemble, const tt_algorithm *algorithm,
                               tt_request request, tt_error *error)
{
    *ensemble = (tt_ensemble){.nranks = request.nranks};
    for (int in_place = 0; in_place < 2; in_place++) {
        request.in_place = in_place;
        tutti_status status = build_ranks(ensemble, algorithm, request, error);
        if (status == TUTTI_OK)
            continue;
        drop(ensemble, in_place);
        if (status != TUTTI_ERR_UNSUPPORTED || (in_place && !ensemble->placements[0]))
            return status;
    }
    return TUTTI_OK;
}

void tt_ensemble_free(tt_ensemble *ensemble)
{
    drop(ensemble, false);
    drop(ensemble, true);
}
