/* Traces of PyTorch's profiler, as a workload. docs/traces.md says what is made of them. */
#pragma once

#include "sim/workload/workload.h"

/* Whether the path is a trace, or a folder with one. */
bool tt_trace_found(const char *path);

/* Fills an empty workload, for a job of up to `nranks`. */
tutti_status tt_trace_load(tt_workload *workload, const char *path, int nranks, tt_error *error);
