/* An input is a tuning table. Selection must be able to follow or pass over each row of one that is
 * read. Only built-in algorithms are found, so that an input opens no other file. */
#include "toolkit/tuning.h"
#include "check.h"
#include "select/hosts.h"

#include <string.h>

static tutti_status find_built_in(const char *table, const char *name,
                                  const tt_algorithm **algorithm, tt_error *error)
{
    (void)table, (void)error;
    *algorithm = tt_algorithm_find(name);
    return TUTTI_OK;
}

static void follow(const tt_tuning *tuning)
{
    static tt_selector selector = {.message_bytes = 4 * TT_KIB};
    tt_error error;
    if (!selector.choices) {
        tt_topology machine = {0};
        tt_seat seats[] = {{0, TT_UNKNOWN_LOCALITY},
                           {0, TT_UNKNOWN_LOCALITY},
                           {2, TT_UNKNOWN_LOCALITY},
                           {2, TT_UNKNOWN_LOCALITY}};
        if (tt_hosts_topology(&machine, seats, 4, &error) ||
            tt_selector_init(&selector, &machine, &error))
            abort();
        tt_topology_free(&machine);
    }
    selector.tuning = tuning;
    for (size_t i = 0; i < TT_MIN(tuning->rows.count, 20); i++) {
        const tt_tuned *row = &tuning->rows.items[i];
        char text[400], line[60];
        snprintf(line, sizeof line, "line %zu of the tuning table", row->line);
        tt_query query = {row->collective, .bytes = i % 2 ? row->from : row->to};
        if (tt_select_explain(&selector, query, text, sizeof text, &error) != TUTTI_OK ||
            (tt_tuned_for(row, 4, 2) && !strstr(text, line)))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tt_tuning tuning;
    tt_error error;
    if (tt_tuning_read(&tuning, tt_file_with(data, size), find_built_in, &error) == TUTTI_OK)
        follow(&tuning);
    else if (error.status != TUTTI_ERR_ARGUMENT || strpbrk(error.text, "\033\n"))
        abort();
    free(tuning.rows.items);
    return 0;
}
