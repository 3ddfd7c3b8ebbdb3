/* Devices, switches and NICs. */
#include "toolkit/topology/reader.h"

#include <string.h>

const tt_named_group *tt_scope_find(const tt_scope *scope, const char *name, size_t length)
{
    for (size_t i = 0; i < scope->groups.count; i++) {
        const tt_named_group *group = &scope->groups.items[i];
        if (strncmp(group->name, name, length) == 0 && group->name[length] == '\0')
            return group;
    }
    return NULL;
}

static tutti_status read_name(tt_scope *scope, const yaml_node_t *at, const char **name)
{
    tt_document *d = scope->document;
    TT_TRY(tt_read_text(d, (tt_field){"a name", true, at}, name));
    TT_TRY(tt_check_name(d, at, *name));
    if (scope->node && strcmp(*name, "node") == 0)
        return tt_fail_at(d, at, "in a fabric, \"node\" stands for the nodes; use another name");
    const tt_named_group *twin = tt_scope_find(scope, *name, strlen(*name));
    if (twin)
        return tt_fail_at(d, at, "\"%s\" is already named on line %zu", *name,
                          twin->at->start_mark.line + 1);
    if (scope->groups.count == TT_MAX_GROUPS)
        return tt_fail_at(d, at, "more than %d names", TT_MAX_GROUPS);
    return TUTTI_OK;
}

/* Gives each type's field the name that the file calls it by. */
static tutti_status spell_types(tt_document *d, tt_field flops, tt_field *fields)
{
    TT_TRY(tt_expect(d, flops, YAML_MAPPING_NODE));
    for (const yaml_node_pair_t *pair = flops.value->data.mapping.pairs.start;
         pair < flops.value->data.mapping.pairs.top; pair++) {
        const yaml_node_t *at = tt_document_node(d, pair->key);
        const char *key;
        TT_TRY(tt_read_text(d, (tt_field){"a key", true, at}, &key));
        int dtype = tt_dtype_find(key);
        if (dtype == TT_DTYPES)
            continue;
        if (fields[dtype].required)
            return tt_fail_at(d, at, "flops has \"%s\" twice", tt_dtypes[dtype].name);
        fields[dtype] = (tt_field){key, true, NULL};
    }
    return TUTTI_OK;
}

static tutti_status read_flops(tt_document *d, tt_field flops, tt_vertex *device)
{
    if (!flops.value)
        return TUTTI_OK;
    tt_field fields[TT_DTYPES];
    for (int dtype = 0; dtype < TT_DTYPES; dtype++)
        fields[dtype] = (tt_field){tt_dtypes[dtype].name, false, NULL};
    TT_TRY(spell_types(d, flops, fields));
    TT_TRY(tt_read_fields(d, flops, fields, TT_DTYPES));
    for (int dtype = 0; dtype < TT_DTYPES; dtype++)
        TT_TRY(tt_read_figure(d, fields[dtype], &tt_flop_rates, &device->flops[dtype]));
    return TUTTI_OK;
}

static tutti_status read_efficiencies(tt_document *d, tt_field training, tt_vertex *device)
{
    tt_field fields[TT_EFFICIENCIES] = {{.key = "matmul"},
                                        {.key = "experts"},
                                        {.key = "attention"},
                                        {.key = "memory"},
                                        {.key = "overlap"}};
    if (!training.value)
        return TUTTI_OK;
    TT_TRY(tt_read_fields(d, training, fields, TT_EFFICIENCIES));
    for (int i = 0; i < TT_EFFICIENCIES; i++) {
        double share = 0;
        TT_TRY(tt_read_figure(d, fields[i], &tt_fractions, &share));
        device->efficiency[i] = (float)share;
    }
    return TUTTI_OK;
}

static tutti_status read_figures(tt_document *d, tt_field group, tt_vertex *vertex, uint32_t *count)
{
    static const char *const own_key[TT_VERTEX_KINDS] = {
        [TT_DEVICE] = "memory_bandwidth", [TT_SWITCH] = "reduces", [TT_NIC] = "rate"};
    tt_field fields[] = {
        {"count", false, NULL},  {own_key[vertex->kind], vertex->kind != TT_SWITCH, NULL},
        {"launch", false, NULL}, {"flops", false, NULL},
        {"memory", false, NULL}, {"training", false, NULL}};
    TT_TRY(tt_read_fields(d, group, fields, vertex->kind == TT_DEVICE ? TT_LENGTH(fields) : 2));
    TT_TRY(tt_read_whole(d, fields[0], vertex->kind == TT_DEVICE, TT_MAX_MEMBERS, count));
    if (vertex->kind == TT_SWITCH)
        return tt_read_flag(d, fields[1], &vertex->reduces);
    TT_TRY(tt_read_figure(d, fields[1], &tt_rates, &vertex->rate));
    TT_TRY(tt_read_figure(d, fields[2], &tt_times, &vertex->launch));
    TT_TRY(tt_read_figure(d, fields[4], &tt_sizes, &vertex->memory));
    TT_TRY(read_efficiencies(d, fields[5], vertex));
    return read_flops(d, fields[3], vertex);
}

static tutti_status read_group(tt_scope *scope, tt_vertex_kind kind, const yaml_node_pair_t *pair)
{
    tt_document *d = scope->document;
    tt_named_group group = {NULL, tt_document_node(d, pair->key),
                            (uint32_t)scope->graph->vertices.count, 1};
    tt_vertex vertex = {.kind = kind, .node = scope->node ? -1 : 0};
    TT_TRY(read_name(scope, group.at, &group.name));
    TT_TRY(read_figures(d, (tt_field){group.name, true, tt_document_node(d, pair->value)}, &vertex,
                        &group.count));
    for (uint32_t i = 0; i < group.count; i++) {
        snprintf(vertex.name, sizeof vertex.name, "%s.%u", group.name, i);
        TT_TRY(tt_locate(d, group.at, tt_topology_add(scope->graph, vertex, d->error)));
    }
    return TT_PUSH(scope->groups, group) ? TUTTI_OK : tt_fail_memory(d->error);
}

tutti_status tt_read_groups(tt_scope *scope, tt_vertex_kind kind, tt_field field)
{
    if (!field.value)
        return TUTTI_OK;
    TT_TRY(tt_expect(scope->document, field, YAML_MAPPING_NODE));
    for (const yaml_node_pair_t *pair = field.value->data.mapping.pairs.start;
         pair < field.value->data.mapping.pairs.top; pair++)
        TT_TRY(read_group(scope, kind, pair));
    return TUTTI_OK;
}
