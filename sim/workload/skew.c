/* A call in which rank 0's blocks are larger than the others. */
#include "sim/workload/workload.h"

#include <math.h>

typedef struct skewed {
    tt_pattern pattern;
    size_t hot, cold;
} skewed;

static size_t block_bytes(const void *context, int from, int to)
{
    const skewed *s = context;
    (void)from;
    return to == 0 ? s->hot : s->cold;
}

tutti_status tt_workload_of_skewed_call(tt_workload *workload, int nranks, tt_collective collective,
                                        size_t bytes, double skew, tt_error *error)
{
    TT_TRY(tt_workload_of_call(workload, nranks, collective, bytes, error));
    skewed *s = workload->patterns = malloc(sizeof *s);
    if (!s)
        return tt_fail_memory(error);
    double cold = (double)bytes / (nranks - 1 + skew);
    *s = (skewed){{.traffic = {.bytes = block_bytes, .context = s}},
                  (size_t)ceil(cold * skew),
                  (size_t)ceil(cold)};
    workload->programs.items->actions.items->pattern = &s->pattern;
    return TUTTI_OK;
}
