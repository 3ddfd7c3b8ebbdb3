#pragma once

#include "comm/comm.h"

/* A member's part in making a communicator of `nranks`. `id` is NULL if another member has it. */
tutti_status tt_grow(tutti_comm *comm, const tutti_id *id, int nranks, const tt_settings *settings,
                     tutti_comm **child, tt_error *error);
