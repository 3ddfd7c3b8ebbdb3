/* The answers to a question. A function that returns false has complained. */
#pragma once

#include "cli/sim/question.h"
#include "sim/model/prediction.h"

#include <jansson.h>

#define TT_GIBIBYTE (1024.0 * TT_MIB)

enum { TT_PICTURED_CASES = 8, TT_MAX_FAULTS = 8 };

typedef struct tt_answer {
    size_t bytes;
    const char *algorithm;
    bool missing;   /* its algorithm, which was one of all, cannot run the call */
    bool estimated; /* in whole or in part */
    double time_us, bound_us, compute_us, busbw_gbs;
    char bottleneck[TT_PART_NAME_BYTES]; /* a link; empty if none was used */
    double load;                         /* the share of the time that it was busy */
    int node;                            /* at an end of that link, or -1 */
    /* Over the seeds. The other fields are of the one with the median time. */
    int seed;
    double least_us, most_us;
    tt_prediction prediction; /* of a training step */
} tt_answer;

/* Why steps took their time. */
typedef struct tt_reasons {
    struct tt_stretch {
        char name[TT_GROUP_NAME_BYTES + 40]; /* such as "allreduce in data" */
        char link[TT_PART_NAME_BYTES];       /* that held it back; may be empty */
        double time_us;
    } path[TT_PATH_PARTS];
    size_t nstretches;
    struct tt_fault {
        char option[200]; /* as on the command line */
        double cost_us;   /* what it adds to `sound_us` when nothing else is wrong */
        bool slows;       /* it is a --slow, or a set that may have one */
    } faults[TT_MAX_FAULTS];
    size_t nfaults; /* the costliest first */
    double sound_us;
} tt_reasons;

typedef struct tt_case {
    char label[200]; /* what sets it apart */
    const char *topology, *algorithm, *values[TT_MAX_SWEEPS];
    bool unfused;
    int nnodes, nranks;
    tt_training training; /* with --model */
    tt_answer *answers;   /* for each size */
    tt_reasons reasons;   /* of the answer, if it has steps */
    /* Of the last answer, in the first cases, if a trace or report was asked for. */
    tt_scenario scenario;
    double *loads;
    tt_timeline *timeline;
} tt_case;

typedef struct tt_study {
    const tt_question *question;
    tt_case *cases;
    size_t ncases;
} tt_study;

/* cases.c: lists them, without answers. Free the study after a failure too. */
bool tt_study_plan(tt_study *study, const tt_question *question);
/* The question's scene with the case's topology and values. It points into `settings`. */
typedef char tt_case_settings[TT_MAX_SWEEPS + 1][1024];
bool tt_case_scene(const tt_question *question, const tt_case *c, int seed,
                   tt_case_settings settings, tt_scene *scene);

/* study.c */
bool tt_study_run(tt_study *study);
void tt_study_free(tt_study *study);

/* reasons.c: fills in the case's critical path, and the answer's bottleneck. */
void tt_explain(tt_case *c, const tt_workload *workload, const tt_outcome *outcome,
                tt_answer *answer);
/* Replays the workload without its faults, and with each alone. A slow link that costs time becomes
 * the answer's bottleneck. */
bool tt_weigh_faults(tt_case *c, const tt_scene *scene, tt_solos *solos,
                     const tt_workload *workload, const tt_outcome *outcome, tt_answer *answer);

/* print.c: the table, CSV or JSON. */
bool tt_study_print(const tt_study *study);
/* Such as "allreduce on 8 x dgx-h100, 64 ranks". */
void tt_study_title(const tt_study *study, char *text, size_t capacity);
/* Such as "--slow node1/nic.3=25% costs 912 ms: 9.3% more than with nothing wrong". */
void tt_describe_fault(const tt_reasons *reasons, size_t fault, char *text, size_t capacity);
bool tt_any_estimated(const tt_study *study);

/* rows.c: the JSON or CSV. */
bool tt_study_print_rows(const tt_study *study);

/* trace.c and report.c. They are for tt_write_out, and take a tt_study. */
bool tt_write_trace(FILE *file, const void *context);
bool tt_write_report(FILE *file, const void *context);

/* training.c: the question's job on the ranks of a scenario. */
tt_training tt_training_in(const tt_question *question, const tt_scenario *scenario,
                           tt_split split);
/* Sets the case's job, and builds its step. Free the workload after a failure too. */
tutti_status tt_case_training(const tt_question *question, tt_case *c, tt_workload *workload,
                              tt_error *error);
/* For tt_write_out. It takes a tt_case. */
bool tt_write_step(FILE *file, const void *context);

/* plan.c: in place of tt_study_plan and tt_study_run. */
bool tt_study_splits(tt_study *study, const tt_question *question);

/* prediction.c */
/* Such as "--tp 8 --pp 4", without what is the default. */
void tt_describe_split(const tt_split *split, char *text, size_t capacity);
bool tt_add_prediction(json_t *row, const tt_case *c);
void tt_print_misfits(const tt_study *study);
void tt_print_predictions(const tt_study *study);
void tt_write_misfits(FILE *file, const tt_study *study);
void tt_write_prediction(FILE *file, const tt_case *c);
