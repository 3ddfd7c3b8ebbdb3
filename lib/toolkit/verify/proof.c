#include "toolkit/verify/proof.h"

#include <string.h>

void *tt_proof_zeros(tt_proof *proof, size_t count, size_t item_bytes)
{
    void *array = calloc(count + 1, item_bytes);
    if (array && TT_PUSH(proof->allocations, array))
        return array;
    free(array);
    return NULL;
}

void *tt_proof_nones(tt_proof *proof, size_t count, size_t item_bytes)
{
    void *array = tt_proof_zeros(proof, count, item_bytes);
    return array ? memset(array, 0xff, count * item_bytes) : NULL;
}

void tt_proof_free(tt_proof *proof)
{
    for (size_t i = 0; i < proof->allocations.count; i++)
        free(proof->allocations.items[i]);
    free(proof->allocations.items);
    free(proof->results.items);
}

tt_step_name tt_name_step(const tt_schedule *schedule, uint32_t step)
{
    char description[80];
    tt_step_describe(schedule, step, description, sizeof description);
    tt_step_name name;
    snprintf(name.text, sizeof name.text, "rank %hu (%s%s)", (unsigned short)schedule->rank,
             description, strlen(description) + 1 == sizeof description ? "..." : "");
    return name;
}
