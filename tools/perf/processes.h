/* The processes of a run, and how one of them fails. They exchange their bookkeeping by send and
 * receive on a communicator of their own, so it never depends on the collective under test. */
#pragma once

#include <tutti.h>

typedef struct tt_process_info {
    int pid;
    char host[68];
} tt_process_info;

typedef struct tt_processes {
    tutti_comm *comm; /* NULL without a launcher */
    int index, count;
    int local_index;      /* among those of its host */
    tt_process_info *all; /* only process 0 has the others' */
} tt_processes;

/* These end the process with a complaint on any error, at once: its other threads may be waiting
 * for this one, and other processes see it go. */
void tt_require(tutti_status status);
void tt_require_none(const char *problem);                /* NULL for none */
void *tt_require_memory(size_t count, size_t item_bytes); /* from malloc */
_Noreturn void tt_give_up(void);

tt_processes tt_processes_join(double timeout);
/* Returns once all processes have got this far. */
void tt_processes_leave(tt_processes *processes);

/* Process 0 makes it, and all get it. */
tutti_id tt_processes_new_id(const tt_processes *processes);
/* For the programs of member.h, by a collective that is not the one under test. */
double tt_processes_largest(const tt_processes *processes, double value);
/* Each process has its own `bytes` at `data`. Process 0 gets the others' after its own. */
void tt_processes_gather(const tt_processes *processes, void *data, size_t bytes);
