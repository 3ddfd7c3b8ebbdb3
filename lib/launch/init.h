/* Makes the first communicator of a family, and its context. */
#pragma once

#include "comm/comm.h"

/* One that has yet to connect, or NULL. */
tutti_comm *tt_init_begin(int nranks, int rank, const tt_settings *settings);
/* Blocks until all ranks are in. A lone rank may have no venue. After an error, all that is left to
 * do is tt_comm_close. */
tutti_status tt_init_connect(tutti_comm *comm, const tt_venue *venue, tt_error *error);
