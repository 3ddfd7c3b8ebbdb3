/* The tuning table, whose format docs/synthesis.md describes. */
#pragma once

#include "select/select.h"

/* Gives the table that TUTTI_TUNING names, or NULL without one. Like the schedule files that it
 * names, it stays for the life of the process, and is shared by all that load the same again. */
tutti_status tt_tuning_load(const tt_tuning **tuning, tt_error *error);
