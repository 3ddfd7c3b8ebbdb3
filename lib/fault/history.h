/* What each rank has been doing, in words for a person who looks at a stuck or failed job. */
#pragma once

#include "comm/comm.h"

tutti_status tt_history_dump(tutti_comm *comm, char *text, size_t capacity, tt_error *error);
/* Prints the failure and this rank's own history. */
void tt_history_log(tutti_comm *comm);

void tt_history_answer(tutti_comm *comm, tt_note *reply);
void tt_history_hear(tutti_comm *comm, int rank, const tt_note *note);
