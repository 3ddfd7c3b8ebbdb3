#include "base/quantity.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

const tt_unit tt_size_units[] = {{"B", 1},        {"kB", 1e3},   {"MB", 1e6},     {"GB", 1e9},
                                 {"KiB", 0x1p10}, {"K", 0x1p10}, {"k", 0x1p10},   {"MiB", 0x1p20},
                                 {"M", 0x1p20},   {"m", 0x1p20}, {"GiB", 0x1p30}, {"G", 0x1p30},
                                 {"g", 0x1p30},   {NULL, 0}};

/* The micro sign and the Greek letter look alike. */
const tt_unit tt_time_units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6},
                                 {"ms", 1e-3}, {"s", 1},     {NULL, 0}};

tt_reading tt_quantity_parse(const char *text, const tt_unit *units, double *value)
{
    /* The program's own locale may have a decimal comma. The C locale takes no memory. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    /* strtod also takes NaN, infinity and hexadecimal. */
    if (end == text || end != text + strspn(text, "0123456789.eE+-") || *end == ',')
        return TT_NO_NUMBER;
    const char *name = end + strspn(end, " \t");
    for (const tt_unit *unit = units; unit->name; unit++) {
        if (strcmp(unit->name, name) == 0) {
            *value *= unit->scale;
            return TT_READ;
        }
    }
    return *name ? TT_UNKNOWN_UNIT : TT_NO_UNIT;
}
