/* Links, within a node or in a fabric of any shape. */
#include "base/collective.h"
#include "toolkit/topology/reader.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define ABSENT UINT32_MAX

typedef struct range {
    uint32_t first, count;
} range;

/* The same vertices of each of some nodes. Those of the scope itself count as of one node. */
typedef struct end {
    range nodes, vertices;
    uint32_t stride; /* from one node's vertices to the next's; 0 in the scope itself */
} end;

typedef struct pair {
    uint32_t a, b;
    double rate;
} pair;

/* One item of `links`. */
typedef struct entry {
    tt_scope *scope;
    tt_document *document;
    const yaml_node_t *at;
    bool mesh;
    TT_VECTOR(pair) pairs;
} entry;

/* Narrows `whole` by a leading ".3" or ".0-7". False if that lies outside it. */
static bool read_range(const char **text, range *whole)
{
    if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
        return true;
    char *rest;
    unsigned long first = strtoul(*text + 1, &rest, 10), last = first;
    if (*rest == '-' && isdigit((unsigned char)rest[1]))
        last = strtoul(rest + 1, &rest, 10);
    *text = rest;
    if (first > last || last >= whole->count)
        return false;
    *whole = (range){whole->first + (uint32_t)first, (uint32_t)(last - first) + 1};
    return true;
}

static const char *nearest_name(const tt_scope *scope, const char *name)
{
    const char *nearest = scope->node ? "node" : scope->groups.items->name;
    for (size_t i = 0; i < scope->groups.count; i++)
        nearest = tt_nearer(name, nearest, scope->groups.items[i].name);
    return nearest;
}

static tutti_status read_members(const tt_scope *scope, const yaml_node_t *at, const char *text,
                                 range *members)
{
    const char *rest = strchrnul(text, '.');
    const tt_named_group *group = tt_scope_find(scope, text, (size_t)(rest - text));
    if (!group)
        return tt_fail_at(scope->document, at, "nothing is named \"%.40s\"; did you mean \"%s\"?",
                          text, nearest_name(scope, text));
    *members = (range){group->first, group->count};
    if (read_range(&rest, members) && !*rest)
        return TUTTI_OK;
    if (group->count == 0)
        return tt_fail_at(scope->document, at, "\"%.40s\" is of a group with count 0", text);
    return tt_fail_at(scope->document, at, "\"%.40s\" is not one of %s.0 to %s.%u", text,
                      group->name, group->name, group->count - 1);
}

/* "gpu", "gpu.3" or "gpu.0-3". In a fabric also "node" or "node.0-7" for their NICs, and
 * "node.0-7.gpu.3" for other parts of them. */
static tutti_status read_end(const entry *e, const yaml_node_t *at, end *result)
{
    const tt_scope *node = e->scope->node;
    const char *text;
    TT_TRY(tt_read_text(e->document, (tt_field){"a link's end", true, at}, &text));
    *result = (end){.nodes = {0, 1}};
    if (!node || strncmp(text, "node", 4) != 0 || (text[4] && text[4] != '.'))
        return read_members(e->scope, at, text, &result->vertices);

    const char *rest = text + 4;
    result->nodes.count = TT_MAX_RANKS;
    if (!read_range(&rest, &result->nodes) || (*rest && *rest != '.'))
        return tt_fail_at(e->document, at, "\"%.40s\" is not nodes such as node.0-7", text);
    if (rest == text + 4)
        result->nodes.count = (uint32_t)e->scope->graph->nnodes;
    result->stride = (uint32_t)node->graph->vertices.count;
    if (*rest)
        return read_members(node, at, rest + 1, &result->vertices);
    uint32_t nnics = (uint32_t)tt_topology_count(node->graph, TT_NIC);
    result->vertices = (range){result->stride - nnics, nnics}; /* they are read last */
    return TUTTI_OK;
}

static uint64_t size_of(end side)
{
    return (uint64_t)side.nodes.count * side.vertices.count;
}

/* A fabric may have room for more nodes than were asked for. */
static uint32_t member(const entry *e, end side, uint64_t i)
{
    uint32_t node = side.nodes.first + (uint32_t)(i / side.vertices.count);
    if (side.stride && node >= (uint32_t)e->scope->graph->nnodes)
        return ABSENT;
    return node * side.stride + side.vertices.first + (uint32_t)(i % side.vertices.count);
}

static tutti_status add_pair(entry *e, uint32_t a, uint32_t b)
{
    if (++e->scope->npairs > TT_MAX_EDGES / 2)
        return tt_fail_at(e->document, e->at, "more than %d links", TT_MAX_EDGES / 2);
    if (a == ABSENT || b == ABSENT)
        return TUTTI_OK;
    if (a == b)
        return tt_fail_at(e->document, e->at, "this links %s to itself",
                          e->scope->graph->vertices.items[a].name);
    return TT_PUSH(e->pairs, (pair){a, b, 0}) ? TUTTI_OK : tt_fail_memory(e->document->error);
}

/* An end joined to itself is a full mesh. Else the larger is shared out over the smaller. */
static tutti_status read_ends(entry *e, const yaml_node_t *ends)
{
    if (ends->type != YAML_SEQUENCE_NODE || tt_list_length(ends) != 2)
        return tt_fail_at(e->document, ends,
                          "between must be two names, such as [gpu, nic], or a list of such pairs");
    end a, b;
    TT_TRY(read_end(e, tt_list_item(e->document, ends, 0), &a));
    TT_TRY(read_end(e, tt_list_item(e->document, ends, 1), &b));
    uint64_t na = size_of(a), nb = size_of(b), most = TT_MAX(na, nb);
    bool same = memcmp(&a, &b, sizeof a) == 0;
    const char *name = (const char *)tt_list_item(e->document, ends, 0)->data.scalar.value;
    if (na == 0 || nb == 0)
        return add_pair(e, ABSENT, ABSENT);
    if (same && (na > 1 || !strchr(name, '.'))) {
        for (uint64_t i = 0; i < na; i++)
            for (uint64_t j = 0; j < i; j++)
                TT_TRY(add_pair(e, member(e, a, i), member(e, b, j)));
    } else if (e->mesh) {
        for (uint64_t i = 0; i < na * nb; i++)
            TT_TRY(add_pair(e, member(e, a, i / nb), member(e, b, i % nb)));
    } else {
        for (uint64_t i = 0; i < most; i++)
            TT_TRY(add_pair(e, member(e, a, i * na / most), member(e, b, i * nb / most)));
    }
    return TUTTI_OK;
}

static tutti_status read_between(entry *e, const yaml_node_t *between)
{
    if (between->type != YAML_SEQUENCE_NODE || tt_list_length(between) == 0 ||
        tt_list_item(e->document, between, 0)->type != YAML_SEQUENCE_NODE)
        return read_ends(e, between);
    for (size_t i = 0; i < tt_list_length(between); i++)
        TT_TRY(read_ends(e, tt_list_item(e->document, between, i)));
    return TUTTI_OK;
}

/* A NIC's link has its rate. A switch's links share what earlier links bring to it. */
static tutti_status derive_rates(entry *e)
{
    const tt_topology *graph = e->scope->graph;
    struct share {
        double rate;
        uint32_t nlinks;
    } *shares = calloc(graph->vertices.count, sizeof *shares);
    if (!shares)
        return tt_fail_memory(e->document->error);
    for (size_t i = 0; i < e->pairs.count; i++) {
        uint32_t a = e->pairs.items[i].a;
        if (shares[a].nlinks++ == 0)
            TT_EACH_EDGE (edge, graph, a)
                shares[a].rate += graph->edges.items[edge].rate;
    }
    for (size_t i = 0; i < e->pairs.count; i++) {
        pair *p = &e->pairs.items[i];
        const tt_vertex *a = &graph->vertices.items[p->a], *b = &graph->vertices.items[p->b];
        p->rate = fmin(a->kind == TT_NIC ? a->rate : NAN, b->kind == TT_NIC ? b->rate : NAN);
        if (isnan(p->rate) && a->node < 0 && b->node < 0)
            p->rate = shares[p->a].rate / shares[p->a].nlinks;
    }
    free(shares);
    return TUTTI_OK;
}

static tutti_status read_link(entry *e)
{
    enum { BETWEEN, RATE, LATENCY, NAME, COUNT, MESH, OVERSUBSCRIPTION, FIELDS };
    tt_document *d = e->document;
    bool fabric = e->scope->node;
    tt_field fields[FIELDS] = {{"between", true, NULL},          {"rate", !fabric, NULL},
                               {"latency", true, NULL},          {"name", false, NULL},
                               {"count", false, NULL},           {"mesh", false, NULL},
                               {"oversubscription", false, NULL}};
    double rate = 0, latency = 0, oversubscription = 1;
    uint32_t count = 1;
    TT_TRY(tt_read_fields(d, (tt_field){"a link", true, e->at}, fields, FIELDS - !fabric));
    if (fields[NAME].value)
        TT_TRY(tt_expect(d, fields[NAME], YAML_SCALAR_NODE));
    TT_TRY(tt_read_figure(d, fields[RATE], &tt_rates, &rate));
    TT_TRY(tt_read_figure(d, fields[LATENCY], &tt_times, &latency));
    TT_TRY(tt_read_whole(d, fields[COUNT], 0, TT_MAX_MEMBERS, &count));
    TT_TRY(tt_read_flag(d, fields[MESH], &e->mesh));
    TT_TRY(tt_read_figure(d, fields[OVERSUBSCRIPTION], &tt_ratios, &oversubscription));
    TT_TRY(read_between(e, fields[BETWEEN].value));
    if (rate == 0)
        TT_TRY(derive_rates(e));
    for (size_t i = 0; i < e->pairs.count; i++) {
        pair p = e->pairs.items[i];
        double total = (rate > 0 ? rate : p.rate) * count / oversubscription;
        if (isnan(total))
            return tt_fail_at(d, e->at, "a link lacks \"rate\"");
        if (total > 0)
            TT_TRY(tt_locate(
                d, e->at, tt_topology_link(e->scope->graph, p.a, p.b, total, latency, d->error)));
    }
    return TUTTI_OK;
}

tutti_status tt_read_links(tt_scope *scope, tt_field field)
{
    if (!field.value)
        return TUTTI_OK;
    TT_TRY(tt_expect(scope->document, field, YAML_SEQUENCE_NODE));
    for (size_t i = 0; i < tt_list_length(field.value); i++) {
        entry e = {scope, scope->document, .at = tt_list_item(scope->document, field.value, i)};
        tutti_status status = read_link(&e);
        free(e.pairs.items);
        TT_TRY(status);
    }
    return TUTTI_OK;
}
