#include "toolkit/yaml/figure.h"

#include "topology/topology.h"

#include <locale.h>
#include <string.h>

typedef struct unit {
    const char *name;
    double scale;
} unit;

typedef struct quantity {
    const unit *units; /* ends with a NULL name */
    double least, most;
    const char *example, *unit_list, *range;
} quantity;

static const unit rate_units[] = {{"Mb/s", 1e6 / 8}, {"Gb/s", 1e9 / 8}, {"Tb/s", 1e12 / 8},
                                  {"MB/s", 1e6},     {"GB/s", 1e9},     {"TB/s", 1e12},
                                  {NULL, 0}};
/* The micro sign and the Greek letter look alike. */
static const unit time_units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6},
                                  {"ms", 1e-3}, {"s", 1},     {NULL, 0}};

static const unit flop_units[] = {
    {"GFLOP/s", 1e9}, {"TFLOP/s", 1e12}, {"PFLOP/s", 1e15}, {NULL, 0}};
static const unit size_units[] = {{"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                                  {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {NULL, 0}};
static const unit work_units[] = {
    {"MFLOP", 1e6}, {"GFLOP", 1e9}, {"TFLOP", 1e12}, {"PFLOP", 1e15}, {NULL, 0}};
static const unit ratio_units[] = {{"", 1}, {":1", 1}, {NULL, 0}};
static const unit no_units[] = {{"", 1}, {NULL, 0}};
static const unit percent_units[] = {{"%", 0.01}, {NULL, 0}};

static const quantity percentages = {percent_units, 0.001, 100, "80%", "%", "0.1% to 10000%"};
static const quantity flop_rates = {flop_units,
                                    1e6,
                                    1e21,
                                    "989 TFLOP/s",
                                    "GFLOP/s, TFLOP/s or PFLOP/s",
                                    "0.001 GFLOP/s to 1000000 PFLOP/s"};
static const quantity sizes = {
    size_units, 1, 0x1p48, "64 MiB", "B, KiB, MiB or GiB, or kB, MB or GB", "1 B to 262144 GiB"};
static const quantity works = {
    work_units, 0, 1e21, "2 TFLOP", "MFLOP, GFLOP, TFLOP or PFLOP", "0 to 1000000 PFLOP"};
static const quantity ratios = {ratio_units, 0.01, 1000, "4 or 4:1", "4 or 4:1", "0.01 to 1000"};
static const quantity shares = {no_units, 0.01, 1, "0.5", "a bare share such as 0.5", "0.01 to 1"};
static const quantity rates = {rate_units,
                               TT_MIN_RATE,
                               TT_MAX_RATE,
                               "12.5 GB/s",
                               "Mb/s, Gb/s or Tb/s for bits, or MB/s, GB/s or TB/s for bytes",
                               "0.001 MB/s to 1000 TB/s"};
static const quantity times = {time_units, 0, 10, "1.5 us", "ns, us, ms or s", "0 to 10 s"};

static tutti_status read_figure(tt_document *document, tt_field field, const quantity *kind,
                                double *figure)
{
    if (!field.value)
        return TUTTI_OK;
    const char *text;
    TT_TRY(tt_read_text(document, field, &text));
    /* The program's own locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return tt_fail_memory(document->error);
    char *end;
    double number = strtod_l(text, &end, plain);
    freelocale(plain);
    /* strtod also takes NaN, infinity and hexadecimal. */
    if (end == text || end != text + strspn(text, "0123456789.eE+-") || *end == ',')
        return tt_fail_at(document, field.value, "%s: \"%.40s\" is not a figure such as %s",
                          field.key, text, kind->example);
    const char *name = end + strspn(end, " \t");
    const unit *found = kind->units;
    while (found->name && strcmp(found->name, name) != 0)
        found++;
    if (!found->name)
        return tt_fail_at(document, field.value, "%s: \"%.40s\" has %s unit; use %s", field.key,
                          text, *name ? "an unknown" : "no", kind->unit_list);
    *figure = number * found->scale;
    if (*figure < kind->least || *figure > kind->most)
        return tt_fail_at(document, field.value, "%s: \"%.40s\" is not from %s", field.key, text,
                          kind->range);
    return TUTTI_OK;
}

tutti_status tt_read_rate(tt_document *document, tt_field field, double *rate)
{
    return read_figure(document, field, &rates, rate);
}

tutti_status tt_read_time(tt_document *document, tt_field field, double *seconds)
{
    return read_figure(document, field, &times, seconds);
}

tutti_status tt_read_flops(tt_document *document, tt_field field, double *flops)
{
    return read_figure(document, field, &flop_rates, flops);
}

tutti_status tt_read_size(tt_document *document, tt_field field, double *bytes)
{
    return read_figure(document, field, &sizes, bytes);
}

tutti_status tt_read_work(tt_document *document, tt_field field, double *flop)
{
    return read_figure(document, field, &works, flop);
}

tutti_status tt_read_ratio(tt_document *document, tt_field field, double *ratio)
{
    return read_figure(document, field, &ratios, ratio);
}

tutti_status tt_read_share(tt_document *document, tt_field field, double *share)
{
    return read_figure(document, field, &shares, share);
}

tutti_status tt_read_percentage(tt_document *document, tt_field field, double *fraction)
{
    return read_figure(document, field, &percentages, fraction);
}

tutti_status tt_read_flag(tt_document *document, tt_field field, bool *flag)
{
    if (!field.value)
        return TUTTI_OK;
    const char *text;
    TT_TRY(tt_read_text(document, field, &text));
    *flag = strcasecmp(text, "true") == 0;
    if (!*flag && strcasecmp(text, "false") != 0)
        return tt_fail_at(document, field.value, "%s: \"%.40s\" is neither true nor false",
                          field.key, text);
    return TUTTI_OK;
}

tutti_status tt_read_count(tt_document *document, tt_field field, uint32_t most, uint32_t *count)
{
    return tt_read_whole(document, field, 1, most, count);
}

tutti_status tt_read_whole(tt_document *document, tt_field field, uint32_t least, uint32_t most,
                           uint32_t *count)
{
    if (!field.value)
        return TUTTI_OK;
    const char *text;
    TT_TRY(tt_read_text(document, field, &text));
    unsigned long number = strtoul(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || number < least || number > most)
        return tt_fail_at(document, field.value,
                          "%s: \"%.40s\" is not a whole number from %u to %u", field.key, text,
                          least, most);
    *count = (uint32_t)number;
    return TUTTI_OK;
}

tutti_status tt_check_version(tt_document *document, uint32_t newest)
{
    int index = tt_document_find(document, tt_document_node(document, 1), "version");
    tt_field field = {"version", true, index ? tt_document_node(document, index) : NULL};
    uint32_t version = newest;
    TT_TRY(tt_read_count(document, field, UINT16_MAX, &version));
    if (version > newest)
        return tt_fail_at(document, field.value, "the file has version %u, and this Tutti reads %u",
                          version, newest);
    return TUTTI_OK;
}
