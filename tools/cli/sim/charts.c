#include "cli/sim/charts.h"

#include "draw/svg.h"

#include <math.h>
#include <string.h>

tt_figure_text tt_time_text(double microseconds)
{
    static const char *const units[] = {"ns", "\u00b5s", "ms", "s"};
    size_t unit = microseconds == 0;
    double value = microseconds * 1e3;
    for (; value >= 999.95 && unit + 1 < TT_LENGTH(units); unit++)
        value /= 1e3;
    tt_figure_text made;
    snprintf(made.text, sizeof made.text, "%.4g %s", value, units[unit]);
    return made;
}

tt_figure_text tt_size_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < TT_LENGTH(units); unit++)
        bytes /= 1024;
    tt_figure_text made;
    snprintf(made.text, sizeof made.text, "%.4g %s", bytes, units[unit]);
    return made;
}

/* After Okabe and Ito's palette, which readers with colour blindness tell apart. */
const char *tt_colour(size_t index)
{
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                          "#e69f00", "#56b4e9", "#6b4fbb", "#444444"};
    return colours[index % TT_LENGTH(colours)];
}

void tt_write_key(FILE *file, const char *colour, const char *text)
{
    fprintf(file, "<span><i style=\"background:%s\"></i>", colour);
    tt_write_escaped(file, text);
    fputs("</span>", file);
}

/* Maps values from `low` to `high` onto pixels. */
typedef struct axis {
    double low, high, from, to;
} axis;

static double at(axis a, double value)
{
    return a.from + (a.to - a.from) * (value - a.low) / (a.high - a.low);
}

/* 1, 2 or 5 times a power of ten, for three to eight ticks. */
static double tick_step(double span)
{
    double power = pow(10, floor(log10(span / 3))), ticks = span / power;
    return power * (ticks > 16 ? 5 : ticks > 8 ? 2 : 1);
}

static void vertical_tick(FILE *file, double x, double top, double bottom, const char *text)
{
    tt_svg_shape(file, "path", NULL, "class=\"grid\" d=\"M%.1f %.1fV%.1f\"", x, top, bottom);
    tt_svg_text(file, x, bottom + 16, "text-anchor=\"middle\"", text);
}

static void left_label(FILE *file, double x, double y, const char *text)
{
    tt_svg_text(file, x - 8, y + 4, "text-anchor=\"end\"", text);
}

static void time_ticks(FILE *file, axis x, double top, double bottom)
{
    double step = tick_step(x.high);
    for (int i = 0; i * step <= x.high; i++)
        vertical_tick(file, at(x, i * step), top, bottom, tt_time_text(i * step).text);
}

static double height_of(const tt_answer *a, bool time, bool bound)
{
    if (time)
        return log10(fmax(bound ? a->bound_us : a->time_us, 1e-6));
    return bound && a->bound_us > 0 ? a->busbw_gbs * a->time_us / a->bound_us : a->busbw_gbs;
}

static void draw_line(FILE *file, const tt_study *study, size_t index, axis x, axis y, bool time)
{
    const tt_case *c = &study->cases[index];
    const tt_answer *end = c->answers + study->question->nsizes;
    for (int bound = 0; bound < 2; bound++) {
        char points[TT_MAX_SIZES * 16] = "";
        /* Sizes may be asked for in any order. */
        for (size_t done = 0;;) {
            const tt_answer *next = NULL;
            for (const tt_answer *a = c->answers; a < end; a++)
                next = a->bytes > done && (!next || a->bytes < next->bytes) ? a : next;
            if (!next)
                break;
            done = next->bytes;
            if (height_of(next, time, bound) >= y.low)
                tt_append(points, sizeof points, "%.1f,%.1f ", at(x, log2((double)done)),
                          at(y, height_of(next, time, bound)));
        }
        tt_svg_shape(file, "polyline", NULL, "class=\"%s\" stroke=\"%s\" points=\"%s\"",
                     bound ? "bound" : "curve", tt_colour(index), points);
    }
    for (const tt_answer *a = c->answers; a < end; a++) {
        char tip[512] = "";
        tt_append(tip, sizeof tip, "%s: %s in %s, %.4g GB/s", c->label,
                  tt_size_text((double)a->bytes).text, tt_time_text(a->time_us).text, a->busbw_gbs);
        tt_svg_shape(file, "circle", tip, "cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\"",
                     at(x, log2((double)a->bytes)), at(y, height_of(a, time, false)),
                     tt_colour(index));
    }
}

void tt_draw_curves(FILE *file, const tt_study *study, bool time)
{
    axis x = {INFINITY, 0, 62, 490}, y = {time ? INFINITY : 0, time ? -INFINITY : 1e-3, 296, 12};
    for (size_t i = 0; i < study->ncases * study->question->nsizes; i++) {
        const tt_answer *a = &study->cases[i % study->ncases].answers[i / study->ncases];
        x.low = fmin(x.low, floor(log2((double)a->bytes)));
        x.high = fmax(x.high, ceil(log2((double)a->bytes)));
        y.low = fmin(y.low, floor(height_of(a, time, false)));
        y.high = fmax(y.high, height_of(a, time, !time));
    }
    double step = time ? 1 : tick_step(y.high);
    x.high = fmax(x.high, x.low + 1);
    y.high = fmax(ceil(y.high / step) * step, y.low + step);
    tt_svg_open(file, "chart", 520, 324);
    int stride = (int)ceil((x.high - x.low) / 6);
    for (int power = (int)x.high; power >= x.low; power -= stride)
        vertical_tick(file, at(x, power), y.to, y.from, tt_size_text(exp2(power)).text);
    for (int i = 0; y.low + i * step <= y.high * (1 + 1e-9); i++) {
        double value = y.low + i * step;
        tt_figure_text label = tt_time_text(time ? pow(10, value) : 0);
        if (!time)
            snprintf(label.text, sizeof label.text, "%g", value);
        tt_svg_shape(file, "path", NULL, "class=\"grid\" d=\"M%.0f %.1fH%.0f\"", x.from,
                     at(y, value), x.to);
        left_label(file, x.from, at(y, value), label.text);
    }
    for (size_t i = 0; i < study->ncases; i++)
        draw_line(file, study, i, x, y, time);
    tt_svg_close(file);
}

#define COMPUTE_COLOUR "#b6c0cc"

void tt_draw_bars(FILE *file, const tt_study *study)
{
    enum { ROW = 32, MOST_LETTERS = 48 };
    size_t last = study->question->nsizes - 1, letters = 0;
    axis x = {0, 1e-3, 0, 980};
    for (size_t i = 0; i < study->ncases; i++) {
        x.high = fmax(x.high, study->cases[i].answers[last].time_us);
        letters = TT_MAX(letters, strlen(study->cases[i].label));
    }
    x.from = 20 + 7 * (double)TT_MIN(letters, MOST_LETTERS);
    double bottom = ROW * (double)study->ncases + 4;
    fputs("<p class=\"keys\">", file);
    if (study->question->workload)
        tt_write_key(file, COMPUTE_COLOUR, "compute");
    tt_write_key(file, tt_colour(0), study->question->workload ? "waiting" : "time");
    tt_write_key(file, "#111;width:2px", "bound");
    fputs("</p>\n", file);
    tt_svg_open(file, "chart", 1060, bottom + 24);
    time_ticks(file, x, 0, bottom);
    for (size_t i = 0; i < study->ncases; i++) {
        const tt_answer *a = &study->cases[i].answers[last];
        double top = ROW * (double)i + 8, busy = at(x, a->compute_us), end = at(x, a->time_us);
        left_label(file, x.from, top + 10, study->cases[i].label);
        tt_svg_rectangle(file, x.from, top, busy - x.from, 20, COMPUTE_COLOUR);
        tt_svg_rectangle(file, busy, top, fmax(end - busy, 0), 20, tt_colour(0));
        tt_svg_rectangle(file, at(x, a->bound_us) - 1, top - 4, 2, 28, "#111");
        tt_svg_text(file, end + 8, top + 14, "", tt_time_text(a->time_us).text);
    }
    tt_svg_close(file);
}

enum { COLUMNS = 320, SHOWN_RANKS = 16, MOST_NAMES = 12 };

/* What the colours of a timeline stand for. Compute is the first. */
typedef struct legend {
    const char *names[MOST_NAMES];
    size_t count;
} legend;

static size_t find_name(legend *l, const tt_activity *a)
{
    size_t index = a->kind != TT_COMPUTING;
    while (index > 0 && index < l->count && strcmp(l->names[index], a->name) != 0)
        index++;
    index = TT_MIN(index, MOST_NAMES - 1);
    l->count = TT_MAX(l->count, index + 1);
    l->names[index] = a->name;
    return index;
}

/* A column takes the colour of what fills most of it, and is as tall as it is full. So the picture
 * keeps its size however many activities there are. */
static void draw_strip(FILE *file, const tt_timeline *timeline, int rank, tt_activity_kind kind,
                       axis x, double top, legend *l)
{
    enum { HEIGHT = 9 };
    struct {
        double filled, most;
        size_t name;
    } columns[COLUMNS + 1] = {{0}};
    for (const tt_activity *a = timeline->items; a < timeline->items + timeline->count; a++) {
        if (a->rank != rank || a->kind != kind)
            continue;
        double begin = a->begin * 1e6 / x.high * COLUMNS, end = a->end * 1e6 / x.high * COLUMNS;
        size_t name = find_name(l, a);
        for (int i = (int)begin; i < end && i < COLUMNS; i++) {
            double share = fmin(end, i + 1) - fmax(begin, i);
            columns[i].filled = fmin(columns[i].filled + share, 1);
            columns[i].name = share > columns[i].most ? name : columns[i].name;
            columns[i].most = fmax(columns[i].most, share);
        }
    }
    double width = (x.to - x.from) / COLUMNS;
    for (int first = 0, i = 1; i <= COLUMNS; i++) {
        double height = ceil(columns[first].filled * HEIGHT);
        if (ceil(columns[i].filled * HEIGHT) == height && columns[i].name == columns[first].name)
            continue;
        if (height > 0)
            tt_svg_rectangle(
                file, x.from + first * width, top + HEIGHT - height, (i - first) * width, height,
                kind == TT_COMPUTING ? COMPUTE_COLOUR : tt_colour(columns[first].name - 1));
        first = i;
    }
}

void tt_draw_timeline(FILE *file, const tt_case *c)
{
    enum { ROW = 24 };
    const tt_timeline *timeline = c->timeline;
    axis x = {0, 1e-3, 76, 1036};
    for (size_t i = 0; i < timeline->count; i++)
        x.high = fmax(x.high, timeline->items[i].end * 1e6);
    int rows = TT_MIN(c->nranks, SHOWN_RANKS);
    legend l = {.count = 1};
    tt_svg_open(file, "chart", 1060, ROW * rows + 26);
    time_ticks(file, x, 0, ROW * rows + 2);
    for (int row = 0; row < rows; row++) {
        int rank = row * (c->nranks - 1) / TT_MAX(rows - 1, 1);
        char name[24];
        snprintf(name, sizeof name, "rank %d", rank);
        left_label(file, x.from, ROW * row + 12, name);
        draw_strip(file, timeline, rank, TT_COMPUTING, x, ROW * row + 3, &l);
        draw_strip(file, timeline, rank, TT_COMMUNICATING, x, ROW * row + 12, &l);
    }
    tt_svg_close(file);
    fputs("<p class=\"keys\">", file);
    for (size_t i = 0; i < l.count; i++)
        if (l.names[i])
            tt_write_key(file, i ? tt_colour(i - 1) : COMPUTE_COLOUR, l.names[i]);
    fputs("</p>\n", file);
}
