/* A round of tagged messages among all ranks, with their contents checked. */
#pragma once

#include "support/ranks.h"

typedef struct message_round message_round;

/* All ranks pass the same seed. Some requests are under way on return, whatever it returns. */
tutti_status messages_start(const tt_rank *rank, uint64_t seed, message_round **made);
/* Completes the round if `status` is TUTTI_OK, and else cancels what is left. Frees it. */
tutti_status messages_finish(message_round *r, tutti_status status);
