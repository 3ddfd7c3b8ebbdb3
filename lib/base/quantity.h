/* Numbers with units, as in files and on command lines. */
#pragma once

typedef struct tt_unit {
    const char *name; /* NULL ends a list, and "" allows a bare number */
    double scale;
} tt_unit;

/* In bytes and in seconds. K, M and G are KiB, MiB and GiB. */
extern const tt_unit tt_size_units[], tt_time_units[];

typedef enum tt_reading { TT_READ, TT_NO_NUMBER, TT_NO_UNIT, TT_UNKNOWN_UNIT } tt_reading;

/* Reads all of a text such as "1.5 GiB" or "64K", in any locale. With TT_NO_UNIT, `value` is the
 * bare number. */
tt_reading tt_quantity_parse(const char *text, const tt_unit *units, double *value);
