/* The schedules of all ranks for one call. */
#pragma once

#include "algorithms/algorithm.h"
#include "base/util.h"
#include "ports/transport.h"
#include "toolkit/verify/verify.h"

#include <criterion/criterion.h>
#include <string.h>

/* Which ranks are in place: bit `rank % 64`. */
#define OUT_OF_PLACE UINT64_C(0)
#define IN_PLACE UINT64_MAX
#define MIXED UINT64_C(0x9e3779b97f4a7c15)

/* How ranks are dealt to nodes. */
typedef enum housing { ONE_NODE, EVEN, UNEVEN, INTERLEAVED, SCATTERED, APART, HOUSINGS } housing;

typedef struct call {
    tt_collective collective;
    int nranks, root, channels;
    uint64_t placement;
    housing housing;
} call;

typedef struct job {
    tt_schedule *ranks;
    int nranks;
    char name[120];
} job;

/* False, with nothing to free, if the algorithm refuses. */
bool job_try(job *made, const tt_algorithm *algorithm, call c);
job job_of(const tt_algorithm *algorithm, call c);
job job_make(tt_algorithm_fn *algorithm, call c);

/* These two assert the outcome, and free the job. */
tt_verdict job_proves(job j);
void job_fails(job j, const char *explanation);

void job_free(job j);

/* Collectives that a listed algorithm may have, each with schedules of its own. */
static inline bool has_schedules(const tt_algorithm *algorithm, tt_collective collective)
{
    return tt_scheduled_as(collective) == collective && tt_algorithm_serves(algorithm, collective);
}

#define assert_contains(text, part)                                                                \
    cr_assert(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)
