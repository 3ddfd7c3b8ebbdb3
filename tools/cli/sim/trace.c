/* The timelines in Chrome's trace event format, which Perfetto reads: a process for each rank of
 * each case, and a thread for each of its lanes. */
#include "cli/sim/study.h"
#include "common/report.h"

static int compare_activities(const void *left, const void *right)
{
    const tt_activity *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->lane != b->lane)
        return a->lane < b->lane ? -1 : 1;
    return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin)
                                : (a->end > b->end) - (a->end < b->end);
}

/* `kind` is "process_name" or "thread_name". Thread 0 is none. */
static json_t *naming(const char *kind, size_t process, size_t thread, const char *name)
{
    return json_pack("{ss ss sI so* s{so}}", "ph", "M", "name", kind, "pid", (json_int_t)process,
                     "tid", thread ? json_integer((json_int_t)thread) : NULL, "args", "name",
                     tt_json_text(name));
}

static json_t *name_process(const tt_case *c, int rank, size_t id)
{
    char name[sizeof c->label + 32];
    snprintf(name, sizeof name, "%s%s rank %d", c->label,
             c->timeline->shortened ? " (shortened)" : "", rank);
    return naming("process_name", id, 0, name);
}

static json_t *name_thread(const tt_activity *a, size_t process, size_t id)
{
    char name[100];
    if (a->peer >= 0)
        snprintf(name, sizeof name, "%s, rank %d", a->name, a->peer);
    else
        snprintf(name, sizeof name, "%s", *a->group ? a->group : a->name);
    return naming("thread_name", process, id, name);
}

/* Perfetto counts whole nanoseconds, and drops a slice that rounding makes overlap another. */
static long long nanoseconds(double seconds)
{
    return (long long)(seconds * 1e9 + 0.5);
}

static json_t *slice(const tt_activity *a, size_t process, size_t thread)
{
    long long begin = nanoseconds(a->begin), length = nanoseconds(a->end) - begin;
    return json_pack("{ss ss sI sI sf sf s{sI}}", "ph", "X", "name", a->name, "pid",
                     (json_int_t)process, "tid", (json_int_t)thread, "ts", (double)begin / 1e3,
                     "dur", (double)length / 1e3, "args", "bytes", (json_int_t)a->bytes);
}

static bool add(json_t *events, json_t *event)
{
    return json_array_append_new(events, event) == 0;
}

/* `ids` counts the processes and threads so far. */
static bool add_case(json_t *events, const tt_case *c, size_t *ids)
{
    tt_activity *first = c->timeline->items;
    qsort(first, c->timeline->count, sizeof *first, compare_activities);
    size_t process = 0, thread = 0;
    bool added = true;
    for (const tt_activity *a = first; added && a < first + c->timeline->count; a++) {
        bool new_rank = a == first || a[-1].rank != a->rank;
        if (new_rank)
            added &= add(events, name_process(c, a->rank, process = ++*ids));
        if (new_rank || a[-1].lane != a->lane)
            added &= add(events, name_thread(a, process, thread = ++*ids));
        added &= add(events, slice(a, process, thread));
    }
    return added;
}

bool tt_write_trace(FILE *file, const void *context)
{
    const tt_study *study = context;
    json_t *events = json_array();
    bool done = add(events, naming("process_name", 0, 0, "Simulated"));
    size_t ids = 0;
    for (const tt_case *c = study->cases; c < study->cases + study->ncases && c->timeline; c++)
        done = done && add_case(events, c, &ids);
    json_t *trace = json_pack("{ss so}", "displayTimeUnit", "ns", "traceEvents", events);
    /* With more digits, a time would show its rounding in binary. */
    done = done && json_dumpf(trace, file, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
    json_decref(trace);
    return (done && fputc('\n', file) != EOF) || tt_complain("out of memory");
}
