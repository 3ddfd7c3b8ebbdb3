/* Makes a task of a batch, whatever its runner. */
#pragma once

#include "call/runner.h"

void tt_batch_init(tt_batch *batch, tutti_comm *comm, bool in_background);
