/* The algorithms that a user forces. */
#pragma once

#include "select/select.h"

/* Reads a list such as "allreduce:ring,tree". `source` names it in an error. */
tutti_status tt_forced_parse(tt_forced *forced, const char *list, const char *source,
                             tt_error *error);
