#include "load/forced.h"
#include "schedule/job.h"
#include "select/select.h"

static tt_forced parse(const char *list)
{
    tt_forced forced;
    tt_error error;
    cr_assert_eq(tt_forced_parse(&forced, list, "LIST", &error), TUTTI_OK, "%s", error.text);
    return forced;
}

static void refuses(const char *list, const char *explanation)
{
    tt_forced forced;
    tt_error error;
    cr_assert_eq(tt_forced_parse(&forced, list, "LIST", &error), TUTTI_ERR_ARGUMENT);
    assert_contains(error.text, explanation);
}

Test(forced, an_empty_list_forces_nothing)
{
    const char *lists[] = {NULL, "", " , ,"};
    for (size_t i = 0; i < TT_LENGTH(lists); i++)
        for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
            cr_assert_null(parse(lists[i]).algorithm[c]);
}

Test(forced, a_bare_name_binds_the_collectives_that_have_it)
{
    tt_forced forced = parse("tree");
    for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
        cr_assert_eq(forced.algorithm[c], tt_algorithm_serves(&tt_tree, c) ? &tt_tree : NULL);
    cr_assert_eq(forced.algorithm[TT_BARRIER], &tt_tree);
}

Test(forced, a_named_collective_binds_only_itself_and_wins)
{
    tt_forced forced = parse(" allreduce : ring ");
    for (tt_collective c = 0; c < TT_COLLECTIVES; c++)
        cr_assert_eq(forced.algorithm[c], c == TT_ALLREDUCE ? &tt_ring : NULL);
    const char *lists[] = {"allreduce:ring,tree", "tree,allreduce:ring"};
    for (size_t i = 0; i < TT_LENGTH(lists); i++) {
        forced = parse(lists[i]);
        cr_assert(forced.algorithm[TT_ALLREDUCE] == &tt_ring);
        cr_assert(forced.algorithm[TT_REDUCE] == &tt_tree);
    }
}

Test(forced, mistakes_are_named)
{
    refuses("rnig", "LIST: unknown algorithm \"rnig\"; choose from direct");
    refuses("ring,allreduce:", "unknown algorithm \"\"");
    refuses("all_reduce:ring", "LIST: unknown collective \"all_reduce\"");
    refuses("allgather:twoshot", "algorithm twoshot has no allgather; choose from direct");
    char long_name[5000] = "";
    refuses(memset(long_name, 'x', sizeof long_name - 1), "is too long");
}
