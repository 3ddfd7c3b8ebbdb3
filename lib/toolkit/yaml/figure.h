/* Numbers in a YAML file. An absent field leaves the result as it was. */
#pragma once

#include "toolkit/yaml/document.h"

#include <stdint.h>

/* A kind of figure, with its units and its range. Results are in bytes, seconds and operations, and
 * a percentage becomes a fraction. */
typedef struct tt_quantity tt_quantity;
extern const tt_quantity tt_rates, tt_times, tt_sizes, tt_flop_rates, tt_works, tt_ratios,
    tt_fractions, tt_percentages;

tutti_status tt_read_figure(tt_document *document, tt_field field, const tt_quantity *kind,
                            double *figure);
tutti_status tt_read_flag(tt_document *document, tt_field field, bool *flag);
tutti_status tt_read_whole(tt_document *document, tt_field field, uint32_t least, uint32_t most,
                           uint32_t *count);
/* A whole number from 1 to `most`. */
tutti_status tt_read_count(tt_document *document, tt_field field, uint32_t most, uint32_t *count);

/* Call it first, so that a newer file is not blamed for its keys. */
tutti_status tt_check_version(tt_document *document, uint32_t newest);
