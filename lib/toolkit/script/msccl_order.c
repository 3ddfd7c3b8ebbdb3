/* MSCCL orders a step after its block's last one, after the one that it depends on, and after the
 * one whose message it takes. A script derives order from data instead, which comes to the same
 * only if these leave no race. */
#include "toolkit/script/msccl.h"

#include <string.h>

enum { CAUSES = 3, MAX_VISITS = 1 << 28 };
enum { UNSEEN = 0, ON_PATH = UINT32_MAX >> 1 };

typedef struct node {
    uint32_t causes[CAUSES]; /* or TT_NONE */
    uint32_t depth;          /* more than its causes' */
    uint32_t searched;       /* the last search that came here */
} node;

typedef struct use {
    uint32_t step, previous;
} use;

typedef struct chunk_history {
    uint32_t writer, last_reader; /* a step, and an entry of `reads` */
} chunk_history;

typedef struct graph {
    tt_script *script;
    const tt_msccl_step *details;
    tt_error *error;
    bool complete; /* every message has both its ends */
    node *nodes;
    uint32_t *order, *pending;
    uint32_t searches, visits;
    TT_VECTOR(use) reads;
} graph;

typedef struct step_name {
    char text[64];
} step_name;

static step_name name_of(const graph *g, uint32_t s)
{
    step_name name;
    const tt_script_step *step = &g->script->steps.items[s];
    snprintf(name.text, sizeof name.text, "rank %d's tb %u, step %u (line %u)", g->details[s].rank,
             step->lane, g->details[s].number, step->line);
    return name;
}

static bool link_causes(graph *g)
{
    const tt_script *script = g->script;
    uint32_t *senders =
        tt_script_find_senders(script, tt_script_serves(script, true), &g->complete);
    for (uint32_t s = 0; senders && s < script->steps.count; s++) {
        const tt_script_step *step = &script->steps.items[s];
        g->nodes[s] =
            (node){.causes = {g->details[s].number > 0 ? s - 1 : TT_NONE, g->details[s].awaited,
                              step->nsources > 0 ? senders[step->first_place] : TT_NONE}};
        g->order[s] = s;
    }
    bool linked = senders != NULL;
    free(senders);
    return linked;
}

/* The path ends with a step that waits for one on it. */
static tutti_status explain_cycle(const graph *g, size_t length, uint32_t closing)
{
    static const char *const phrases[CAUSES] = {"comes after", "depends on",
                                                "waits for a message from"};
    const uint32_t *path = g->pending;
    size_t first = length - 1;
    while (path[first] != closing)
        first--;
    char text[TT_ERROR_TEXT_BYTES - 100];
    snprintf(text, sizeof text, "%s", name_of(g, closing).text);
    for (size_t i = first; i < length; i++) {
        uint32_t next = i + 1 < length ? path[i + 1] : closing;
        int cause = 0;
        while (cause < CAUSES - 1 && g->nodes[path[i]].causes[cause] != next)
            cause++;
        if (i + 1 < length && strlen(text) + 2 * sizeof(step_name) > sizeof text) {
            tt_append(text, sizeof text, ", and so on through %zu more back to the first",
                      length - i - 1);
            break;
        }
        tt_append(text, sizeof text, "%s %s %s", i > first ? ", which" : "", phrases[cause],
                  name_of(g, next).text);
    }
    return tt_script_fail(g->script, g->error, g->script->steps.items[closing].line,
                          "deadlock, by a cycle of dependencies: %s", text);
}

static tutti_status find_depth(graph *g, uint32_t start)
{
    size_t length = 0;
    if (g->nodes[start].depth == UNSEEN)
        g->pending[length++] = start;
    while (length > 0) {
        node *n = &g->nodes[g->pending[length - 1]];
        uint32_t depth = 1, unseen = TT_NONE;
        n->depth = ON_PATH;
        for (const uint32_t *cause = n->causes; cause < n->causes + CAUSES; cause++) {
            if (*cause == TT_NONE)
                continue;
            if (g->nodes[*cause].depth == ON_PATH)
                return explain_cycle(g, length, *cause);
            unseen = g->nodes[*cause].depth == UNSEEN ? *cause : unseen;
            depth = TT_MAX(depth, g->nodes[*cause].depth + 1);
        }
        if (unseen != TT_NONE) {
            g->pending[length++] = unseen;
        } else {
            n->depth = depth;
            length--;
        }
    }
    return TUTTI_OK;
}

static int by_depth(const void *left, const void *right, void *nodes)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const node *all = nodes;
    return all[a].depth != all[b].depth ? (int)all[a].depth - (int)all[b].depth : (int)a - (int)b;
}

/* Breadth first, since the reason is nearly always close by. */
static bool follows(graph *g, uint32_t later, uint32_t earlier)
{
    uint32_t block = earlier - g->details[earlier].number;
    size_t count = 0;
    g->searches++;
    g->pending[count++] = later;
    for (size_t i = 0; i < count; i++, g->visits++) {
        const node *n = &g->nodes[g->pending[i]];
        if (g->pending[i] - g->details[g->pending[i]].number == block)
            return true;
        for (const uint32_t *cause = n->causes; cause < n->causes + CAUSES; cause++) {
            if (*cause == TT_NONE || g->nodes[*cause].searched == g->searches ||
                g->nodes[*cause].depth < g->nodes[earlier].depth)
                continue;
            g->nodes[*cause].searched = g->searches;
            g->pending[count++] = *cause;
        }
    }
    return false;
}

/* Numbers a rank's chunks through all its buffers. In place, the smaller lies in the larger. */
static uint32_t address_of(const tt_script *script, int rank, bool in_place, tt_place place)
{
    const tt_collective_info *info = &tt_collectives[script->collective];
    uint32_t blocks = tt_collective_blocks(script->collective, script->nranks);
    uint32_t larger = blocks * script->chunks_per_block;
    if (place.space == TT_SCRATCH || !in_place)
        return (place.space - TT_INPUT) * larger + place.index;
    bool smaller = blocks > 1 && !(place.space == TT_INPUT ? info->input : info->output).per_rank;
    return (smaller ? (uint32_t)rank * script->chunks_per_block : 0) + place.index;
}

static tutti_status check_after(graph *g, uint32_t now, bool writes, uint32_t before, bool wrote,
                                tt_place chunk)
{
    uint32_t line = g->script->steps.items[now].line;
    if (g->visits > MAX_VISITS)
        return tt_script_fail(g->script, g->error, line, "too large to prove free of races");
    if (before == TT_NONE || follows(g, now, before))
        return TUTTI_OK;
    return tt_script_fail(
        g->script, g->error, line, "race on %s[%u]: %s %s it and %s %s it, in either order",
        tt_space_name(chunk.space), chunk.index, name_of(g, before).text,
        wrote ? "writes" : "reads", name_of(g, now).text, writes ? "writes" : "reads");
}

static tutti_status check_use(graph *g, uint32_t s, bool writes, tt_place chunk,
                              chunk_history *past)
{
    TT_TRY(check_after(g, s, writes, past->writer, true, chunk));
    if (!writes) {
        if (!TT_PUSH(g->reads, (use){s, past->last_reader}))
            return tt_fail_memory(g->error);
        past->last_reader = (uint32_t)g->reads.count - 1;
        return TUTTI_OK;
    }
    for (uint32_t u = past->last_reader; u < g->reads.count; u = g->reads.items[u].previous) {
        TT_TRY(check_after(g, s, true, g->reads.items[u].step, false, chunk));
        g->script->steps.items[g->reads.items[u].step].buffered = true;
    }
    if (past->writer != TT_NONE)
        g->script->steps.items[past->writer].buffered = true;
    *past = (chunk_history){s, TT_NONE};
    return TUTTI_OK;
}

/* MSCCL buffers every send. This marks those whose data is overwritten later: the others come to
 * the same if they lend it. */
static tutti_status check_rank(graph *g, int rank, bool in_place, chunk_history *chunks)
{
    const tt_script *script = g->script;
    const tt_passage *passage = &script->passages[rank][in_place];
    g->reads.count = 0;
    for (const uint32_t *s = g->order + passage->first; s < g->order + passage->end; s++) {
        const tt_script_step *step = &script->steps.items[*s];
        for (uint32_t i = 0; i < tt_places_in(step); i++) {
            tt_place place = tt_sources_of(script, step)[i];
            for (uint32_t c = 0; place.space != TT_LINK && c < place.chunks; c++) {
                tt_place chunk = tt_slice(place, (int)c, 1);
                TT_TRY(check_use(g, *s, i >= step->nsources, chunk,
                                 &chunks[address_of(script, rank, in_place, chunk)]));
            }
        }
    }
    return TUTTI_OK;
}

static tutti_status order_rank(graph *g, int rank, bool in_place)
{
    const tt_passage *passage = &g->script->passages[rank][in_place];
    qsort_r(g->order + passage->first, passage->end - passage->first, sizeof *g->order, by_depth,
            g->nodes);
    /* A message that lacks an end would show as a race, and the proof words it better. */
    if (!g->complete || !passage->present)
        return TUTTI_OK;
    tt_place end = {TT_SCRATCH, passage->scratch_chunks, 0, 0};
    size_t bytes = address_of(g->script, rank, in_place, end) * sizeof(chunk_history);
    chunk_history *chunks = malloc(bytes);
    if (!chunks)
        return tt_fail_memory(g->error);
    tutti_status status = check_rank(g, rank, in_place, memset(chunks, 0xff, bytes));
    free(chunks);
    return status;
}

/* Leaves out the steps that only wait. */
static tutti_status rewrite(const graph *g)
{
    tt_script *script = g->script;
    tt_script_step *steps = calloc(script->steps.count + 1, sizeof *steps);
    if (!steps)
        return tt_fail_memory(g->error);
    uint32_t count = 0;
    for (int rank = 0; rank < script->nranks; rank++) {
        tt_passage *both = script->passages[rank], old = both[both[1].present];
        uint32_t first = count;
        for (const uint32_t *s = g->order + old.first; s < g->order + old.end; s++)
            if (script->steps.items[*s].nsources > 0)
                steps[count++] = script->steps.items[*s];
        for (tt_passage *passage = both; passage < both + 2; passage++)
            if (passage->present)
                *passage = (tt_passage){first, count, old.scratch_chunks, true};
    }
    free(script->steps.items);
    script->steps.items = steps;
    script->steps.count = script->steps.capacity = count;
    return TUTTI_OK;
}

static tutti_status order(graph *g)
{
    if (!g->nodes || !g->order || !g->pending || !link_causes(g))
        return tt_fail_memory(g->error);
    for (uint32_t s = 0; s < g->script->steps.count; s++)
        TT_TRY(find_depth(g, s));
    for (int i = 0; i < 2 * g->script->nranks; i++)
        TT_TRY(order_rank(g, i / 2, i % 2));
    return rewrite(g);
}

tutti_status tt_msccl_order(tt_script *script, const tt_msccl_step *details, tt_error *error)
{
    size_t count = script->steps.count + 1;
    graph g = {script,
               details,
               error,
               .nodes = calloc(count, sizeof(node)),
               .order = calloc(count, sizeof(uint32_t)),
               .pending = calloc(count, sizeof(uint32_t))};
    tutti_status status = order(&g);
    free(g.nodes);
    free(g.order);
    free(g.pending);
    free(g.reads.items);
    return status;
}
