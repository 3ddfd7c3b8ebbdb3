/* Words why a plan did not finish. */
#pragma once

#include "engine/plan.h"

/* `progress` is TT_FAULTED or TT_STALLED. Returns the error's status. */
tutti_status tt_explain_stall(const tt_plan *plan, tt_progress progress, const char *algorithm,
                              tt_error *error);
