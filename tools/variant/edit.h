/* Changes to a document before it is interpreted. Errors in the new values name their origin. */
#pragma once

#include "toolkit/yaml/document.h"

/* Applies "path=value", such as "node.nics.nic.rate=200Gb/s". The value is YAML. A step of the path
 * is a key, a list's index, the `name` of a list's items, or * for all. Only the last may be new.
 * The document borrows `setting`. */
tutti_status tt_document_set(tt_document *document, const char *setting);
