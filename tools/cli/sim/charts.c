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

/* The first are after Okabe and Ito's palette, which readers with colour blindness tell apart. */
const char *tt_colour(size_t index)
{
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                          "#56b4e9", "#6b4fbb", "#444444", "#8c510a", "#a6c400",
                                          "#e7298a", "#00c2c7", "#9a0018", "#002a6b", "#b39ddb",
                                          "#005a32", "#ff8a80", "#999999", "#d4c07a", "#7fd69a"};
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
    tt_svg_text(file, x, bottom + 20, "text-anchor=\"middle\"", text);
}

static void left_label(FILE *file, double x, double y, const char *text)
{
    tt_svg_text(file, x - 8, y + 4, "text-anchor=\"end\"", text);
}

static void time_ticks(FILE *file, axis x, double top, double bottom)
{
    double step = tick_step(x.high);
    for (int i = 0; i * step <= x.high; i++)
        vertical_tick(file, at(x, i * step), top, bottom, i ? tt_time_text(i * step).text : "0");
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
                if (!a->missing && a->bytes > done && (!next || a->bytes < next->bytes))
                    next = a;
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
        if (a->missing)
            continue;
        tt_append(tip, sizeof tip, "%s: %s in %s, %.4g GB/s%s", c->label,
                  tt_size_text((double)a->bytes).text, tt_time_text(a->time_us).text, a->busbw_gbs,
                  a->estimated ? ", estimated" : "");
        tt_svg_shape(file, "circle", tip,
                     "cx=\"%.1f\" cy=\"%.1f\" r=\"3\" stroke=\"%s\" fill=\"%s\"",
                     at(x, log2((double)a->bytes)), at(y, height_of(a, time, false)),
                     tt_colour(index), a->estimated ? "#fff" : tt_colour(index));
    }
}

void tt_draw_curves(FILE *file, const tt_study *study, bool time)
{
    axis x = {INFINITY, 0, 62, 490}, y = {time ? INFINITY : 0, time ? -INFINITY : 1e-3, 296, 12};
    for (size_t i = 0; i < study->ncases * study->question->nsizes; i++) {
        const tt_answer *a = &study->cases[i % study->ncases].answers[i / study->ncases];
        if (a->missing)
            continue;
        x.low = fmin(x.low, floor(log2((double)a->bytes)));
        x.high = fmax(x.high, ceil(log2((double)a->bytes)));
        y.low = fmin(y.low, floor(height_of(a, time, false)));
        y.high = fmax(y.high, height_of(a, time, !time));
    }
    double step = time ? 1 : tick_step(y.high);
    x.high = fmax(x.high, x.low + 1);
    y.high = fmax(ceil(y.high / step) * step, y.low + step);
    tt_svg_open(file, "chart", 520, 326);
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
#define SPREAD_COLOUR "#e69f00"

enum { MOST_LETTERS = 44 };

/* A long label loses its middle, since cases differ at either end. */
static void case_label(FILE *file, double x, double y, const char *label)
{
    char text[4 * MOST_LETTERS] = "";
    size_t length = strlen(label), head = MOST_LETTERS / 2, tail = length - MOST_LETTERS / 2 + 1;
    if (length <= MOST_LETTERS) {
        left_label(file, x, y, label);
        return;
    }
    /* Not inside a letter of several bytes. */
    while (head > 0 && (label[head] & 0xc0) == 0x80)
        head--;
    while ((label[tail] & 0xc0) == 0x80)
        tail++;
    tt_append(text, sizeof text, "%.*s\u2026%s", (int)head, label, label + tail);
    left_label(file, x, y, text);
}

void tt_draw_bars(FILE *file, const tt_study *study)
{
    enum { ROW = 32 };
    size_t last = study->question->nsizes - 1, letters = 0;
    axis x = {0, 1e-3, 0, tt_any_estimated(study) ? 910 : 980};
    for (size_t i = 0; i < study->ncases; i++) {
        x.high = fmax(x.high, study->cases[i].answers[last].most_us);
        letters = TT_MAX(letters, strlen(study->cases[i].label));
    }
    x.from = 24 + 7.5 * (double)TT_MIN(letters, MOST_LETTERS);
    double bottom = ROW * (double)study->ncases + 4;
    fputs("<p class=\"keys\">", file);
    if (tt_has_steps(study->question))
        tt_write_key(file, COMPUTE_COLOUR, "compute");
    tt_write_key(file, tt_colour(0), tt_has_steps(study->question) ? "waiting" : "time");
    tt_write_key(file, "#111;width:2px", "bound");
    if (study->question->nseeds > 1)
        tt_write_key(file, SPREAD_COLOUR ";height:4px", "from the fastest seed to the slowest");
    fputs("</p>\n", file);
    tt_svg_open(file, "chart", 1060, bottom + 28);
    time_ticks(file, x, 0, bottom);
    for (size_t i = 0; i < study->ncases; i++) {
        const tt_answer *a = &study->cases[i].answers[last];
        double top = ROW * (double)i + 8, busy = at(x, a->compute_us), end = at(x, a->time_us);
        case_label(file, x.from, top + 10, study->cases[i].label);
        tt_svg_rectangle(file, x.from, top, busy - x.from, 20, COMPUTE_COLOUR);
        tt_svg_rectangle(file, busy, top, fmax(end - busy, 0), 20, tt_colour(0));
        tt_svg_rectangle(file, at(x, a->bound_us) - 1, top - 4, 2, 28, "#111");
        if (a->most_us > a->least_us)
            tt_svg_rectangle(file, at(x, a->least_us), top + 8,
                             at(x, a->most_us) - at(x, a->least_us), 4, SPREAD_COLOUR);
        tt_figure_text time = tt_time_text(a->time_us);
        tt_append(time.text, sizeof time.text, "%s", a->estimated ? ", estimated" : "");
        tt_svg_text(file, at(x, a->most_us) + 8, top + 14, "", time.text);
    }
    tt_svg_close(file);
}

/* Columns are whole pixels wide, so that no hairline shows between them. */
enum { COLUMNS = 296, COLUMN_WIDTH = 3, MOST_NAMES = 9 };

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
    /* All compute has one colour, whatever its steps are called. */
    bool mixed = l->names[index] && strcmp(l->names[index], a->name) != 0;
    l->names[index] = !mixed ? a->name : index ? "others" : "compute";
    return index;
}

/* How much of a column each name fills. */
typedef double column[MOST_NAMES];

static void fill_columns(column *columns, const tt_timeline *timeline, int rank, axis x, legend *l)
{
    for (const tt_activity *a = timeline->items; a < timeline->items + timeline->count; a++) {
        if (a->rank != rank || a->end <= a->begin)
            continue;
        double begin = a->begin * 1e6 / x.high * COLUMNS, end = a->end * 1e6 / x.high * COLUMNS;
        double density = 1 - a->idle / (a->end - a->begin);
        size_t name = find_name(l, a);
        for (int i = (int)begin; i < end && i < COLUMNS; i++)
            columns[i][name] += (fmin(end, i + 1) - fmax(begin, i)) * density;
    }
}

/* Each name's top, in pixels. Where steps overlap, they share the column. */
static void stack(const column filled, int height, int *tops)
{
    double total = 0, below = 0;
    for (size_t name = 0; name < MOST_NAMES; name++)
        total += fmin(filled[name], 1);
    for (size_t name = 0; name < MOST_NAMES; name++) {
        below += fmin(filled[name], 1);
        tops[name] = (int)ceil(below / fmax(total, 1) * height - 1e-6);
    }
}

/* A column is as tall as it is full, so the picture keeps its size however many activities there
 * are. */
static void draw_strip(FILE *file, const tt_timeline *timeline, int rank, axis x, double bottom,
                       legend *l)
{
    enum { HEIGHT = 20 };
    column columns[COLUMNS] = {{0}};
    int tops[COLUMNS][MOST_NAMES + 1] = {{0}};
    fill_columns(columns, timeline, rank, x, l);
    for (int i = 0; i < COLUMNS; i++)
        stack(columns[i], HEIGHT, &tops[i][1]);
    for (size_t name = 0; name < l->count; name++) {
        for (int first = 0, i = 1; i <= COLUMNS; i++) {
            int low = tops[first][name], high = tops[first][name + 1];
            if (i < COLUMNS && tops[i][name] == low && tops[i][name + 1] == high)
                continue;
            if (high > low)
                tt_svg_rectangle(file, x.from + first * COLUMN_WIDTH, bottom - high,
                                 (i - first) * COLUMN_WIDTH, high - low,
                                 name ? tt_colour(name - 1) : COMPUTE_COLOUR);
            first = i;
        }
    }
}

void tt_draw_timeline(FILE *file, const tt_case *c)
{
    enum { ROW = 24 };
    const tt_timeline *timeline = c->timeline;
    axis x = {0, 1e-3, 148, 148 + COLUMNS * COLUMN_WIDTH};
    for (size_t i = 0; i < timeline->count; i++)
        x.high = fmax(x.high, timeline->items[i].end * 1e6);
    int rows = timeline->nshown ? timeline->nshown : TT_MIN(c->nranks, TT_SHOWN_RANKS);
    legend l = {.count = 1};
    tt_svg_open(file, "chart", 1060, ROW * rows + 30);
    time_ticks(file, x, 0, ROW * rows + 2);
    for (int row = 0; row < rows; row++) {
        struct tt_shown_rank shown = {row * (c->nranks - 1) / TT_MAX(rows - 1, 1), 1};
        if (timeline->nshown)
            shown = timeline->shown[row];
        char name[48];
        snprintf(name, sizeof name, "rank %d", shown.rank);
        if (shown.alike > 1)
            tt_append(name, sizeof name, " + %d alike", shown.alike - 1);
        left_label(file, x.from, ROW * row + 12, name);
        draw_strip(file, timeline, shown.rank, x, ROW * row + 22, &l);
    }
    tt_svg_close(file);
    fputs("<p class=\"keys\">", file);
    for (size_t i = 0; i < l.count; i++)
        if (l.names[i])
            tt_write_key(file, i ? tt_colour(i - 1) : COMPUTE_COLOUR, l.names[i]);
    fputs("</p>\n", file);
}
