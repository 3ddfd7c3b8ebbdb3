/* The topologies and workloads that come with Tutti. */
#pragma once

#include "base/error.h"

/* Finds the file of a shipped name. `kind` is "topologies" or "workloads", and `path` has PATH_MAX
 * bytes. */
tutti_status tt_find_shipped(const char *kind, const char *name, char *path, tt_error *error);
