/* A caller's side of the protocol in vote.h. */
#pragma once

#include "comm/comm.h"

tutti_status tt_shrink(tutti_comm *comm, tutti_comm **child, tt_error *error);
