/* A YAML file, loaded within limits and read strictly. Errors start with the file and the line. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <yaml.h>

enum { TT_MAX_ORIGINS = 128, TT_ROOT = 1 };

/* What errors call the source of a value. The document borrows the name. */
typedef struct tt_origin {
    const char *name;
    bool has_lines; /* that the user can look up */
} tt_origin;

typedef struct tt_document {
    tt_error *error;
    yaml_document_t yaml; /* a node's end_mark.index is the number of its origin */
    tt_origin origins[TT_MAX_ORIGINS];
    size_t norigins;
    bool incomplete; /* memory ran out while it was built */
} tt_document;

/* After a success there is a root, and the caller frees `yaml` with yaml_document_delete. */
tutti_status tt_document_load(tt_document *document, const char *path, tt_error *error);
tutti_status tt_document_parse(tt_document *document, tt_origin origin, const char *text,
                               tt_error *error);

/* The arguments may point into the error's own text. */
__attribute__((format(printf, 3, 4))) void
tt_document_complain(tt_document *document, const yaml_node_t *at, const char *format, ...);
#define tt_fail_at(document, at, ...)                                                              \
    (tt_document_complain(document, at, __VA_ARGS__), TUTTI_ERR_ARGUMENT)

/* A mapping's value, with the key that errors call it by. */
typedef struct tt_field {
    const char *key;
    bool required;
    const yaml_node_t *value; /* NULL if absent */
} tt_field;

static inline const yaml_node_t *tt_document_node(const tt_document *document, int index)
{
    return document->yaml.nodes.start + index - 1;
}

static inline size_t tt_list_length(const yaml_node_t *list)
{
    return (size_t)(list->data.sequence.items.top - list->data.sequence.items.start);
}

static inline const yaml_node_t *tt_list_item(const tt_document *document, const yaml_node_t *list,
                                              size_t i)
{
    return tt_document_node(document, list->data.sequence.items.start[i]);
}

/* A key's pair, and the index of its value: NULL and 0 unless the node is a mapping with that key.
 */
yaml_node_pair_t *tt_document_pair(const tt_document *document, const yaml_node_t *mapping,
                                   const char *key);
int tt_document_find(const tt_document *document, const yaml_node_t *mapping, const char *key);

/* Fills in the values. Refuses other keys, and repeated or missing ones. */
tutti_status tt_read_fields(tt_document *document, tt_field mapping, tt_field *fields,
                            size_t nfields);
tutti_status tt_read_text(tt_document *document, tt_field field, const char **text);
tutti_status tt_expect(tt_document *document, tt_field field, yaml_node_type_t type);

/* For a name that the file gives to something. */
tutti_status tt_check_name(tt_document *document, const yaml_node_t *at, const char *name);

/* Whichever takes fewer edits to become `word`. `known` wins a tie, unless it is empty. */
const char *tt_nearer(const char *word, const char *known, const char *other);
bool tt_is_misspelling(const char *word, const char *known);
