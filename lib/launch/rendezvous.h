/* Brings the processes of a launcher's job to one meeting. */
#pragma once

#include "comm/comm.h"
#include "launch/launcher.h"

/* As tt_init_connect, for all the job's ranks, one call at a time. Of the venue only the interrupt
 * is given. */
tutti_status tt_launch_connect(tutti_comm *comm, const tt_launch *launch, tt_venue venue,
                               tt_error *error);
