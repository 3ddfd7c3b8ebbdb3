#include "toolkit/tuning.h"

#include "toolkit/yaml/figure.h"

#include <string.h>

enum { FORMAT_VERSION = 1, MOST_ROWS = 4096 };

static tutti_status read_collective(tt_document *d, tt_field field, tt_collective *collective)
{
    const char *name;
    TT_TRY(tt_read_text(d, field, &name));
    if ((*collective = tt_collective_find(name)) < TT_BARRIER)
        return TUTTI_OK;
    char known[200] = "";
    for (tt_collective c = 0; c < TT_BARRIER; c++)
        tt_append(known, sizeof known, "%s%s", c ? ", " : "", tt_collectives[c].name);
    return tt_fail_at(d, field.value, "collective: \"%.40s\" is none of %s", name, known);
}

static tutti_status read_algorithm(tt_document *d, tt_field field, tt_algorithm_finder *find,
                                   tt_tuned *row)
{
    const char *name;
    TT_TRY(tt_read_text(d, field, &name));
    const tt_algorithm **algorithm = &row->choice.algorithm;
    if (find(d->origins[0].name, name, algorithm, d->error) != TUTTI_OK)
        return tt_fail_at(d, field.value, "algorithm: %s", d->error->text);
    if (!*algorithm)
        return tt_fail_at(d, field.value,
                          "algorithm: \"%.100s\" is neither in `tutti info` nor a file", name);
    if (!tt_algorithm_serves(*algorithm, row->collective))
        return tt_fail_at(d, field.value, "algorithm %.100s has no %s", name,
                          tt_collectives[row->collective].name);
    if ((*algorithm)->nranks && (*algorithm)->nranks != row->nranks)
        return tt_fail_at(d, field.value, "algorithm %.100s is for %d ranks, not %d", name,
                          (*algorithm)->nranks, row->nranks);
    return TUTTI_OK;
}

static tutti_status read_tile(tt_document *d, tt_field field, int *halvings)
{
    const char *text;
    *halvings = TT_ANY;
    if (!field.value)
        return TUTTI_OK;
    TT_TRY(tt_read_text(d, field, &text));
    for (*halvings = 0; *halvings <= TT_MOST_HALVINGS; ++*halvings)
        if (strcmp(text, tt_tile_names[*halvings]) == 0)
            return TUTTI_OK;
    return tt_fail_at(d, field.value, "tile: \"%.40s\" is none of 1, 1/2, 1/4 and so on to %s",
                      text, tt_tile_names[TT_MOST_HALVINGS]);
}

/* TT_ANY if the field is absent. */
static tutti_status read_number(tt_document *d, tt_field field, int most, int *number)
{
    uint32_t count = 0;
    TT_TRY(tt_read_count(d, field, (uint32_t)most, &count));
    *number = count ? (int)count : TT_ANY;
    return TUTTI_OK;
}

static tutti_status read_row(tt_document *d, const yaml_node_t *node, tt_algorithm_finder *find,
                             tt_tuned *row)
{
    enum { RANKS, NODES, COLLECTIVE, FROM, TO, ALGORITHM, CHANNELS, TILE };
    tt_field fields[] = {{"ranks", true, NULL},      {"nodes", false, NULL},
                         {"collective", true, NULL}, {"from", false, NULL},
                         {"to", false, NULL},        {"algorithm", true, NULL},
                         {"channels", false, NULL},  {"tile", false, NULL}};
    TT_TRY(tt_read_fields(d, (tt_field){"a choice", true, node}, fields, TT_LENGTH(fields)));
    double from = 0, to = 0;
    TT_TRY(tt_read_figure(d, fields[FROM], &tt_sizes, &from));
    TT_TRY(tt_read_figure(d, fields[TO], &tt_sizes, &to));
    if (fields[TO].value && to < from)
        return tt_fail_at(d, fields[TO].value, "to: it is less than from");
    *row = (tt_tuned){.from = (size_t)from,
                      .to = fields[TO].value ? (size_t)to : SIZE_MAX,
                      .line = node->start_mark.line + 1};
    TT_TRY(read_number(d, fields[RANKS], TT_MAX_RANKS, &row->nranks));
    TT_TRY(read_number(d, fields[NODES], row->nranks, &row->nnodes));
    TT_TRY(read_collective(d, fields[COLLECTIVE], &row->collective));
    TT_TRY(read_algorithm(d, fields[ALGORITHM], find, row));
    TT_TRY(read_number(d, fields[CHANNELS], TT_MAX_CHANNELS, &row->choice.channels));
    if (row->choice.channels > 1 && !row->choice.algorithm->multichannel)
        return tt_fail_at(d, fields[CHANNELS].value, "channels: algorithm %.100s has only one",
                          row->choice.algorithm->name);
    return read_tile(d, fields[TILE], &row->choice.halvings);
}

static tutti_status check_overlap(tt_document *d, const yaml_node_t *node, const tt_tuning *tuning,
                                  const tt_tuned *row)
{
    for (size_t i = 0; i < tuning->rows.count; i++) {
        const tt_tuned *other = &tuning->rows.items[i];
        unsigned first = tt_size_class(TT_MAX(row->from, other->from));
        if (other->collective == row->collective &&
            first <= tt_size_class(TT_MIN(row->to, other->to)) &&
            (tt_tuned_for(row, other->nranks, other->nnodes) ||
             tt_tuned_for(other, row->nranks, row->nnodes)))
            return tt_fail_at(d, node,
                              "this choice and that on line %zu both take the class of sizes that "
                              "ends at %zu bytes",
                              other->line, tt_class_end(first));
    }
    return TUTTI_OK;
}

static uint64_t hash_row(uint64_t hash, const tt_tuned *row)
{
    char facts[100];
    snprintf(facts, sizeof facts, "%d %d %d %u %u %d %d ", row->nranks, row->nnodes,
             (int)row->collective, tt_size_class(row->from), tt_size_class(row->to),
             row->choice.channels, row->choice.halvings);
    return tt_algorithm_hash(tt_hash(hash, facts, strlen(facts)), row->choice.algorithm);
}

static tutti_status interpret(tt_document *d, tt_algorithm_finder *find, tt_tuning *tuning)
{
    tt_field fields[] = {{"version", true, NULL}, {"choices", true, NULL}};
    TT_TRY(tt_check_version(d, FORMAT_VERSION));
    TT_TRY(tt_read_fields(d, (tt_field){"a tuning table", true, tt_document_node(d, 1)}, fields,
                          TT_LENGTH(fields)));
    const yaml_node_t *list = fields[1].value;
    TT_TRY(tt_expect(d, fields[1], YAML_SEQUENCE_NODE));
    if (tt_list_length(list) > MOST_ROWS)
        return tt_fail_at(d, list, "choices: there are more than %d", MOST_ROWS);
    for (size_t i = 0; i < tt_list_length(list); i++) {
        tt_tuned row;
        TT_TRY(read_row(d, tt_list_item(d, list, i), find, &row));
        TT_TRY(check_overlap(d, tt_list_item(d, list, i), tuning, &row));
        if (!TT_PUSH(tuning->rows, row))
            return tt_fail_memory(d->error);
        tuning->hash = hash_row(tuning->hash, &row);
    }
    return TUTTI_OK;
}

tutti_status tt_tuning_read(tt_tuning *tuning, const char *path, tt_algorithm_finder *find,
                            tt_error *error)
{
    tt_document document;
    *tuning = (tt_tuning){.hash = TT_HASH_SEED};
    TT_TRY(tt_document_load(&document, path, error));
    tutti_status status = interpret(&document, find, tuning);
    yaml_document_delete(&document.yaml);
    return status;
}
