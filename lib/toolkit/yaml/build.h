/* Builds a document that has no text. A failure sticks in its `incomplete`. */
#pragma once

#include "toolkit/yaml/document.h"

/* How a mapping or a list looks if the document is written. */
typedef enum tt_style { TT_INDENTED, TT_ONE_LINE } tt_style;

/* Gives it an empty mapping as its root. It borrows `name`, for errors. */
void tt_document_start(tt_document *document, const char *name, tt_error *error);

/* Each adds a node to a mapping under `key`, or with NULL for that to the end of a list. */
int tt_add_mapping(tt_document *document, int parent, const char *key, tt_style style);
int tt_add_list(tt_document *document, int parent, const char *key, tt_style style);
__attribute__((format(printf, 4, 5))) void tt_add_value(tt_document *document, int parent,
                                                        const char *key, const char *format, ...);
