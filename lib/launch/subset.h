/* How the first rank of a subset gives the others its id, without the parent's links. */
#pragma once

#include "comm/comm.h"

/* Waits for the id. */
tutti_status tt_summons_await(tutti_comm *comm, const int *ranks, int count, tutti_id *id,
                              tt_error *error);
/* Repeats it to the others until `child` has connected or failed. Fails if one of them is gone. */
tutti_status tt_summons_issue(tutti_comm *comm, const int *ranks, int count, const tutti_id *id,
                              const tutti_comm *child, tt_error *error);

void tt_summons_answer(tutti_comm *comm, const tt_note *note);
