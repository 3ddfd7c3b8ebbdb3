#include "load/forced.h"

#include "load/algorithm.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Ends an error with the algorithms that have a collective, or with all for TT_COLLECTIVES. */
static tutti_status list_algorithms(tt_error *error, tt_collective collective)
{
    tt_plugins plugins;
    (void)tt_plugins_load(&plugins, &(tt_error){0});
    const tt_algorithm *const *lists[] = {tt_algorithms, plugins.algorithms};
    const char *separator = "; choose from ";
    for (int i = 0; i < 2; i++) {
        for (const tt_algorithm *const *entry = lists[i]; *entry; entry++) {
            if (collective == TT_COLLECTIVES || tt_algorithm_serves(*entry, collective)) {
                tt_append(error->text, sizeof error->text, "%s%s", separator, (*entry)->name);
                separator = ", ";
            }
        }
    }
    tt_append(error->text, sizeof error->text, ", or a schedule file");
    return error->status;
}

/* A `collective:name` entry goes into `named`, and so does a file or a plug-in, which has only one
 * collective. A bare name goes into `bare`. */
static tutti_status parse_entry(tt_forced *named, tt_forced *bare, char *entry, const char *source,
                                tt_error *error)
{
    char *colon = entry + strcspn(entry, ":./");
    colon = *colon == ':' ? colon : NULL;
    tt_collective collective = TT_COLLECTIVES;
    if (colon) {
        *colon = '\0';
        collective = tt_collective_find(trim(entry));
        if (collective == TT_COLLECTIVES)
            return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: unknown collective \"%s\"", source,
                           trim(entry));
    }
    const char *name = trim(colon ? colon + 1 : entry);
    const tt_algorithm *algorithm;
    tt_error reason;
    if (tt_algorithm_load(name, &algorithm, &reason) != TUTTI_OK)
        return tt_fail(error, reason.status, "%s: %s", source, reason.text);
    if (!algorithm) {
        tt_error_set(error, TUTTI_ERR_ARGUMENT, "%s: unknown algorithm \"%s\"", source, name);
        return list_algorithms(error, collective);
    }
    if (colon && !tt_algorithm_serves(algorithm, collective)) {
        tt_error_set(error, TUTTI_ERR_ARGUMENT, "%s: algorithm %s has no %s", source, name,
                     tt_collectives[collective].name);
        return list_algorithms(error, collective);
    }
    if (colon)
        named->algorithm[collective] = algorithm;
    for (tt_collective c = 0; !colon && c < TT_COLLECTIVES; c++) {
        if (algorithm->digest && algorithm->build[c])
            named->algorithm[c] = algorithm;
        else if (!algorithm->digest && tt_algorithm_serves(algorithm, c))
            bare->algorithm[c] = algorithm;
    }
    return TUTTI_OK;
}

tutti_status tt_forced_parse(tt_forced *forced, const char *list, const char *source,
                             tt_error *error)
{
    *forced = (tt_forced){0};
    tt_forced bare = {0};
    while (list && *list) {
        char entry[PATH_MAX];
        size_t length = strcspn(list, ",");
        if (length >= sizeof entry)
            return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: \"%.40s...\" is too long", source, list);
        snprintf(entry, sizeof entry, "%.*s", (int)length, list);
        if (*trim(entry))
            TT_TRY(parse_entry(forced, &bare, entry, source, error));
        list += length + (list[length] == ',');
    }
    for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
        if (!forced->algorithm[c])
            forced->algorithm[c] = bare.algorithm[c];
    return TUTTI_OK;
}
