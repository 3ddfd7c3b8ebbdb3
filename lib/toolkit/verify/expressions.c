#include "toolkit/verify/expressions.h"

#include <string.h>

static uint32_t add(tt_expressions *e, tt_expression expression)
{
    return TT_PUSH(e->all, expression) ? (uint32_t)e->all.count - 1 : TT_NONE;
}

uint32_t tt_expression_input(tt_expressions *expressions, int rank, uint32_t chunk)
{
    return add(expressions, (tt_expression){(uint32_t)rank, 0, chunk, 1});
}

/* The table's entry for this fold, or the free one where it belongs. */
static uint32_t *find(const tt_expressions *e, const uint32_t *terms, uint32_t nterms)
{
    size_t bytes = nterms * sizeof *terms;
    for (uint64_t hash = tt_hash(TT_HASH_SEED, terms, bytes);; hash++) {
        uint32_t *entry = &e->table[hash & (e->table_size - 1)];
        if (*entry == TT_NONE)
            return entry;
        const tt_expression *known = &e->all.items[*entry];
        if (known->nterms == nterms && memcmp(&e->terms.items[known->first], terms, bytes) == 0)
            return entry;
    }
}

static bool grow_table(tt_expressions *e)
{
    size_t size = TT_MAX(4 * e->table_size, 256);
    uint32_t *table = malloc(size * sizeof *table);
    if (!table)
        return false;
    free(e->table);
    e->table = memset(table, 0xff, size * sizeof *table);
    e->table_size = size;
    for (uint32_t i = 0; i < e->all.count; i++)
        if (e->all.items[i].nterms > 0)
            *find(e, &e->terms.items[e->all.items[i].first], e->all.items[i].nterms) = i;
    return true;
}

uint32_t tt_expression_fold(tt_expressions *expressions, const uint32_t *terms, uint32_t nterms)
{
    if (nterms == 1)
        return terms[0];
    if (2 * expressions->nfolds >= expressions->table_size && !grow_table(expressions))
        return TT_NONE;
    uint32_t *entry = find(expressions, terms, nterms);
    if (*entry != TT_NONE)
        return *entry;
    uint32_t first = (uint32_t)expressions->terms.count;
    uint64_t weight = 0;
    for (uint32_t i = 0; i < nterms; i++) {
        weight += expressions->all.items[terms[i]].weight;
        if (!TT_PUSH(expressions->terms, terms[i]))
            return TT_NONE;
    }
    expressions->nfolds++;
    *entry = add(expressions, (tt_expression){first, nterms, expressions->all.items[terms[0]].chunk,
                                              (uint32_t)TT_MIN(weight, UINT32_MAX)});
    return *entry;
}

const tt_expression *tt_expression_at(const tt_expressions *expressions, uint32_t number)
{
    return &expressions->all.items[number];
}

void tt_expressions_free(tt_expressions *expressions)
{
    free(expressions->all.items);
    free(expressions->terms.items);
    free(expressions->table);
}
