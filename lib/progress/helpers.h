/* A context's threads for the program's callbacks, which may block and so never run on the progress
 * thread. There are as many as have ever been busy at once. */
#pragma once

#include "ports/platform.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct tt_work {
    void (*run)(struct tt_work *work);
    struct tt_work *next;
} tt_work;

/* Work that runs one piece at a time, in order, and holds up no other strand. Zero it to start. */
typedef struct tt_strand {
    tt_work *first, *last;
    _Atomic bool busy; /* once this is false, no helper touches it */
    struct tt_strand *next;
} tt_strand;

/* Zero it to start. */
typedef struct tt_helpers {
    pthread_mutex_t lock;
    pthread_cond_t roused;
    TT_VECTOR(tt_thread) threads;
    size_t nbusy; /* strands */
    tt_strand *waiting;
    bool stopping;
} tt_helpers;

void tt_helpers_run(tt_helpers *helpers, tt_strand *strand, tt_work *work);
/* No strand is busy. */
void tt_helpers_stop(tt_helpers *helpers);
