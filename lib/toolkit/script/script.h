/* A script is one collective on a fixed number of ranks, as its author states it: each rank's
 * steps, with no waits and no sizes. Files and plug-ins all come to a script, which is checked,
 * proved, and then replayed into the builder. */
#pragma once

#include "algorithms/algorithm.h"
#include "base/util.h"
#include "toolkit/text/text.h"
#include "toolkit/verify/verify.h"

enum { TT_SCRIPT_VERSION = 1 }; /* of the file format */

/* Bounds what a short file can make its reader do. A ring of 1,024 ranks takes 8 million. */
enum { TT_SCRIPT_MAX_USES = 1 << 26 };

typedef struct tt_script_step {
    uint32_t first_place; /* sources, then destinations */
    uint32_t nsources, ndestinations;
    uint32_t lane, line;
    uint32_t position; /* of its first chunk in a block; found by tt_script_prove */
    bool buffered;
} tt_script_step;

/* One rank's steps in one placement. Both placements may have the same. */
typedef struct tt_passage {
    uint32_t first, end;
    uint32_t scratch_chunks; /* found by tt_script_check */
    bool present;
} tt_passage;

typedef struct tt_script {
    const char *source; /* the file that its lines are in */
    tt_collective collective;
    int nranks, root;
    uint32_t chunks_per_block;
    uint32_t widest;           /* tt_script_check raises it to the largest message */
    tt_passage (*passages)[2]; /* by rank: out of place, and in place */
    TT_VECTOR(tt_script_step) steps;
    TT_VECTOR(tt_place) places; /* whose shapes are unused */
    size_t uses;                /* of chunks, in its larger placement; found by tt_script_check */
    tt_verdict verdict;         /* found by tt_script_prove */
} tt_script;

#define tt_script_fail(script, error, line, ...)                                                   \
    tt_fail_in(error, (script)->source, line, __VA_ARGS__)

/* Makes room for the ranks, once `nranks` is set. */
tutti_status tt_script_start(tt_script *script, tt_error *error);
/* A step is its places, and then tt_script_add_step, which fills in where they are and how many of
 * them are destinations. */
tutti_status tt_script_add_place(tt_script *script, tt_place place, tt_error *error);
tutti_status tt_script_add_step(tt_script *script, tt_script_step step, tt_error *error);
void tt_script_free(tt_script *script);

static inline tt_place *tt_sources_of(const tt_script *script, const tt_script_step *step)
{
    return script->places.items + step->first_place;
}

static inline uint32_t tt_places_in(const tt_script_step *step)
{
    return step->nsources + step->ndestinations;
}

static inline bool tt_script_serves(const tt_script *script, bool in_place)
{
    return script->passages[0][in_place].present;
}

/* Checks every number in it. What follows takes a checked script. */
tutti_status tt_script_check(tt_script *script, tt_error *error);
tutti_status tt_script_prove(tt_script *script, tt_error *error);
/* Builds one rank's schedule, or refuses a request that the script is not for. */
void tt_script_replay(const tt_script *script, tt_builder *builder, const tt_request *request);
/* The same without an algorithm, for a rank and placement that it has. */
tutti_status tt_script_build(const tt_script *script, int rank, bool in_place,
                             tt_schedule *schedule, tt_error *error);
/* Lines, comments and spacing make no difference to it. */
uint64_t tt_script_digest(const tt_script *script);

/* Gives an array by place, for the caller to free. For a link among a step's sources it has the
 * step that sends the message, or TT_NONE. `all` says whether each message has both its ends. */
uint32_t *tt_script_find_senders(const tt_script *script, bool in_place, bool *all);
/* Gives a step that has only scratch and links the position of the data that reaches it. */
tutti_status tt_script_find_positions(tt_script *script, tt_error *error);

/* The readers fill and check a script that has only its `source`. The first takes a file of either
 * format, with a zero after its last byte. */
tutti_status tt_script_parse(tt_script *script, const char *bytes, size_t size, tt_error *error);
tutti_status tt_script_read(tt_script *script, const char *text, tt_error *error);
tutti_status tt_script_read_msccl(tt_script *script, const char *text, tt_error *error);
