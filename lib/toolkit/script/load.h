/* Algorithms from outside the library: schedule files, MSCCL's XML and plug-ins. docs/schedules.md
 * has the formats. Nothing that is loaded gives out a schedule before it has been proved. */
#pragma once

#include "toolkit/verify/ensemble.h"
#include "toolkit/verify/verify.h"

/* Reads a schedule file or opens a plug-in. What it loads stays for the life of the process, and is
 * shared by all that load the same again. Any thread may call it. */
tutti_status tt_script_load(const char *path, bool is_plugin, const tt_algorithm **algorithm,
                            tt_error *error);

/* As tt_ensemble_build, and proves the ensemble unless that was done when it was loaded. The
 * request needs a layout. */
tutti_status tt_algorithm_prove(const tt_algorithm *algorithm, tt_request request,
                                tt_ensemble *ensemble, tt_verdict *verdict, tt_error *error);
