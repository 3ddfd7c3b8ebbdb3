#include "draw/diagram.h"

#include <limits.h>
#include <math.h>

#define NO_BOX UINT32_MAX
#define UNPLACED INT_MIN
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Working memory for a box. */
typedef struct place {
    tt_box *box;
    int level; /* 0 for the devices or nodes, and rising away from them */
    double pull, npulls;
} place;

static bool add_boxes(tt_diagram *d, const tt_topology *topology, int node, uint32_t *box_of)
{
    bool whole = node == TT_WHOLE_CLUSTER;
    for (int i = 0; whole && i < topology->nnodes; i++)
        if (!TT_PUSH(d->boxes, (tt_box){.node = i}))
            return false;
    for (size_t v = 0; v < topology->vertices.count; v++) {
        const tt_vertex *vertex = &topology->vertices.items[v];
        bool own = vertex->node == node;
        box_of[v] = own ? (uint32_t)d->boxes.count : whole ? (uint32_t)vertex->node : NO_BOX;
        if (own && !TT_PUSH(d->boxes, (tt_box){vertex, .node = node}))
            return false;
    }
    return true;
}

static int compare_lines(const void *first, const void *second)
{
    const tt_line *p = first, *q = second;
    return p->a != q->a   ? ORDER(p->a, q->a)
           : p->b != q->b ? ORDER(p->b, q->b)
                          : ORDER(p->rate, q->rate);
}

static bool add_lines(tt_diagram *d, const tt_topology *topology, const uint32_t *box_of,
                      const double *loads)
{
    for (size_t e = 0; e < topology->edges.count; e += 2) {
        const tt_edge *edge = &topology->edges.items[e];
        uint32_t a = box_of[edge->from], b = box_of[edge->to];
        double load = loads ? fmax(loads[e], loads[e + 1]) : 0;
        if (a != b && a != NO_BOX && b != NO_BOX &&
            !TT_PUSH(d->lines, (tt_line){TT_MIN(a, b), TT_MAX(a, b), 1, edge->rate, load}))
            return false;
    }
    tt_line *lines = d->lines.items;
    if (!lines)
        return true;
    qsort(lines, d->lines.count, sizeof *lines, compare_lines);
    tt_line *last = lines;
    for (const tt_line *line = lines + 1; line < lines + d->lines.count; line++) {
        if (line->a == last->a && line->b == last->b) {
            last->rate += (line->rate - last->rate) / ++last->count;
            last->load = fmax(last->load, line->load);
        } else {
            *++last = *line;
        }
    }
    d->lines.count = (size_t)(last - lines) + 1;
    return true;
}

/* Gives a level to what lines lead to from the one before. False if there is none. */
static bool reach_level(const tt_diagram *d, place *places, int level)
{
    bool found = false;
    for (size_t i = 0; i < 2 * d->lines.count; i++) {
        const tt_line *line = &d->lines.items[i / 2];
        place *from = &places[i % 2 ? line->a : line->b], *to = &places[i % 2 ? line->b : line->a];
        if (from->level == level - 1 && (to->level == UNPLACED || to->level == level)) {
            to->level = level;
            to->pull += from->box->x;
            to->npulls++;
            found = true;
        }
    }
    return found;
}

static int compare_boxes(const void *first, const void *second)
{
    const tt_box *a = ((const place *)first)->box, *b = ((const place *)second)->box;
    return fabs(a->x - b->x) > 1e-9 ? ORDER(a->x, b->x) : ORDER(a, b);
}

/* Moves boxes as little as keeps them apart: those that overlap form a run about their mean. */
static void spread(place *row, size_t count)
{
    double pitch = 1.0 / (double)TT_MAX(count, 8);
    qsort(row, count, sizeof *row, compare_boxes);
    for (size_t i = 0; i < count; i++) { /* a run's last place has its length and mean origin */
        place *last = &row[i];
        last->npulls = 1;
        last->pull = last->box->x - (double)i * pitch;
        for (size_t length = 1; length <= i && row[i - length].pull > last->pull;) {
            const place *run = &row[i - length];
            last->npulls += run->npulls;
            last->pull += (run->pull - last->pull) * run->npulls / last->npulls;
            length = (size_t)last->npulls;
        }
    }
    for (size_t end = count; end > 0;) {
        double origin = fmin(fmax(row[end - 1].pull, pitch / 2), 1 - ((double)count - 0.5) * pitch);
        for (size_t length = (size_t)row[end - 1].npulls; length > 0; length--, end--) {
            row[end - 1].box->x = origin + (double)(end - 1) * pitch;
            row[end - 1].box->pitch = pitch;
        }
    }
}

static void arrange_level(const tt_diagram *d, place *places, int level, place *row)
{
    size_t count = 0;
    for (size_t i = 0; i < d->boxes.count; i++)
        if (places[i].level == level)
            row[count++] = places[i];
    for (size_t i = 0; i < count; i++)
        row[i].box->x = level ? row[i].pull / row[i].npulls : ((double)i + 0.5) / (double)count;
    spread(row, count);
}

/* A switch that joins only devices goes below them, clear of PCIe. */
static bool sink_hubs(const tt_diagram *d, place *places)
{
    for (size_t i = 0; i < d->boxes.count; i++) {
        const tt_vertex *vertex = places[i].box->vertex;
        if (places[i].level == 1 && vertex && vertex->node >= 0 && vertex->kind == TT_SWITCH)
            places[i].level = -1;
    }
    for (size_t i = 0; i < d->lines.count; i++) {
        place *a = &places[d->lines.items[i].a], *b = &places[d->lines.items[i].b];
        if (a->level != 0 && b->level != 0) {
            a->level = a->level == -1 ? 1 : a->level;
            b->level = b->level == -1 ? 1 : b->level;
        }
    }
    bool any = false;
    for (size_t i = 0; i < d->boxes.count; i++)
        any |= places[i].level == -1;
    return any;
}

static void lay_out(tt_diagram *d, place *places, place *row)
{
    for (size_t i = 0; i < d->boxes.count; i++) {
        tt_box *box = &d->boxes.items[i];
        bool base = !box->vertex || box->vertex->kind == TT_DEVICE;
        places[i] = (place){box, .level = base ? 0 : UNPLACED};
    }
    arrange_level(d, places, 0, row);
    bool below = false;
    int top = 0;
    for (; reach_level(d, places, top + 1); top++) {
        below |= top == 0 && sink_hubs(d, places);
        arrange_level(d, places, top + 1, row);
    }
    arrange_level(d, places, -1, row);
    d->base_row = top;
    d->nrows = top + 1 + below;
    for (size_t i = 0; i < d->boxes.count; i++)
        places[i].box->row = places[i].level == UNPLACED ? -1 : top - places[i].level;
}

bool tt_diagram_make(tt_diagram *diagram, const tt_topology *topology, int node,
                     const double *loads)
{
    *diagram = (tt_diagram){0};
    uint32_t *box_of = calloc(topology->vertices.count + 1, sizeof *box_of);
    bool made = box_of && add_boxes(diagram, topology, node, box_of) &&
                add_lines(diagram, topology, box_of, loads);
    place *places = made ? calloc(2 * diagram->boxes.count + 1, sizeof *places) : NULL;
    if (places)
        lay_out(diagram, places, places + diagram->boxes.count);
    made = places != NULL;
    free(places);
    free(box_of);
    return made;
}

void tt_diagram_free(tt_diagram *diagram)
{
    free(diagram->boxes.items);
    free(diagram->lines.items);
}
