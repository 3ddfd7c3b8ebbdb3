/* Numbers in a YAML file. An absent field leaves the result as it was. */
#pragma once

#include "toolkit/yaml/document.h"

#include <stdint.h>

/* Such as "400 Gb/s" or "450 GB/s", in bytes a second. */
tutti_status tt_read_rate(tt_document *document, tt_field field, double *rate);
/* Such as "1.5 us", in seconds. */
tutti_status tt_read_time(tt_document *document, tt_field field, double *seconds);
/* Such as "989 TFLOP/s", in operations a second. */
tutti_status tt_read_flops(tt_document *document, tt_field field, double *flops);
/* Such as "64 MiB" or "1.5 GB", in bytes. */
tutti_status tt_read_size(tt_document *document, tt_field field, double *bytes);
/* Such as "2 TFLOP", in operations. */
tutti_status tt_read_work(tt_document *document, tt_field field, double *flop);
/* Such as "4" or "4:1". */
tutti_status tt_read_ratio(tt_document *document, tt_field field, double *ratio);
/* Such as "0.5", and at most 1. */
tutti_status tt_read_share(tt_document *document, tt_field field, double *share);
/* Such as "80%", as a fraction. */
tutti_status tt_read_percentage(tt_document *document, tt_field field, double *fraction);
tutti_status tt_read_flag(tt_document *document, tt_field field, bool *flag);
tutti_status tt_read_whole(tt_document *document, tt_field field, uint32_t least, uint32_t most,
                           uint32_t *count);
/* A whole number from 1 to `most`. */
tutti_status tt_read_count(tt_document *document, tt_field field, uint32_t most, uint32_t *count);

/* Call it first, so that a newer file is not blamed for its keys. */
tutti_status tt_check_version(tt_document *document, uint32_t newest);
