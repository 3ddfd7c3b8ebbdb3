/* A graph is a list of prepared operations. A launch copies them into a job, which is kept for the
 * next, so a new job is allocated only while more launches are queued than ever before. */
#include "api/caller.h"
#include "api/routings.h"
#include "call/launch.h"

struct tutti_graph {
    pthread_mutex_t lock;
    size_t references; /* the user's, and one for each queued launch */
    tt_job *spares;
    size_t count;
    tt_operation operations[];
};

static void dispose(tt_operation *operation)
{
    tutti_comm *comm = operation->comm;
    pthread_mutex_lock(&comm->lock);
    if (comm->destroyed)
        operation->plan = NULL;
    tt_operation_dispose(operation);
    pthread_mutex_unlock(&comm->lock);
    tt_comm_unreference(comm);
}

/* `spare` may be NULL. */
static void unreference(tutti_graph *graph, tt_job *spare)
{
    pthread_mutex_lock(&graph->lock);
    if (spare) {
        spare->next = graph->spares;
        graph->spares = spare;
    }
    bool last = --graph->references == 0;
    pthread_mutex_unlock(&graph->lock);
    if (!last)
        return;
    for (size_t i = 0; i < graph->count; i++)
        dispose(&graph->operations[i]);
    while ((spare = graph->spares)) {
        graph->spares = spare->next;
        free(spare);
    }
    pthread_mutex_destroy(&graph->lock);
    free(graph);
}

static void retire(tt_job *job)
{
    unreference(job->context, job);
}

static tt_job *take_job(tutti_graph *graph)
{
    pthread_mutex_lock(&graph->lock);
    tt_job *job = graph->spares;
    if (job)
        graph->spares = job->next;
    else
        job = tt_job_create(graph->count);
    if (job) {
        *job = (tt_job){.retire = retire, .context = graph};
        graph->references++;
    }
    pthread_mutex_unlock(&graph->lock);
    return job;
}

tutti_status tutti_graph_begin(void)
{
    tt_caller *caller = tt_this_caller();
    if (tt_caller_collects(caller))
        return tt_fail(&caller->error, TUTTI_ERR_USAGE, "tutti_graph_begin: this thread has %s",
                       caller->capturing ? "begun a graph already" : "an unclosed group");
    caller->capturing = true;
    return TUTTI_OK;
}

/* Takes over the captured operations. */
static tutti_status make_graph(tt_caller *caller, tutti_graph **made)
{
    size_t count = caller->operations.count;
    tutti_graph *graph = malloc(sizeof *graph + count * sizeof(tt_operation));
    tt_job *job = tt_job_create(count);
    if (!graph || !job) {
        free(graph);
        free(job);
        return tt_fail_memory(&caller->error);
    }
    *graph = (tutti_graph){PTHREAD_MUTEX_INITIALIZER, 1, job, count};
    for (size_t i = 0; i < count; i++) {
        tt_operation *operation = &caller->operations.items[i];
        if (operation->comm->queued == 0)
            tt_operation_equip(operation);
        operation->comm->references++;
        graph->operations[i] = *operation;
        operation->holds = false;
    }
    *made = graph;
    return TUTTI_OK;
}

tutti_status tutti_graph_end(tutti_graph **graph)
{
    tt_caller *caller = tt_this_caller();
    if (graph)
        *graph = NULL;
    if (!caller->capturing)
        return tt_fail(&caller->error, TUTTI_ERR_USAGE, "tutti_graph_end has no tutti_graph_begin");
    tutti_status status = caller->group_error.status;
    if (caller->depth > 0)
        status = tt_fail(&caller->error, TUTTI_ERR_USAGE,
                         "the graph was dropped: it has an unclosed group");
    else if (status != TUTTI_OK)
        tt_error_set(&caller->error, status, "the graph was dropped: %s", caller->group_error.text);
    else if (!graph)
        status = tt_fail(&caller->error, TUTTI_ERR_ARGUMENT, "the place for the graph is NULL");
    else
        status = make_graph(caller, graph);
    caller->capturing = false;
    caller->depth = 0;
    tt_group_clear(caller);
    return status;
}

static tutti_status launch(tt_caller *caller, tutti_graph *graph, tutti_stream *stream)
{
    if (graph->count == 0)
        return stream ? tt_check_stream(NULL, stream, &caller->error) : TUTTI_OK;
    for (size_t i = 0; stream && i < graph->count; i++)
        if (i == 0 || graph->operations[i].comm != graph->operations[i - 1].comm)
            TT_TRY(tt_check_stream(graph->operations[i].comm, stream, &caller->error));
    tt_job *job = take_job(graph);
    if (!job)
        return tt_fail_memory(&caller->error);
    /* The graph outlives the job, and keeps holding the plans. */
    for (job->count = 0; job->count < graph->count; job->count++) {
        job->operations[job->count] = graph->operations[job->count];
        job->operations[job->count].holds = false;
    }
    tutti_status status = tt_routings_bind(job->operations, job->count, &caller->error);
    if (status == TUTTI_OK)
        status = tt_graph_launch(job, stream, &caller->error);
    else
        retire(job);
    tt_routings_settle(graph->operations, graph->count, status == TUTTI_OK);
    return status;
}

static tutti_status check_launch(tt_caller *caller, const tutti_graph *graph, const void *stream)
{
    if (!graph)
        return tt_fail(&caller->error, TUTTI_ERR_ARGUMENT, "the graph is NULL");
    if (tt_caller_collects(caller))
        return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                       "a graph cannot be launched inside an unclosed group or graph");
    return stream ? TUTTI_OK : tt_caller_may_block(caller, "a launch without a stream");
}

tutti_status tutti_graph_launch(tutti_graph *graph, void *stream)
{
    tt_caller *caller = tt_this_caller();
    tutti_status status = check_launch(caller, graph, stream);
    if (status != TUTTI_OK)
        return tt_caller_report(caller, NULL);
    size_t entered = 0;
    while (entered < graph->count &&
           (status = tt_caller_enter(caller, graph->operations[entered].comm)) == TUTTI_OK)
        entered++;
    if (status == TUTTI_OK)
        status = launch(caller, graph, stream);
    while (entered > 0)
        tt_caller_leave(graph->operations[--entered].comm);
    return status;
}

tutti_status tutti_graph_destroy(tutti_graph *graph)
{
    if (graph)
        unreference(graph, NULL);
    return TUTTI_OK;
}
