#include "toolkit/topology/read.h"

#include "base/collective.h"
#include "toolkit/topology/cluster.h"
#include "toolkit/topology/islands.h"
#include "toolkit/topology/reader.h"
#include "topology/route.h"

#include <string.h>

/* The keys of `fabric`. */
enum {
    KIND,
    ROUTING,
    SEED,
    LATENCY,
    REDUCES,
    PER_LEAF,
    SPINES,
    RATIO,
    DIMENSIONS,
    SHAPE,
    RATE,
    SWITCHES,
    LINKS
};

enum {
    ANY = 1 << KIND | 1 << ROUTING | 1 << SEED,
    REGULAR = ANY | 1 << LATENCY | 1 << REDUCES,
    TREE = REGULAR | 1 << PER_LEAF | 1 << SPINES | 1 << RATIO,
};

static const struct {
    const char *name;
    unsigned keys;
} kinds[] = {
    [TT_NO_FABRIC] = {"graph", ANY | 1 << SWITCHES | 1 << LINKS}, /* the file draws it */
    [TT_ONE_SWITCH] = {"switch", REGULAR},
    [TT_RAILS] = {"rail", TREE},
    [TT_FAT_TREE] = {"fat_tree", TREE},
    [TT_TORUS] = {"torus", REGULAR | 1 << DIMENSIONS | 1 << SHAPE | 1 << RATE},
};

typedef struct reader {
    tt_document *document;
    tt_scope node, cluster;
    uint32_t nnodes; /* 0 until something says */
    tt_fabric fabric;
    tt_field switches, links; /* of a graph */
} reader;

static tutti_status read_node(reader *r, tt_field node)
{
    tt_field fields[] = {[TT_DEVICE] = {"devices", true, NULL},
                         [TT_SWITCH] = {"switches", false, NULL},
                         [TT_NIC] = {"nics", false, NULL},
                         [TT_VERTEX_KINDS] = {"links", false, NULL}};
    TT_TRY(tt_read_fields(r->document, node, fields, TT_LENGTH(fields)));
    for (tt_vertex_kind kind = 0; kind < TT_VERTEX_KINDS; kind++)
        TT_TRY(tt_read_groups(&r->node, kind, fields[kind]));
    if (r->node.graph->ranks.count == 0)
        return tt_fail_at(r->document, fields[TT_DEVICE].value, "devices is empty");
    return tt_read_links(&r->node, fields[TT_VERTEX_KINDS]);
}

static tutti_status read_shape(reader *r, tt_field shape)
{
    tt_document *d = r->document;
    TT_TRY(tt_expect(d, shape, YAML_SEQUENCE_NODE));
    size_t dimensions = tt_list_length(shape.value);
    if (dimensions < 1 || dimensions > TT_MAX_DIMENSIONS)
        return tt_fail_at(d, shape.value, "a shape has 1 to %d sides", TT_MAX_DIMENSIONS);
    uint32_t nnodes = 1;
    for (size_t i = 0; i < dimensions; i++) {
        tt_field side = {"a side", true, tt_list_item(d, shape.value, i)};
        TT_TRY(tt_read_count(d, side, TT_MAX_RANKS / nnodes, &r->fabric.shape[i]));
        nnodes *= r->fabric.shape[i];
    }
    if (r->nnodes && r->nnodes != nnodes)
        return tt_fail_at(d, shape.value,
                          "this shape has %u nodes, not %u; \"dimensions\" fits any number", nnodes,
                          r->nnodes);
    r->fabric.dimensions = (uint32_t)dimensions;
    r->nnodes = nnodes;
    return TUTTI_OK;
}

static tutti_status read_kind(reader *r, const tt_field *fields)
{
    const char *name;
    TT_TRY(tt_read_text(r->document, fields[KIND], &name));
    size_t kind = 0;
    while (kind < TT_LENGTH(kinds) && strcmp(kinds[kind].name, name) != 0)
        kind++;
    if (kind == TT_LENGTH(kinds))
        return tt_fail_at(r->document, fields[KIND].value,
                          "unknown kind of fabric \"%.40s\"; use switch, rail, fat_tree, torus or "
                          "graph",
                          name);
    r->fabric.kind = (tt_fabric_kind)kind;
    for (int key = 0; key <= LINKS; key++) {
        if (!fields[key].value || kinds[kind].keys >> key & 1)
            continue;
        char others[64] = "";
        for (size_t i = 0; i < TT_LENGTH(kinds); i++)
            if (kinds[i].keys >> key & 1)
                tt_append(others, sizeof others, "%s%s", *others ? " or " : "", kinds[i].name);
        return tt_fail_at(r->document, fields[key].value, "\"%s\" needs fabric.kind %s, not %s",
                          fields[key].key, others, name);
    }
    return TUTTI_OK;
}

static tutti_status read_routing(reader *r, tt_field field)
{
    static const char *const names[TT_ROUTINGS] = {
        [TT_STATIC] = "static", [TT_ECMP] = "ecmp", [TT_ADAPTIVE] = "adaptive"};
    if (!field.value)
        return TUTTI_OK;
    const char *name;
    TT_TRY(tt_read_text(r->document, field, &name));
    tt_fabric_routing routing = 0;
    while (routing < TT_ROUTINGS && strcmp(names[routing], name) != 0)
        routing++;
    if (routing == TT_ROUTINGS)
        return tt_fail_at(r->document, field.value,
                          "unknown routing \"%.40s\"; use static, ecmp or adaptive", name);
    /* Its equal ways are not parallel, so they cannot be made one. */
    if (routing == TT_ADAPTIVE && r->fabric.kind == TT_TORUS)
        return tt_fail_at(r->document, field.value, "a torus has static or ecmp routing");
    r->fabric.routing = routing;
    return TUTTI_OK;
}

static tutti_status read_fabric(reader *r, tt_field fabric)
{
    tt_document *d = r->document;
    tt_field fields[] = {[KIND] = {"kind", true, NULL},
                         [ROUTING] = {"routing", false, NULL},
                         [SEED] = {"seed", false, NULL},
                         [LATENCY] = {"latency", false, NULL},
                         [REDUCES] = {"reduces", false, NULL},
                         [PER_LEAF] = {"nodes_per_leaf", false, NULL},
                         [SPINES] = {"spines", false, NULL},
                         [RATIO] = {"oversubscription", false, NULL},
                         [DIMENSIONS] = {"dimensions", false, NULL},
                         [SHAPE] = {"shape", false, NULL},
                         [RATE] = {"rate", false, NULL},
                         [SWITCHES] = {"switches", false, NULL},
                         [LINKS] = {"links", false, NULL}};
    tt_fabric *f = &r->fabric;
    *f = (tt_fabric){.oversubscription = 1, .dimensions = 2};
    TT_TRY(tt_read_fields(d, fabric, fields, TT_LENGTH(fields)));
    TT_TRY(read_kind(r, fields));
    tt_field needed = fields[f->kind == TT_NO_FABRIC ? LINKS : LATENCY];
    if (!needed.value)
        return tt_fail_at(d, fabric.value, "fabric lacks \"%s\"", needed.key);
    if (fields[SHAPE].value && fields[DIMENSIONS].value)
        return tt_fail_at(d, fields[SHAPE].value, "give \"shape\" or \"dimensions\", not both");
    TT_TRY(read_routing(r, fields[ROUTING]));
    TT_TRY(tt_read_whole(d, fields[SEED], 0, UINT32_MAX, &f->seed));
    /* One spine would leave nothing to route. */
    f->spines = f->routing == TT_STATIC ? 1 : TT_SPINE_A_PORT;
    TT_TRY(tt_read_figure(d, fields[LATENCY], &tt_times, &f->latency));
    TT_TRY(tt_read_flag(d, fields[REDUCES], &f->reduces));
    TT_TRY(tt_read_count(d, fields[PER_LEAF], TT_MAX_RANKS, &f->nodes_per_leaf));
    TT_TRY(tt_read_whole(d, fields[SPINES], 0, TT_MAX_SPINES, &f->spines));
    TT_TRY(tt_read_figure(d, fields[RATIO], &tt_ratios, &f->oversubscription));
    TT_TRY(tt_read_count(d, fields[DIMENSIONS], TT_MAX_DIMENSIONS, &f->dimensions));
    TT_TRY(tt_read_figure(d, fields[RATE], &tt_rates, &f->rate));
    r->switches = fields[SWITCHES];
    r->links = fields[LINKS];
    return fields[SHAPE].value ? read_shape(r, fields[SHAPE]) : TUTTI_OK;
}

/* Blames the group of the device that is apart. */
static tutti_status check_reach(reader *r)
{
    tt_islands islands;
    TT_TRY(tt_find_islands(r->cluster.graph, &islands, r->document->error));
    if (islands.count > 1 && islands.switched)
        return TUTTI_OK;
    tt_router router = {.topology = r->cluster.graph};
    int stray;
    tutti_status status = tt_route_check(&router, &stray, r->document->error);
    tt_router_free(&router);
    uint32_t device = (uint32_t)(stray % tt_topology_nranks(r->node.graph));
    const tt_named_group *group = r->node.groups.items;
    while (device >= group->first + group->count)
        group++;
    bool unwired = r->links.value && device == 0;
    return tt_locate(r->document, unwired ? r->links.value : group->at, status);
}

static tutti_status read_costs(tt_document *d, tt_field block, tt_library library, tt_costs *costs)
{
    if (!block.value)
        return TUTTI_OK;
    enum { THREADED = TT_COSTS, LL, LL128, ALL };
    tt_field fields[ALL] = {[THREADED] = {"ranks_per_thread", false, NULL},
                            [LL] = {"no_ll", false, NULL},
                            [LL128] = {"no_ll128", false, NULL}};
    int count = tt_cost_count(library);
    for (int cost = 0; cost < count; cost++)
        fields[cost].key = tt_cost_infos[cost].key;
    TT_TRY(tt_read_fields(d, block, fields, library == TT_NCCL ? ALL : (size_t)count));
    for (int cost = 0; cost < count; cost++) {
        const tt_quantity *kind = tt_cost_infos[cost].efficiency ? &tt_percentages : &tt_times;
        TT_TRY(tt_read_figure(d, fields[cost], kind, &costs->values[cost]));
        costs->given[cost] = fields[cost].value != NULL;
    }
    TT_TRY(tt_read_flag(d, fields[LL], &costs->no_ll));
    TT_TRY(tt_read_flag(d, fields[LL128], &costs->no_ll128));
    return tt_read_count(d, fields[THREADED], TT_MAX_MEMBERS, &costs->ranks_per_thread);
}

static tutti_status read_cluster(reader *r)
{
    enum { VERSION, NODE, FABRIC, NODES, COSTS };
    tt_document *d = r->document;
    tt_field file = {"a topology", true, tt_document_node(d, 1)};
    tt_field fields[] = {{"version", true, NULL},
                         {"node", true, NULL},
                         {"fabric", false, NULL},
                         {"nodes", false, NULL},
                         {tt_library_keys[TT_TUTTI], false, NULL},
                         {tt_library_keys[TT_NCCL], false, NULL}};
    uint32_t stated = 0;
    TT_TRY(tt_check_version(d, TT_TOPOLOGY_VERSION));
    TT_TRY(tt_read_fields(d, file, fields, TT_LENGTH(fields)));
    TT_TRY(tt_read_count(d, fields[NODES], TT_MAX_RANKS, &stated));
    r->nnodes = r->nnodes ? r->nnodes : stated;
    TT_TRY(read_node(r, fields[NODE]));
    if (fields[FABRIC].value)
        TT_TRY(read_fabric(r, fields[FABRIC]));
    int nnodes = (int)TT_MAX(r->nnodes, 1);
    if (nnodes > 1 && !fields[FABRIC].value)
        return tt_fail_at(d, file.value, "%d nodes need a \"fabric\" to join them", nnodes);
    if (nnodes > 1 && !r->links.value && tt_topology_count(r->node.graph, TT_NIC) == 0)
        return tt_fail_at(d, fields[NODE].value, "%d nodes need \"nics\" to join them", nnodes);
    tutti_status status =
        tt_topology_cluster(r->cluster.graph, r->node.graph, nnodes, r->fabric, d->error);
    if (status == TUTTI_ERR_ARGUMENT)
        return tt_fail_at(d, fields[NODE].value, "with %d such nodes: %s", nnodes, d->error->text);
    TT_TRY(status);
    TT_TRY(tt_read_groups(&r->cluster, TT_SWITCH, r->switches));
    TT_TRY(tt_read_links(&r->cluster, r->links));
    for (tt_library library = 0; library < TT_LIBRARIES; library++)
        TT_TRY(read_costs(d, fields[COSTS + library], library, &r->cluster.graph->costs[library]));
    return check_reach(r);
}

tutti_status tt_topology_interpret(tt_topology *topology, tt_document *document, int nnodes)
{
    *topology = (tt_topology){0};
    if (nnodes < 0)
        return tt_fail(document->error, TUTTI_ERR_ARGUMENT, "no cluster has %d nodes", nnodes);
    tt_topology node = {0};
    reader r = {.document = document,
                .node = {.document = document, .graph = &node},
                .cluster = {.document = document, .graph = topology, .node = &r.node},
                .nnodes = (uint32_t)nnodes};
    tutti_status status = read_cluster(&r);
    if (status != TUTTI_OK)
        tt_topology_free(topology);
    tt_topology_free(&node);
    free(r.node.groups.items);
    free(r.cluster.groups.items);
    return status;
}
