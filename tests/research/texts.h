/* Schedules as text. What these return lasts until the test ends. */
#pragma once

#include "load/algorithm.h"
#include "save/save.h"
#include "schedule/rehearsal.h"
#include "toolkit/script/load.h"
#include "toolkit/script/script.h"

/* A file of tests/research/files. */
const char *sample(const char *name);
/* `old` must occur in the text. Only its first occurrence is replaced. */
const char *edited(const char *text, const char *old, const char *new);
/* The path of a new file. */
const char *file_with(const char *text);

/* Reads and proves a text, which errors call FILE. The caller frees the script either way. */
tutti_status admit(tt_script *script, const char *text, tt_error *error);
tt_verdict text_proves(const char *text);
void text_fails(const char *text, const char *explanation);

/* Runs a script on the executor, with ranks in place as far as it allows as `placement` says. */
outcome perform(const tt_script *script, uint64_t placement, uint64_t seed);

/* The caller frees it. NULL if the algorithm refuses. */
char *saved(const tt_algorithm *algorithm, tt_request request);
