#include "toolkit/yaml/build.h"

#include <stdarg.h>

void tt_document_start(tt_document *d, const char *name, tt_error *error)
{
    *d = (tt_document){.error = error, .origins = {{name, false}}, .norigins = 1};
    d->incomplete = !yaml_document_initialize(&d->yaml, NULL, NULL, NULL, true, true) ||
                    !yaml_document_add_mapping(&d->yaml, NULL, YAML_BLOCK_MAPPING_STYLE);
}

static int make_scalar(tt_document *d, const char *text)
{
    return yaml_document_add_scalar(&d->yaml, NULL, (yaml_char_t *)text, -1, YAML_ANY_SCALAR_STYLE);
}

static int attach(tt_document *d, int parent, const char *key, int child)
{
    int name = key ? make_scalar(d, key) : 0;
    if (d->incomplete || !child || (key && !name))
        d->incomplete = true;
    else if (key)
        d->incomplete = !yaml_document_append_mapping_pair(&d->yaml, parent, name, child);
    else
        d->incomplete = !yaml_document_append_sequence_item(&d->yaml, parent, child);
    return child;
}

int tt_add_mapping(tt_document *d, int parent, const char *key, tt_style style)
{
    yaml_mapping_style_t look =
        style == TT_ONE_LINE ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE;
    return attach(d, parent, key, yaml_document_add_mapping(&d->yaml, NULL, look));
}

int tt_add_list(tt_document *d, int parent, const char *key, tt_style style)
{
    yaml_sequence_style_t look =
        style == TT_ONE_LINE ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE;
    return attach(d, parent, key, yaml_document_add_sequence(&d->yaml, NULL, look));
}

void tt_add_value(tt_document *d, int parent, const char *key, const char *format, ...)
{
    char text[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    attach(d, parent, key, make_scalar(d, text));
}
