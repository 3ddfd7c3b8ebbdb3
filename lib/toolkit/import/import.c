#include "toolkit/import/import.h"

#include <stdarg.h>
#include <string.h>

void tt_assume(tt_import *import, const char *format, ...)
{
    tt_provenance *provenance = import->provenance;
    if (provenance->nassumptions == TT_MAX_ASSUMPTIONS)
        return;
    char both[sizeof(tt_assumption)], *setting = both;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(both, sizeof both, format, arguments);
    va_end(arguments);
    tt_assumption *new = &provenance->assumptions[provenance->nassumptions++];
    *new = (tt_assumption){0};
    tt_append(new->text, sizeof new->text, "%s", strsep(&setting, "\n"));
    tt_append(new->setting, sizeof new->setting, "%s", setting ? setting : "");
}

void tt_add_ends(tt_document *d, int parent, const char *key, const char *a, const char *b)
{
    int ends = tt_add_list(d, parent, key, TT_ONE_LINE);
    tt_add_value(d, ends, NULL, "%s", a);
    tt_add_value(d, ends, NULL, "%s", b);
}

void tt_add_link(tt_document *d, int links, const char *name, const char *a, const char *b,
                 int count, double rate, double latency)
{
    int link = tt_add_mapping(d, links, NULL, TT_ONE_LINE);
    tt_add_value(d, link, "name", "%s", name);
    tt_add_ends(d, link, "between", a, b);
    if (count)
        tt_add_value(d, link, "count", "%d", count);
    tt_add_value(d, link, "rate", "%g GB/s", rate);
    tt_add_value(d, link, "latency", "%g us", latency);
}
