/* Turns per-rank counts into a table of blocks. */
#pragma once

#include "call/arguments.h"
#include "ports/call.h"

/* Checks them, and fills in the call's extras and signature. */
tutti_status tt_uneven_prepare(tt_call *call, const tutti_comm *comm, const tt_arguments *arguments,
                               tt_buffers *buffers, tt_error *error);
