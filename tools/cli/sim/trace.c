/* The timelines in Chrome's trace event format, which Perfetto reads: a process for each rank of
 * each case, and a thread for each of its lanes. */
#include "cli/sim/study.h"
#include "common/report.h"
#include "sim/recorder.h"
#include "toolkit/text/text.h"

/* `kind` is "process_name" or "thread_name". Thread 0 is none. */
static json_t *naming(const char *kind, size_t process, size_t thread, const char *name)
{
    return json_pack("{ss ss sI so* s{so}}", "ph", "M", "name", kind, "pid", (json_int_t)process,
                     "tid", thread ? json_integer((json_int_t)thread) : NULL, "args", "name",
                     tt_json_text(name));
}

static json_t *name_process(const tt_case *c, int rank, size_t id)
{
    char name[sizeof c->label + 80];
    snprintf(name, sizeof name, "%s%s rank %d", c->label,
             c->timeline->shortened ? " (shortened)" : "", rank);
    for (int i = 0; i < c->timeline->nshown; i++)
        if (c->timeline->shown[i].rank == rank && c->timeline->shown[i].alike > 1)
            tt_append(name, sizeof name, " and %d alike", c->timeline->shown[i].alike - 1);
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
    double busy_us = (a->end - a->begin - a->idle) * 1e6;
    return json_pack("{ss ss sI sI sf sf s{sI so* so*}}", "ph", "X", "name", a->name, "pid",
                     (json_int_t)process, "tid", (json_int_t)thread, "ts", (double)begin / 1e3,
                     "dur", (double)length / 1e3, "args", "bytes", (json_int_t)a->bytes, "steps",
                     a->joined ? json_integer(a->joined + 1) : NULL, "busy_us",
                     a->joined ? json_real(busy_us) : NULL);
}

/* One at a time, since a whole trace in memory would be ten times its file. */
static bool write_event(FILE *file, const char *before, json_t *event)
{
    fputs(before, file);
    /* With more digits, a time would show its rounding in binary. */
    bool written = event && json_dumpf(event, file, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
    json_decref(event);
    return written || ferror(file); /* the caller words that failure */
}

/* `ids` counts the processes and threads so far. */
static bool write_case(FILE *file, const tt_case *c, size_t *ids)
{
    const tt_activity *first = c->timeline->items;
    tt_timeline_sort(c->timeline);
    size_t process = 0, thread = 0;
    bool written = true;
    for (const tt_activity *a = first; written && a < first + c->timeline->count; a++) {
        if (a == first || a[-1].rank != a->rank)
            written &= write_event(file, ",\n", name_process(c, a->rank, process = ++*ids));
        if (a == first || !tt_same_lane(c->timeline, a - 1, a))
            written &= write_event(file, ",\n", name_thread(a, process, thread = ++*ids));
        written &= write_event(file, ",\n", slice(a, process, thread));
    }
    return written;
}

bool tt_write_trace(FILE *file, const void *context)
{
    const tt_study *study = context;
    bool written = write_event(file, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n",
                               naming("process_name", 0, 0, "Simulated"));
    size_t ids = 0;
    for (const tt_case *c = study->cases; c < study->cases + study->ncases && written; c++)
        written = !c->timeline || write_case(file, c, &ids);
    fputs("]}\n", file);
    return written || tt_complain("out of memory");
}
