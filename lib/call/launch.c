#include "call/launch.h"

#include "fault/failure.h"

enum { MOST_RUNNERS = 2 };

/* One that runs ahead comes first, since the other may block until that one's calls have started.
 */
static size_t find_runners(const tt_operation *operations, size_t count,
                           const tt_runner *runners[MOST_RUNNERS])
{
    const tt_runner *found[MOST_RUNNERS] = {NULL, NULL};
    for (size_t i = 0; i < count; i++) {
        const tt_runner *runner = operations[i].comm->calls->runner;
        tt_assert(!found[!runner->runs_ahead] || found[!runner->runs_ahead] == runner);
        found[!runner->runs_ahead] = runner;
    }
    runners[0] = found[0] ? found[0] : found[1];
    runners[1] = found[1];
    return (found[0] != NULL) + (found[1] != NULL);
}

tutti_status tt_group_launch(const tt_group *group, tt_error *error)
{
    const tt_runner *runners[MOST_RUNNERS];
    size_t count = find_runners(group->operations, group->count, runners), launched = 0;
    for (size_t r = 0; r < count; r++)
        TT_TRY(runners[r]->compile(group, error));
    tutti_status status = TUTTI_OK;
    while (launched < count && (status = runners[launched]->launch(group, error)) == TUTTI_OK)
        launched++;
    for (size_t r = 0; r < launched; r++) {
        tt_error later;
        if (runners[r]->finish && runners[r]->finish(group, &later) && status == TUTTI_OK)
            status = (*error = later).status;
    }
    return status;
}

tutti_status tt_graph_launch(tt_job *job, void *stream, tt_error *error)
{
    const tt_runner *runners[MOST_RUNNERS];
    if (find_runners(job->operations, job->count, runners) == 1 && runners[0]->replay)
        return runners[0]->replay(job, stream, error);
    tutti_status status = TUTTI_OK;
    tt_operation *next = job->operations, *end = next + job->count;
    for (tt_operation *first = next; first < end && status == TUTTI_OK; first = next) {
        do
            next->stream = stream;
        while (!next++->ends_phase);
        status = tt_group_launch(&(tt_group){first, (size_t)(next - first), true}, error);
        if (status != TUTTI_OK)
            tt_operations_break_off(first, next, end);
    }
    job->retire(job);
    return status;
}
