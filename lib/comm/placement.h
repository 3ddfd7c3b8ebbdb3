/* Gives a communicator's selector its topology: the user's file, or else what the context found out
 * about its peers' hosts. All members draw the same from it, with no word between them. */
#pragma once

#include "comm/comm.h"

tutti_status tt_comm_survey(tutti_comm *comm, tt_error *error);
