/* Puts the events of a trace in order, and joins those that show the same call. */
#include "sim/trace/rank.h"
#include "toolkit/text/text.h"

#include <math.h>

/* These also compare calls, which begin with their span. */
static int by_launch(const void *left, const void *right)
{
    const tt_traced_span *a = left, *b = right;
    return a->launched != b->launched ? TT_COMPARE(a->launched, b->launched)
                                      : TT_COMPARE(a->begin, b->begin);
}

static int by_lane(const void *left, const void *right)
{
    const tt_traced_span *a = left, *b = right;
    return a->lane != b->lane ? TT_COMPARE(a->lane, b->lane) : TT_COMPARE(a->begin, b->begin);
}

static int by_correlation(const void *left, const void *right)
{
    const tt_traced_span *a = left, *b = right;
    return TT_COMPARE(a->correlation, b->correlation);
}

static void find_launch(const tt_traced_rank *p, tt_traced_span *kernel)
{
    if (p->launches.count == 0 || kernel->correlation < 0)
        return;
    const tt_traced_span *launch =
        bsearch(kernel, p->launches.items, p->launches.count, sizeof *kernel, by_correlation);
    if (launch)
        kernel->launched = launch->begin;
}

/* Leaves the spans of the busiest lane, without those nested in others. */
static void keep_busiest(tt_traced_spans *spans)
{
    TT_SORT(*spans, by_lane);
    double busiest = 0, most = -1, sum = 0;
    for (size_t i = 0; i < spans->count; i++) {
        const tt_traced_span *span = &spans->items[i];
        sum = (i > 0 && span->lane == span[-1].lane ? sum : 0) + (span->end - span->begin);
        if (sum > most) {
            most = sum;
            busiest = span->lane;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < spans->count; i++) {
        tt_traced_span span = spans->items[i];
        if (span.lane != busiest || (kept > 0 && span.end <= spans->items[kept - 1].end))
            continue;
        if (kept > 0)
            span.begin = fmax(span.begin, spans->items[kept - 1].end);
        spans->items[kept++] = span;
    }
    spans->count = kept;
    /* A kernel whose launch was not traced was launched before the next one. */
    for (size_t i = kept; i-- > 1;)
        spans->items[i - 1].launched = fmin(spans->items[i - 1].launched, spans->items[i].launched);
}

static bool is_described(const tt_traced_call *call)
{
    return call->collective != TT_COLLECTIVES && call->bytes >= 0 &&
           (call->peer >= 0 || !tt_collective_is_paired(call->collective));
}

static tutti_status add_call(tt_traced_rank *p, tt_traced_call call)
{
    if (is_described(&call))
        return TT_PUSH(p->calls, call) ? TUTTI_OK : tt_fail_memory(p->error);
    p->unsized++;
    return TUTTI_OK;
}

/* A kernel that does not say what it carries has the calls that the host made since the last one.
 * That also finds the sends and receives of a batch. */
static tutti_status join_on_gpu(tt_traced_rank *p)
{
    const tt_traced_calls *host = p->parameters.count ? &p->parameters : &p->annotations;
    size_t next = 0;
    for (size_t i = 0; i < p->transfers.count; i++) {
        const tt_traced_call *kernel = &p->transfers.items[i];
        size_t first = next;
        while (next < host->count && host->items[next].span.begin <= kernel->span.launched)
            next++;
        bool batch = next - first > 1 && tt_collective_is_paired(host->items[next - 1].collective);
        if (first == next || (is_described(kernel) && !batch)) {
            TT_TRY(add_call(p, *kernel));
            continue;
        }
        for (; first < next; first++) {
            tt_traced_call call = host->items[first];
            call.span = kernel->span;
            TT_TRY(add_call(p, call));
        }
    }
    return TUTTI_OK;
}

/* A backend's thread begins a call when it is free, which may be long after the request. */
static tutti_status join_on_host(tt_traced_rank *p)
{
    size_t next[TT_COLLECTIVES] = {0};
    for (size_t i = 0; i < p->annotations.count; i++) {
        tt_traced_call call = p->annotations.items[i];
        size_t *at = &next[call.collective];
        while (*at < p->requests.count && p->requests.items[*at].collective != call.collective)
            ++*at;
        if (*at < p->requests.count && p->requests.items[*at].span.begin <= call.span.begin) {
            const tt_traced_call *request = &p->requests.items[(*at)++];
            call.span.launched = request->span.begin;
            call.peer = request->peer;
            call.blocking = request->blocking;
        }
        TT_TRY(add_call(p, call));
    }
    TT_SORT(p->calls, by_launch);
    return TUTTI_OK;
}

static bool has_sizes(const tt_traced_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++)
        if (calls->items[i].bytes > 0)
            return true;
    return false;
}

tutti_status tt_traced_rank_settle(tt_traced_rank *p)
{
    TT_SORT(p->launches, by_correlation);
    for (size_t i = 0; i < p->kernels.count; i++)
        find_launch(p, &p->kernels.items[i]);
    for (size_t i = 0; i < p->transfers.count; i++)
        find_launch(p, &p->transfers.items[i].span);
    TT_SORT(p->syncs, by_launch);
    TT_SORT(p->steps, by_launch);
    tt_traced_calls *lists[] = {&p->requests, &p->parameters, &p->annotations, &p->transfers,
                                &p->waits};
    bool sized = false;
    for (size_t i = 0; i < TT_LENGTH(lists); i++) {
        TT_SORT(*lists[i], by_launch);
        sized |= has_sizes(lists[i]);
    }
    p->compute = tt_traced_rank_has_gpu(p) ? &p->kernels : &p->operators;
    keep_busiest(p->compute);
    TT_TRY(tt_traced_rank_has_gpu(p) ? join_on_gpu(p) : join_on_host(p));
    if (p->unsized > 0 && !sized)
        return tt_fail_in(p->error, p->path, 0,
                          "its calls have no sizes; record them with torch.profiler.profile("
                          "record_shapes=True), with CPU among the activities");
    return TUTTI_OK;
}
