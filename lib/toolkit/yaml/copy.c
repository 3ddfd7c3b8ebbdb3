#include "toolkit/yaml/copy.h"

#include "toolkit/text/text.h"

int tt_copy_empty(tt_document *d, yaml_node_t like, size_t origin)
{
    yaml_document_t *yaml = &d->yaml;
    int index = 0;
    if (like.type == YAML_SCALAR_NODE)
        index = yaml_document_add_scalar(yaml, NULL, like.data.scalar.value,
                                         (int)like.data.scalar.length, like.data.scalar.style);
    else if (like.type == YAML_SEQUENCE_NODE)
        index = yaml_document_add_sequence(yaml, NULL, like.data.sequence.style);
    else
        index = yaml_document_add_mapping(yaml, NULL, like.data.mapping.style);
    if (index) {
        yaml->nodes.start[index - 1].start_mark = like.start_mark;
        yaml->nodes.start[index - 1].end_mark.index = origin;
    }
    return index;
}

bool tt_copy_children(tt_document *d, int index, yaml_node_t like, int offset)
{
    yaml_document_t *yaml = &d->yaml;
    bool added = true;
    if (like.type == YAML_SEQUENCE_NODE)
        for (int *item = like.data.sequence.items.start; item < like.data.sequence.items.top;
             item++)
            added &= yaml_document_append_sequence_item(yaml, index, *item + offset);
    if (like.type == YAML_MAPPING_NODE)
        for (yaml_node_pair_t *pair = like.data.mapping.pairs.start;
             pair < like.data.mapping.pairs.top; pair++)
            added &= yaml_document_append_mapping_pair(yaml, index, pair->key + offset,
                                                       pair->value + offset);
    return added;
}

tutti_status tt_document_graft(tt_document *d, const tt_document *other, int *added)
{
    if (d->norigins == TT_MAX_ORIGINS)
        return tt_fail_in(d->error, other->origins->name, 0, "too many settings");
    size_t origin = d->norigins++;
    d->origins[origin] = other->origins[0];
    int offset = (int)(d->yaml.nodes.top - d->yaml.nodes.start);
    int count = (int)(other->yaml.nodes.top - other->yaml.nodes.start);
    for (int i = 1; i <= count; i++)
        if (!tt_copy_empty(d, *tt_document_node(other, i), origin))
            return tt_fail_memory(d->error);
    for (int i = 1; i <= count; i++)
        if (!tt_copy_children(d, offset + i, *tt_document_node(other, i), offset))
            return tt_fail_memory(d->error);
    *added = offset;
    return TUTTI_OK;
}

tutti_status tt_document_take(tt_document *d, const tt_document *other, const char *key)
{
    const yaml_node_pair_t *theirs = tt_document_pair(other, tt_document_node(other, TT_ROOT), key);
    if (!theirs)
        return TUTTI_OK;
    tt_field root = {"a topology", true, tt_document_node(d, TT_ROOT)};
    TT_TRY(tt_expect(d, root, YAML_MAPPING_NODE));
    yaml_node_pair_t *own = tt_document_pair(d, root.value, key);
    int offset;
    TT_TRY(tt_document_graft(d, other, &offset));
    if (own)
        own->value = theirs->value + offset;
    else if (!yaml_document_append_mapping_pair(&d->yaml, TT_ROOT, theirs->key + offset,
                                                theirs->value + offset))
        return tt_fail_memory(d->error);
    return TUTTI_OK;
}
