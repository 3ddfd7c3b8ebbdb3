/* A trace's JSON, gzipped or not, one event at a time. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

typedef struct tt_trace_visitor {
    void *context;
    /* Both borrow the value. All its numbers are reals. */
    tutti_status (*event)(void *context, json_t *event, size_t line);
    tutti_status (*job)(void *context, json_t *distributed_info, size_t line);
} tt_trace_visitor;

/* Goes by how the file begins, since a workload may be JSON too. */
bool tt_is_trace_file(const char *path);

/* Refuses a file that is too large or cut short, many times faster than parsing it would. */
tutti_status tt_trace_file_check(const char *path, tt_error *error);

tutti_status tt_trace_file_visit(const char *path, tt_trace_visitor visitor, tt_error *error);
