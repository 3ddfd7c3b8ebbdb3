/* A caller's side of the protocol in invitation.h. */
#pragma once

#include "comm/comm.h"

/* The list has been checked, and has this rank. */
tutti_status tt_subset(tutti_comm *comm, const int *ranks, int count, tutti_comm **child,
                       tt_error *error);
