#include "load/tuning.h"

#include "base/setting.h"
#include "load/algorithm.h"
#include "load/toolkit.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

typedef struct kept {
    tt_tuning tuning;
    struct kept *next;
} kept;

/* It only grows, and so needs no lock. */
static _Atomic(kept *) all_kept;

/* A schedule file is looked for beside the table first. */
static tutti_status find_algorithm(const char *table, const char *name,
                                   const tt_algorithm **algorithm, tt_error *error)
{
    const char *slash = strrchr(table, '/');
    char beside[PATH_MAX] = "";
    tt_append(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - table) : 0, table, name);
    bool is_beside = *name && *name != '/' && !tt_algorithm_find(name) && access(beside, F_OK) == 0;
    return tt_algorithm_load(is_beside ? beside : name, algorithm, error);
}

static bool is_same(const tt_tuning *a, const tt_tuning *b)
{
    bool same = a->hash == b->hash && a->rows.count == b->rows.count;
    for (size_t i = 0; same && i < a->rows.count; i++)
        same = a->rows.items[i].line == b->rows.items[i].line &&
               a->rows.items[i].choice.algorithm == b->rows.items[i].choice.algorithm;
    return same;
}

/* Takes over the rows. NULL if memory ran out. */
static const tt_tuning *keep(tt_tuning read)
{
    kept *known = all_kept;
    while (known && !is_same(&known->tuning, &read))
        known = known->next;
    if (known || !(known = malloc(sizeof *known))) {
        free(read.rows.items);
        return known ? &known->tuning : NULL;
    }
    *known = (kept){read, all_kept};
    while (!atomic_compare_exchange_weak(&all_kept, &known->next, known))
        continue;
    return &known->tuning;
}

static tutti_status read_table(tt_tuning *tuning, const char *path, tt_error *error)
{
    const tt_toolkit *toolkit;
    TT_TRY(tt_toolkit_open(path, &toolkit, error));
    if (!toolkit->read_tuning)
        return tt_fail_without_yaml(error, path);
    return toolkit->read_tuning(tuning, path, find_algorithm, error);
}

tutti_status tt_tuning_load(const tt_tuning **tuning, tt_error *error)
{
    const char *path = tt_setting("TUTTI_TUNING");
    *tuning = NULL;
    if (!path)
        return TUTTI_OK;
    tt_tuning read = {0};
    tt_error cause;
    if (read_table(&read, path, &cause) == TUTTI_OK)
        return (*tuning = keep(read)) ? TUTTI_OK : tt_fail_memory(error);
    free(read.rows.items);
    return tt_fail(error, cause.status, "TUTTI_TUNING: %.480s", cause.text);
}
