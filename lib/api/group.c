#include "api/caller.h"
#include "call/record.h"
#include "fault/failure.h"

tutti_status tt_group_add(tt_caller *caller, const tt_operation *operation)
{
    if (!TT_PUSH(caller->operations, *operation)) {
        free(operation->call.extras);
        return tt_fail_memory(&caller->error);
    }
    if (operation->plan)
        operation->plan->holders++;
    operation->comm->uses++;
    return TUTTI_OK;
}

static void drop(const tt_operation *operation)
{
    tt_operation_dispose(operation);
    tt_caller_leave(operation->comm);
}

void tt_group_clear(tt_caller *caller)
{
    for (size_t i = 0; i < caller->operations.count; i++)
        drop(&caller->operations.items[i]);
    for (size_t i = 0; i < caller->inits.count; i++)
        free(caller->inits.items[i].cards);
    if (caller->splits.count > 0)
        tt_splits_start(caller->splits.items, caller->splits.count, TUTTI_ERR_USAGE, NULL);
    caller->operations.count = caller->inits.count = caller->splits.count = caller->captured = 0;
    caller->group_error.status = TUTTI_OK;
}

static bool lacks_partner(const tt_operation *operation)
{
    return operation->stage == TT_QUEUED && !operation->plan;
}

/* The k-th send to oneself goes with the k-th receive. */
static tutti_status pair_one(tt_operation *first, const tt_operation *end, tt_error *error)
{
    tt_operation *other = first + 1;
    while (other < end &&
           !(lacks_partner(other) && other->comm == first->comm &&
             other->collective != first->collective && other->stream == first->stream))
        other++;
    bool sends = first->collective == TT_SEND;
    if (other == end)
        return tt_fail(error, TUTTI_ERR_USAGE,
                       "a %s of rank %d with itself needs its %s in the same group and stream",
                       sends ? "send" : "recv", first->comm->rank, sends ? "recv" : "send");
    tt_operation *receive = sends ? other : first;
    tutti_status status = tt_operation_pair(sends ? first : other, receive, error);
    if (status == TUTTI_OK)
        receive->plan->holders++;
    if (status == TUTTI_ERR_MISMATCH)
        tt_comm_fail(first->comm, error);
    return status;
}

/* Pairs the open group's sends to oneself, and drops them, since their receives do the copying. */
static tutti_status pair_all(tt_caller *caller)
{
    tt_operation *operations = caller->operations.items;
    size_t count = caller->operations.count, kept = caller->captured;
    for (size_t i = caller->captured; i < count; i++)
        if (lacks_partner(&operations[i]) &&
            pair_one(&operations[i], operations + count, &caller->error) != TUTTI_OK)
            return tt_caller_report(caller, operations[i].comm);
    for (size_t i = caller->captured; i < count; i++) {
        if (operations[i].stage == TT_OVER)
            drop(&operations[i]);
        else if (kept++ != i)
            operations[kept - 1] = operations[i];
    }
    caller->operations.count = kept;
    return TUTTI_OK;
}

/* Each init blocks until its peers come, so they run side by side. */
static void start_inits(tt_caller *caller, bool splits)
{
    for (size_t i = 0; i < caller->inits.count; i++) {
        tt_pending_init *init = &caller->inits.items[i];
        if (!init->launched && init->splits == splits && (!splits || tt_pending_init_resolve(init)))
            init->threaded =
                tt_thread_start(&init->thread, tt_pending_init_run, init, &init->error) == TUTTI_OK;
    }
}

/* A split needs its parent's allgather first. A launcher's inits are told apart by their order, so
 * they run on this thread. */
static tutti_status run_with_inits(tt_caller *caller)
{
    tt_pending_init *inits = caller->inits.items;
    start_inits(caller, false);
    for (size_t i = 0; i < caller->inits.count; i++)
        if (inits[i].launched)
            tt_pending_init_run(&inits[i]);
    tutti_status status =
        tt_group_launch(caller, caller->operations.items, caller->operations.count);
    if (status == TUTTI_OK)
        start_inits(caller, true);
    for (size_t i = 0; i < caller->inits.count; i++) {
        if (inits[i].threaded)
            tt_thread_join(inits[i].thread);
        *inits[i].destination = inits[i].made;
        if (status == TUTTI_OK && !inits[i].made && inits[i].error.status != TUTTI_OK) {
            caller->error = inits[i].error;
            status = caller->error.status;
        }
    }
    return status;
}

static tutti_status end_outermost(tt_caller *caller)
{
    if (caller->group_error.status != TUTTI_OK) {
        tt_error_set(&caller->error, caller->group_error.status, "the group did not run: %s",
                     caller->group_error.text);
        return caller->error.status;
    }
    TT_TRY(pair_all(caller));
    if (caller->inits.count > 0)
        return run_with_inits(caller);
    if (!caller->capturing)
        return tt_group_launch(caller, caller->operations.items, caller->operations.count);
    caller->captured = caller->operations.count;
    if (caller->captured > 0)
        caller->operations.items[caller->captured - 1].ends_phase = true;
    return TUTTI_OK;
}

__attribute__((cold, noinline)) static tutti_status end_recorded(tt_caller *caller)
{
    double began = tt_now();
    tutti_status status = end_outermost(caller);
    caller->recorded_in_group = false;
    for (size_t i = 0; i < caller->operations.count; i++)
        tt_record_group_end(caller->operations.items[i].comm, began);
    return status;
}

/* A thread that ends with its group open must not keep the communicators from others. */
void tt_caller_reset(void *argument)
{
    tt_caller *caller = argument;
    tt_group_clear(caller);
    free(caller->operations.items);
    free(caller->inits.items);
    free(caller->splits.items);
    *caller = (tt_caller){0};
}

static pthread_key_t thread_key;

static void make_thread_key(void)
{
    pthread_key_create(&thread_key, tt_caller_reset);
}

tutti_status tutti_group_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    tt_caller *caller = tt_this_caller();
    if (!caller->has_grouped) {
        pthread_once(&once, make_thread_key);
        caller->has_grouped = pthread_setspecific(thread_key, caller) == 0;
    }
    caller->depth++;
    return TUTTI_OK;
}

/* The group's other calls give up their communicators first. */
static tutti_status end_with_splits(tt_caller *caller, tutti_status status)
{
    size_t count = caller->splits.count;
    caller->splits.count = 0;
    tt_group_clear(caller);
    return tt_splits_start(caller->splits.items, count, status, &caller->error);
}

tutti_status tutti_group_end(void)
{
    tt_caller *caller = tt_this_caller();
    if (caller->depth == 0)
        return tt_fail(&caller->error, TUTTI_ERR_USAGE, "tutti_group_end has no tutti_group_start");
    if (--caller->depth > 0)
        return TUTTI_OK;
    tutti_status status =
        TT_UNLIKELY(caller->recorded_in_group) ? end_recorded(caller) : end_outermost(caller);
    if (TT_UNLIKELY(caller->splits.count > 0))
        return end_with_splits(caller, status);
    if (!caller->capturing)
        tt_group_clear(caller);
    return status;
}

tutti_status tt_group_close(tutti_status status)
{
    tt_caller *caller = tt_this_caller();
    if (status == TUTTI_OK)
        return tutti_group_end();
    tt_caller_report(caller, NULL);
    if (--caller->depth == 0 && !caller->capturing)
        tt_group_clear(caller);
    return status;
}
