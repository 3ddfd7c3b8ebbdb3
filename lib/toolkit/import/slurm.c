/* Nodes are numbered as they first appear. */
#include "toolkit/import/slurm.h"

#include "base/collective.h"
#include "toolkit/import/fabric.h"
#include "toolkit/import/hostlist.h"

#include <string.h>

enum { MAX_SWITCHES = 4000, MAX_NAMES = 1 << 17, MAX_LEVELS = 12, SLOTS = 2 * TT_MAX_RANKS };

typedef struct hub {
    const char *name, *children;
    uint64_t hash;
    size_t line;
    uint32_t first_node, nnodes;
    int level; /* 0 without switches below */
    char label[TT_MAX_NAME + 1];
} hub;

typedef struct uplink {
    uint32_t child, parent;
} uplink;

typedef struct tt_slurm {
    tt_import *import;
    TT_VECTOR(hub) hubs;
    TT_VECTOR(uplink) uplinks;
    size_t line, nnames;
    uint32_t nnodes, parent;
    bool blocks, repeats, has_empty;
    uint64_t seen[SLOTS]; /* the hashes of the nodes' names */
} parser;

static uint64_t hash_of(const char *name)
{
    return tt_hash(TT_HASH_SEED, name, strlen(name)) | UINT64_C(1) << 63;
}

static hub *find_hub(const parser *p, const char *name)
{
    uint64_t hash = hash_of(name);
    for (size_t i = 0; i < p->hubs.count; i++)
        if (p->hubs.items[i].hash == hash)
            return &p->hubs.items[i];
    return NULL;
}

static tutti_status count_name(parser *p)
{
    return ++p->nnames > MAX_NAMES ? tt_refuse(p->import, p->line, "more than %d names", MAX_NAMES)
                                   : TUTTI_OK;
}

static tutti_status add_node(void *context, const char *name)
{
    parser *p = context;
    uint64_t hash = hash_of(name);
    size_t slot = hash % SLOTS;
    while (p->seen[slot] && p->seen[slot] != hash)
        slot = (slot + 1) % SLOTS;
    if (!p->seen[slot] && p->nnodes++ == TT_MAX_RANKS)
        return tt_refuse(p->import, p->line, "more than %d nodes", TT_MAX_RANKS);
    p->repeats |= p->seen[slot] != 0;
    p->seen[slot] = hash;
    return count_name(p);
}

static void choose_label(const parser *p, hub *new)
{
    bool taken = !tt_make_label(new->label, new->name);
    for (size_t i = 0; i < p->hubs.count; i++)
        taken |= strcmp(p->hubs.items[i].label, new->label) == 0;
    if (taken)
        tt_number_label(new->label, p->hubs.count);
}

static tutti_status add_hub(parser *p, const char *name, const char *nodes, const char *children)
{
    const hub *twin = find_hub(p, name);
    if (twin)
        return tt_refuse(p->import, p->line, "\"%.40s\" is already named on line %zu", name,
                         twin->line);
    if (p->hubs.count == MAX_SWITCHES)
        return tt_refuse(p->import, p->line, "more than %d switches", MAX_SWITCHES);
    hub new = {name, children, hash_of(name), p->line, .first_node = p->nnodes};
    TT_TRY(tt_hostlist_expand(p->import, p->line, nodes, add_node, p));
    new.nnodes = p->nnodes - new.first_node;
    choose_label(p, &new);
    return TT_PUSH(p->hubs, new) ? TUTTI_OK : tt_fail_memory(p->import->error);
}

tutti_status tt_slurm_add(parser *p, tt_slurm_entry entry)
{
    p->line = entry.line;
    p->blocks |= entry.block;
    if (!*entry.nodes && !*entry.children && !p->has_empty)
        tt_assume(p->import, "%.40s on line %zu is meant to be empty\nfabric.kind=graph",
                  entry.name, entry.line);
    p->has_empty |= !*entry.nodes && !*entry.children;
    return add_hub(p, entry.name, entry.nodes, entry.children);
}

static tutti_status add_uplink(parser *p, uint32_t child)
{
    return TT_PUSH(p->uplinks, (uplink){child, p->parent}) ? count_name(p)
                                                           : tt_fail_memory(p->import->error);
}

static tutti_status add_child(void *context, const char *name)
{
    parser *p = context;
    const hub *child = find_hub(p, name);
    if (!child)
        return tt_refuse(p->import, p->line, "no switch is named %.40s", name);
    return add_uplink(p, (uint32_t)(child - p->hubs.items));
}

static tutti_status join_hubs(parser *p)
{
    for (p->parent = 0; p->parent < p->hubs.count; p->parent++) {
        const hub *parent = &p->hubs.items[p->parent];
        p->line = parent->line;
        TT_TRY(tt_hostlist_expand(p->import, p->line, parent->children, add_child, p));
    }
    if (p->blocks && p->parent > 1) {
        TT_TRY(add_hub(p, "all blocks", "", ""));
        for (uint32_t child = 0; child < p->parent; child++)
            TT_TRY(add_uplink(p, child));
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < p->uplinks.count; i++) {
            hub *parent = &p->hubs.items[p->uplinks.items[i].parent];
            int level = p->hubs.items[p->uplinks.items[i].child].level + 1;
            changed |= level > parent->level;
            if ((parent->level = TT_MAX(parent->level, level)) > MAX_LEVELS)
                return tt_refuse(p->import, parent->line,
                                 "%.40s is above a loop, or more than %d levels of switches",
                                 parent->name, MAX_LEVELS);
        }
    }
    return TUTTI_OK;
}

/* Adds the links up from a level, of which the nodes are 0. Returns the list for their ends. */
static int add_level(tt_import *import, int links, int level)
{
    tt_document *d = import->document;
    int link = tt_add_mapping(d, links, NULL, TT_INDENTED);
    if (level == 0) {
        tt_add_value(d, link, "name", "nodes");
    } else {
        tt_add_value(d, link, "name", "level%d", level);
        tt_add_value(d, link, "oversubscription", "1");
        tt_assume(import,
                  "switches of level %d have as much rate up as down\n"
                  "fabric.links.level%d.oversubscription=1",
                  level, level);
    }
    tt_add_value(d, link, "latency", TT_CABLE_LATENCY " us");
    return tt_add_list(d, link, "between", TT_INDENTED);
}

/* A link without a rate takes it from those before, so the levels come in order. */
static void write_fabric(const parser *p, tt_document *d)
{
    const hub *hubs = p->hubs.items;
    int fabric = tt_add_mapping(d, TT_ROOT, "fabric", TT_INDENTED);
    tt_add_value(d, fabric, "kind", "graph");
    int switches = tt_add_mapping(d, fabric, "switches", TT_INDENTED);
    int links = tt_add_list(d, fabric, "links", TT_INDENTED);
    int between = add_level(p->import, links, 0);
    for (const hub *h = hubs; h < hubs + p->hubs.count; h++) {
        char nodes[32];
        snprintf(nodes, sizeof nodes, "node.%u-%u", h->first_node, h->first_node + h->nnodes - 1);
        tt_add_mapping(d, switches, h->label, TT_ONE_LINE);
        if (h->nnodes)
            tt_add_ends(d, between, NULL, nodes, h->label);
    }
    for (int level = 0; level < MAX_LEVELS; level++) {
        between = 0;
        for (size_t i = 0; i < p->uplinks.count; i++) {
            uplink up = p->uplinks.items[i];
            if (hubs[up.child].level != level)
                continue;
            if (!between)
                between = add_level(p->import, links, level + 1);
            tt_add_ends(d, between, NULL, hubs[up.child].label, hubs[up.parent].label);
        }
    }
}

static tutti_status translate(parser *p)
{
    if (p->nnodes == 0)
        return tt_refuse(p->import, 1, "the file lists no nodes");
    TT_TRY(join_hubs(p));
    tt_import *import = p->import;
    if ((uint32_t)import->nnodes > p->nnodes)
        return tt_refuse(import, 0, "the file lists %u nodes, not %d", p->nnodes, import->nnodes);
    tt_add_value(import->document, TT_ROOT, "nodes", "%u", p->nnodes);
    tt_add_plain_node(import, 1, 100);
    write_fabric(p, import->document);
    tt_assume_cable_latency(import);
    if (p->blocks)
        tt_assume(import, "a block is a switch for its nodes' NICs, which carries their full rate; "
                          "an NVLink domain needs links of its own\nfabric.links.nodes.count=1");
    if (p->repeats)
        tt_assume(import,
                  "a node that several switches list is on the first alone\n"
                  "fabric.links.nodes.between=[node,%s]",
                  p->hubs.items->label);
    return TUTTI_OK;
}

tutti_status tt_slurm_import(tt_import *import, tutti_status (*list)(tt_slurm *, void *),
                             void *context)
{
    parser *p = calloc(1, sizeof *p);
    if (!p)
        return tt_fail_memory(import->error);
    p->import = import;
    tutti_status status = list(p, context);
    if (status == TUTTI_OK)
        status = translate(p);
    free(p->hubs.items);
    free(p->uplinks.items);
    free(p);
    return status;
}
