/* The schedule that a command line names. A function that returns false has complained. */
#pragma once

#include "base/util.h"
#include "load/algorithm.h"
#include "toolkit/script/load.h"

#include <getopt.h>

typedef struct tt_subject {
    const char *name;
    tt_collective collective;
    bool collective_given;
    int nranks, nnodes, channels, root_given; /* 0, or as given; the last is the root plus one */

    /* tt_subject_prove fills these in. */
    tt_node_layout layout;
    const tt_algorithm *algorithm;
    tt_request request;
    tt_ensemble ensemble;
    tt_verdict verdict;
} tt_subject;

#define TT_SUBJECT_HELP                                                                            \
    "SCHEDULE is a schedule file, MSCCL's XML, a plug-in's .so file, or a name from tutti info "   \
    "or\n"                                                                                         \
    "TUTTI_PLUGINS. A file says what it is for. For the others:\n"                                 \
    "  --collective C  by default the first that it has, as a rule allreduce\n"                    \
    "  --ranks N       8 by default\n"                                                             \
    "  --nodes N       the ranks fill this many nodes in order; 1 by default\n"                    \
    "  --root R        0 by default\n"                                                             \
    "  --channels N    parallel copies of a built-in algorithm; 1 by default\n\n"

/* clang-format off */
#define TT_SUBJECT_OPTIONS                                                                         \
    {"collective", required_argument, NULL, 'C'}, {"ranks", required_argument, NULL, 'n'},         \
    {"nodes", required_argument, NULL, 'N'}, {"root", required_argument, NULL, 'r'},               \
    {"channels", required_argument, NULL, 'c'}
/* clang-format on */

/* Takes one of those options, and refuses any other. */
bool tt_subject_option(tt_subject *subject, int option);
/* Takes the last operand. */
bool tt_subject_operand(tt_subject *subject, int count, char **operands);

/* The caller frees the subject either way. */
tutti_status tt_subject_prove(tt_subject *subject, tt_error *error);
void tt_subject_free(tt_subject *subject);

/* Such as "reduce to rank 0 on 8 ranks, in and out of place". */
void tt_subject_describe(const tt_subject *subject, char *text, size_t capacity);
