/* What a process or a job may leave behind. */
#pragma once

#include "support/ranks.h"

typedef struct tt_holdings {
    int descriptors, threads, shared_mappings;
} tt_holdings;

tt_holdings tt_holdings_now(void);
/* The same after a communicator's life, since the control thread and its sockets stay. */
tt_holdings tt_holdings_at_rest(const tt_rank *self);
/* Inside a body: this process holds no more than it did, once the last notes are answered. */
void tt_check_holdings(tt_holdings before);

/* Gives this process's jobs an empty working and temporary folder, and as root an empty /dev/shm
 * and System V namespace too. */
void tt_files_isolate(void);
/* Returns NULL, or which of those is no longer empty. */
const char *tt_files_left(void);
/* Removes the folder. */
void tt_files_release(void);
