/* Tunes each collective and size, says what it found, and writes the table. */
#include "cli/output.h"
#include "cli/tune/tune.h"
#include "common/report.h"
#include "toolkit/text/text.h"

#include <string.h>

typedef struct survey {
    const tt_tune_order *order;
    tt_tuner tuner;
    tt_finding findings[TT_BARRIER * TT_SIZE_CLASSES];
    size_t count;
} survey;

static const char *provenance(const tt_tuner *tuner)
{
    return tuner->measures ? "Measured" : "Simulated, not measured";
}

static void print_heading(const tt_tuner *tuner)
{
    printf("# %s: %d ranks in %d node%s\n# %-14s %11s  %-18s %8s %5s %12s  %-18s %12s %6s\n",
           provenance(tuner), tuner->nranks, tuner->nnodes, tuner->nnodes == 1 ? "" : "s",
           "collective", "bytes", "algorithm", "channels", "tile", "time (us)", "built in",
           "time (us)", "gain");
}

static void print_finding(const tt_finding *f)
{
    const tt_choice *best = &f->best.choice;
    printf("  %-14s %11zu  %-18s %8d %5s %12.2f  %-18s %12.2f %5.2fx\n",
           tt_collectives[f->query.collective].name, f->query.bytes, best->algorithm->name,
           best->channels, tt_tile_names[best->halvings], f->best.seconds * 1e6,
           f->model.choice.algorithm->name, f->model.seconds * 1e6,
           f->model.seconds / f->best.seconds);
    fflush(stdout);
}

static bool print_json(const survey *s)
{
    json_t *rows = json_array();
    for (const tt_finding *f = s->findings; f < s->findings + s->count; f++) {
        const tt_choice *best = &f->best.choice;
        json_t *row = json_pack(
            "{ss sI si so si ss sf ss sf}", "collective", tt_collectives[f->query.collective].name,
            "bytes", (json_int_t)f->query.bytes, "ranks", s->tuner.nranks, "algorithm",
            tt_json_text(best->algorithm->name), "channels", best->channels, "tile",
            tt_tile_names[best->halvings], "time_us", f->best.seconds * 1e6, "builtin",
            f->model.choice.algorithm->name, "builtin_time_us", f->model.seconds * 1e6);
        if (json_array_append_new(rows, row) != 0) {
            json_decref(rows);
            return tt_complain("cannot write the JSON output");
        }
    }
    return tt_print_json(rows);
}

static void write_size(FILE *file, const char *key, size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes % TT_KIB == 0 && unit + 1 < TT_LENGTH(units); unit++)
        bytes /= TT_KIB;
    fprintf(file, ", %s: %zu %s", key, bytes, units[unit]);
}

/* A schedule file in or under the table's folder is named from there, so that both can move. */
static void write_algorithm(FILE *file, const char *name, const char *table)
{
    const char *slash = strrchr(table, '/');
    char *given = slash ? strndup(table, (size_t)(slash + 1 - table)) : strdup(".");
    char *folder = given ? realpath(given, NULL) : NULL;
    char *path = tt_algorithm_find(name) ? NULL : realpath(name, NULL);
    size_t length = folder ? strlen(folder) : 0;
    if (path)
        name = folder && strncmp(path, folder, length) == 0 && path[length] == '/'
                   ? path + length + 1
                   : path;
    const char *quote = name[strspn(name, TT_NAME_LETTERS "./")] ? "'" : "";
    fprintf(file, ", algorithm: %s", quote);
    for (; *name; name++)
        fprintf(file, *name == '\'' ? "'%c" : "%c", *name);
    fputs(quote, file);
    free(given);
    free(folder);
    free(path);
}

static bool write_table(FILE *file, const void *context)
{
    const survey *s = context;
    fprintf(file, "# %s: %s\nversion: 1\nchoices:\n", provenance(&s->tuner), s->order->command);
    for (size_t next = 0; next < s->count;) {
        tt_tuned row = tt_findings_row(&s->tuner, s->findings, s->count, &next);
        fprintf(file, "- {ranks: %d, nodes: %d, collective: %s", row.nranks, row.nnodes,
                tt_collectives[row.collective].name);
        write_size(file, "from", row.from);
        write_size(file, "to", row.to);
        write_algorithm(file, row.choice.algorithm->name, s->order->path);
        fprintf(file, ", channels: %d, tile: %s}\n", row.choice.channels,
                tt_tile_names[row.choice.halvings]);
    }
    return true;
}

static bool search(survey *s, bool prints)
{
    const tt_tune_order *order = s->order;
    for (tt_collective c = 0; c < TT_BARRIER; c++) {
        for (size_t i = 0; i < order->nsizes && order->collectives[c]; i++) {
            tt_finding *found = &s->findings[s->count++];
            tt_query query = {c, .bytes = order->sizes[i]};
            tt_error error;
            if (tt_tune(&s->tuner, query, found, &error) != TUTTI_OK)
                return tt_complain("%s of %zu bytes: %s", tt_collectives[c].name, query.bytes,
                                   error.text);
            if (prints)
                print_finding(found);
        }
    }
    return true;
}

/* Built-in algorithms have their known limits, but a user expects a file or a plug-in to run. */
static void excuse(const tt_algorithm *algorithm, const char *reason)
{
    if (algorithm->digest)
        tt_complain("passing over %s: %s", algorithm->name, reason);
}

bool tt_tune_all(const tt_tune_order *order, tt_tuner tuner, bool speaks)
{
    if (tuner.nranks < 2)
        return tt_complain("one rank has nothing to tune");
    if (speaks && !tt_check_writable(order->path))
        return false;
    tuner.algorithms = order->algorithms;
    tuner.excuse = speaks ? excuse : NULL;
    survey s = {order, tuner, .count = 0};
    if (!speaks)
        return search(&s, false);
    if (!order->json)
        print_heading(&tuner);
    return search(&s, !order->json) && tt_write_out(order->path, write_table, &s) &&
           (!order->json || print_json(&s));
}
