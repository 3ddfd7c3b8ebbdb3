#include "api/caller.h"
#include "api/routings.h"
#include "call/launch.h"
#include "call/record.h"
#include "fault/failure.h"

tutti_status tt_group_keep(tt_caller *caller, tt_operation *operation)
{
    tt_operation_hold(operation);
    if (!TT_PUSH(caller->operations, *operation)) {
        tt_operation_dispose(operation);
        return tt_fail_memory(&caller->error);
    }
    caller->unpaired += operation->stage == TT_UNPAIRED;
    operation->comm->uses++;
    return TUTTI_OK;
}

tutti_status tt_group_add(tt_caller *caller, tt_operation *operation)
{
    if (caller->exchange.comm && tt_caller_convert_exchange(caller) != TUTTI_OK) {
        free(operation->call.extras);
        return caller->error.status;
    }
    return tt_group_keep(caller, operation);
}

static void drop(tt_operation *operation)
{
    tt_operation_dispose(operation);
    tt_caller_leave(operation->comm);
}

void tt_group_clear(tt_caller *caller)
{
    if (caller->exchange.comm)
        tt_caller_drop_exchange(caller);
    for (size_t i = 0; i < caller->operations.count; i++)
        drop(&caller->operations.items[i]);
    for (size_t i = 0; i < caller->splits.count; i++)
        free(caller->splits.items[i].cards);
    if (caller->background_splits.count > 0)
        tt_splits_start(caller->background_splits.items, caller->background_splits.count,
                        TUTTI_ERR_USAGE, NULL);
    caller->operations.count = caller->captured = caller->unpaired = 0;
    caller->inits.count = caller->splits.count = caller->background_splits.count = 0;
    caller->group_error.status = TUTTI_OK;
}

static int by_pair(const tt_operation *a, const tt_operation *b)
{
    if (a->comm != b->comm)
        return TT_COMPARE((uintptr_t)a->comm, (uintptr_t)b->comm);
    return TT_COMPARE((uintptr_t)a->stream, (uintptr_t)b->stream);
}

static int by_pair_and_order(const void *a, const void *b)
{
    const tt_operation *left = *(tt_operation *const *)a, *right = *(tt_operation *const *)b;
    return by_pair(left, right) ? by_pair(left, right) : TT_COMPARE(left, right);
}

/* The k-th send to oneself in a stream goes with the k-th receive. */
static tutti_status pair_sorted(tt_caller *caller, tt_operation **sorted)
{
    tt_operation **end = sorted + caller->unpaired, **other = sorted;
    for (tt_operation **first = sorted; first < end; first++) {
        tt_operation *one = *first;
        if (one->stage != TT_UNPAIRED)
            continue;
        other = TT_MAX(other, first + 1);
        while (other < end && by_pair(*other, one) == 0 &&
               ((*other)->stage != TT_UNPAIRED || (*other)->collective == one->collective))
            other++;
        bool sends = one->collective == TT_SEND;
        tutti_status status =
            other == end || by_pair(*other, one) != 0
                ? tt_fail(&caller->error, TUTTI_ERR_USAGE,
                          "a %s of rank %d with itself needs its %s in the same group and stream",
                          sends ? "send" : "recv", one->comm->rank, sends ? "recv" : "send")
                : tt_operation_pair(sends ? one : *other, sends ? *other : one, &caller->error);
        if (status == TUTTI_ERR_MISMATCH) {
            tt_comm_fail(one->comm, &caller->error);
            tt_comm_has_announced(one->comm, true);
        }
        if (status != TUTTI_OK)
            return tt_caller_report(caller, one->comm);
    }
    return TUTTI_OK;
}

/* Pairs the open group's sends to oneself, and drops them, since their receives do the copying. */
static tutti_status pair_all(tt_caller *caller)
{
    tt_operation *operations = caller->operations.items;
    tt_operation **sorted = malloc(caller->unpaired * sizeof(tt_operation *));
    if (!sorted)
        return tt_fail_memory(&caller->error);
    size_t count = caller->operations.count, kept = caller->captured, found = 0;
    for (size_t i = caller->captured; i < count; i++)
        if (operations[i].stage == TT_UNPAIRED)
            sorted[found++] = &operations[i];
    tt_assert(found == caller->unpaired);
    qsort(sorted, found, sizeof(tt_operation *), by_pair_and_order);
    tutti_status status = pair_sorted(caller, sorted);
    free(sorted);
    TT_TRY(status);
    for (size_t i = caller->captured; i < count; i++) {
        if (operations[i].stage == TT_OVER)
            drop(&operations[i]);
        else if (kept++ != i)
            operations[kept - 1] = operations[i];
    }
    caller->operations.count = kept;
    caller->unpaired = 0;
    return TUTTI_OK;
}

static tutti_status launch(tt_caller *caller)
{
    tt_group group = {caller->operations.items, caller->operations.count, !caller->in_callback};
    tutti_status status = tt_routings_bind(group.operations, group.count, &caller->error);
    if (status == TUTTI_OK)
        status = tt_group_launch(&group, &caller->error);
    tt_routings_settle(group.operations, group.count, status == TUTTI_OK);
    return status;
}

/* Each init blocks until its peers come, so they run side by side. A launcher's inits are told
 * apart by their order, so they run on this thread. */
static tutti_status launch_with_communicators(tt_caller *caller)
{
    tt_pending_init *inits = caller->inits.items;
    for (size_t i = 0; i < caller->inits.count; i++)
        inits[i].threaded =
            !inits[i].launched &&
            !tt_thread_start(&inits[i].thread, tt_pending_init_run, &inits[i], &inits[i].error);
    for (size_t i = 0; i < caller->inits.count; i++)
        if (inits[i].launched)
            tt_pending_init_run(&inits[i]);
    tutti_status status =
        tt_splits_open(caller->splits.items, caller->splits.count, &caller->error);
    if (status == TUTTI_OK)
        status = launch(caller);
    status = tt_splits_finish(caller->splits.items, caller->splits.count, status, &caller->error);
    for (size_t i = 0; i < caller->inits.count; i++) {
        if (inits[i].threaded)
            tt_thread_join(inits[i].thread);
        *inits[i].destination = inits[i].made;
        /* One rank may hear of another's failure before it meets the same cause itself. */
        tutti_status own = inits[i].made ? TUTTI_OK : inits[i].error.status;
        if (own != TUTTI_OK &&
            (status == TUTTI_OK || (status == TUTTI_ERR_PEER && own != TUTTI_ERR_PEER))) {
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
    if (caller->exchange.comm)
        TT_TRY(tt_caller_convert_exchange(caller));
    if (TT_UNLIKELY(caller->unpaired > 0))
        TT_TRY(pair_all(caller));
    if (TT_UNLIKELY(caller->inits.count + caller->splits.count > 0))
        return launch_with_communicators(caller);
    if (!caller->capturing)
        return launch(caller);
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
    free(caller->background_splits.items);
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
    size_t count = caller->background_splits.count;
    caller->background_splits.count = 0;
    tt_group_clear(caller);
    return tt_splits_start(caller->background_splits.items, count, status, &caller->error);
}

/* Whether the group was only an exchange, and that is over. */
static inline bool end_as_exchange(tt_caller *caller)
{
    tt_exchange *exchange = &caller->exchange;
    if (!exchange->comm || caller->group_error.status != TUTTI_OK ||
        caller->inits.count + caller->splits.count + caller->background_splits.count > 0 ||
        tt_comm_failed(exchange->comm) || !tt_exchange_run(exchange))
        return false;
    tt_caller_leave(exchange->comm);
    exchange->comm = NULL;
    exchange->started = false;
    return true;
}

__attribute__((noinline)) static tutti_status end_group(tt_caller *caller)
{
    tutti_status status =
        TT_UNLIKELY(caller->recorded_in_group) ? end_recorded(caller) : end_outermost(caller);
    if (TT_UNLIKELY(caller->background_splits.count > 0))
        return end_with_splits(caller, status);
    if (!caller->capturing)
        tt_group_clear(caller);
    return status;
}

tutti_status tutti_group_end(void)
{
    tt_caller *caller = tt_this_caller();
    if (caller->depth == 0)
        return tt_fail(&caller->error, TUTTI_ERR_USAGE, "tutti_group_end has no tutti_group_start");
    return --caller->depth > 0 || end_as_exchange(caller) ? TUTTI_OK : end_group(caller);
}

tutti_status tutti_group_cancel(void)
{
    tt_caller *caller = tt_this_caller();
    if (caller->depth == 0)
        return tt_fail(&caller->error, TUTTI_ERR_USAGE,
                       "tutti_group_cancel has no tutti_group_start");
    if (caller->group_error.status == TUTTI_OK)
        tt_error_set(&caller->group_error, TUTTI_ERR_USAGE, "tutti_group_cancel was called");
    if (--caller->depth == 0 && !caller->capturing)
        tt_group_clear(caller);
    return TUTTI_OK;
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
