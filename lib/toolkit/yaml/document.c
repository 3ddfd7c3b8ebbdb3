#include "toolkit/yaml/document.h"

#include "base/util.h"
#include "toolkit/text/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_NESTING = 16, MAX_ALIASES = 4096, MAX_WORD = 64 };

void tt_document_complain(tt_document *document, const yaml_node_t *at, const char *format, ...)
{
    char reason[TT_ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    tt_origin origin = document->origins[at->end_mark.index];
    tt_complain_in(document->error, origin.name, origin.has_lines ? at->start_mark.line + 1 : 0,
                   "%s", reason);
}

static tutti_status fail_syntax(tt_document *document, const yaml_parser_t *parser,
                                const char *text)
{
    if (!parser->problem)
        return tt_fail_memory(document->error);
    yaml_node_t at = {.start_mark = parser->problem_mark};
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && text[i]; i++)
            at.start_mark.line += text[i] == '\n';
        return tt_fail_at(document, &at, "%s; save the file as UTF-8 text", parser->problem);
    }
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        return tt_fail_at(document, &at, "YAML indents with spaces, and this is a tab");
    if (!parser->context || !document->origins->has_lines)
        return tt_fail_at(document, &at, "%s", parser->problem);
    return tt_fail_at(document, &at, "%s %s from line %zu", parser->problem, parser->context,
                      parser->context_mark.line + 1);
}

/* Comes before loading, whose time is quadratic in nesting and in anchors. */
static tutti_status check_limits(tt_document *document, yaml_parser_t *parser, const char *text)
{
    int depth = 0, aliases = 0, roots = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(document, parser, text);
        type = event.type;
        bool scalar = type == YAML_SCALAR_EVENT;
        bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        roots += depth == 0 && (opens || (scalar && event.data.scalar.length > 0));
        depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        /* Each of these events starts with its anchor. */
        aliases += (opens || scalar || type == YAML_ALIAS_EVENT) && event.data.alias.anchor;
        yaml_node_t at = {.start_mark = event.start_mark};
        yaml_event_delete(&event);
        if (depth > MAX_NESTING)
            return tt_fail_at(document, &at, "nested more than %d deep", MAX_NESTING);
        if (aliases > MAX_ALIASES)
            return tt_fail_at(document, &at, "more than %d anchors and aliases", MAX_ALIASES);
        if (roots > 1)
            return tt_fail_at(document, &at, "a second document starts here; keep one in a file");
    }
    return roots ? TUTTI_OK : tt_fail_at(document, &(yaml_node_t){0}, "the file is empty");
}

static tutti_status load_tree(tt_document *document, yaml_parser_t *parser, const char *text)
{
    return yaml_parser_load(parser, &document->yaml) ? TUTTI_OK
                                                     : fail_syntax(document, parser, text);
}

static tutti_status parse(tt_document *document, const char *text,
                          tutti_status (*pass)(tt_document *, yaml_parser_t *, const char *))
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return tt_fail_memory(document->error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    tutti_status status = pass(document, &parser, text);
    yaml_parser_delete(&parser);
    return status;
}

tutti_status tt_document_parse(tt_document *document, tt_origin origin, const char *text,
                               tt_error *error)
{
    *document = (tt_document){.error = error, .origins = {origin}, .norigins = 1};
    TT_TRY(parse(document, text, check_limits));
    TT_TRY(parse(document, text, load_tree));
    for (yaml_node_t *node = document->yaml.nodes.start; node < document->yaml.nodes.top; node++)
        node->end_mark.index = 0;
    return TUTTI_OK;
}

tutti_status tt_document_load(tt_document *document, const char *path, tt_error *error)
{
    char *text;
    TT_TRY(tt_text_read(path, &text, error));
    tutti_status status = tt_document_parse(document, (tt_origin){path, true}, text, error);
    free(text);
    return status;
}

yaml_node_pair_t *tt_document_pair(const tt_document *document, const yaml_node_t *mapping,
                                   const char *key)
{
    if (mapping->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *name = tt_document_node(document, pair->key);
        if (name->type == YAML_SCALAR_NODE && strcmp((char *)name->data.scalar.value, key) == 0)
            return pair;
    }
    return NULL;
}

int tt_document_find(const tt_document *document, const yaml_node_t *mapping, const char *key)
{
    const yaml_node_pair_t *pair = tt_document_pair(document, mapping, key);
    return pair ? pair->value : 0;
}

tutti_status tt_expect(tt_document *document, tt_field field, yaml_node_type_t type)
{
    if (field.value->type == type)
        return TUTTI_OK;
    return tt_fail_at(document, field.value, "%s must be %s", field.key,
                      type == YAML_MAPPING_NODE    ? "a mapping of keys to values"
                      : type == YAML_SEQUENCE_NODE ? "a list"
                                                   : "a single value");
}

tutti_status tt_read_text(tt_document *document, tt_field field, const char **text)
{
    TT_TRY(tt_expect(document, field, YAML_SCALAR_NODE));
    *text = (const char *)field.value->data.scalar.value;
    if (strlen(*text) != field.value->data.scalar.length)
        return tt_fail_at(document, field.value, "%s holds a null character", field.key);
    return TUTTI_OK;
}

/* Only the first MAX_WORD letters count. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_WORD + 1], length = strnlen(b, MAX_WORD);
    for (size_t j = 0; j <= MAX_WORD; j++)
        row[j] = j;
    for (size_t i = 0; i < MAX_WORD && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            bool differs = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
            size_t replaced = diagonal + differs;
            diagonal = row[j + 1];
            row[j + 1] = TT_MIN(replaced, TT_MIN(row[j], diagonal) + 1);
        }
    }
    return row[length];
}

const char *tt_nearer(const char *word, const char *known, const char *other)
{
    return !*known || edit_distance(word, other) < edit_distance(word, known) ? other : known;
}

bool tt_is_misspelling(const char *word, const char *known)
{
    return *known && edit_distance(word, known) <= strlen(known) / 2;
}

tutti_status tt_check_name(tt_document *document, const yaml_node_t *at, const char *name)
{
    size_t length = strspn(name, TT_NAME_LETTERS);
    if (length > 0 && length <= TT_MAX_NAME && !name[length])
        return TUTTI_OK;
    return tt_fail_at(document, at, "\"%.40s\" is not a name of up to %d letters, digits, _ and -",
                      name, TT_MAX_NAME);
}

static tutti_status fail_key(tt_document *document, const yaml_node_t *at, const char *key,
                             const char *owner, const tt_field *fields, size_t nfields)
{
    const char *nearest = fields->key;
    char known[256] = "";
    for (size_t i = 0; i < nfields; i++) {
        tt_append(known, sizeof known, "%s%s", i ? ", " : "", fields[i].key);
        nearest = tt_nearer(key, nearest, fields[i].key);
    }
    if (tt_is_misspelling(key, nearest))
        return tt_fail_at(document, at, "unknown key \"%.40s\"; did you mean \"%s\"?", key,
                          nearest);
    return tt_fail_at(document, at, "unknown key \"%.40s\"; %s takes %s", key, owner, known);
}

tutti_status tt_read_fields(tt_document *document, tt_field mapping, tt_field *fields,
                            size_t nfields)
{
    TT_TRY(tt_expect(document, mapping, YAML_MAPPING_NODE));
    for (const yaml_node_pair_t *pair = mapping.value->data.mapping.pairs.start;
         pair < mapping.value->data.mapping.pairs.top; pair++) {
        const yaml_node_t *at = tt_document_node(document, pair->key);
        const char *key;
        TT_TRY(tt_read_text(document, (tt_field){"a key", true, at}, &key));
        size_t i = 0;
        while (i < nfields && strcmp(fields[i].key, key) != 0)
            i++;
        if (i == nfields)
            return fail_key(document, at, key, mapping.key, fields, nfields);
        if (fields[i].value)
            return tt_fail_at(document, at, "%s has \"%s\" twice", mapping.key, key);
        fields[i].value = tt_document_node(document, pair->value);
    }
    for (size_t i = 0; i < nfields; i++)
        if (fields[i].required && !fields[i].value)
            return tt_fail_at(document, mapping.value, "%s lacks \"%s\"", mapping.key,
                              fields[i].key);
    return TUTTI_OK;
}
