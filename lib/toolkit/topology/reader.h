/* What the parts of the topology reader share. */
#pragma once

#include "toolkit/yaml/figure.h"
#include "topology/topology.h"

enum { TT_MAX_GROUPS = 4096, TT_MAX_MEMBERS = 4096 };

/* Like vertices under one name. */
typedef struct tt_named_group {
    const char *name;
    const yaml_node_t *at;
    uint32_t first, count;
} tt_named_group;

/* The node, or the cluster with its fabric's own switches. */
typedef struct tt_scope {
    tt_document *document;
    tt_topology *graph;
    TT_VECTOR(tt_named_group) groups;
    const struct tt_scope *node; /* NULL in the node itself */
    size_t npairs;               /* asked for so far, with those of absent nodes */
} tt_scope;

/* These accept an absent field. */
tutti_status tt_read_groups(tt_scope *scope, tt_vertex_kind kind, tt_field field);
tutti_status tt_read_links(tt_scope *scope, tt_field field);

const tt_named_group *tt_scope_find(const tt_scope *scope, const char *name, size_t length);

/* Gives an error of the model's a line. */
static inline tutti_status tt_locate(tt_document *document, const yaml_node_t *at,
                                     tutti_status status)
{
    if (status == TUTTI_ERR_ARGUMENT)
        tt_document_complain(document, at, "%s", document->error->text);
    return status;
}
