/* Copies of nodes. They keep their lines and origins, so that errors name the right file. */
#pragma once

#include "toolkit/yaml/document.h"

/* Adds a node like this one, without children. Returns its index, or 0 if memory ran out. */
int tt_copy_empty(tt_document *document, yaml_node_t like, size_t origin);
/* Gives it the children of `like`, with `offset` added to their indices. */
bool tt_copy_children(tt_document *document, int index, yaml_node_t like, int offset);

/* Copies all of another document in as the next origin, and gives what is added to its indices. */
tutti_status tt_document_graft(tt_document *document, const tt_document *other, int *added);

/* Gives the root `key` as `other` has it, if it does. */
tutti_status tt_document_take(tt_document *document, const tt_document *other, const char *key);
