#include "sim/calibrate/log.h"

#include "toolkit/text/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_WORDS = 24, MAX_HOSTS = 4096 };

#define DIGITS "0123456789"

typedef struct reader {
    tt_runs *runs;
    tt_error *error;
    size_t line;
    tt_run run; /* the one being read */
    const char *hosts[MAX_HOSTS];
} reader;

/* The collective of a program or a file, such as all_reduce_perf or nccl_allreduce.log. */
static tt_collective named_in(const char *text, const char *ending)
{
    static const struct {
        const char *word;
        tt_collective collective;
    } names[] = {{"all_reduce", TT_ALLREDUCE},
                 {"allreduce", TT_ALLREDUCE},
                 {"all_gather", TT_ALLGATHER},
                 {"allgather", TT_ALLGATHER},
                 {"reduce_scatter", TT_REDUCE_SCATTER},
                 {"reducescatter", TT_REDUCE_SCATTER},
                 {"alltoall", TT_ALLTOALL},
                 {"sendrecv", TT_SEND},
                 {"broadcast", TT_BROADCAST},
                 {"reduce", TT_REDUCE},
                 {"gather", TT_GATHER},
                 {"scatter", TT_SCATTER}};
    for (size_t i = 0; i < TT_LENGTH(names); i++) {
        char word[32];
        snprintf(word, sizeof word, "%s%s", names[i].word, ending);
        if (strcasestr(text, word))
            return names[i].collective;
    }
    return TT_COLLECTIVES;
}

static void begin_run(reader *r)
{
    r->run = (tt_run){.name = r->run.name, .library = TT_NCCL, .collective = TT_COLLECTIVES};
}

/* Whatever heads a table ends the one before. */
static tutti_status end_run(reader *r)
{
    if (r->run.rows.count == 0)
        return TUTTI_OK;
    if (r->runs->count == TT_MAX_RUNS)
        return tt_fail_in(r->error, r->run.name, r->run.line, "more than %d tables", TT_MAX_RUNS);
    if (r->run.collective == TT_COLLECTIVES)
        r->run.collective = named_in(basename(r->run.name), "");
    if (!TT_PUSH(*r->runs, r->run))
        return tt_fail_memory(r->error);
    begin_run(r);
    return TUTTI_OK;
}

static bool is_whole(const char *word)
{
    return *word && !word[strspn(word, DIGITS)];
}

static int count_in(const char *word)
{
    return is_whole(word) && strlen(word) < 6 ? (int)strtol(word, NULL, 10) : 0;
}

/* NaN unless it is plain decimal. The program keeps the C locale. */
static double number_in(const char *word)
{
    char *end;
    double number = strtod(word, &end);
    return isdigit((unsigned char)*word) && !*end && !strpbrk(word, "xX") ? number : NAN;
}

/* Launchers put a tag such as "[1,0]<stdout>:" or "0:" first, and mail puts ">". */
static int split(char *line, char **words)
{
    char *tag = strstr(line, "<stdout>:"), *rest = tag ? tag + strlen("<stdout>:") : line;
    int count = 0;
    for (char *word; count < MAX_WORDS && (word = strsep(&rest, " \t"));) {
        size_t digits = strspn(word, DIGITS);
        bool is_tag = count == 0 && (!strcmp(word, ">") || !strcmp(word + digits, ":"));
        if (*word && !is_tag)
            words[count++] = word;
    }
    return count;
}

static int find(char **words, int count, const char *word)
{
    int at = 0;
    while (at < count && strcmp(words[at] + (*words[at] == '#'), word) != 0)
        at++;
    return at;
}

static void read_rank(reader *r, const char *rank, const char *host)
{
    r->run.nranks = TT_MAX(r->run.nranks, count_in(rank) + 1);
    int known = 0;
    while (known < r->run.nhosts && strcmp(r->hosts[known], host) != 0)
        known++;
    if (known == r->run.nhosts && known < MAX_HOSTS)
        r->hosts[r->run.nhosts++] = host;
}

/* The layouts differ in the columns between the count and the time. The time is the number that
 * two bandwidths follow, of which the first is the size over that time. */
static tutti_status read_row(reader *r, char **words, int count)
{
    double bytes = number_in(words[0]);
    for (int i = 3; i + 2 < count && i <= 5; i++) {
        if (bytes == 0 || strcmp(words[i], "N/A") == 0)
            return TUTTI_OK;
        double time_us = number_in(words[i]), algbw = number_in(words[i + 1]);
        double busbw = number_in(words[i + 2]), expected = bytes / time_us / 1e3;
        if (!(time_us >= 0.01 && time_us < 1e12 && busbw >= 0 && bytes <= 0x1p48 &&
              strchr(words[i + 1], '.') && strchr(words[i + 2], '.') &&
              fabs(algbw - expected) <= 0.01 + expected * (0.01 + 0.01 / time_us)))
            continue;
        if (r->run.rows.count == 0)
            r->run.line = r->line;
        if (algbw >= r->run.algbw) {
            r->run.algbw = algbw;
            r->run.busbw = busbw;
        }
        tt_measurement_row row = {(size_t)bytes, time_us * 1e-6};
        return TT_PUSH(r->run.rows, row) ? TUTTI_OK : tt_fail_memory(r->error);
    }
    return tt_fail_in(r->error, r->run.name, r->line,
                      "this row has no time in us with the algbw and busbw that go with it");
}

static bool is_row(char **words, int count)
{
    static const char *const types[] = {"float", "half", "double", "int", "uint", "bf", "f8", "fp"};
    for (size_t i = 0; count > 2 && i < TT_LENGTH(types); i++)
        if (strncmp(words[2], types[i], strlen(types[i])) == 0)
            return is_whole(words[0]) && is_whole(words[1]);
    return false;
}

static tutti_status read_line(reader *r, char *line)
{
    /* A line of NCCL's own can land in the midst of a row. */
    if (strstr(line, "NCCL INFO") || strstr(line, "NCCL WARN"))
        return TUTTI_OK;
    tt_collective program = named_in(line, "_perf");
    if (program != TT_COLLECTIVES && !strstr(line, "concluded")) {
        TT_TRY(end_run(r));
        r->run.collective = program;
        r->run.library = strstr(line, "_perf, Tutti") ? TT_TUTTI : TT_NCCL;
        return TUTTI_OK;
    }
    char *words[MAX_WORDS];
    int count = split(line, words);
    if (is_row(words, count))
        return read_row(r, words, count);
    int gpus = find(words, count, "nGpus"), rank = find(words, count, "Rank");
    int on = find(words, count, "on");
    if (gpus + 1 < count) {
        TT_TRY(end_run(r));
        r->run.ranks_per_thread = count_in(words[gpus + 1]);
        r->run.nranks = r->run.nhosts = 0;
    } else if (rank < on && on + 1 < count && is_whole(words[rank + 1])) {
        TT_TRY(end_run(r));
        read_rank(r, words[rank + 1], words[on + 1]);
    } else if (find(words, count, "algbw") < count) {
        TT_TRY(end_run(r));
    }
    return TUTTI_OK;
}

tutti_status tt_log_parse(tt_runs *runs, const char *name, char *text, tt_error *error)
{
    reader r = {runs, error, .run.name = name};
    begin_run(&r);
    size_t before = runs->count;
    tutti_status status = TUTTI_OK;
    while (text && status == TUTTI_OK) {
        r.line++;
        status = read_line(&r, strsep(&text, "\n"));
    }
    if (status == TUTTI_OK)
        status = end_run(&r);
    free(r.run.rows.items);
    if (status == TUTTI_OK && runs->count == before)
        return tt_fail_in(error, name, 0,
                          "found no table of nccl-tests, rccl-tests or a *_perf program");
    return status;
}

void tt_runs_free(tt_runs *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        free(runs->items[i].rows.items);
    free(runs->items);
    *runs = (tt_runs){0};
}
