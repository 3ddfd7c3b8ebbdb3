/* Draws time across and ranks down. All that one rank sends to another in a round is one arrow. */
#include "cli/schedule/rounds.h"
#include "common/report.h"
#include "draw/svg.h"

#include <math.h>
#include <string.h>

/* In pixels. */
enum { LEFT = 100, TOP = 104, ROW = 52, FOOT = 76, LEAST_WIDTH = 720, DOT = 6 };
enum { MOST_RANKS = 128, MOST_ROUNDS = 512, MOST_TITLES = 8 };

static const char *const colours[] = {"#2563b8", "#c9721a", "#2f8f46", "#b8406b", "#8b4bb0",
                                      "#0f8f98", "#8a7a12", "#c23b2e", "#6b7280"};
enum { SEVERAL = TT_LENGTH(colours) - 1 };

typedef struct arrow {
    uint32_t messages, colour;
    char label[48];
} arrow;

typedef struct canvas {
    FILE *file;
    const tt_rounds *rounds;
    int column; /* its width */
} canvas;

static int x_of(const canvas *c, uint32_t round)
{
    return LEFT + (int)round * c->column;
}

static int y_of(int rank)
{
    return TOP + rank * ROW;
}

/* Names what a step sends by where it stores it, or else by what it reads. */
static arrow arrow_of(const tt_schedule *s, const tt_step *step)
{
    const tt_operand *local = &s->operands[step->first_operand + step->nsources];
    if (local->space == TT_LINK)
        for (local -= step->nsources; local->space == TT_LINK;)
            local++;
    uint32_t per_block = s->chunks_per_block, chunk = local->index;
    if (local->space == TT_SCRATCH)
        chunk = step->shape % per_block;
    else if (tt_space_chunks(s, local->space) <
             per_block * tt_collective_blocks(s->collective, s->nranks))
        chunk += (uint32_t)s->rank * per_block;
    arrow a = {1, step->chunks > 1 ? SEVERAL : chunk % SEVERAL, ""};
    tt_place_describe(local->space, local->index, step->chunks, a.label, sizeof a.label);
    return a;
}

/* Takes one rank's steps of one round, as do the functions that draw. */
static void list_arrows(const canvas *c, const tt_moment *first, const tt_moment *end,
                        arrow *by_peer)
{
    const tt_schedule *s = &c->rounds->ranks[first->rank];
    for (const tt_moment *m = first; m < end; m++) {
        const tt_step *step = &s->steps[m->step];
        const tt_operand *destinations = &s->operands[step->first_operand + step->nsources];
        for (const tt_operand *o = destinations; o < destinations + step->ndestinations; o++) {
            arrow *a = o->space == TT_LINK ? &by_peer[s->links[o->index].peer] : NULL;
            if (a && a->messages == 0) {
                *a = arrow_of(s, step);
            } else if (a) {
                a->colour = SEVERAL;
                snprintf(a->label, sizeof a->label, "%u messages", ++a->messages);
            }
        }
    }
}

static void draw_arrows(const canvas *c, const tt_moment *first, const tt_moment *end)
{
    arrow arrows[MOST_RANKS] = {{0}};
    list_arrows(c, first, end, arrows);
    for (int peer = 0; peer < MOST_RANKS; peer++) {
        double x = x_of(c, first->round), y = y_of(first->rank), dx = c->column,
               dy = y_of(peer) - y;
        double gap = (DOT + 2) / hypot(dx, dy);
        if (arrows[peer].messages)
            tt_svg_shape(c->file, "path", NULL,
                         "d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"1.4\" "
                         "marker-end=\"url(#head%u)\"",
                         x + gap * dx, y + gap * dy, x + (1 - gap) * dx, y + (1 - gap) * dy,
                         colours[arrows[peer].colour], arrows[peer].colour);
    }
}

/* There is room for one, so arrows that differ get none. */
static void draw_label(const canvas *c, const tt_moment *first, const tt_moment *end)
{
    arrow arrows[MOST_RANKS] = {{0}};
    list_arrows(c, first, end, arrows);
    const arrow *last = NULL;
    for (const arrow *a = arrows; a < arrows + MOST_RANKS; a++) {
        if (a->messages && last && strcmp(a->label, last->label) != 0)
            return;
        last = a->messages ? a : last;
    }
    if (!last)
        return;
    char style[120];
    snprintf(
        style, sizeof style,
        "fill=\"%s\" font-size=\"10\" stroke=\"#fff\" stroke-width=\"3\" paint-order=\"stroke\"",
        colours[last->colour]);
    tt_svg_text(c->file, x_of(c, first->round) + DOT + 3,
                y_of(first->rank) + (last > arrows + first->rank ? -5 : 13), style, last->label);
}

static void draw_dot(const canvas *c, const tt_moment *first, const tt_moment *end)
{
    const tt_schedule *s = &c->rounds->ranks[first->rank];
    bool folds = false;
    for (const tt_moment *m = first; m < end; m++)
        folds |= s->steps[m->step].nsources > 1;
    char text[200], tip[(MOST_TITLES + 1) * sizeof text] = "";
    for (const tt_moment *m = first; m < end && m < first + MOST_TITLES; m++) {
        tt_step_describe(s, m->step, text, sizeof text);
        tt_append(tip, sizeof tip, "%s%s", m > first ? "\n" : "", text);
    }
    if (end - first > MOST_TITLES)
        tt_append(tip, sizeof tip, "\nand %td more", end - first - MOST_TITLES);
    tt_svg_shape(c->file, "circle", tip,
                 "cx=\"%d\" cy=\"%d\" r=\"%d\" fill=\"%s\" stroke=\"#1f2937\"",
                 x_of(c, first->round), y_of(first->rank), DOT, folds ? "#1f2937" : "#fff");
}

static void define_arrowheads(FILE *file)
{
    for (size_t i = 0; i < TT_LENGTH(colours); i++) {
        tt_svg_begin(file, "marker", NULL,
                     "id=\"head%zu\" markerWidth=\"6\" markerHeight=\"5\" refX=\"5\" refY=\"2.5\" "
                     "orient=\"auto\"",
                     i);
        tt_svg_shape(file, "path", NULL, "d=\"M0 0L6 2.5L0 5z\" fill=\"%s\"", colours[i]);
        tt_svg_end(file, "marker");
    }
}

static void draw_frame(const canvas *c, uint32_t last_round)
{
    FILE *file = c->file;
    int nranks = c->rounds->ranks->nranks, right = x_of(c, last_round) + 24;
    int height = y_of(nranks - 1) + FOOT;
    tt_svg_open(file, "schedule", TT_MAX(right + 24, LEAST_WIDTH), height);
    define_arrowheads(file);
    tt_svg_text(file, 24, 32, "font-size=\"16\" font-weight=\"bold\"", c->rounds->subject->name);
    char text[120];
    tt_subject_describe(c->rounds->subject, text, sizeof text);
    tt_svg_text(file, 24, 50, "", text);
    for (uint32_t round = 0; round < last_round; round++) {
        if (round % 2 == 0)
            tt_svg_rectangle(file, x_of(c, round), TOP - 40, c->column, (nranks - 1) * ROW + 62,
                             "#f4f6f9");
        snprintf(text, sizeof text, "round %u", round + 1);
        tt_svg_text(file, x_of(c, round) + c->column / 2.0, TOP - 24, "text-anchor=\"middle\"",
                    text);
    }
    for (int rank = 0; rank < nranks; rank++) {
        snprintf(text, sizeof text, "rank %d", rank);
        tt_svg_text(file, 24, y_of(rank) + 4, "", text);
        tt_svg_shape(file, "path", NULL, "d=\"M%d %dH%d\" stroke=\"#d1d5db\"", LEFT - 16,
                     y_of(rank), right);
    }
    tt_svg_text(file, 24, height - 24, "fill=\"#6b7280\"",
                "A filled dot folds, and an open one copies. A colour follows a chunk; grey is "
                "several. Point at a dot for its steps.");
}

bool tt_rounds_draw(FILE *file, const tt_rounds *r)
{
    const tt_moment *end = r->moments + r->count;
    uint32_t last_round = r->count ? end[-1].round : 0;
    if (r->ranks->nranks > MOST_RANKS || last_round > MOST_ROUNDS)
        return tt_complain("%d ranks and %u rounds are too many to draw: the most are %d and %d",
                           r->ranks->nranks, last_round, MOST_RANKS, MOST_ROUNDS);
    canvas c = {file, r, TT_MAX(96, (LEAST_WIDTH - LEFT - 48) / (int)TT_MAX(last_round, 1))};
    draw_frame(&c, last_round);
    void (*const layers[])(const canvas *, const tt_moment *,
                           const tt_moment *) = {draw_arrows, draw_label, draw_dot};
    for (size_t layer = 0; layer < TT_LENGTH(layers); layer++) {
        for (const tt_moment *first = r->moments, *next = first; first < end; first = next) {
            while (next < end && next->round == first->round && next->rank == first->rank)
                next++;
            layers[layer](&c, first, next);
        }
    }
    tt_svg_close(file);
    return true;
}
