/* Runs a fused call on the executor. The thread that has the links runs one panel's collective
 * after another. Where panels overlap, a second thread keeps the matrix library busy meanwhile. */
#pragma once

#include "call/operation.h"

/* One pass, once it is the operation's turn. */
tt_progress tt_pipeline_advance(tt_batch *batch, tt_operation *operation);
/* After a failure: waits until the matrix library has let go of the buffers. */
void tt_pipeline_stop(tt_batch *batch);
