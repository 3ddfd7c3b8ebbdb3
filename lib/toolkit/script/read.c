/* Reads Tutti's own schedule files. */
#include "toolkit/script/script.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

typedef struct reader {
    tt_script *script;
    tt_error *error;
    const char *at;
    uint32_t line, lane;
    tt_passage *open[2]; /* that steps go to; NULL for a placement that they are not for */
} reader;

#define refuse(r, ...) tt_script_fail((r)->script, (r)->error, (r)->line, __VA_ARGS__)

static bool line_is_over(reader *r)
{
    while (*r->at == ' ' || *r->at == '\t' || *r->at == '\r')
        r->at++;
    return *r->at == '\n' || *r->at == '#' || *r->at == '\0';
}

static tutti_status expected(reader *r, const char *what)
{
    if (line_is_over(r))
        return refuse(r, "expected %s, but the %s", what,
                      *r->at ? "line ends" : "file ends; is it truncated?");
    return refuse(r, "expected %s, not \"%.*s\"", what, (int)TT_MIN(strcspn(r->at, "\r\n"), 30),
                  r->at);
}

/* Goes to the next word, on whichever line. False at the end of the file. */
static bool skip_empty_lines(reader *r)
{
    while (line_is_over(r) && *(r->at = strchrnul(r->at, '\n'))) {
        r->at++;
        r->line++;
    }
    return *r->at;
}

static tutti_status end_line(reader *r)
{
    return line_is_over(r) ? TUTTI_OK : expected(r, "the end of the line");
}

static bool take(reader *r, const char *word)
{
    if (line_is_over(r) || (*r->at | ' ') != (*word | ' '))
        return false;
    size_t length = strlen(word);
    if (strncasecmp(r->at, word, length) != 0 ||
        (isalpha((unsigned char)*word) &&
         (isalpha((unsigned char)r->at[length]) || r->at[length] == '_')))
        return false;
    r->at += length;
    return true;
}

static tutti_status need(reader *r, const char *sign)
{
    char quoted[16];
    if (take(r, sign))
        return TUTTI_OK;
    snprintf(quoted, sizeof quoted, "\"%s\"", sign);
    return expected(r, quoted);
}

static tutti_status read_number(reader *r, const char *what, uint32_t least, uint32_t most,
                                uint32_t *number)
{
    if (line_is_over(r) || !isdigit((unsigned char)*r->at))
        return expected(r, "a whole number");
    const char *start = r->at;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*r->at); r->at++)
        value = TT_MIN(10 * value + (uint64_t)(*r->at - '0'), UINT32_MAX);
    *number = (uint32_t)value;
    if (value >= least && value <= most)
        return TUTTI_OK;
    return refuse(r, "%s %.*s is out of range: it goes from %u to %u", what,
                  (int)TT_MIN(r->at - start, 30), start, least, most);
}

static tutti_status read_version(reader *r)
{
    uint32_t version;
    if (!skip_empty_lines(r) || !take(r, "tutti-schedule"))
        return refuse(
            r, "this is no schedule: one starts with \"tutti-schedule %d\", or is MSCCL's XML",
            TT_SCRIPT_VERSION);
    TT_TRY(read_number(r, "version", 1, INT32_MAX, &version));
    if (version > TT_SCRIPT_VERSION)
        return refuse(r, "the file has version %u, and this Tutti reads up to version %d", version,
                      TT_SCRIPT_VERSION);
    return end_line(r);
}

static tutti_status read_collective(reader *r, uint32_t *collective)
{
    char names[120] = "one of";
    for (*collective = 0; *collective < TT_BARRIER; ++*collective) {
        if (take(r, tt_collectives[*collective].name))
            return TUTTI_OK;
        tt_append(names, sizeof names, "%s %s", *collective ? "," : "",
                  tt_collectives[*collective].name);
    }
    return expected(r, names);
}

enum { COLLECTIVE, RANKS, ROOT, CHUNKS, WIDEST, FIELDS };

static tutti_status read_heading(reader *r)
{
    static const struct {
        const char *name;
        uint32_t least, most;
    } fields[FIELDS] = {{"collective", 0, 0},
                        {"ranks", 1, TT_MAX_RANKS},
                        {"root", 0, TT_MAX_RANKS - 1},
                        {"chunks", 1, TT_MAX_CHUNKS},
                        {"widest", 1, TT_MAX_CHUNKS}};
    uint32_t values[FIELDS] = {[CHUNKS] = 1}, lines[FIELDS] = {0};
    while (skip_empty_lines(r)) {
        int f = 0;
        while (f < FIELDS && !take(r, fields[f].name))
            f++;
        if (f == FIELDS)
            break;
        if (lines[f])
            return refuse(r, "line %u has already given \"%s\"", lines[f], fields[f].name);
        lines[f] = r->line;
        TT_TRY(f == COLLECTIVE
                   ? read_collective(r, &values[f])
                   : read_number(r, fields[f].name, fields[f].least, fields[f].most, &values[f]));
        TT_TRY(end_line(r));
    }
    if (!lines[COLLECTIVE] || !lines[RANKS])
        return expected(r, lines[COLLECTIVE] ? "\"ranks N\"" : "\"collective NAME\"");
    tt_script *script = r->script;
    const tt_collective_info *info = &tt_collectives[values[COLLECTIVE]];
    if (lines[ROOT] && !info->rooted)
        return tt_script_fail(script, r->error, lines[ROOT], "%s has no root", info->name);
    if (values[ROOT] >= values[RANKS])
        return tt_script_fail(script, r->error, lines[ROOT], "root %u is out of range for %u ranks",
                              values[ROOT], values[RANKS]);
    script->collective = values[COLLECTIVE];
    script->nranks = (int)values[RANKS];
    script->root = (int)values[ROOT];
    script->chunks_per_block = values[CHUNKS];
    script->widest = values[WIDEST];
    return tt_script_start(script, r->error);
}

static tutti_status read_place(reader *r)
{
    tt_place place = {TT_INPUT, 0, 0, 0};
    if (take(r, "rank")) {
        place.space = TT_LINK;
        TT_TRY(read_number(r, "rank", 0, (uint32_t)r->script->nranks - 1, &place.index));
        if (take(r, "(")) {
            TT_TRY(need(r, "channel"));
            TT_TRY(read_number(r, "channel", 0, INT32_MAX, &place.chunks));
            TT_TRY(need(r, ")"));
        }
        return tt_script_add_place(r->script, place, r->error);
    }
    while (place.space <= TT_SCRATCH && !take(r, tt_space_name(place.space)))
        place.space++;
    if (place.space > TT_SCRATCH)
        return expected(r, "input[N], output[N], scratch[N] or rank N");
    TT_TRY(need(r, "["));
    TT_TRY(read_number(r, "chunk", 0, TT_MAX_CHUNKS - 1, &place.index));
    uint32_t last = place.index;
    if (take(r, ".."))
        TT_TRY(read_number(r, "last chunk", place.index, TT_MAX_CHUNKS - 1, &last));
    place.chunks = last - place.index + 1;
    TT_TRY(need(r, "]"));
    return tt_script_add_place(r->script, place, r->error);
}

static tutti_status read_step(reader *r)
{
    if (!r->open[0] && !r->open[1])
        return expected(r, "a heading such as \"rank 0:\"");
    tt_script_step step = {.lane = r->lane, .line = r->line};
    do {
        TT_TRY(read_place(r));
        step.nsources++;
    } while (take(r, "+"));
    TT_TRY(need(r, "->"));
    do
        TT_TRY(read_place(r));
    while (take(r, ","));
    step.buffered = take(r, "buffered");
    for (int in_place = 0; in_place < 2; in_place++)
        if (r->open[in_place])
            r->open[in_place]->end++;
    return tt_script_add_step(r->script, step, r->error);
}

/* A step may start with a rank too, but has no colon. */
static tutti_status read_rank_or_step(reader *r)
{
    if (r->at[strcspn(r->at, ":#\n")] != ':' || !take(r, "rank"))
        return read_step(r);
    uint32_t rank;
    TT_TRY(read_number(r, "rank", 0, (uint32_t)r->script->nranks - 1, &rank));
    bool only[2] = {take(r, "out"), false};
    if (only[0])
        TT_TRY(need(r, "of"));
    else
        only[1] = take(r, "in");
    if (only[0] || only[1])
        TT_TRY(need(r, "place"));
    for (int in_place = 0; in_place < 2; in_place++) {
        tt_passage *passage = only[!in_place] ? NULL : &r->script->passages[rank][in_place];
        uint32_t next = (uint32_t)r->script->steps.count;
        if (passage && passage->present)
            return refuse(r, "rank %u already has its steps", rank);
        if ((r->open[in_place] = passage))
            *passage = (tt_passage){next, next, .present = true};
    }
    r->lane = 0;
    return need(r, ":");
}

tutti_status tt_script_read(tt_script *script, const char *text, tt_error *error)
{
    reader r = {script, error, text, .line = 1};
    TT_TRY(read_version(&r));
    TT_TRY(read_heading(&r));
    while (!take(&r, "end")) {
        if (!*r.at)
            return refuse(&r, "the file is truncated: its last line must be \"end\"");
        if (take(&r, "lane")) {
            TT_TRY(read_number(&r, "lane", 0, TT_MAX_CHUNKS - 1, &r.lane));
            TT_TRY(need(&r, ":"));
        } else {
            TT_TRY(read_rank_or_step(&r));
        }
        TT_TRY(end_line(&r));
        skip_empty_lines(&r);
    }
    if (skip_empty_lines(&r))
        return expected(&r, "nothing after \"end\"");
    return tt_script_check(script, error);
}
