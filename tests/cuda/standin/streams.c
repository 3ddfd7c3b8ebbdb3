/* A stream is a thread. A graph is a list of work for each stream that was captured, with the
 * arguments as they were then. The legacy stream is one more stream of its context, and so is each
 * thread's default stream. */
#include "standin.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BRANCHES = 16 };

/* One record of an event. */
typedef struct mark {
    int references;
    bool reached;
    struct mark *replayed; /* in a graph: what stands for it in the launch that is being made */
} mark;

struct CUstream_st {
    CUcontext context;
    pthread_cond_t fed;
    struct CUgreenCtx_st *green;
    unsigned long long id;
    work *first, **end;
    bool destroyed;
    CUgraph capture;
    struct CUstream_st *next;
};

struct CUevent_st {
    CUcontext context;
    mark *latest;
    cuuint64_t capture_id; /* of the capture that it was last recorded in, or 0 */
};

struct CUuserObject_st {
    void *pointer;
    CUhostFn destroy;
    CUuserObject next;
};

struct CUgraph_st {
    CUuserObject objects;
    cuuint64_t id;
    int references;
    CUstreamCaptureMode mode;
    bool spoilt;
    int nbranches;
    struct {
        CUstream captured, runner;
        bool joined; /* to the first, after its last work */
        mark *newest;
    } branches[MAX_BRANCHES];
    work *first, **end;
};

static CUstream streams;

#define LOCKED(call)                                                                               \
    __extension__({                                                                                \
        pthread_mutex_lock(&big_lock);                                                             \
        CUresult locked = (call);                                                                  \
        pthread_mutex_unlock(&big_lock);                                                           \
        locked;                                                                                    \
    })

static void *make(size_t bytes)
{
    void *made = calloc(1, bytes);
    if (!made)
        die("out of memory");
    return made;
}

static mark *hold(mark *m)
{
    if (m)
        m->references++;
    return m;
}

static void drop(mark *m)
{
    if (m && --m->references == 0)
        free(m);
}

static CUresult release_graph(CUgraph graph);

static void perform(const work *w)
{
    while (w->kind == WAIT && w->mark && !w->mark->reached)
        pthread_cond_wait(&changed, &big_lock);
    if (w->kind == RECORD)
        w->mark->reached = true;
    if (w->kind == RELEASE)
        release_graph(w->graph);
    if (w->kind > FILL || w->context->trapped)
        return;
    pthread_mutex_unlock(&big_lock);
    if (w->kind == KERNEL)
        run_grid(w);
    else if (w->kind == COPY)
        memcpy(w->to, w->from, w->bytes);
    else if (w->kind == WAIT_FOR_VALUE)
        while (!w->context->trapped &&
               (int32_t)(__atomic_load_n((const uint32_t *)w->from, __ATOMIC_ACQUIRE) -
                         (uint32_t)w->value) < 0)
            usleep(100);
    else
        memset(w->to, w->value, w->bytes);
    pthread_mutex_lock(&big_lock);
}

static void *serve(void *argument)
{
    CUstream stream = argument;
    pthread_mutex_lock(&big_lock);
    while (stream->first || !stream->destroyed) {
        work *w = stream->first;
        if (!w) {
            pthread_cond_wait(&stream->fed, &big_lock);
            continue;
        }
        perform(w);
        if (!(stream->first = w->next))
            stream->end = &stream->first;
        stream->context->pending--;
        if (w->kind == RECORD || !stream->first)
            pthread_cond_broadcast(&changed);
        drop(w->mark);
        free(w);
    }
    pthread_mutex_unlock(&big_lock);
    free(stream);
    return NULL;
}

static CUresult create(CUcontext context, CUstream *made)
{
    static unsigned long long ids;
    CUstream stream = *made = make(sizeof *stream);
    *stream = (struct CUstream_st){context, PTHREAD_COND_INITIALIZER, .id = ids++,
                                   .end = &stream->first, .next = streams};
    streams = stream;
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, stream) != 0)
        die("cannot start a thread");
    pthread_detach(thread);
    return CUDA_SUCCESS;
}

static CUresult find(CUstream *stream)
{
    CUcontext context;
    if (!*stream || *stream == CU_STREAM_LEGACY) {
        TRY(current(&context));
        if (!context->legacy)
            create(context, &context->legacy);
        *stream = context->legacy;
    } else if (*stream == CU_STREAM_PER_THREAD) {
        static _Thread_local CUstream own[MAX_GPUS];
        TRY(current(&context));
        if (!own[context->gpu])
            create(context, &own[context->gpu]);
        *stream = own[context->gpu];
    }
    CUstream known = streams;
    while (known && known != *stream)
        known = known->next;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult destroy_stream(CUstream stream)
{
    REQUIRE(stream, INVALID_HANDLE);
    TRY(find(&stream));
    CUstream *link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    stream->destroyed = true;
    pthread_cond_signal(&stream->fed);
    return CUDA_SUCCESS;
}

static int branch_of(CUgraph graph, CUstream stream)
{
    int branch = 0;
    while (branch < graph->nbranches && graph->branches[branch].captured != stream)
        branch++;
    if (branch == MAX_BRANCHES)
        die("too many streams in one capture");
    graph->nbranches += branch == graph->nbranches;
    graph->branches[branch].captured = stream;
    stream->capture = graph;
    return branch;
}

/* A branch is joined once another waits for a record that follows all its work. */
static void capture(CUgraph graph, CUstream stream, work *w)
{
    w->branch = branch_of(graph, stream);
    for (int b = 0; b < graph->nbranches && w->kind == WAIT; b++)
        graph->branches[b].joined |= b != w->branch && graph->branches[b].newest == w->mark;
    graph->branches[w->branch].newest = w->kind == RECORD ? w->mark : NULL;
    graph->branches[w->branch].joined &= w->kind == RECORD;
    *graph->end = w;
    graph->end = &w->next;
}

static void push(CUstream stream, const work *item)
{
    work *w = memcpy(make(sizeof *w), item, sizeof *w);
    w->next = NULL;
    w->context = stream->context;
    hold(w->mark);
    if (stream->capture) {
        capture(stream->capture, stream, w);
        return;
    }
    *stream->end = w;
    stream->end = &w->next;
    stream->context->pending++;
    pthread_cond_signal(&stream->fed);
}

static CUresult spoil(CUgraph graph, CUresult result)
{
    graph->spoilt = true;
    return result;
}

static CUresult synchronize(CUstream stream)
{
    TRY(find(&stream));
    if (stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    while (stream->first)
        pthread_cond_wait(&changed, &big_lock);
    return stream->context->trapped ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

static CUresult enqueue(CUstream stream, const work *item, bool wait)
{
    TRY(find(&stream));
    REQUIRE(item->kind != KERNEL || !item->function->context ||
                (item->function->context == stream->context && !stream->green),
            INVALID_HANDLE);
    REQUIRE(!stream->context->trapped, LAUNCH_FAILED);
    TALLY(commands, 1);
    push(stream, item);
    return wait ? synchronize(stream) : CUDA_SUCCESS;
}

CUresult submit(CUstream stream, const work *item, bool wait)
{
    return LOCKED(enqueue(stream, item, wait));
}

void wait_until_idle(CUcontext context)
{
    pthread_mutex_lock(&big_lock);
    while (context->pending)
        pthread_cond_wait(&changed, &big_lock);
    pthread_mutex_unlock(&big_lock);
}

bool spoil_strict_captures(void)
{
    bool any = false;
    pthread_mutex_lock(&big_lock);
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture && stream->capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            any = stream->capture->spoilt = true;
    pthread_mutex_unlock(&big_lock);
    return any;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    CUcontext context;
    TRY(current(&context));
    /* A blocking stream would need the legacy stream's ties, which are not modelled. */
    REQUIRE(Flags == CU_STREAM_NON_BLOCKING, NOT_SUPPORTED);
    return LOCKED(create(context, phStream));
}

CUresult cuStreamDestroy(CUstream hStream)
{
    return LOCKED(destroy_stream(hStream));
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    TALLY(commands, 1);
    return LOCKED(synchronize(hStream));
}

static CUresult query(CUstream stream)
{
    TRY(find(&stream));
    REQUIRE(!stream->context->trapped, LAUNCH_FAILED);
    return stream->first ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    return LOCKED(query(hStream));
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId)
{
    TRY(LOCKED(find(&hStream)));
    *streamId = hStream->id;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12050
CUresult cuGreenCtxStreamCreate(CUstream *phStream, CUgreenCtx greenCtx, unsigned flags,
                                int priority)
{
    REQUIRE(flags == CU_STREAM_NON_BLOCKING && priority == 0, INVALID_VALUE);
    TRY(LOCKED(create(greenCtx->alias.primary, phStream)));
    (*phStream)->green = greenCtx;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream hStream, CUgreenCtx *phCtx)
{
    TRY(LOCKED(find(&hStream)));
    *phCtx = hStream->green;
    return CUDA_SUCCESS;
}
#endif

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    TRY(LOCKED(find(&hStream)));
    *pctx = hStream->green ? &hStream->green->alias : hStream->context;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    CUcontext context;
    TRY(current(&context));
    REQUIRE(!f->context || f->context == context, INVALID_HANDLE);
    REQUIRE(gridDimX > 0 && gridDimY * gridDimZ * blockDimY * blockDimZ == 1 &&
                blockDimX == BLOCK_THREADS && !sharedMemBytes && !extra,
            INVALID_VALUE);
    work launch = {KERNEL, .function = f, .blocks = gridDimX};
    TALLY(launches[f->number], 1);
    if (f->number < TT_CUDA_KINDS)
        __atomic_store_n(&tallies.blocks, gridDimX, __ATOMIC_RELAXED);
    memcpy(&launch.arguments, kernelParams[0], f->argument_bytes);
    return submit(hStream, &launch, false);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    CUcontext context;
    TRY(current(&context));
    REQUIRE(Flags == CU_EVENT_DISABLE_TIMING, NOT_SUPPORTED);
    *phEvent = make(sizeof **phEvent);
    (*phEvent)->context = context;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    pthread_mutex_lock(&big_lock);
    drop(hEvent->latest);
    pthread_mutex_unlock(&big_lock);
    free(hEvent);
    return CUDA_SUCCESS;
}

static CUresult record(CUevent event, CUstream stream, bool external)
{
    TRY(find(&stream));
    REQUIRE(event->context == stream->context, INVALID_HANDLE);
    REQUIRE(!external || stream->capture, ILLEGAL_STATE);
    if (external) {
        push(stream, &(work){RECORD_AT_REPLAY, .event = event});
        return CUDA_SUCCESS;
    }
    drop(event->latest);
    event->latest = hold(make(sizeof(mark)));
    event->capture_id = stream->capture ? stream->capture->id : 0;
    push(stream, &(work){RECORD, .mark = event->latest});
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent hEvent, CUstream hStream, unsigned flags)
{
    TALLY(commands, 1);
    return LOCKED(record(hEvent, hStream, flags == CU_EVENT_RECORD_EXTERNAL));
}

/* Waiting for a captured event draws a stream into that capture. */
static CUresult wait_for(CUevent event, CUstream stream, bool external)
{
    TRY(find(&stream));
    REQUIRE(!external || stream->capture, ILLEGAL_STATE);
    if (external) {
        push(stream, &(work){WAIT_AT_REPLAY, .event = event});
        return CUDA_SUCCESS;
    }
    CUstream origin = streams;
    while (origin && !(origin->capture && origin->capture->id == event->capture_id))
        origin = origin->next;
    REQUIRE(!event->capture_id || origin, CAPTURED_EVENT);
    if (stream->capture && (!origin || origin->capture != stream->capture))
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (origin && stream == stream->context->legacy)
        return spoil(origin->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (origin)
        branch_of(origin->capture, stream);
    push(stream, &(work){WAIT, .mark = event->latest});
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    TALLY(commands, 1);
    return LOCKED(wait_for(hEvent, hStream, Flags == CU_EVENT_WAIT_EXTERNAL));
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    CUcontext context;
    TRY(current_if_safe(&context));
    REQUIRE(!hEvent->capture_id, CAPTURED_EVENT);
    TALLY(commands, 1);
    pthread_mutex_lock(&big_lock);
    work wait = {WAIT, .mark = hold(hEvent->latest)};
    perform(&wait);
    drop(wait.mark);
    pthread_mutex_unlock(&big_lock);
    return context->trapped ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

static CUresult query_event(CUevent event)
{
    REQUIRE(!event->capture_id, CAPTURED_EVENT);
    REQUIRE(!event->context->trapped, LAUNCH_FAILED);
    return event->latest && !event->latest->reached ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    return LOCKED(query_event(hEvent));
}

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode)
{
    static cuuint64_t captures;
    TRY(find(&stream));
    REQUIRE(stream != stream->context->legacy, STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, ILLEGAL_STATE);
    CUgraph graph = make(sizeof *graph);
    *graph = (struct CUgraph_st){NULL, ++captures, 1, mode, .end = &graph->first};
    branch_of(graph, stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    return LOCKED(begin_capture(hStream, mode));
}

static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *graph)
{
    TRY(find(&stream));
    if (graph && stream->capture)
        *graph = stream->capture;
    *status = !stream->capture          ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *id = stream->capture ? stream->capture->id : UINT64_MAX;
    return CUDA_SUCCESS;
}

__attribute__((visibility("default"))) CUresult
cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                          CUgraph *graph, const CUgraphNode **dependencies, size_t *count);

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count)
{
    REQUIRE(!dependencies && !count, NOT_SUPPORTED);
    return LOCKED(describe_capture(stream, status, id, graph));
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    return LOCKED(describe_capture(hStream, captureStatus, &(cuuint64_t){0}, NULL));
}

static CUresult end_capture(CUstream stream, CUgraph *made)
{
    TRY(find(&stream));
    CUgraph graph = *made = stream->capture;
    REQUIRE(graph && graph->branches[0].captured == stream, STREAM_CAPTURE_UNMATCHED);
    bool joined = true;
    for (int b = 0; b < graph->nbranches; b++) {
        graph->branches[b].captured->capture = NULL;
        joined &= b == 0 || graph->branches[b].joined;
        create(graph->branches[b].captured->context, &graph->branches[b].runner);
    }
    REQUIRE(!graph->spoilt, STREAM_CAPTURE_INVALIDATED);
    return joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    return LOCKED(end_capture(hStream, phGraph));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    REQUIRE(flags == 0, NOT_SUPPORTED);
    hGraph->references++;
    *phGraphExec = (CUgraphExec)hGraph;
    return CUDA_SUCCESS;
}

static CUresult replay(CUgraph graph, CUstream stream)
{
    TRY(find(&stream));
    REQUIRE(!stream->capture, NOT_SUPPORTED);
    for (const work *w = graph->first; w; w = w->next) {
        CUstream runner = w->branch ? graph->branches[w->branch].runner : stream;
        work copy = *w;
        if (w->kind == RECORD) {
            drop(w->mark->replayed);
            w->mark->replayed = hold(make(sizeof(mark)));
        }
        copy.mark = w->mark ? w->mark->replayed : NULL;
        if (w->kind == RECORD_AT_REPLAY || w->kind == WAIT_AT_REPLAY)
            TRY((w->kind == WAIT_AT_REPLAY ? wait_for : record)(w->event, runner, false));
        else
            push(runner, &copy);
    }
    graph->references++;
    push(stream, &(work){RELEASE, .graph = graph});
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    return LOCKED(replay((CUgraph)hGraphExec, hStream));
}

/* On a thread of the driver's, which has no context. */
static void *destroy_objects(void *first)
{
    for (CUuserObject object = first, next; object; object = next) {
        next = object->next;
        object->destroy(object->pointer);
        free(object);
    }
    return NULL;
}

static CUresult release_graph(CUgraph graph)
{
    if (--graph->references > 0)
        return CUDA_SUCCESS;
    for (work *w; (w = graph->first); free(w)) {
        graph->first = w->next;
        if (w->kind == RECORD)
            drop(w->mark->replayed);
        drop(w->mark);
    }
    for (int b = 0; b < graph->nbranches; b++)
        destroy_stream(graph->branches[b].runner);
    pthread_t thread;
    if (graph->objects && (pthread_create(&thread, NULL, destroy_objects, graph->objects) != 0 ||
                           pthread_detach(thread) != 0))
        die("cannot start a thread");
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned initialRefcount, unsigned flags)
{
    REQUIRE(initialRefcount == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    *object_out = make(sizeof **object_out);
    **object_out = (struct CUuserObject_st){ptr, destroy, NULL};
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count)
{
    REQUIRE(count == 1, INVALID_VALUE);
    destroy_objects(object);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    REQUIRE(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, NOT_SUPPORTED);
    pthread_mutex_lock(&big_lock);
    object->next = graph->objects;
    graph->objects = object;
    pthread_mutex_unlock(&big_lock);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    return LOCKED(release_graph(hGraph));
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return LOCKED(release_graph((CUgraph)hGraphExec));
}
