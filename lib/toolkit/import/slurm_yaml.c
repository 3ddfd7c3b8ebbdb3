/* Slurm's topology.yaml: a list of topologies, of which trees and blocks describe a network. */
#include "toolkit/import/slurm.h"
#include "toolkit/yaml/figure.h"

/* Keys that are not asked for are passed over, since each release of Slurm adds some. */
static tt_field field_of(const tt_document *d, const yaml_node_t *mapping, const char *key)
{
    int index = tt_document_find(d, mapping, key);
    return (tt_field){key, false, index ? tt_document_node(d, index) : NULL};
}

static tutti_status read_names(tt_document *d, const yaml_node_t *item, const char *key,
                               const char **text)
{
    tt_field field = field_of(d, item, key);
    *text = "";
    if (field.value || item->type != YAML_MAPPING_NODE)
        return field.value ? tt_read_text(d, field, text) : TUTTI_OK;
    const yaml_node_pair_t *pair = item->data.mapping.pairs.start;
    for (; pair < item->data.mapping.pairs.top; pair++) {
        const yaml_node_t *other = tt_document_node(d, pair->key);
        const char *word = other->type == YAML_SCALAR_NODE ? (char *)other->data.scalar.value : "";
        if (tt_is_misspelling(word, key))
            return tt_fail_at(d, other, "\"%.40s\" is unknown; did you mean \"%s\"?", word, key);
    }
    return TUTTI_OK;
}

/* The default if that is a tree or blocks, and else the first that is. */
static tutti_status choose(tt_document *d, tt_field *chosen)
{
    tt_field all = {"Slurm's topology.yaml", true, tt_document_node(d, TT_ROOT)};
    TT_TRY(tt_expect(d, all, YAML_SEQUENCE_NODE));
    for (size_t i = 0; i < tt_list_length(all.value); i++) {
        const yaml_node_t *topology = tt_list_item(d, all.value, i);
        tt_field kind = field_of(d, topology, "tree");
        if (!kind.value)
            kind = field_of(d, topology, "block");
        bool usual = false;
        TT_TRY(tt_read_flag(d, field_of(d, topology, "cluster_default"), &usual));
        if (kind.value && (usual || !chosen->value))
            *chosen = kind;
        if (kind.value && usual)
            break;
    }
    if (!chosen->value)
        return tt_fail_at(
            d, all.value,
            "no topology here has a \"tree\" or a \"block\"; flat, ring and torus3d are not read");
    return TUTTI_OK;
}

static tutti_status read_entries(tt_slurm *slurm, void *context)
{
    tt_document *d = context;
    tt_field kind = {0};
    TT_TRY(choose(d, &kind));
    bool block = *kind.key == 'b';
    const char *noun = block ? "block" : "switch";
    tt_field list = field_of(d, kind.value, block ? "blocks" : "switches");
    if (!list.value)
        return tt_fail_at(d, kind.value, "%s lacks \"%s\"", kind.key, list.key);
    TT_TRY(tt_expect(d, list, YAML_SEQUENCE_NODE));
    for (size_t i = 0; i < tt_list_length(list.value); i++) {
        const yaml_node_t *item = tt_list_item(d, list.value, i);
        tt_slurm_entry entry = {item->start_mark.line + 1, .block = block};
        TT_TRY(read_names(d, item, noun, &entry.name));
        TT_TRY(read_names(d, item, "nodes", &entry.nodes));
        TT_TRY(read_names(d, item, "children", &entry.children));
        if (!*entry.name)
            return tt_fail_at(d, item, "this lacks \"%s\", its name", noun);
        TT_TRY(tt_slurm_add(slurm, entry));
    }
    return TUTTI_OK;
}

tutti_status tt_import_slurm_yaml(tt_import *import)
{
    tt_document file;
    TT_TRY(tt_document_parse(&file, (tt_origin){import->name, true}, import->text, import->error));
    tutti_status status = tt_slurm_import(import, read_entries, &file);
    yaml_document_delete(&file.yaml);
    return status;
}
