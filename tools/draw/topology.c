#include "draw/topology.h"

#include "draw/diagram.h"
#include "draw/svg.h"

#include <math.h>
#include <string.h>

/* In pixels. */
enum { WIDTH = 1040, MARGIN = 24, HEADER = 64, CAPTION = 34, LEGEND = 60 };
enum { ROW = 84, BOX_WIDTH = 88, BOX_HEIGHT = 26, ARCS = 90, LETTER = 7, SMALL_LETTER = 5 };

static const char *const rate_colours[] = {"#2f8f46", "#2563b8", "#c9721a", "#8b4bb0",
                                           "#0f8f98", "#b8406b", "#6b7280"};

static const struct {
    const char *fill, *meaning;
} kinds[] = {[TT_DEVICE] = {"#dcefdc", "device, node"},
             [TT_SWITCH] = {"#eceef2", "switch"},
             [TT_NIC] = {"#dbe8fa", "NIC"},
             [TT_VERTEX_KINDS] = {"#fbeccb", "switch that can reduce"}};

typedef struct canvas {
    FILE *file;
    bool loaded;
    double rates[TT_LENGTH(rate_colours)]; /* the last colour is that of all further ones */
    size_t nrates;
} canvas;

typedef struct panel {
    tt_diagram diagram;
    char caption[80];
    double top;
    bool arcs_above, arcs_below; /* need room */
} panel;

typedef struct colour {
    char text[8];
} colour;

/* From pale blue through amber to red, and ever darker, so that it also reads in grey. */
static colour load_colour(double load)
{
    static const double stops[3][3] = {{190, 205, 222}, {238, 160, 50}, {185, 20, 30}};
    double at = 2 * fmin(fmax(load, 0), 1);
    int i = at > 1;
    colour mixed = {"#"};
    for (int k = 0; k < 3; k++)
        tt_append(mixed.text, sizeof mixed.text, "%02lx",
                  lround(stops[i][k] + (stops[i + 1][k] - stops[i][k]) * (at - i)));
    return mixed;
}

static const char *rate_colour(canvas *c, double rate)
{
    size_t i = 0;
    while (i < c->nrates && fabs(c->rates[i] - rate) > 1e-6 * rate)
        i++;
    if (i == c->nrates && i < TT_LENGTH(c->rates))
        c->rates[c->nrates++] = rate;
    return rate_colours[TT_MIN(i, TT_LENGTH(rate_colours) - 1)];
}

static double x_of(const tt_box *box)
{
    return MARGIN + box->x * (WIDTH - 2 * MARGIN);
}

static double y_of(const panel *p, const tt_box *box)
{
    double extra = box->row > p->diagram.base_row && p->arcs_below ? ARCS / 2.0 : 0;
    return p->top + CAPTION + p->arcs_above * ARCS + BOX_HEIGHT / 2.0 + box->row * ROW + extra;
}

static double height_of(const panel *p)
{
    return CAPTION + (p->arcs_above + p->arcs_below) * ARCS + (p->diagram.nrows - 1) * ROW +
           BOX_HEIGHT + MARGIN;
}

/* The only member of a group goes by the group's name. */
static void name_box(const panel *p, const tt_box *box, char name[TT_VERTEX_NAME_BYTES])
{
    if (!box->vertex) {
        snprintf(name, TT_VERTEX_NAME_BYTES, "node.%d", box->node);
        return;
    }
    memcpy(name, box->vertex->name, TT_VERTEX_NAME_BYTES);
    char *dot = strrchr(name, '.');
    bool last = box + 1 == p->diagram.boxes.items + p->diagram.boxes.count;
    if (dot && strcmp(dot, ".0") == 0 &&
        (last || strncmp(box[1].vertex->name, name, (size_t)(dot + 1 - name)) != 0))
        *dot = '\0';
}

static void write_line(canvas *c, const panel *p, const tt_line *line)
{
    const tt_box *a = &p->diagram.boxes.items[line->a], *b = &p->diagram.boxes.items[line->b];
    if (a->row < 0)
        return;
    double side = a->row < b->row || (a->row == b->row && a->row == p->diagram.base_row) ? 1 : -1;
    double from = y_of(p, a) + side * BOX_HEIGHT / 2;
    char way[120] = "";
    tt_append(way, sizeof way, "M%.1f %.1f", x_of(a), from);
    if (a->row == b->row) {
        double room = a->row == 0 || a->row == p->diagram.base_row ? ARCS : ROW - BOX_HEIGHT;
        double bend = from + side * room * (0.15 + 1.85 * fabs(a->x - b->x));
        tt_append(way, sizeof way, "Q%.1f %.1f %.1f %.1f", (x_of(a) + x_of(b)) / 2, bend, x_of(b),
                  from);
    } else {
        tt_append(way, sizeof way, "L%.1f %.1f", x_of(b), y_of(p, b) - side * BOX_HEIGHT / 2);
    }
    double width = 0.8 + 0.9 * log10(1 + line->rate * line->count / 5e9);
    char names[2][TT_VERTEX_NAME_BYTES], tip[160] = "";
    name_box(p, a, names[0]);
    name_box(p, b, names[1]);
    tt_append(tip, sizeof tip, "%s to %s: %u x %.4g GB/s", names[0], names[1], line->count,
              line->rate / 1e9);
    if (c->loaded)
        tt_append(tip, sizeof tip, ", %.0f%% used", 100 * line->load);
    tt_svg_shape(c->file, "path", tip, "d=\"%s\" stroke-width=\"%.1f\" stroke=\"%s\"", way,
                 p->diagram.lines.count > 64 ? width / 2 : width,
                 c->loaded ? load_colour(line->load).text : rate_colour(c, line->rate));
}

/* A box too narrow for its name shows the number at its end, or the end in small letters. */
static void write_label(const canvas *c, double x, double y, double width, const char *name)
{
    const char *dot = strrchr(name, '.');
    if (dot && (double)strlen(name) * LETTER > width)
        name = dot + 1;
    size_t length = strlen(name), room = (size_t)(width / SMALL_LETTER);
    if ((double)TT_MAX(length, 2) * LETTER <= width)
        tt_svg_text(c->file, x, y + 4, "text-anchor=\"middle\"", name);
    else if (room >= TT_MAX(length, 2) || room >= 6)
        tt_svg_text(c->file, x, y + 3, "text-anchor=\"middle\" font-size=\"8\"",
                    name + length - TT_MIN(length, room));
}

static void write_box(const canvas *c, const panel *p, const tt_box *box)
{
    char name[TT_VERTEX_NAME_BYTES];
    name_box(p, box, name);
    double wanted = fmax(BOX_WIDTH, (double)strlen(name) * LETTER + 12);
    double width = fmin(wanted, 0.9 * box->pitch * (WIDTH - 2 * MARGIN)), y = y_of(p, box);
    bool reduces = box->vertex && box->vertex->reduces;
    tt_vertex_kind kind = box->vertex ? box->vertex->kind : TT_DEVICE;
    char tip[2 * TT_VERTEX_NAME_BYTES];
    snprintf(tip, sizeof tip, "%s%s", name, reduces ? ", which can reduce" : "");
    tt_svg_begin(c->file, "g", tip, NULL);
    tt_svg_shape(c->file, "rect", NULL,
                 "x=\"%.1f\" y=\"%.1f\" width=\"%.2f\" height=\"%d\" rx=\"%.1f\" "
                 "fill=\"%s\" stroke=\"#5b6472\" stroke-width=\"%.2f\"",
                 x_of(box) - width / 2, y - BOX_HEIGHT / 2.0, width, BOX_HEIGHT, fmin(4, width / 4),
                 kinds[reduces ? TT_VERTEX_KINDS : kind].fill, fmin(1, width / 12));
    write_label(c, x_of(box), y, width, name);
    tt_svg_end(c->file, "g");
}

static int compare_loads(const void *first, const void *second)
{
    const tt_line *p = first, *q = second;
    if (p->load != q->load)
        return p->load < q->load ? -1 : 1;
    return p->a != q->a ? (p->a < q->a ? -1 : 1) : (p->b > q->b) - (p->b < q->b);
}

static void write_panel(canvas *c, panel *p)
{
    tt_diagram *d = &p->diagram;
    tt_svg_text(c->file, MARGIN, p->top + 14, "font-size=\"14\" font-weight=\"bold\"", p->caption);
    if (d->lines.count) /* the busiest come on top */
        qsort(d->lines.items, d->lines.count, sizeof *d->lines.items, compare_loads);
    tt_svg_begin(c->file, "g", NULL, "fill=\"none\"");
    for (size_t i = 0; i < d->lines.count; i++)
        write_line(c, p, &d->lines.items[i]);
    tt_svg_end(c->file, "g");
    for (size_t i = 0; i < d->boxes.count; i++)
        if (d->boxes.items[i].row >= 0)
            write_box(c, p, &d->boxes.items[i]);
}

static void write_legend(const canvas *c, double y)
{
    tt_svg_text(c->file, MARGIN, y + 4, "",
                c->loaded ? "Share of a link in use:" : "A link, each way:");
    for (size_t i = 0; i < (c->loaded ? 5 : c->nrates); i++) {
        double x = 180 + 118 * (double)i;
        char label[32] = "other";
        if (c->loaded)
            snprintf(label, sizeof label, "%zu%%", 25 * i);
        else if (i + 1 < TT_LENGTH(rate_colours))
            snprintf(label, sizeof label, "%.4g GB/s", c->rates[i] / 1e9);
        tt_svg_rectangle(c->file, x, y - 2, 22, 4,
                         c->loaded ? load_colour((double)i / 4).text : rate_colours[i]);
        tt_svg_text(c->file, x + 28, y + 4, "", label);
    }
    for (size_t i = 0; i < TT_LENGTH(kinds); i++) {
        double x = 180 + 118 * (double)i;
        tt_svg_shape(c->file, "path", NULL,
                     "d=\"M%.0f %.0fh22v12h-22z\" fill=\"%s\" stroke=\"#5b6472\"", x, y + 16,
                     kinds[i].fill);
        tt_svg_text(c->file, x + 28, y + 26, "", kinds[i].meaning);
    }
}

static int busiest_node(const tt_topology *topology, const double *loads)
{
    int node = 0;
    double most = 0;
    for (size_t e = 0; loads && e < topology->edges.count; e++) {
        const tt_edge *edge = &topology->edges.items[e];
        int owner = TT_MAX(topology->vertices.items[edge->from].node,
                           topology->vertices.items[edge->to].node);
        if (owner >= 0 && loads[e] > most) {
            most = loads[e];
            node = owner;
        }
    }
    return node;
}

/* Returns where the next panel starts. */
static double settle_panel(panel *p, double top)
{
    const tt_diagram *d = &p->diagram;
    for (size_t i = 0; i < d->lines.count; i++) {
        int row = d->boxes.items[d->lines.items[i].a].row;
        if (row == d->boxes.items[d->lines.items[i].b].row) {
            p->arcs_below |= row == d->base_row;
            p->arcs_above |= row == 0 && row != d->base_row;
        }
    }
    p->top = top;
    return top + height_of(p);
}

static void write_picture(canvas *c, const tt_topology *topology, const char *title, panel *panels,
                          size_t npanels)
{
    double bottom = HEADER;
    for (size_t i = 0; i < npanels; i++)
        bottom = settle_panel(&panels[i], bottom);
    tt_svg_open(c->file, "topology", WIDTH, bottom + LEGEND);
    char totals[96];
    snprintf(totals, sizeof totals, "Nodes: %d. Devices: %zu. NICs: %zu.", topology->nnodes,
             topology->ranks.count, tt_topology_count(topology, TT_NIC));
    tt_svg_text(c->file, MARGIN, 28,
                strlen(title) > 80 ? "" : "font-size=\"18\" font-weight=\"bold\"", title);
    tt_svg_text(c->file, MARGIN, 47, "fill=\"#5b6472\"", totals);
    for (size_t i = 0; i < npanels; i++)
        write_panel(c, &panels[i]);
    write_legend(c, bottom + 12);
    tt_svg_close(c->file);
}

tutti_status tt_topology_draw(FILE *file, const tt_topology *topology, const char *title,
                              const double *loads, tt_error *error)
{
    return tt_topology_draw_at(file, topology, title, loads, -1, error);
}

tutti_status tt_topology_draw_at(FILE *file, const tt_topology *topology, const char *title,
                                 const double *loads, int node, tt_error *error)
{
    panel panels[2] = {{.caption = "The fabric"}};
    const char *why = node < 0 ? ", the busiest" : ", which has the bottleneck";
    if (node < 0)
        node = busiest_node(topology, loads);
    size_t first = topology->nnodes > 1 ? 0 : 1;
    snprintf(panels[1].caption, sizeof panels[1].caption, "Inside node %d%s", node,
             loads && first == 0 ? why : "");
    bool made = tt_diagram_make(&panels[0].diagram, topology, TT_WHOLE_CLUSTER, loads) &&
                tt_diagram_make(&panels[1].diagram, topology, node, loads);
    if (made)
        write_picture(&(canvas){file, .loaded = loads != NULL}, topology, title, panels + first,
                      2 - first);
    tt_diagram_free(&panels[0].diagram);
    tt_diagram_free(&panels[1].diagram);
    return made ? TUTTI_OK : tt_fail_memory(error);
}
