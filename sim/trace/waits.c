/* A trace shows when things ran, and not what waited for what. This works out when each call could
 * have begun and where the rank needed it, which still holds on other links. */
#include "sim/trace/rank.h"

#include <math.h>
#include <stddef.h>

enum {
    MOST_IN_FLIGHT = 256,
    PROMPT_US = 50,      /* what follows a call within this time was waiting for it */
    LATE_END_US = 10000, /* a backend's thread may note a call's end after the rank has gone on */
};

/* The first span whose field at `offset` is `time` or later. */
static size_t search(const tt_traced_spans *spans, size_t offset, double time)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const double *)((const char *)&spans->items[middle] + offset) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t launched_from(const tt_traced_spans *spans, double time)
{
    return search(spans, offsetof(tt_traced_span, launched), time);
}

static size_t begun_from(const tt_traced_spans *spans, double time)
{
    return search(spans, offsetof(tt_traced_span, begin), time);
}

static double end_before(const tt_traced_spans *spans, size_t i)
{
    return i > 0 ? spans->items[i - 1].end : -INFINITY;
}

static double next_step(const tt_traced_rank *p, const tt_traced_call *call)
{
    size_t i = begun_from(&p->steps, call->span.launched);
    return i < p->steps.count ? p->steps.items[i].begin : INFINITY;
}

/* Older versions do not say which call a wait is for. It is then the latest without one. */
static void match_host_waits(tt_traced_rank *p)
{
    size_t made = 0;
    for (size_t w = 0; w < p->waits.count; w++) {
        const tt_traced_call *wait = &p->waits.items[w];
        while (made < p->calls.count && p->calls.items[made].span.launched < wait->span.begin)
            made++;
        for (size_t i = made; i-- > 0 && made - i < MOST_IN_FLIGHT;) {
            tt_traced_call *call = &p->calls.items[i];
            bool numbered = wait->sequence >= 0 && call->sequence >= 0;
            if (isinf(call->awaited) && (!wait->group || wait->group == call->group) &&
                (!numbered || wait->sequence == call->sequence)) {
                call->awaited = wait->span.begin;
                break;
            }
        }
    }
}

/* Correlations rise with time, so those of the calls are in order. */
static void match_stream_waits(tt_traced_rank *p)
{
    for (size_t w = 0; w < p->stream_waits.count && p->compute->count > 0; w++) {
        const tt_stream_wait *wait = &p->stream_waits.items[w];
        if (wait->stream != p->compute->items->lane)
            continue;
        size_t low = 0, high = p->calls.count;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (p->calls.items[middle].span.correlation < wait->correlation)
                low = middle + 1;
            else
                high = middle;
        }
        for (size_t i = low; i-- > 0 && low - i < MOST_IN_FLIGHT;) {
            tt_traced_call *call = &p->calls.items[i];
            if (call->span.lane == wait->other)
                call->awaited = fmin(call->awaited, wait->time);
        }
    }
}

/* When the host began a synchronisation that lasted past the call's end, or INFINITY. */
static double host_blocked_from(const tt_traced_rank *p, const tt_traced_call *call)
{
    size_t i = begun_from(&p->syncs, call->span.end);
    if (i == 0 || p->syncs.items[i - 1].end < call->span.end)
        return INFINITY;
    return fmax(p->syncs.items[i - 1].begin, call->span.launched);
}

/* The host's time from which the kernels that it launches need the call. */
static double needed_from(const tt_traced_rank *p, const tt_traced_call *call)
{
    const tt_traced_spans *kernels = p->compute;
    if (kernels->count > 0 && call->span.lane == kernels->items->lane)
        return call->span.launched;
    double from = fmin(fmin(call->awaited, next_step(p, call)), host_blocked_from(p, call));
    size_t i = begun_from(kernels, call->span.end);
    if (i < kernels->count && end_before(kernels, i) < call->span.end - PROMPT_US &&
        kernels->items[i].begin < call->span.end + PROMPT_US)
        from = fmin(from, fmax(kernels->items[i].launched, call->span.launched));
    return from;
}

static void place_on_gpu(const tt_traced_rank *p, tt_traced_call *call, double needed)
{
    const tt_traced_spans *kernels = p->compute;
    /* What began before the call's end cannot have needed it. */
    size_t user = TT_MAX(launched_from(kernels, needed), begun_from(kernels, call->span.end));
    double idle = fmax(end_before(kernels, user), call->made);
    /* Until the host has launched that kernel, the GPU waits for the host. */
    if (user < kernels->count) {
        const tt_traced_span *kernel = &kernels->items[user];
        if (p->launches.count > 0 && kernel->launched < kernel->begin)
            idle = fmax(idle, fmin(kernel->launched, host_blocked_from(p, call)));
    }
    call->awaited = idle;
    call->resumed = fmax(idle, call->span.end);
}

static void find_waits_on_gpu(tt_traced_rank *p)
{
    match_host_waits(p);
    match_stream_waits(p);
    for (size_t i = 0; i < p->calls.count; i++) {
        tt_traced_call *call = &p->calls.items[i];
        const tt_traced_span *span = &call->span;
        double ready =
            fmax(span->launched, end_before(p->compute, launched_from(p->compute, span->launched)));
        /* `awaited` holds the host's time until the last loop. */
        for (size_t j = i; j-- > 0 && i - j < MOST_IN_FLIGHT;) {
            const tt_traced_call *earlier = &p->calls.items[j];
            ready = fmax(ready, earlier->made);
            if (earlier->awaited < span->launched && earlier->span.end <= span->begin)
                ready = fmax(ready, earlier->span.end);
        }
        call->made = fmin(ready, span->begin);
        call->awaited = needed_from(p, call);
    }
    for (size_t i = 0; i < p->calls.count; i++)
        place_on_gpu(p, &p->calls.items[i], p->calls.items[i].awaited);
}

/* A thread that waits runs no operators: the wait is its longest pause near the call's end. Time
 * before `taken` belongs to the waits of other calls. */
static void place_on_host(const tt_traced_rank *p, tt_traced_call *call, double *taken)
{
    const tt_traced_spans *operators = p->compute;
    double end = call->span.end, earliest = fmax(call->made, *taken);
    double longest = call->blocking ? 0 : PROMPT_US;
    call->awaited = call->resumed = call->blocking ? call->made : fmax(next_step(p, call), end);
    size_t last = begun_from(operators, end);
    for (size_t i = begun_from(operators, fmax(end - LATE_END_US, earliest)); i <= last; i++) {
        double from = fmax(end_before(operators, i), earliest);
        double to = i < last ? operators->items[i].begin : end;
        if (to - from > longest) {
            longest = to - from;
            call->awaited = from;
            *taken = call->resumed = to;
        }
    }
}

static int by_end(const void *left, const void *right)
{
    const tt_traced_call *const *a = left, *const *b = right;
    return TT_COMPARE((*a)->span.end, (*b)->span.end);
}

static tutti_status find_waits_on_host(tt_traced_rank *p)
{
    TT_VECTOR(tt_traced_call *) ended = {0};
    for (size_t i = 0; i < p->calls.count; i++) {
        if (!TT_PUSH(ended, &p->calls.items[i])) {
            free(ended.items);
            return tt_fail_memory(p->error);
        }
    }
    TT_SORT(ended, by_end); /* NOLINT(bugprone-sizeof-expression) */
    double taken = -INFINITY;
    for (size_t i = 0; i < ended.count; i++)
        place_on_host(p, ended.items[i], &taken);
    free(ended.items);
    return TUTTI_OK;
}

tutti_status tt_traced_rank_find_waits(tt_traced_rank *p)
{
    for (size_t i = 0; i < p->calls.count; i++) {
        p->calls.items[i].made = p->calls.items[i].span.launched;
        p->calls.items[i].awaited = INFINITY;
    }
    if (!tt_traced_rank_has_gpu(p))
        return find_waits_on_host(p);
    find_waits_on_gpu(p);
    return TUTTI_OK;
}
