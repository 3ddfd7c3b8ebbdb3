#include "sim/workload/blocks.h"

#include <search.h>

typedef struct table {
    tt_pattern pattern;
    size_t rows, columns;
    size_t bytes[]; /* with the root first, as the simulator has it */
} table;

tutti_status tt_block_list_begin(tt_block_lists *all, int rank, size_t step, tt_error *error)
{
    tt_block_list list = {rank, .step = step, .first = all->bytes.count};
    return TT_PUSH(all->lists, list) ? TUTTI_OK : tt_fail_memory(error);
}

tutti_status tt_block_list_add(tt_block_lists *all, size_t bytes, tt_error *error)
{
    all->lists.items[all->lists.count - 1].count++;
    return TT_PUSH(all->bytes, bytes) ? TUTTI_OK : tt_fail_memory(error);
}

void tt_block_lists_free(tt_block_lists *all)
{
    free(all->lists.items);
    free(all->bytes.items);
}

static tt_action *step_of(const tt_workload *workload, const tt_block_list *list)
{
    return &workload->programs.items[list->rank].actions.items[list->step];
}

/* The ranks of a group meet in its calls by turn. */
static void find_turns(tt_block_lists *all, const tt_workload *workload)
{
    uint32_t turns[TT_MAX_GROUPS] = {0};
    size_t counted = 0;
    for (size_t i = 0; i < all->lists.count; i++) {
        tt_block_list *list = &all->lists.items[i];
        if (i > 0 && list->rank != list[-1].rank) {
            memset(turns, 0, sizeof turns);
            counted = 0;
        }
        const tt_action *steps = workload->programs.items[list->rank].actions.items;
        for (; counted <= list->step; counted++)
            turns[steps[counted].group] += steps[counted].kind == TT_DO_CALL;
        list->group = steps[list->step].group;
        list->turn = turns[list->group];
        list->place = tt_group_place(&workload->groups.items[list->group], list->rank);
    }
}

static int compare_lists(const void *left, const void *right)
{
    const tt_block_list *a = left, *b = right;
    if (a->group != b->group)
        return TT_COMPARE(a->group, b->group);
    return a->turn != b->turn ? TT_COMPARE(a->turn, b->turn) : a->place - b->place;
}

static int compare_tables(const void *left, const void *right)
{
    const table *a = left, *b = right;
    if (a->rows != b->rows)
        return TT_COMPARE(a->rows, b->rows);
    if (a->columns != b->columns)
        return TT_COMPARE(a->columns, b->columns);
    return memcmp(a->bytes, b->bytes, a->rows * a->columns * sizeof *a->bytes);
}

static size_t look_up(const void *context, int from, int to)
{
    const table *t = context;
    return t->bytes[(size_t)from * t->columns + (t->columns > 1 ? (size_t)to : 0)];
}

/* Whether these lists are those of one call, with one for each place. */
static bool is_whole(const tt_block_list *lists, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (lists[i].group != lists->group || lists[i].turn != lists->turn ||
            lists[i].place != (int)i || lists[i].count != lists->count)
            return false;
    return true;
}

/* Returns whether the call is uneven. */
static bool fill(table *t, const tt_block_lists *all, const tt_block_list *lists, size_t size,
                 size_t root)
{
    *t = (table){{.traffic = {look_up, t}}, size, lists->count};
    for (size_t row = 0; row < size; row++)
        memcpy(&t->bytes[row * t->columns], &all->bytes.items[lists[(root + row) % size].first],
               t->columns * sizeof *t->bytes);
    for (size_t i = 1; i < size * t->columns; i++)
        if (t->bytes[i] != t->bytes[0])
            return true;
    return false;
}

/* Calls with equal counts share a table, and so one simulation. */
static bool make_tables(const tt_block_lists *all, tt_workload *workload, void **tree)
{
    char *room = workload->patterns;
    for (size_t i = 0; i < all->lists.count; i++) {
        const tt_block_list *lists = &all->lists.items[i];
        size_t size = (size_t)workload->groups.items[lists->group].size;
        table *made = (table *)room;
        if (size > all->lists.count - i || !is_whole(lists, size) ||
            !fill(made, all, lists, size, (size_t)step_of(workload, lists)->peer))
            continue;
        table **kept = tsearch(made, tree, compare_tables);
        if (!kept)
            return false;
        if (*kept == made)
            room += sizeof *made + size * made->columns * sizeof *made->bytes;
        for (size_t place = 0; place < size; place++)
            step_of(workload, &lists[place])->pattern = &(*kept)->pattern;
    }
    return true;
}

static void keep(void *made)
{
    (void)made;
}

tutti_status tt_block_lists_apply(tt_block_lists *all, tt_workload *workload, tt_error *error)
{
    if (all->lists.count == 0)
        return TUTTI_OK;
    find_turns(all, workload);
    qsort(all->lists.items, all->lists.count, sizeof *all->lists.items, compare_lists);
    workload->patterns =
        malloc(all->lists.count * sizeof(table) + all->bytes.count * sizeof(size_t));
    void *tree = NULL;
    bool made = workload->patterns && make_tables(all, workload, &tree);
    tdestroy(tree, keep);
    return made ? TUTTI_OK : tt_fail_memory(error);
}
