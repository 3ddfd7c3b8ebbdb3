/* Collects all members' histories. */
#pragma once

#include "comm/comm.h"

tutti_status tt_dump(tutti_comm *comm, char *text, size_t capacity, tt_error *error);

/* On the control thread. */
void tt_dump_answer(tutti_comm *comm, tt_note *reply);
void tt_dump_hear(tutti_comm *comm, int rank, const tt_note *note);
