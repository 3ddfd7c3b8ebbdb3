#include "sim/trace/file.h"

#include "base/util.h"
#include "toolkit/text/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { MOST_BYTES = 1 << 30, MOST_VALUE_BYTES = 4 << 20, WINDOW = 2 * MOST_VALUE_BYTES };

#define TOO_LARGE "a trace may have 1 GiB, unzipped, and this has more; profile fewer steps"
#define TRUNCATED "the trace is truncated; copy it again, or let the profiler finish writing it"

/* Jansson would hold the whole tree, at ten times the file's size. So the two outer levels are
 * stepped through here, and it parses each value in them. */
typedef struct window {
    const char *path;
    tt_error *error;
    gzFile file;
    char *bytes;
    size_t at, end, line;
} window;

bool tt_is_trace_file(const char *path)
{
    static const char *const keys[] = {"\"traceEvents\"", "\"schemaVersion\"",
                                       "\"distributedInfo\"", "\"deviceProperties\""};
    struct stat facts;
    gzFile file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? gzopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char start[1 << 16];
    int length = gzread(file, start, sizeof start);
    gzclose(file);
    const char *suffix = strrchr(path, '.');
    bool is_json = suffix && strcmp(suffix, ".json") == 0;
    bool found = is_json && (length <= 0 || facts.st_size > TT_MAX_FILE_BYTES);
    for (size_t i = 0; i < TT_LENGTH(keys) && length > 0; i++)
        found |= memmem(start, (size_t)length, keys[i], strlen(keys[i])) != NULL;
    return found || strstr(path, ".json.gz");
}

static tutti_status check_contents(const char *path, gzFile file, tt_error *error)
{
    char piece[1 << 16], last = 0;
    size_t total = 0;
    for (int length; (length = gzread(file, piece, sizeof piece)) > 0;) {
        if (total == 0 && memchr(piece, 0, (size_t)TT_MIN(length, 8)))
            return tt_fail_in(error, path, 0, "a trace must be JSON in UTF-8, gzipped or not");
        if ((total += (size_t)length) > MOST_BYTES)
            return tt_fail_in(error, path, 0, TOO_LARGE);
        while (length > 0 && isspace((unsigned char)piece[length - 1]))
            length--;
        if (length > 0)
            last = piece[length - 1];
    }
    int code;
    const char *reason = gzerror(file, &code);
    if (code != Z_OK && code != Z_BUF_ERROR)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "cannot unzip %s", reason);
    return code == Z_OK && last == '}' ? TUTTI_OK : tt_fail_in(error, path, 0, TRUNCATED);
}

tutti_status tt_trace_file_check(const char *path, tt_error *error)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && facts.st_size > MOST_BYTES)
        return tt_fail_in(error, path, 0, TOO_LARGE);
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return tt_fail_errno(error, "cannot open %s", path);
    tutti_status status = check_contents(path, file, error);
    gzclose(file);
    return status;
}

/* Afterwards the window holds a whole value, or all that is left. */
static void refill(window *w)
{
    if (w->end - w->at >= MOST_VALUE_BYTES || gzeof(w->file))
        return;
    memmove(w->bytes, w->bytes + w->at, w->end - w->at);
    w->end -= w->at;
    w->at = 0;
    int length = gzread(w->file, w->bytes + w->end, (unsigned)(WINDOW - w->end));
    w->end += (size_t)TT_MAX(length, 0);
}

/* The next character that is not a space, or EOF. */
static int peek(window *w)
{
    for (refill(w); w->at < w->end && isspace((unsigned char)w->bytes[w->at]); refill(w))
        w->line += w->bytes[w->at++] == '\n';
    return w->at < w->end ? (unsigned char)w->bytes[w->at] : EOF;
}

static bool take(window *w, char mark)
{
    bool found = peek(w) == mark;
    w->at += found;
    return found;
}

static tutti_status expect(window *w, char mark)
{
    if (take(w, mark))
        return TUTTI_OK;
    if (peek(w) == EOF)
        return tt_fail_in(w->error, w->path, 0, TRUNCATED);
    return tt_fail_in(w->error, w->path, w->line, "not a trace's JSON: '%c' expected", mark);
}

static tutti_status parse_value(window *w, json_t **value)
{
    /* As reals, since some ids need all 64 bits. */
    const size_t flags =
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_error_t problem;
    peek(w);
    size_t length = TT_MIN(w->end - w->at, MOST_VALUE_BYTES);
    *value = json_loadb(w->bytes + w->at, length, flags, &problem);
    if (*value) {
        for (size_t end = w->at + (size_t)problem.position; w->at < end; w->at++)
            w->line += w->bytes[w->at] == '\n';
        return TUTTI_OK;
    }
    if ((size_t)problem.position < length)
        return tt_fail_in(w->error, w->path, w->line + (size_t)TT_MAX(problem.line, 1) - 1,
                          "not JSON: %s", problem.text);
    if (length < MOST_VALUE_BYTES)
        return tt_fail_in(w->error, w->path, 0, TRUNCATED);
    return tt_fail_in(w->error, w->path, w->line, "an event or a field has more than %d MiB",
                      MOST_VALUE_BYTES >> 20);
}

/* `visit` may be NULL. */
static tutti_status visit_value(window *w, tutti_status (*visit)(void *, json_t *, size_t),
                                void *context)
{
    json_t *value;
    peek(w);
    size_t line = w->line;
    TT_TRY(parse_value(w, &value));
    tutti_status status = visit ? visit(context, value, line) : TUTTI_OK;
    json_decref(value);
    return status;
}

static tutti_status visit_events(window *w, tt_trace_visitor visitor)
{
    TT_TRY(expect(w, '['));
    for (bool more = true; more && peek(w) != ']'; more = take(w, ','))
        TT_TRY(visit_value(w, visitor.event, visitor.context));
    return expect(w, ']');
}

static tutti_status visit_fields(window *w, tt_trace_visitor visitor)
{
    if (peek(w) == 0xef && w->end - w->at >= 3 && memcmp(w->bytes + w->at, "\ufeff", 3) == 0)
        w->at += 3;
    TT_TRY(expect(w, '{'));
    for (bool more = true; more && peek(w) != '}'; more = take(w, ',')) {
        json_t *key;
        TT_TRY(parse_value(w, &key));
        const char *name = json_is_string(key) ? json_string_value(key) : "";
        bool events = strcmp(name, "traceEvents") == 0, job = strcmp(name, "distributedInfo") == 0;
        json_decref(key);
        TT_TRY(expect(w, ':'));
        TT_TRY(events ? visit_events(w, visitor)
                      : visit_value(w, job ? visitor.job : NULL, visitor.context));
    }
    TT_TRY(expect(w, '}'));
    if (peek(w) != EOF)
        return tt_fail_in(w->error, w->path, w->line, "more follows the trace; keep one in a file");
    return TUTTI_OK;
}

tutti_status tt_trace_file_visit(const char *path, tt_trace_visitor visitor, tt_error *error)
{
    window w = {path, error, gzopen(path, "rbe"), .line = 1};
    if (!w.file)
        return tt_fail_errno(error, "cannot open %s", path);
    w.bytes = malloc(WINDOW);
    tutti_status status = w.bytes ? visit_fields(&w, visitor) : tt_fail_memory(error);
    free(w.bytes);
    gzclose(w.file);
    return status;
}
