#pragma once

#include "variant/variant.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts unless the request is refused in plain words, or gives a topology that can be drawn and
 * that its YAML gives again. */
void tt_check_request(tt_variant request);

/* The name of a file with these bytes, until the next call. */
const char *tt_file_with(const void *bytes, size_t size);
