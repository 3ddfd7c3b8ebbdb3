/* Bodies for any devices. */
#pragma once

#include "support/ranks.h"

void tt_access_windows_in_streams(tt_rank *self);
/* For two ranks and a short timeout. */
void tt_wait_for_a_silent_rank(tt_rank *self);
