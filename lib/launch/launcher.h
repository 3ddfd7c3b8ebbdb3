/* What the launchers' variables say of this process. */
#pragma once

#include "ports/bootstrap.h"

typedef struct tt_launch {
    int rank, nranks;
    int device;           /* its turn among the devices of its host */
    const char *launcher; /* in words */

    /* The ways to meet, best first. A lone rank may have none. */
    bool pmix, pmi, one_host;
    char store[300];    /* torchrun's host:port, or empty */
    char endpoint[300]; /* where rank 0 can listen, or empty */
    const char *source; /* the variable that the endpoint is from */
    uint64_t job;       /* a hash of the variables that name the job; 0 if none does */
} tt_launch;

/* Only reads the environment. TUTTI_ERR_USAGE: no launcher made this process a rank. */
tutti_status tt_launch_read(tt_launch *launch, tt_error *error);
