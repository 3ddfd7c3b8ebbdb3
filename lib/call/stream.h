/* A host stream is a queue of jobs. The job at its head hands its operations to their
 * communicators' workers, phase by phase, and whichever worker ends a phase starts the next. */
#pragma once

#include "call/operation.h"

typedef struct tt_job {
    struct tt_job *next;
    tutti_stream *stream;
    tutti_stream *entered; /* until it is submitted, what stands for `stream` if that is foreign */
    void (*retire)(struct tt_job *job); /* once it is over */
    void *context;
    tutti_callback *callback; /* in place of operations; it gets `context` */
    size_t count, begun, running;
    tt_operation operations[];
} tt_job;

struct tutti_stream {
    pthread_mutex_t lock;
    pthread_cond_t drained;
    tt_job *head, *tail;
    tt_error error;  /* the first since the last wait */
    tt_fence *fence; /* set if it stands for a place in a device's stream */
};

#define TT_STREAM_INIT                                                                             \
    ((tutti_stream){.lock = PTHREAD_MUTEX_INITIALIZER, .drained = PTHREAD_COND_INITIALIZER})

/* Room for `count` operations. Retiring it disposes of them and frees it. NULL without memory. */
tt_job *tt_job_create(size_t count);
/* Copies an operation into the job, where it takes its turn. Its worker must have started. */
void tt_job_add(tt_job *job, const tt_operation *operation);

/* A stream for one job with operations, which runs at the present end of a device's stream. It
 * frees itself after that job, or in tt_stream_leave if it gets none. */
tutti_status tt_stream_enter(tutti_stream **stream, tt_device *device, void *foreign,
                             tt_error *error);
void tt_stream_leave(tutti_stream *stream);

void tt_stream_submit(tutti_stream *stream, tt_job *job);
/* By a worker, for an operation that is over. */
void tt_stream_finish(tt_operation *operation);

/* Sets `*drained`, after waiting for that if asked. A drained stream hands over its error. */
tutti_status tt_stream_collect(tutti_stream *stream, bool wait, bool *drained, tt_error *error);
