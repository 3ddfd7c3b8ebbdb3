/* A question to `tutti sim`. A function that returns false has complained. */
#pragma once

#include "cli/scene.h"
#include "load/algorithm.h"
#include "sim/workload/experts.h"

enum { TT_MAX_CASES = 1000, TT_MAX_SWEEPS = 8, TT_MAX_SEEDS = 1000, TT_MAX_RUNS = 10000 };

typedef struct tt_sweep {
    const char *path;
    tt_words values;
} tt_sweep;

/* Each topology, with each combination of swept values and each algorithm, is a case. */
typedef struct tt_question {
    tt_scene scene; /* all but the topology's name */
    tt_words topologies, algorithms;
    bool all_algorithms; /* so one that cannot run a call is no error */
    tt_sweep sweeps[TT_MAX_SWEEPS];
    size_t nsweeps;
    int nseeds;                        /* 0 leaves fabric.seed alone */
    const char *collective, *workload; /* one of them, as given */
    tt_collective call;                /* what the first stands for */
    double skew;                       /* 0 for a call without per-rank counts */
    tt_shape matmul; /* if it has an m, the workload, which is timed unfused and fused */
    bool routed;     /* the collective is a dispatch or a combine, of these: */
    tt_expert_question experts;
    size_t sizes[TT_MAX_SIZES], nsizes; /* a workload has one answer, of size 0 */
    tt_sim_request model;
    const char *trace, *report;
    bool json, csv;
    char command[1024];
} tt_question;

/* What the command line gave that only means something with the rest. NULL or 0 if absent. */
typedef struct tt_loose_options {
    const char *type;
    const char *expert_flag; /* the last of those that describe experts */
} tt_loose_options;

/* Checks that the options go together, and fills in what follows from them. */
bool tt_question_settle(tt_question *question, tt_loose_options loose);

bool tt_force_algorithm(const tt_question *question, const char *name, tt_forced *forced);

/* Whether an answer is of several steps, and so has a critical path. */
static inline bool tt_has_steps(const tt_question *question)
{
    return question->workload || question->routed;
}
