/* The part of `tutti sim` and `tutti plan` that is about a model. A function that returns false has
 * complained. */
#pragma once

#include "cli/sim/study.h"

#include <jansson.h>

#define TT_GIBIBYTE (1024.0 * TT_MIB)

/* What getopt_long returns for the options of a training job. */
enum {
    TT_MODEL_OPTION = TT_CHANGE_OPTION + TT_CHANGES,
    TT_SEQ_OPTION,
    TT_BATCH_OPTION,
    TT_MICRO_BATCH_OPTION,
    TT_TP_OPTION,
    TT_PP_OPTION,
    TT_VP_OPTION,
    TT_CP_OPTION,
    TT_EP_OPTION,
    TT_FSDP_OPTION,
    TT_PRECISION_OPTION,
    TT_RECOMPUTE_OPTION,
    TT_SAVE_OPTION,
    TT_BEST_OPTION
};

/* training.c */
bool tt_training_option(tt_question *question, tt_loose_options *loose, int option);
/* Reads the model, which from here on is the workload. */
bool tt_settle_training(tt_question *question);
/* The question's job on the ranks of a scenario. */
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
